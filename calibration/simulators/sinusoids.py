"""Tones, and noise that looks like them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import signal

import modelorder as mo

from ..kinds import Rng, Trial, between, counts, kinds_of
from .noises import filtered, red, with_gaps, with_outliers

kind = kinds_of("sinusoids", 64, 256, 1024)
COLOURED = {"noise": "colored"}


def has_tones(order: int, y: Any, **options: Any) -> Trial:
    """A cap near the truth only helps a rival, and keeps it from hundreds of tones in noise."""
    trial = counts(order, mo.sinusoids, y, **options)
    return replace(trial, rivals_cap=min(order + 5, len(y) // 4))


def tones(rng: Rng, t: Any, least: float = 60, order: int = 0) -> tuple[int, Any]:
    """Tones over two bins apart, each with from `least` to 30 times that in energy."""
    n, order = len(t), order or int(rng.integers(1, 5))
    bins = 3 * rng.choice(np.arange(2, n // 6 - 1), order, replace=False) + rng.uniform(0, 1, order)
    amplitudes = np.sqrt(2 * between(rng, least, 30 * least, order) / n)
    return order, np.cos(2 * np.pi * (np.outer(t, bins / n) + rng.random(order))) @ amplitudes


@kind
def none_in_white_noise(rng: Rng, n: int) -> Trial:
    return has_tones(0, rng.standard_normal(n))


@kind
def none_in_red_noise(rng: Rng, n: int) -> Trial:
    return has_tones(0, red(rng, n), told=COLOURED)


@kind
def none_in_a_random_walk(rng: Rng, n: int) -> Trial:
    walk = rng.standard_normal(n).cumsum()
    return counts(
        0, mo.sinusoids, walk + between(rng, 0.1, 3) * rng.standard_normal(n), told=COLOURED
    )


@kind
def none_in_filtered_noise(rng: Rng, n: int) -> Trial:
    low_pass = signal.butter(rng.integers(2, 7), rng.uniform(0.2, 0.8))
    return has_tones(0, filtered(rng, n, *low_pass), told=COLOURED)


@kind
def none_in_a_moving_average(rng: Rng, n: int) -> Trial:
    return counts(
        0, mo.sinusoids, filtered(rng, n, np.ones(rng.integers(2, 25)), [1]), told=COLOURED
    )


@kind
def tones_in_white_noise(rng: Rng, n: int) -> Trial:
    order, y = tones(rng, np.arange(n), 30)
    return has_tones(order, y + rng.standard_normal(n))


@kind
def tones_in_red_noise(rng: Rng, n: int) -> Trial:
    order, y = tones(rng, np.arange(n), 200)
    return has_tones(order, y + red(rng, n), told=COLOURED)


@kind
def tones_on_a_trend(rng: Rng, n: int) -> Trial:
    order, y = tones(rng, np.arange(n))
    degree = int(rng.integers(1, 4))
    y += between(rng, 1, 100) * np.polyval(rng.standard_normal(degree + 1), np.linspace(-1, 1, n))
    return has_tones(order, y + rng.standard_normal(n), told={"trend": degree})


@kind
def tones_with_gaps(rng: Rng, n: int) -> Trial:
    order, y = tones(rng, np.arange(n), 100)
    return has_tones(order, with_gaps(rng, y + rng.standard_normal(n), 0.4))


@kind
def tones_with_outliers(rng: Rng, n: int) -> Trial:
    order, y = tones(rng, np.arange(n))
    return has_tones(order, with_outliers(rng, y + rng.standard_normal(n)))


@kind
def tones_seen_nightly(rng: Rng, n: int) -> Trial:
    t = np.sort(rng.choice(2 * n, n, replace=False) + rng.uniform(0, rng.uniform(0.1, 0.4), n))
    order, y = tones(rng, t)
    return has_tones(order, y + rng.standard_normal(n), t=t, band=(0, 2))


@kind
def many_tones(rng: Rng, n: int) -> Trial:
    order, y = tones(rng, np.arange(n), 300, int(rng.integers(4, min(n // 12, 30) + 1)))
    return has_tones(order, y + rng.standard_normal(n))


@kind
def one_drifting_line(rng: Rng, n: int) -> Trial:
    u = np.linspace(-0.5, 0.5, n)
    phase = 2 * np.pi * (rng.uniform(0.1, 0.4) * n * u + rng.uniform(-1, 1) * u**2 + rng.random())
    y = between(rng, 3, 30) * (1 + rng.uniform(-1, 1) * u) * np.cos(phase)
    return has_tones(1, y + rng.standard_normal(n))
