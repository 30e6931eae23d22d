"""Every fitted line as a function of time, in steps of the record's axis."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._input.arrays import Array

# In steps: a time that rounding has put just before the onset is at it.
_SLACK = 1e-6


def rates_of(lines: Any) -> Array:
    return np.asarray(2j * np.pi * lines["frequency"] - lines["damping"])


def _shape(line: Any, terms: Array, t: Array) -> Array:
    """The logarithm of the slow factor that the core's `Shape` defines."""
    v = np.clip((t - line["start"]) / (line["end"] - line["start"]), 0, 1)
    total = sum(term * basis for term, basis in zip(terms, (1, v, 4 * v * (1 - v)), strict=False))
    for j, term in enumerate(terms[3:], 2):
        total = total + term * np.sin(np.pi * j * v)
    return np.where((t >= line["on"]) & (t < line["off"]), total, -np.inf)


class Waves(NamedTuple):
    lines: Array  # the core's records, perhaps padded
    terms: Array  # of each line's shape in turn
    origin: float
    starts_late: bool

    def __call__(self, t: Array) -> Array:
        total, elapsed = np.zeros(t.shape, complex), t - self.origin
        silent = self.starts_late & (elapsed < -_SLACK)
        elapsed = np.where(silent, 0, elapsed)
        lines = self.lines[np.isfinite(self.lines["frequency"])]
        for line, rate, end in zip(lines, rates_of(lines), lines["n_terms"].cumsum(), strict=True):
            terms = self.terms[end - line["n_terms"] : end]
            logs = rate * elapsed + (_shape(line, terms, t) if len(terms) else 0)
            total += line["amplitude"] * np.exp(logs)
        return np.where(silent, 0, total)
