"""Recognises lines that are harmonics or sums of others."""

from __future__ import annotations

from itertools import combinations, product
from typing import Any

import numpy as np

from .._input.arrays import Array

_STANDARD_ERRORS = 4
# In bins. Real lines wander, so a relation may be off by this much however precise the fit.
_LEAST_SLACK = 0.02
# A relation is claimed only if an unrelated line would match one as simple this rarely, and if all
# the lines together would give under half a false claim.
_CHANCE, _FALSE_CLAIMS = 0.05, 0.5
_LOW_HARMONIC, _HIGHEST_HARMONIC = 8, 64
# Sums are sought among this many of the strongest independent lines, up to this total order.
# With more, some sum would match any line by chance.
_MIXED_LINES, _MIXED_ORDER = 3, 5


def _mixtures(count: int) -> Array:
    """Whole-number weights on two lines at a time, simplest first."""
    rows = []
    weights = [w for w in range(1 - _MIXED_ORDER, _MIXED_ORDER) if w]
    for (i, j), (a, b) in product(
        combinations(range(min(count, _MIXED_LINES)), 2), product(weights, weights)
    ):
        if abs(a) + abs(b) <= _MIXED_ORDER:
            rows.append([a * (m == i) + b * (m == j) for m in range(count)])
    return np.array(sorted(rows, key=lambda row: sum(map(abs, row))), int).reshape(len(rows), count)


def _written(weights: Array) -> str:
    terms = sorted(
        ((int(w), i + 1) for i, w in enumerate(weights) if w), key=lambda term: term[0] < 0
    )
    text = " ".join(f"{'-' if w < 0 else '+'} {f'{abs(w)} ' * (abs(w) > 1)}f{i}" for w, i in terms)
    return text.removeprefix("+ ")


def _slack(variance: Array) -> Array:
    return np.asarray(np.maximum(_STANDARD_ERRORS * np.sqrt(variance), _LEAST_SLACK))


def _fundamentals_first(frequencies: Array, errors: Array) -> list[int]:
    """The lines by strength, but with the strongest one's fundamental, if any, ahead of it."""
    lines = list(range(len(frequencies)))
    multiples = np.rint(frequencies[:, None] / np.where(frequencies == 0, np.inf, frequencies))
    slack = _slack(errors[:, None] ** 2 + (multiples * errors) ** 2)
    harmonics = (
        (abs(frequencies[:, None] - multiples * frequencies) < slack)
        & (2 * slack < _CHANCE * abs(frequencies))
        & (multiples > 1)
        & (multiples <= _LOW_HARMONIC)
    )
    # Among many lines, one is a fraction of the strongest by chance. It must explain another too.
    support = harmonics.sum(0) * harmonics[:1].any(0)
    if support.max(initial=0) > (len(lines) > _LOW_HARMONIC):
        lines.insert(0, lines.pop(int(support.argmax())))
    return lines


def label_relations(frequencies: Array, errors: Array, resolution: float) -> tuple[str, ...]:
    """A label for each line. They come strongest first, and `resolution` is one bin."""

    def matches(line: int, expected: Array, variance: Array, density: Array, chance: Any) -> Array:
        """`density` counts the relations in a bin that are as simple as each of those expected."""
        slack = _slack(variance + errors[line] ** 2)
        return np.asarray(
            (abs(frequencies[line] - expected) < slack) & (2 * slack * density < chance)
        )

    frequencies, errors = frequencies / resolution, errors / resolution
    rarely = min(_CHANCE, _FALSE_CLAIMS / max(len(frequencies), 1))
    reach = max(abs(frequencies).max(initial=0), 1)
    bases: list[int] = []
    labels = [""] * len(frequencies)
    mixtures = _mixtures(0)
    for line in _fundamentals_first(frequencies, errors):
        frequency = frequencies[line]
        known, variances = frequencies[bases], errors[bases] ** 2
        spacings = np.where(known == 0, np.inf, known)
        multiples = np.rint(frequency / spacings)
        # The first line's harmonics are expected, however many lines there are.
        chances = np.where(np.arange(len(bases)), rarely, _CHANCE)
        harmonic = (
            matches(
                line,
                multiples * known,
                multiples**2 * variances,
                (1 / abs(spacings)).cumsum(),
                chances,
            )
            & (multiples != 0)
            & (multiples != 1)
        )
        # The more lines there are to be a harmonic of, the lower it must be to mean anything.
        harmonic &= abs(multiples) * np.arange(1, len(bases) + 1) ** 2 <= _HIGHEST_HARMONIC
        width = mixtures.shape[1]
        mixed = matches(
            line,
            mixtures @ known[:width],
            mixtures**2 @ variances[:width],
            np.arange(1, len(mixtures) + 1) / (2 * reach),
            rarely,
        )
        if harmonic.any():
            labels[line] = _written(multiples * (np.arange(len(bases)) == harmonic.argmax()))
        elif mixed.any():
            labels[line] = _written(mixtures[mixed.argmax()])
        else:
            bases.append(line)
            labels[line] = f"f{len(bases)}"
            mixtures = _mixtures(len(bases)) if len(bases) <= _MIXED_LINES else mixtures
    return tuple(labels)
