"""Spectra of mixtures, from a laboratory or an imager: bilinear, but for their faults."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import ndimage, signal

from ..kinds import Rng, between
from .draws import (
    Draw,
    chance,
    count_between,
    gaussian,
    kind,
    margin,
    one_of,
    sampled,
    several,
    strongest,
    with_strongest,
)


def bands(rng: Rng, count: int, n: int, widest: float) -> Any:
    """Spectra of a few Gaussian bands each."""
    shape = (count, rng.integers(1, 6), 1)
    widths = between(rng, max(0.01, 1 / n), widest) * between(rng, 0.6, 1.7, shape)
    away = (np.linspace(0, 1, n) - rng.random(shape)) / widths
    return (rng.uniform(0.2, 1, shape) * np.exp(-(away**2) / 2)).sum(1)


def amounts(rng: Rng, samples: int, count: int) -> Any:
    """Shape (samples, species). Fractions that sum to one take one more species than the count."""
    time = np.linspace(0, 1, samples)[:, None]
    match one_of(rng, free=35, fractions=22, elution=25, kinetics=18):
        case "free":
            return rng.random((samples, count)) ** between(rng, 1, 4)
        case "fractions":
            return rng.dirichlet(np.full(count + 1, between(rng, 0.2, 3)), samples)
        case "elution":
            step = 0.6 / count
            peaks = 0.2 + step * (np.arange(count) + rng.uniform(0.1, 0.9, count))
            return np.exp(-(((time - peaks) / (step * between(rng, 0.2, 0.8))) ** 2) / 2)
    rates = between(rng, 0.3, 2) * np.cumprod(between(rng, 1.6, 4, count)) ** min(1, 3 / count)
    return np.exp(-time * rates)


def fault(rng: Rng, clean: Any) -> Any:
    samples, n = clean.shape

    def varying(count: int, fading: float = 0) -> Any:
        steps = gaussian(rng, samples, count) * np.arange(1, count + 1) ** -fading
        return steps if chance(rng, 0.6) else steps.cumsum(0)

    waves = np.cos(np.pi * np.outer(np.arange(21), np.linspace(0, 1, n)))
    match one_of(rng, saturation=1, shift=1, width=1, baseline=1, traces=1, variability=1):
        case "saturation":
            return clean**2 * (1 - rng.random() * clean)
        case "shift":
            return np.gradient(clean, axis=1) * varying(1)
        case "width":
            return np.gradient(np.gradient(clean, axis=1), axis=1) * varying(1)
        case "baseline":
            return varying(6, rng.uniform(1, 3)) @ waves[:6]
        case "traces":
            return varying(25, rng.uniform(0.5, 2)) @ bands(rng, 25, n, 0.15)
    return clean * (varying(20, rng.uniform(0.5, 2)) @ waves[1:])


def blemished(rng: Rng, samples: int, n: int) -> tuple[int, Any, float]:
    """The count, the spectra without noise, and the energy of their weakest component."""
    while True:
        count = several(rng, 1, min(min(samples, n) // 4, 8))
        shares = amounts(rng, samples, count)
        pure = bands(rng, shares.shape[1], n, 0.25) * between(
            rng, 1, between(rng, 1.2, 20), (shares.shape[1], 1)
        )
        pure /= (shares @ pure).max()
        _, sizes, axes = np.linalg.svd(
            np.linalg.qr(shares - shares.mean(0))[1] @ pure, full_matrices=False
        )
        if sizes[count - 1] > 2e-4 * sizes[0]:
            break
    clean, least, axes = shares @ pure, sizes[count - 1] ** 2, axes[:count]
    if chance(rng, 0.2):
        return count, clean, least

    def at_unit_size(error: Any) -> Any:
        """Measured by what it adds outside the components' own span."""
        centred = error - error.mean(0)
        return error / np.sqrt(
            strongest(centred - centred @ axes.T @ axes) + 1e-4 * strongest(centred)
        )

    errors = sum(
        between(rng, 0.1, 1) * at_unit_size(fault(rng, clean)) for _ in range(rng.integers(1, 5))
    )
    return count, clean + at_unit_size(errors) * np.sqrt(least / margin(rng, count, 20_000)), least


def treated(rng: Rng, values: Any) -> Any:
    """Smoothed, or moved to a finer grid and perhaps rounded there."""
    n = values.shape[1]
    match one_of(rng, untouched=75, smoothed=12, regridded=13):
        case "smoothed":
            return signal.savgol_filter(values, 2 * rng.integers(2, 9) + 1, 2)
        case "regridded" if n < 200:
            grid = np.linspace(0, n - 1, int(n * between(rng, 1.05, 3.5 if n < 80 else 2)))
            return values @ (1 - abs(np.arange(n)[:, None] - grid)).clip(0)
    return values


