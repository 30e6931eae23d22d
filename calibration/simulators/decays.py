"""Ring-downs and free induction decays."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import signal

from ..kinds import Rng, Trial, between, kinds_of
from .noises import filtered
from .sinusoids import COLOURED, has_tones

kind = kinds_of("decays", 128, 256, 512)


def decays(
    rng: Rng, n: int, order: int, gap: float = 12, gaussian: float = 0, fastest: float = 12
) -> Any:
    """Complex, at 25 to 50 dB, and `gap` bins apart or up to twice that."""
    u, rates = np.arange(n)[:, None] / n, between(rng, 2, fastest, order)
    bins = rng.uniform(3, 8) + (gap * rng.uniform(1, 2, order)).cumsum() - gap
    envelopes = -(1 - gaussian) * rates * u - gaussian * (rates * u) ** 2
    waves = np.exp(2j * np.pi * (bins * u + rng.random(order)) + envelopes)
    return waves @ (np.sqrt(between(rng, 300, 1e5, order)) / np.linalg.norm(waves, axis=0))


def hiss(rng: Rng, n: int) -> Any:
    return rng.standard_normal((n, 2)) @ [1, 1j] / np.sqrt(2)


@kind
def a_few_decays(rng: Rng, n: int) -> Trial:
    order = int(rng.integers(4))
    return has_tones(order, decays(rng, n, order) + hiss(rng, n), damped=True)


@kind
def crowded_decays_in_filtered_noise(rng: Rng, n: int) -> Trial:
    order, low_pass = (
        int(rng.integers(n // 40, n // 32 + 1)),
        signal.butter(6, rng.uniform(0.7, 0.9)),
    )
    noise = (filtered(rng, n, *low_pass) + 1j * filtered(rng, n, *low_pass)) / np.sqrt(2)
    y = decays(rng, n, order, 2.5, fastest=6) + 2 * noise + 0.001 * hiss(rng, n)
    return has_tones(order, y, damped=True, told=COLOURED)


@kind
def gaussian_decays(rng: Rng, n: int) -> Trial:
    order = int(rng.integers(1, 3))
    y = 10 * decays(rng, n, order, 25, rng.uniform(0.2, 1))
    return has_tones(order, y + hiss(rng, n), damped=True)


@kind
def decays_beside_a_resonance(rng: Rng, n: int) -> Trial:
    order, peak = int(rng.integers(1, 3)), signal.butter(1, [0.7, rng.uniform(0.8, 0.85)], "band")
    y = decays(rng, n, order, 6).real + between(rng, 2, 10) * filtered(rng, n, *peak)
    return has_tones(order, y + 0.5 * rng.standard_normal(n), damped=True, told=COLOURED)


@kind
def decays_broadened_with_their_noise(rng: Rng, n: int) -> Trial:
    order, window = int(rng.integers(1, 4)), np.exp(-rng.uniform(1, 4) * np.arange(n) / n)
    return has_tones(order, window * (decays(rng, n, order) + hiss(rng, n)), damped=True)


@kind
def decays_that_start_late(rng: Rng, n: int) -> Trial:
    order, delay = int(rng.integers(1, 3)), int(rng.integers(2, n // 4))
    y = np.r_[np.zeros(delay), 10 * decays(rng, n - delay, order).real]
    return has_tones(order, y + rng.standard_normal(n), damped=True)


@kind
def decays_with_spoilt_first_samples(rng: Rng, n: int) -> Trial:
    order = int(rng.integers(1, 4))
    y = 30 * decays(rng, n, order)
    settling = np.exp(-np.arange(n) / rng.uniform(0.5, 2)) * hiss(rng, n)
    return has_tones(order, y + abs(y[0]) / 2 * settling + hiss(rng, n), damped=True)


@kind
def decays_with_no_oscillation(rng: Rng, n: int) -> Trial:
    order = int(rng.integers(1, 3))
    rates = rng.uniform(3, 6) * np.array([1, rng.uniform(4, 8)])[:order]
    y = np.exp(-np.outer(np.arange(n) / n, rates)) @ between(rng, 100, 1000, order)
    return has_tones(order, y + rng.standard_normal(n), damped=True)
