"""Components above a background whose own eigenvalues fall smoothly."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ..kinds import Rng, between
from .draws import (
    Draw,
    chance,
    count_between,
    gaussian,
    kind,
    margin,
    noise_levels,
    one_of,
    sampled,
    several,
    sources,
    strongest,
    usual_columns,
    usual_rows,
    weakest,
    with_strongest,
    with_weakest,
)


def above(rng: Rng, background: Any, levels: Any, bare: float, most: int) -> Draw:
    """A background stands alone with chance `bare`, unless its top axis would be a component.
    At an array, whose data are complex, a background comes only with sources."""
    n, freedom = background.shape[1], usual_rows(rng, 30)
    top, white = strongest(background), np.mean(levels) ** 2
    total = (abs(background) ** 2).sum() + n * white
    is_complex = background.dtype.kind == "c"
    is_bare = chance(rng, bare) and white < top < 0.3 * total and not is_complex
    count = 0 if is_bare else several(rng, 1, min(most, min(n, freedom) // 4))
    loadings = sources(rng, count, n, is_complex, 0.4 if chance(rng, 0.7) else 1)
    unseen = 2 * (total / freedom + white * np.sqrt(n / freedom))
    least = unseen + (top - total / n + white) * margin(rng, count, 25)
    return sampled(rng, count, np.r_[with_weakest(loadings, least), background], levels, freedom)


@kind(5)
def smooth_tails(rng: Rng) -> Draw:
    """Variances that fall as a power or exponentially, along any axes."""
    n = usual_columns(rng, 8)
    places = np.arange(1.0, n + 1)
    if chance(rng, 0.75):
        variances = (places + rng.choice([0, 0, 1, 3])) ** -between(rng, 0.3, 2.5)
    else:
        variances = np.exp(-places * between(rng, 1.5 / n, min(0.5, 20 / n)))
    axes = np.linalg.qr(gaussian(rng, n, n, is_complex=chance(rng, 0.18)))[0]
    white = (
        variances[n // 2] * between(rng, 0.01, 5)
        if chance(rng, 0.75)
        else variances[0] * between(rng, 0.1, 10)
    )
    return above(
        rng, np.sqrt(variances)[:, None] * axes, np.sqrt(white) * noise_levels(rng, n), 0.15, 12
    )


@kind(3)
def large_tables_with_long_tails(rng: Rng) -> Draw:
    """Hundreds of columns, in which scores of minor components stand above the noise. They lie
    under several main ones, of which the first may be general."""
    n, minor = count_between(rng, 80, 300), count_between(rng, 30, 80)
    count = int(rng.integers(2, 11))
    places = np.arange(1.0, minor + 1) + rng.uniform(0.5, 2) * count
    sizes = places ** -rng.uniform(0.3, 0.9) * np.exp(rng.uniform(0, 0.15) * gaussian(rng, minor))
    freedom = count_between(rng, 100, 5000)
    top = (1 + np.sqrt(n / freedom)) * between(rng, 1.5, 100)
    tail = with_strongest(sizes[:, None] * gaussian(rng, minor, n), top)
    axes = np.linalg.qr(gaussian(rng, n, count))[0].T
    powers = np.sort(between(rng, 1, between(rng, 2, 15), count))
    powers[-1] *= between(rng, 1, 4)
    loadings = with_weakest(axes * np.sqrt(powers)[:, None], top * margin(rng, count, 3))
    return sampled(
        rng, count, np.r_[loadings, tail], between(rng, 1, between(rng, 1.2, 4), n) / 1.5, freedom
    )


def banded(rng: Rng, n: int, reach: int) -> Any:
    apart = abs(np.arange(-reach, n + reach)[:, None] - np.arange(n))
    return (apart == 0) + between(rng, 0.07, 0.5) * ((apart > 0) & (apart <= reach))


@kind(8)
def panels(rng: Rng) -> Draw:
    """Each series shares its own noise with its neighbours, or with its sector."""
    n = usual_columns(rng, 10)
    match one_of(rng, chain=32, band=18, wide_band=24, sectors=11, field=15):
        case "chain":
            apart = abs(np.arange(n)[:, None] - np.arange(n))
            mixing = np.linalg.cholesky(rng.uniform(0.1, 0.85) ** apart).T
        case "band":
            mixing = banded(rng, n, int(rng.integers(1, max(2, min(11, n // 8)))))
        case "wide_band":
            n = count_between(rng, 50, 160)
            mixing = banded(rng, n, int(rng.integers(max(2, n // 30), n // 9)))
        case "sectors" if n >= 30:
            sectors = int(rng.integers(max(10, n // 6), n // 2))
            mixing = np.r_[
                rng.uniform(0.2, 0.8) * np.eye(sectors)[:, rng.integers(sectors, size=n)], np.eye(n)
            ]
        case _:
            sites = rng.random(n) + 1j * rng.random(n)
            nearness = np.exp(-abs(sites[:, None] - sites) * np.sqrt(n) / between(rng, 0.3, 1.5))
            mixing = np.linalg.cholesky(nearness + 1e-9 * np.eye(n)).T
    mixing = mixing * np.sqrt(noise_levels(rng, n, 60)) / np.linalg.norm(mixing, axis=0)
    mixing = mixing.astype(complex if chance(rng, 0.1) else float)
    return above(rng, mixing, between(rng, 0.03, 1) * rng.integers(2), 0.33, 8)


@kind(4)
def curves(rng: Rng) -> Draw:
    """A few smooth factors of steeply falling size, as in yields, growth or trajectories."""
    n = count_between(rng, 6, 40) if chance(rng, 0.85) else count_between(rng, 40, 120)
    freedom, steepest = count_between(rng, 30, 5000), 8 if chance(rng, 0.7) else 30
    count = min(int(rng.choice([1, 2, 3, 3, 3, 4, 5])), (n - 1) // 2)
    waves = np.cos(np.pi * np.outer(np.arange(n), np.linspace(0, 1, n)))
    match one_of(rng, waves=1, sizes=1, terms=2):
        case "waves":
            shapes = waves[:count] / np.cumprod(between(rng, 1.1, steepest, (count, 1)), 0)
        case "sizes":
            shapes = np.r_[1 + 0.2 * gaussian(rng, 1, n), gaussian(rng, count - 1, n)]
            shapes /= np.cumprod(between(rng, 1.1, steepest, (count, 1)), 0)
        case _:
            # Level, slope and humps, after Nelson and Siegel.
            x = np.geomspace(between(rng, 0.05, 0.5), between(rng, 4, 20), n)
            slope, slower = -np.expm1(-x) / x, -np.expm1(-x / 4) / (x / 4)
            terms = np.array(
                [np.ones(n), slope, slope - np.exp(-x), slower - np.exp(-x / 4), np.exp(-4 * x)]
            )
            shapes = np.diag(between(rng, 0.4, 1, count)) + 0.2 * gaussian(rng, count, count)
            shapes = shapes @ terms[:count]
    sizes = np.arange(count + 1.0, n + 1) ** -rng.uniform(0.5, 3) * between(
        rng, 0.7, 1.4, n - count
    )
    least = weakest(shapes)
    if least < 1e-7 * strongest(shapes):
        return curves(rng)
    ripples = with_strongest(
        sizes[:, None] * waves[count:], least / margin(rng, count, 4 * steepest)
    )
    levels = between(rng, 1, between(rng, 1.2, 6), n)
    levels *= np.sqrt(least / between(rng, 2, 3 * steepest**2) / np.mean(levels**2))
    return sampled(rng, count, np.r_[shapes, ripples], levels, freedom)


@kind(1, takes_totals=False)
def tracked_points(rng: Rng) -> Draw:
    """Rows are points on rigid bodies, and columns their places in each frame. Tracks drift."""
    frames, points = count_between(rng, 8, 60), count_between(rng, 40, 600)
    bodies, time = 1 + chance(rng, 0.25), np.linspace(0, 1, frames)
    tracks = []
    for _ in range(bodies):
        tilts = between(rng, 0.04, 1) * gaussian(rng, 3, 2) @ [time, time**2 * rng.random()]
        cameras = Rotation.from_rotvec(tilts.T).as_matrix()[:, :2].transpose(2, 1, 0).reshape(3, -1)
        shift = (gaussian(rng, 2, 3) @ [time**0, time, time**2]).ravel()
        shape = gaussian(rng, points // bodies, 3) * [1, *between(rng, 0.25, 1, 2)]
        tracks.append(shape @ cameras + shift)
    clean, count = np.concatenate(tracks), 4 * bodies - 1
    least = np.linalg.eigvalsh(np.cov(clean.T))[-count] * len(clean)
    sizes = np.exp(rng.uniform(0, 0.8) * gaussian(rng, len(clean), 1))
    drift = (
        (sizes * gaussian(rng, 2, len(clean), frames))
        .cumsum(2)
        .transpose(1, 0, 2)
        .reshape(clean.shape)
    )
    drift += between(rng, 0.3, 5) * sizes * gaussian(rng, *clean.shape)
    return Draw(count, clean + with_strongest(drift, least / between(rng, 4, 3000)))


@kind(3.5)
def sensors_on_a_surface(rng: Rng) -> Draw:
    """Dipoles beneath the sensors, a few strong and many weak, as in an EEG or an ECG."""
    n, freedom = count_between(rng, 6, 64), count_between(rng, 100, 20_000)
    most = min(12, int(0.65 * n))
    count = several(rng, 1, most) if chance(rng, 0.4) else int(rng.integers(1, most + 1))
    total = count + 60
    across = rng.random((n, 2)) - rng.random((total, 1, 2))
    depths = between(rng, 0.1, 0.6) * between(rng, 0.7, 1.4, (total, 1))
    along = (across * gaussian(rng, total, 1, 2)).sum(2) + depths * gaussian(rng, total, 1)
    fields = along / ((across**2).sum(2) + depths**2) ** 1.5
    fields /= np.linalg.norm(fields, axis=1, keepdims=True)
    loadings = fields[:count] * between(rng, 1, between(rng, 1.5, 20), (count, 1))
    span, least = np.linalg.qr(loadings.T)[0], weakest(loadings)
    rest = with_strongest(
        fields[count:] - fields[count:] @ span @ span.T, least / margin(rng, count, 100)
    )
    levels = noise_levels(rng, n) * np.sqrt(least / between(rng, 1.5, 300))
    return sampled(rng, count, np.r_[loadings, rest], levels, freedom)
