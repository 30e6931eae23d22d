"""Autoregressions of one series and of several."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import signal

import modelorder as mo

from ..kinds import Rng, Trial, between, counts, kinds_of
from .noises import filtered, with_gaps, with_outliers

kind = kinds_of("autoregression", 60, 240, 1000)


def stable_filter(rng: Rng, most: int = 6) -> Any:
    """From partial autocorrelations that are none of them small."""
    coefficients = np.ones(1)
    for size in rng.uniform(0.2, 0.8, rng.integers(1, most + 1)):
        coefficients = (
            np.r_[coefficients, 0] + rng.choice([-1, 1]) * size * np.r_[0, coefficients[::-1]]
        )
    return coefficients


def process(rng: Rng, n: int, most: int = 6) -> tuple[int, Any]:
    denominator = stable_filter(rng, most)
    return len(denominator) - 1, filtered(rng, n, [1], denominator)


@kind
def white_noise(rng: Rng, n: int) -> Trial:
    return counts(0, mo.autoregression, rng.standard_normal(n))


@kind
def short_memory(rng: Rng, n: int) -> Trial:
    order, y = process(rng, n)
    return counts(order, mo.autoregression, y)


@kind
def a_seasonal_lag(rng: Rng, n: int) -> Trial:
    lag = int(between(rng, 4, n / 6))
    y = filtered(rng, n, [1], np.r_[1, np.zeros(lag - 1), -rng.uniform(0.3, 0.8)])
    return counts(lag, mo.autoregression, y)


@kind
def lags_on_a_trend(rng: Rng, n: int) -> Trial:
    order, y = process(rng, n, 3)
    trend = np.polyval(
        rng.standard_normal((degree := int(rng.integers(1, 3))) + 1), np.linspace(-1, 1, n)
    )
    return counts(
        order,
        mo.autoregression,
        y + between(rng, 0.3, 30) * y.std() * trend,
        told={"trend": degree},
    )


@kind
def a_unit_or_growing_root(rng: Rng, n: int) -> Trial:
    root = 1 + rng.choice([0, rng.uniform(0, 8)]) / n
    denominator = np.convolve(stable_filter(rng, 2), [1, -root])
    y = signal.lfilter([1], denominator, rng.standard_normal(n))
    return counts(len(denominator) - 1, mo.autoregression, y)


@kind
def lags_with_gaps(rng: Rng, n: int) -> Trial:
    order, y = process(rng, n)
    return counts(order, mo.autoregression, with_gaps(rng, y, 0.25))


@kind
def lags_with_outliers(rng: Rng, n: int) -> Trial:
    order, y = process(rng, n, 3)
    return counts(order, mo.autoregression, with_outliers(rng, y))


@kind
def heavy_tailed_shocks(rng: Rng, n: int) -> Trial:
    denominator = stable_filter(rng, 3)
    y = signal.lfilter([1], denominator, rng.standard_t(rng.uniform(1.5, 4), n))
    return counts(len(denominator) - 1, mo.autoregression, y)


@kind
def a_noiseless_recursion(rng: Rng, n: int) -> Trial:
    count = int(rng.integers(1, 4))
    angles = np.outer(np.arange(n), rng.uniform(0.3, 2.8, count)) + rng.uniform(0, 7, count)
    return counts(2 * count, mo.autoregression, np.cos(angles).sum(1))


@kind
def several_series_of_noise(rng: Rng, n: int) -> Trial:
    width = int(rng.integers(2, min(n // 12, 12)))
    return counts(0, mo.vector_autoregression, rng.standard_normal((n, width)))


@kind
def several_series(rng: Rng, n: int) -> Trial:
    width, order = int(rng.integers(2, min(n // 12, 12))), int(rng.integers(1, 4))
    y = mo.simulate.vector_autoregression(n, width, order=order, rng=rng)
    return counts(order, mo.vector_autoregression, y)


@kind
def several_series_weakly_tied(rng: Rng, n: int) -> Trial:
    width, order = int(rng.integers(2, min(n // 12, 12))), int(rng.integers(1, 4))
    ties = np.linalg.qr(rng.standard_normal((width, width)))[0] * rng.uniform(0, 1, width)
    ties *= min(between(rng, 4, 40) / np.sqrt(n), 0.9)
    y = rng.standard_normal((n, width))
    for t in range(order, n):
        y[t] += ties @ y[t - order]
    return counts(order, mo.vector_autoregression, y)
