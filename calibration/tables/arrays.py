"""Sources over a floor of independent noise, and tables with no noise at all."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..kinds import Rng, between
from .draws import (
    Draw,
    chance,
    count_between,
    gaussian,
    kind,
    noise_levels,
    one_of,
    relative_powers,
    sampled,
    sources,
    strongest,
    usual_columns,
    usual_rows,
    weakest,
    with_strongest,
    with_weakest,
)


def any_shape(rng: Rng) -> tuple[int, int]:
    """Degrees of freedom, and columns."""
    match one_of(rng, usual=55, short=37, tiny=4, wide=4):
        case "short":
            return count_between(rng, 12, 400), count_between(rng, 4, 64)
        case "tiny":
            return count_between(rng, 2, 14), count_between(rng, 2, 200)
        case "wide":
            return count_between(rng, 10, 80), count_between(rng, 100, 2000)
    return usual_rows(rng), usual_columns(rng, 2)


def plane_waves(rng: Rng, count: int, n: int) -> Any:
    """At a line of sensors, a quarter of a beam apart or more."""
    sines = np.sort(rng.uniform(-1, 1 - 0.5 * count / n, count)) + 0.5 * np.arange(count) / n
    sizes = np.sqrt(rng.permutation(relative_powers(rng, count)))
    sizes[0] *= between(rng, 10, 1e5) if chance(rng, 0.06) else 1  # a jammer
    return sizes[:, None] * np.exp(1j * np.pi * np.outer(sines, np.arange(n)))


def shows_in_correlations(loadings: Any, levels: Any, freedom: int) -> bool:
    """A table in which not even the strongest source does is as good as noise."""
    n, spreads = len(levels), np.sqrt((abs(loadings) ** 2).sum(0) + levels**2)
    top = strongest(loadings / spreads) + np.mean((levels / spreads) ** 2)
    return bool(top > min(1 + (1.2 * np.sqrt(n) + 1.5) / np.sqrt(freedom), 0.8 * n))


@kind(12)
def noise_alone(rng: Rng) -> Draw:
    """At equal sensors, or unequal ones."""
    freedom, n = (
        any_shape(rng)
        if chance(rng, 0.75)
        else (count_between(rng, 16, 1000), count_between(rng, 2, 12))
    )
    return sampled(
        rng, 0, gaussian(rng, 0, n, is_complex=chance(rng, 0.2)), noise_levels(rng, n, 90), freedom
    )


@kind(26)
def sources_over_a_floor(rng: Rng) -> Draw:
    """From the limit of detection up, and from one source to nearly one for each sensor."""
    (freedom, n), is_complex = any_shape(rng), chance(rng, 0.25)
    most = min(freedom, n)
    if chance(rng, 0.5):
        count = int(rng.integers(1, int(max(2, min(0.8 * most, 48) + 0.5))))
    else:
        count = count_between(rng, 1, min(most // 2, 12))
    if is_complex and chance(rng, 0.7):
        loadings = plane_waves(rng, count, n)
    else:
        loadings = sources(rng, count, n, is_complex)
    if chance(rng, 0.12):
        loadings = loadings + rng.uniform(0, 1.5) * loadings.sum(0) / np.sqrt(count)  # correlated
    limit = np.sqrt(n / freedom)
    match one_of(rng, faint=58, plain=30, loud=12):
        case "faint":
            least = limit * between(rng, 1, 12)
        case "plain":
            least = limit + between(rng, 1, 30)
        case _:
            least = limit + between(rng, 10, 1e5)
    loadings, levels = with_weakest(loadings, least), noise_levels(rng, n, 120)
    if not shows_in_correlations(loadings, levels, freedom):
        return sources_over_a_floor(rng)
    return sampled(rng, count, loadings, levels, freedom)


@kind(34, takes_totals=False, is_calibrated=True)
def weak_sources_in_equal_noise(rng: Rng) -> Draw:
    """Tu and Xu's problem: several sources of like power, at equal sensors, in a short record."""
    n, freedom = (
        count_between(rng, 3, 100 if chance(rng, 0.3) else 32),
        count_between(rng, 10, 1000),
    )
    most = min(n, freedom)
    count = int(rng.integers(1, int(max(2, (0.75 if most < 32 else 0.25) * most + 1))))
    is_complex = chance(rng, 0.25)
    if is_complex:
        loadings = plane_waves(rng, count, n)
    else:
        axes = np.linalg.qr(gaussian(rng, n, count))[0].T
        loadings = axes * np.sqrt(relative_powers(rng, count) ** rng.uniform(0.3, 1))[:, None]
    least = np.sqrt(n / freedom) * between(rng, 0.8, 15)
    loadings = with_weakest(loadings, least)
    if strongest(loadings) < (2 * np.sqrt(n) + 2) / np.sqrt(freedom):
        return weak_sources_in_equal_noise(rng)
    return sampled(rng, count, loadings, 1, freedom)


