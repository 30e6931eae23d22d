"""Tables of factors, and arrays of sensors."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import signal

import modelorder as mo

from ..kinds import Rng, Trial, between, counts, kinds_of
from .noises import with_gaps

kind = kinds_of("rank", 30, 120, 500)
array = kinds_of("array", 20, 100, 500)


def width(rng: Rng) -> int:
    return int(between(rng, 8, 60))


def sources(rng: Rng, n: int, least: float = 3, most: float = 30) -> tuple[int, Any]:
    """Their powers are these multiples of sqrt(columns / rows), below which none can be seen."""
    p = width(rng)
    order = int(rng.integers(1, min(n, p, 24) // 3 + 1))
    powers = between(rng, least, most, order) * np.sqrt(p / n)
    axes = np.linalg.qr(rng.standard_normal((p, order)))[0]
    return order, rng.standard_normal((n, order)) * np.sqrt(powers) @ axes.T


def table(rng: Rng, n: int, least: float = 8, most: float = 80) -> tuple[int, Any]:
    order, X = sources(rng, n, least, most)
    return order, X + rng.standard_normal(X.shape)


@kind
def no_factors(rng: Rng, n: int) -> Trial:
    return counts(0, mo.rank, rng.standard_normal((n, width(rng))))


@kind
def a_smooth_background(rng: Rng, n: int) -> Trial:
    noise = rng.standard_normal((n, width(rng)))
    return counts(0, mo.rank, signal.lfilter([1], [1, -rng.uniform(0.1, 0.6)], noise, axis=1))


@kind
def weak_equal_factors(rng: Rng, n: int) -> Trial:
    order, X = table(rng, n, power := between(rng, 2, 6), power)
    return counts(order, mo.rank, X)


@kind
def graded_factors(rng: Rng, n: int) -> Trial:
    order, X = table(rng, n, 3, between(rng, 10, 1e4))
    return counts(order, mo.rank, X)


@kind
def columns_in_any_units(rng: Rng, n: int) -> Trial:
    order, X = table(rng, n, 8, between(rng, 20, 2000))
    return counts(order, mo.rank, X * between(rng, 1, between(rng, 2, 1e4), X.shape[1]))


@kind
def one_noisy_column(rng: Rng, n: int) -> Trial:
    order, X = table(rng, n, 3, 20)
    X[:, 0] += between(rng, 2, 30) * rng.standard_normal(n)
    return counts(order, mo.rank, X)


@kind
def correlated_rows(rng: Rng, n: int) -> Trial:
    order, X = table(rng, n)
    return counts(order, mo.rank, signal.lfilter([1], [1, -rng.uniform(0.3, 0.95)], X, axis=0))


@kind
def impulsive_rows(rng: Rng, n: int) -> Trial:
    order, X = table(rng, n)
    return counts(order, mo.rank, X / np.sqrt(rng.chisquare(rng.uniform(1, 6), (n, 1))))


@kind
def outlying_rows(rng: Rng, n: int) -> Trial:
    order, X = table(rng, n)
    count = int(rng.integers(1, 2 + n // 30))
    X[:count] = between(rng, 5, 1e4, (count, 1)) * rng.standard_normal((count, X.shape[1]))
    return counts(order, mo.rank, rng.permutation(X))


@kind
def a_rounded_total(rng: Rng, n: int) -> Trial:
    order, X = table(rng, n)
    total = X[:, : rng.integers(2, 5)].sum(1) + between(rng, 1e-3, 0.1) * rng.uniform(-1, 1, n)
    return counts(order, mo.rank, np.c_[X, total])


@kind
def missing_cells(rng: Rng, n: int) -> Trial:
    order, X = table(rng, n, 8, between(rng, 80, 1e6))
    return counts(order, mo.rank, with_gaps(rng, X, 0.2))


def smoothed(rng: Rng, n: int, order: int) -> Trial:
    sensors = int(rng.integers(8, 20))
    angles = 20 * rng.choice(np.arange(-2, 3), order, replace=False) + rng.uniform(-3, 3, order)
    snr_db = 10 * np.log10(between(rng, 2, 20) / np.sqrt(n * sensors))
    X = mo.simulate.line_array(n, sensors, angles=angles, snr_db=snr_db, coherent=True, rng=rng)
    length, both_ways = int(rng.integers(5, sensors - 2)), bool(rng.integers(2))
    return counts(order, mo.rank, X, smoothing=length, forward_backward=both_ways)


@array
def no_sources_smoothed(rng: Rng, n: int) -> Trial:
    return smoothed(rng, n, 0)


@array
def coherent_sources_smoothed(rng: Rng, n: int) -> Trial:
    return smoothed(rng, n, int(rng.integers(1, 4)))
