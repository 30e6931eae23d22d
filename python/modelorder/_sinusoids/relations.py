"""Recognises lines that are harmonics or sums of others."""

from __future__ import annotations

from itertools import combinations, product

import numpy as np

from .._input import Array

_STANDARD_ERRORS = 4
# In bins. Real lines wander, so a relation may be off by this much however precise the fit;
# beyond the second figure it is no relation however vague.
_LEAST_SLACK, _MOST_SLACK = 0.02, 0.5
_HIGHEST_HARMONIC = 64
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


def label_relations(frequencies: Array, errors: Array, resolution: float) -> tuple[str, ...]:
    """A label for each line. They come strongest first, and `resolution` is one bin."""

    def matches(line: int, expected: Array, variance: Array) -> Array:
        slack = np.clip(
            _STANDARD_ERRORS * np.sqrt(variance + errors[line] ** 2), _LEAST_SLACK, _MOST_SLACK
        )
        return np.asarray(abs(frequencies[line] - expected) < slack)

    frequencies, errors = frequencies / resolution, errors / resolution
    bases: list[int] = []
    labels: list[str] = []
    mixtures = _mixtures(0)
    for line, frequency in enumerate(frequencies):
        known, variances = frequencies[bases], errors[bases] ** 2
        multiples = np.rint(frequency / np.where(known == 0, np.inf, known))
        harmonic = (
            matches(line, multiples * known, multiples**2 * variances)
            & (multiples != 0)
            & (multiples != 1)
        )
        # The more lines there are to be a harmonic of, the lower it must be to mean anything.
        harmonic &= abs(multiples) * np.arange(1, len(bases) + 1) ** 2 <= _HIGHEST_HARMONIC
        width = mixtures.shape[1]
        mixed = matches(line, mixtures @ known[:width], mixtures**2 @ variances[:width])
        if harmonic.any():
            labels.append(_written(multiples * (np.arange(len(bases)) == harmonic.argmax())))
        elif mixed.any():
            labels.append(_written(mixtures[mixed.argmax()]))
        else:
            bases.append(line)
            labels.append(f"f{len(bases)}")
            mixtures = _mixtures(len(bases)) if len(bases) <= _MIXED_LINES else mixtures
    return tuple(labels)
