"""Factor models whose rows are not Gaussian, or not independent."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import signal, sparse

from ..kinds import Rng, between
from .draws import (
    Draw,
    chance,
    count_between,
    gaussian,
    kind,
    noise_levels,
    one_of,
    sources,
    with_weakest,
)


def factors_over(rng: Rng, noise: Any, bare: float) -> Draw:
    rows, n = noise.shape
    is_complex = noise.dtype.kind == "c"
    count = 0 if chance(rng, bare) else count_between(rng, 1, min(8, min(rows, n) // 3))
    scores = gaussian(rng, rows, count, is_complex=is_complex)
    match one_of(rng, steady=62, heavy=20, pulsed=18):
        case "heavy":
            scores /= np.sqrt(rng.chisquare(4, (rows, count)) / 2)
        case "pulsed":
            length = count_between(rng, 5, rows // 4)
            scores[:, :1] *= np.sqrt(rows / length) * (np.arange(rows) < length)[:, None]
    loadings = with_weakest(
        sources(rng, count, n, is_complex), 2 * np.sqrt(n / rows) + between(rng, 0.3, 30)
    )
    return Draw(count, scores @ loadings + noise * noise_levels(rng, n, 60))


def any_size(rng: Rng, least_rows: int = 25) -> tuple[int, int]:
    n = count_between(rng, 4, 60)
    return count_between(rng, least_rows, min(4000, 40_000 // n)), n


@kind(3.5)
def skewed_columns(rng: Rng) -> Draw:
    """Noise that is skewed, heavy-tailed or mostly zero, in each column on its own."""
    rows, n = shape = any_size(rng)
    noise: Any
    match one_of(rng, lognormal=3, student=2, mostly_zero=2, counts=2, flags=1):
        case "lognormal":
            noise = rng.lognormal(0, rng.uniform(0.3, 1.3), shape)
        case "student":
            noise = rng.standard_t(rng.uniform(2.5, 8), shape)
        case "mostly_zero":
            noise = rng.exponential(1, shape) * (
                rng.random(shape) < between(rng, max(0.03, 5 / rows), 0.5)
            )
        case "counts":
            noise = rng.poisson(
                between(rng, max(0.03, 5 / rows), 3, n if chance(rng, 0.5) else None), shape
            )
        case _:
            noise = rng.random(shape) < between(rng, max(0.03, 5 / rows), 0.5)
    return factors_over(rng, noise / (noise.std(0) + 1e-9), 0.45)


@kind(2.5)
def uneven_rows(rng: Rng) -> Draw:
    """Noise in bursts, a few wild rows, or columns that are each bent, as sizes and incomes are."""
    rows, n = any_size(rng)
    if chance(rng, 0.5):
        tails = rng.uniform(2.5, 10)
        noise = gaussian(rng, rows, n, is_complex=chance(rng, 0.15))
        return factors_over(rng, noise * np.sqrt(tails / rng.chisquare(tails, (rows, 1))), 0.25)
    count, values, _ = factors_over(rng, gaussian(rng, rows, n), 0.1)
    if chance(rng, 0.4):
        wild = rng.integers(rows, size=count_between(rng, 1, rows / 25))
        values[wild] = between(rng, 4, 1e4, (len(wild), 1)) * gaussian(rng, len(wild), n)
        return Draw(count, values)
    bends = rng.uniform(0.05, 0.4) * rng.uniform(0.3, 1, n)
    return Draw(count, np.expm1(bends * (values / values.std(0)).clip(-5, 5)) / bends)


@kind(3.5)
def rows_in_time(rng: Rng) -> Draw:
    """Records that are autoregressive, or random walks, or were low-pass filtered."""
    is_filtered, settling = chance(rng, 0.35), 100
    rows, n = any_size(rng, 120 if is_filtered else 25)
    count, values, _ = factors_over(
        rng, gaussian(rng, rows + settling, n, is_complex=chance(rng, 0.1)), 0.3
    )
    if is_filtered:
        taps = signal.butter(rng.integers(2, 6), rng.uniform(0.08, 0.6))
    else:
        taps = [1], [1, -min(rng.uniform(0.2, 1.3), 1)]
    return Draw(count, signal.lfilter(*taps, values, axis=0)[settling:])


@kind(0.3, takes_totals=False, is_calibrated=True)
def scattered_cells(rng: Rng) -> Draw:
    """A large sparse table with a few cells in each row: at random, or within communities."""
    rows, n = count_between(rng, 700, 4000), count_between(rng, 400, 3000)
    groups = 1 if chance(rng, 0.65) else int(rng.integers(2, 12))
    cells = int(max(rows, n) * (between(rng, 0.4, 30) if groups == 1 else between(rng, 15, 60)))
    down, across = rng.integers(rows, size=cells), rng.integers(n, size=cells)
    is_within = rng.random(cells) < rng.uniform(0.5, 0.95)
    across = np.where(is_within, across - across % groups + down % groups, across) % n
    values = rng.random(cells) ** rng.integers(2)
    return Draw(groups - 1, sparse.csr_array((values, (down, across)), (rows, n)))