def noise_along(rng: Rng, clean: Any) -> Any:
    noise = gaussian(rng, *clean.shape)
    match one_of(rng, even=30, shot=35, sloping=35):
        case "shot":
            noise *= np.sqrt(between(rng, 0.01, 1) + abs(clean))
        case "sloping":
            angles = np.linspace(0, rng.uniform(1, 8), clean.shape[1]) + rng.uniform(0, 2 * np.pi)
            noise *= np.exp(rng.uniform(0, 1) * np.cos(angles))
    match one_of(rng, white=80, blurred=12, red=8):
        case "blurred":
            return ndimage.gaussian_filter1d(noise, between(rng, 0.5, 3))
        case "red":
            return signal.lfilter([1], [1, -rng.uniform(0.2, 0.9)], noise)
    return noise


@kind(10, takes_totals=False)
def spectra_of_mixtures(rng: Rng) -> Draw:
    samples, n = (
        count_between(rng, 6 if chance(rng, 0.15) else 14, 450),
        count_between(rng, 20, 180),
    )
    if samples < 60 and chance(rng, 0.4):
        n = count_between(rng, 100, 1200)
    count, clean, least = blemished(rng, samples, n)
    noise = noise_along(rng, clean)
    return Draw(
        count,
        treated(rng, clean + noise * np.sqrt(least / between(rng, 3, 1e6) / strongest(noise))),
    )


@kind(2, takes_totals=False)
def fluorescence_with_scatter(rng: Rng) -> Draw:
    """Excitation-emission maps, unfolded. Scattered light leaves a ridge at each excitation."""
    count, samples = int(rng.integers(1, 7)), count_between(rng, 5, 24)
    emitted = np.linspace(0, 1, count_between(rng, 40, 130))
    excited = rng.uniform(-0.2, 0.1) + np.linspace(
        0, rng.uniform(0.3, 0.7), count_between(rng, 10, 40)
    )
    peaks = rng.uniform(0.15, 0.8, (count, 1))
    emissions = np.exp(
        -((np.log((emitted + 0.4) / (peaks + 0.4)) / between(rng, 0.06, 0.18, (count, 1))) ** 2) / 2
    )
    excitations = bands(rng, count, len(excited), 0.3) * between(
        rng, 1, between(rng, 1.2, 8), (count, 1)
    )
    clean = np.einsum("sk,ki,kj->sij", rng.random((samples, count)) ** 2, excitations, emissions)
    lines = [excited, excited + rng.uniform(0.08, 0.2), 2 * excited + rng.uniform(0.5, 0.9)]
    width = between(rng, 0.7, 3) / len(emitted)
    ridges = sum(
        between(rng, 0.03, 1) * np.exp(-(((emitted - at[:, None]) / width) ** 2) / 2)
        for at in lines
    )
    scatter = ridges * np.exp(
        rng.uniform(-2, 4) * excited[:, None] + rng.uniform(0, 0.7) * gaussian(rng, samples, 1, 1)
    )
    axes = (0, 1, 2) if chance(rng, 0.7) else (0, 2, 1)
    clean, scatter = (
        each.transpose(axes).reshape(-1, each.shape[axes[2]]) for each in (clean, scatter)
    )
    sizes = np.linalg.eigvalsh(np.cov(clean.T))[::-1] * len(clean)
    if sizes[count - 1] < 1e-4 * sizes[0]:
        return fluorescence_with_scatter(rng)
    top = sizes[count - 1] / margin(rng, count, 8 if chance(rng, 0.6) else 500)
    noise, errors = noise_along(rng, clean / clean.max()), scatter - scatter.mean(0)
    for _ in range(rng.integers(3)):
        more = fault(rng, clean / clean.max())
        errors += more * np.sqrt(between(rng, 0.03, 1) * strongest(errors) / strongest(more))
    return Draw(
        count,
        clean + with_strongest(errors, top) + with_strongest(noise, top / between(rng, 1, 300)),
    )


@kind(2, takes_totals=False)
def spectral_images(rng: Rng) -> Draw:
    """So many pixels that every fault stands far above the noise."""
    n, patch = count_between(rng, 30, 200), 100
    count, clean, least = blemished(rng, patch, n)
    levels = between(rng, 1, between(rng, 1, 5), n) * np.sqrt(least / between(rng, 30, 1e5))
    if chance(rng, 0.5):
        # Bands where the air absorbs, or the detector ends. Each is noisy by itself.
        levels[rng.integers(n, size=rng.integers(1, 8))] = np.sqrt(least / between(rng, 3, 100))
    return sampled(rng, count, clean - clean.mean(0), levels, count_between(rng, 400, 1e5))
