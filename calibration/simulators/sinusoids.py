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
def none_in_a_resonance(rng: Rng, n: int) -> Trial:
    """A random peak or a steep band, of eight bins or more."""
    centre, half = rng.uniform(0.2, 0.3), between(rng, 4, 10) / n
    band = signal.butter(rng.choice([1, 1, 2, 4]), [centre - half, centre + half], "band", fs=1)
    y = between(rng, 3, 60) * filtered(rng, n, *band)
    return has_tones(0, y + rng.standard_normal(n), told=COLOURED)


@kind
def none_in_a_rough_spectrum(rng: Rng, n: int) -> Trial:
    """As lossy coding leaves: the level changes every few bins, on a steep slope."""
    knots = np.linspace(0, 1, n // int(rng.integers(8, 24)) + 2)
    logs = rng.uniform(0.3, 0.7) * rng.standard_normal(len(knots)) - rng.uniform(1, 5) * knots
    gains = np.exp(np.interp(np.linspace(0, 1, n + 1), knots, logs))
    y = np.fft.irfft(gains * np.fft.rfft(rng.standard_normal(2 * n)))[:n]
    return has_tones(0, y, told=COLOURED)


@kind
def none_in_a_step_or_a_hump(rng: Rng, n: int) -> Trial:
    u = np.linspace(0, 1, n) - rng.uniform(0.2, 0.8)
    change = u > 0 if rng.random() < 0.5 else np.exp(-((u / rng.uniform(0.05, 0.3)) ** 2))
    return has_tones(0, between(rng, 1, 10) * change + rng.standard_normal(n), told=COLOURED)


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


@kind
def one_line_that_barely_changes(rng: Rng, n: int) -> Trial:
    """As a season that grows over the decades, or a tide with a neighbour that is not resolved."""
    u, (slope, bend) = np.linspace(-1, 1, n), rng.standard_normal((2, 2)) @ [1, 1j]
    shape = between(rng, 0.02, 0.15) * (slope * u + bend * u**2)
    line = np.exp(shape + 2j * np.pi * (rng.uniform(0.1, 0.4) * np.arange(n) + rng.random())).real
    return has_tones(1, np.sqrt(between(rng, 2e3, 1e5) / n) * line + rng.standard_normal(n))


@kind
def one_wandering_line(rng: Rng, n: int) -> Trial:
    walk = rng.standard_normal(n).cumsum()
    frequency = rng.uniform(0.2, 0.3) + between(rng, 0.2, 3) / n * (walk - walk.mean()) / walk.std()
    line = np.sqrt(between(rng, 1e4, 1e6) / n) * np.cos(2 * np.pi * frequency.cumsum())
    return has_tones(1, line + rng.standard_normal(n))


@kind
def one_burst(rng: Rng, n: int) -> Trial:
    on = rng.uniform(-0.2, 0.6)
    u, phases = np.linspace(0, 1, n), rng.uniform(0.1, 0.4) * np.arange(n) + rng.random()
    line = (u > on) * (u < max(on, 0) + rng.uniform(0.25, 0.8)) * np.cos(2 * np.pi * phases)
    return has_tones(1, between(rng, 2, 30) * line + rng.standard_normal(n))


@kind
def one_line_whose_phase_jumps(rng: Rng, n: int) -> Trial:
    jumps = rng.uniform(0.1, 0.9) * (np.arange(n) > rng.uniform(0.2, 0.8) * n)
    line = np.cos(2 * np.pi * (rng.uniform(0.1, 0.4) * np.arange(n) + jumps + rng.random()))
    return has_tones(1, between(rng, 5, 100) * line + rng.standard_normal(n))


@kind
def one_wide_sweep(rng: Rng, n: int) -> Trial:
    u, bins = np.linspace(-0.5, 0.5, n), between(rng, 3, min(n / 16, 60))
    line = np.cos(2 * np.pi * (rng.uniform(0.2, 0.3) * n * u + bins / 2 * u**2 + rng.random()))
    return has_tones(1, between(rng, 5, 50) * line + rng.standard_normal(n))


@kind
def harmonics_in_a_sparse_light_curve(rng: Rng, n: int) -> Trial:
    """Of 30 to 90 samples, with a band far beyond their mean rate."""
    t, k = np.sort(rng.uniform(0, 300, 26 + n // 16)), np.arange(1, 4)
    y = np.cos(2 * np.pi * (np.outer(t, k * rng.uniform(1, 2)) + rng.random(3))) @ 0.5**k
    return has_tones(3, between(rng, 30, 100) * y + rng.standard_normal(len(t)), t=t, band=(0, 8))


@kind
def tones_in_gusty_noise(rng: Rng, n: int) -> Trial:
    order, y = tones(rng, np.arange(n), 200)
    logs = np.interp(np.linspace(0, 5, n), np.arange(6), rng.standard_normal(6))
    return has_tones(order, y + np.exp(logs) * red(rng, n), told=COLOURED)


@kind
def a_close_pair(rng: Rng, n: int) -> Trial:
    bins = rng.uniform(0.1, 0.4) * n + np.array([0, between(rng, 0.5, 2)])
    amplitudes = np.sqrt(between(rng, 1e3, 1e5) / n) * np.array([1, between(rng, 0.2, 1)])
    y = np.cos(2 * np.pi * (np.outer(np.arange(n), bins / n) + rng.random(2))) @ amplitudes
    return has_tones(2, y + rng.standard_normal(n))


@kind
def a_multiplet_in_red_noise(rng: Rng, n: int) -> Trial:
    """A few unequal lines a bin or two apart, as the tides of one species are in a month."""
    order = int(rng.integers(3, 6))
    bins = rng.uniform(0.15, 0.25) * n + rng.uniform(1, 3, order).cumsum()
    amplitudes = np.sqrt(between(rng, 500, 5e4, order) / n)
    y = np.cos(2 * np.pi * (np.outer(np.arange(n), bins / n) + rng.random(order))) @ amplitudes
    return has_tones(order, y + red(rng, n), told=COLOURED)


@kind
def a_slow_tone(rng: Rng, n: int) -> Trial:
    """The fewer its cycles, the cleaner it is."""
    cycles = between(rng, 0.4, 5)
    line = np.cos(2 * np.pi * (cycles * np.arange(n) / n + rng.random()))
    size = np.sqrt(between(rng, 1e4, 1e6) / cycles**4 / n) * max(1, 30 * (1.5 - cycles))
    return has_tones(1, max(size, np.sqrt(120 / n)) * line + rng.standard_normal(n))


@kind
def a_tone_at_nyquist(rng: Rng, n: int) -> Trial:
    line = np.sqrt(between(rng, 40, 1e4) / n) * (-1.0) ** np.arange(n)
    return has_tones(1, line + rng.standard_normal(n))


@kind
def rounded_tones(rng: Rng, n: int) -> Trial:
    order, y = tones(rng, np.arange(n), 1e5 * n)
    return has_tones(order, y.round())


@kind
def tones_from_several_instruments(rng: Rng, n: int) -> Trial:
    """Each has an offset, and scatter beyond its stated errors."""
    t, groups = np.sort(rng.uniform(0, n, n)), rng.integers(3, size=n)
    sigma, extra = rng.uniform(0.3, 1, n), between(rng, 0.1, 2, 3)[groups]
    order, y = tones(rng, t, 120)
    y += np.hypot(sigma, extra) * rng.standard_normal(n) + 30 * rng.standard_normal(3)[groups]
    return has_tones(order, y, t=t, sigma=sigma, groups=groups, band=(0, 0.5))


@kind
def tones_in_a_few_samples(rng: Rng, n: int) -> Trial:
    """The record is an eighth as long as the others: 8 to 128 complex samples."""
    n, order = n // 8, int(rng.integers(4))
    bins = 1.5 + (n - 3) / 2 * (rng.permutation(3)[:order] + rng.uniform(-0.02, 0.02, order))
    waves = np.exp(2j * np.pi * (np.outer(np.arange(n), bins / n) + rng.random(order)))
    y = waves @ np.sqrt(between(rng, 1e4, 1e6, order) / n) + rng.standard_normal((n, 2)) @ [1, 1j]
    return replace(counts(order, mo.sinusoids, y), rivals_cap=4)
