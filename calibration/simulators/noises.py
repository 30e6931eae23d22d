"""Noise and faults that several families meet."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import signal

from ..kinds import Rng, between

# Samples that a filter is given to forget its start.
SETTLING = 500


def filtered(rng: Rng, n: int, numerator: Any, denominator: Any) -> Any:
    """White noise of unit variance through a filter."""
    return signal.lfilter(numerator, denominator, rng.standard_normal(n + SETTLING))[SETTLING:]


def red(rng: Rng, n: int) -> Any:
    return filtered(rng, n, [1], [1, -rng.uniform(0.3, 0.9)])


def with_outliers(rng: Rng, y: Any) -> Any:
    """One to three spikes or short stuck runs."""
    spoilt = y.copy()
    for first in rng.integers(len(y), size=rng.integers(1, 4)):
        size = rng.choice([-1, 1]) * between(rng, 10, 300) * y.std()
        spoilt[first : first + rng.integers(1, 2 + min(len(y) // 100, 3))] = size
    return spoilt


def with_gaps(rng: Rng, values: Any, most: float) -> Any:
    return np.where(rng.random(values.shape) < rng.uniform(0.02, most), np.nan, values)