@kind(2, takes_totals=False)
def crowded_arrays(rng: Rng) -> Draw:
    """Clear sources, which leave only one to three eigenvalues to the noise."""
    n, is_complex = count_between(rng, 3, 20), chance(rng, 0.7)
    count, freedom = max(n - count_between(rng, 1, 1 + n // 7), 2), count_between(rng, 4 * n, 5000)
    if is_complex:
        sines = (np.arange(count) + rng.uniform(0.2, 0.8, count)) * rng.uniform(1.6, 2) / count
        sizes = between(rng, 1, between(rng, 1.01, 4), (count, 1))
        loadings = sizes * np.exp(1j * np.pi * np.outer(sines, np.arange(n)))
    else:
        loadings = sources(rng, count, n, spread=0.5)
    loadings = with_weakest(loadings, between(rng, 5, 1e5))
    return sampled(rng, count, loadings, noise_levels(rng, n, 200), freedom)


@kind(2, takes_totals=False, is_calibrated=True)
def weak_sources_at_unequal_receivers(rng: Rng) -> Draw:
    """A small array whose noise differs by a few decibels, in a short record."""
    n, freedom = count_between(rng, 4, 24), count_between(rng, 12, 600)
    count = count_between(rng, 1, min(n, freedom) // 2)
    loadings = with_weakest(plane_waves(rng, count, n), np.sqrt(n / freedom) * between(rng, 1, 30))
    levels = between(rng, 1, between(rng, 1.3, 3), n)
    if not shows_in_correlations(loadings, levels / np.median(levels), freedom):
        return weak_sources_at_unequal_receivers(rng)
    return sampled(rng, count, loadings, levels / np.median(levels), freedom)


@kind(2.5)
def a_crowded_sky(rng: Rng) -> Draw:
    """Sources without number, after a long integration. Those before the widest gap are counted."""
    n, crowd = count_between(rng, 16, 96), 100
    fluxes = np.sort(rng.pareto(rng.uniform(0.7, 1.7), crowd) + 1)[::-1]
    waves = np.exp(2j * np.pi * rng.random((crowd, n)))
    # Interference from close by reaches the antennas unequally.
    waves *= np.exp(
        rng.uniform(0, 1.2) * gaussian(rng, crowd, n) * (rng.random((crowd, 1)) < rng.random())
    )
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    loadings = with_strongest(
        np.sqrt(fluxes)[:, None] * waves, between(rng, 0.3, 10 if chance(rng, 0.6) else 100)
    )
    values = np.linalg.eigvalsh(loadings.conj().T @ loadings)[::-1][: n // 4]
    count = 1 + int(
        np.argmax(np.log(values[:-1] / values[1:]) * np.sqrt(np.arange(1, len(values))))
    )
    return sampled(rng, count, loadings, noise_levels(rng, n), count_between(rng, 5000, 1e6))


@kind(4)
def imperfect_arrays(rng: Rng) -> Draw:
    """Scattering, drifting gains and coupled receivers leave a tail behind the sources."""
    n, freedom, is_complex = count_between(rng, 6, 96), usual_rows(rng, 30), chance(rng, 0.7)
    count = count_between(rng, 1, min(min(n, freedom) // 3, 8))
    loadings = plane_waves(rng, count, n) if is_complex else sources(rng, count, n)
    least = np.sqrt(n / freedom) + between(rng, 3, 1e4 if chance(rng, 0.6) else 50)
    rays = count_between(rng, 2, 2 * n)
    tail = gaussian(rng, rays, n, is_complex=is_complex) * np.arange(1, rays + 1)[
        :, None
    ] ** -rng.uniform(0.2, 1.2)
    tail = with_strongest(tail, least / between(rng, 6 if rays > 5 else 30, 1000))
    return sampled(
        rng, count, np.r_[with_weakest(loadings, least), tail], noise_levels(rng, n), freedom
    )


@kind(2.5, takes_totals=False)
def no_noise(rng: Rng) -> Draw:
    """A quarter or more of the columns follow from the rest, exactly or but for rounding."""
    is_exact = chance(rng, 0.5)
    count = count_between(rng, 3, 60) if is_exact else count_between(rng, 2, 20)
    n = max(count + 2, int(count * between(rng, 1.3, 8 if chance(rng, 0.5) else 2)))
    freedom = max(usual_rows(rng), 2 * count + 4)
    if chance(rng, 0.5):
        sizes = 1 / np.cumprod(between(rng, 1, between(rng, 1, 300 ** (1 / count)), count))
    else:
        sizes = between(rng, 1, between(rng, 1, 30), count)
    if chance(rng, 0.5):
        parents = np.arange(count)[:, None] < rng.integers(2, count + 1)
        derived = np.c_[np.eye(count), parents * gaussian(rng, count, n - count)]
        loadings = sizes[:, None] * gaussian(rng, count, count) @ derived
    else:
        loadings = sizes[:, None] * gaussian(rng, count, n)
    rounding = 0 if is_exact else np.sqrt(weakest(loadings) / between(rng, 15, 1e5))
    return sampled(rng, count, loadings, rounding, freedom)
