"""Samples from several populations, one more than the count: traits, genotypes or counts."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import signal, sparse

from ..kinds import Rng, between
from .draws import Draw, chance, count_between, gaussian, kind, margin, one_of, strongest


def group_means(rng: Rng, groups: int, n: int) -> Any:
    """Each branches off an earlier one. In a nested tree the first split is far the deepest."""
    means = gaussian(rng, groups, n) * between(rng, 1, 2, (groups, 1))
    if groups > 2 and chance(rng, 0.35):
        means[1] *= between(rng, 2, 8)
    for group in range(2, groups):
        means[group] += means[rng.integers(group)] * chance(rng, 0.5)
    return means


def shifts(rng: Rng, samples: int, n: int) -> tuple[int, Any]:
    """The count, and how far each cell is moved, in deviations of the noise."""
    if chance(rng, 0.12):
        return 0, np.zeros((samples, n))
    count = count_between(rng, 2, 1 + min(12, samples // 12, n // 5)) - 1
    shares = rng.dirichlet(np.full(count + 1, between(rng, 1, 30)))
    members = np.repeat(
        np.eye(count + 1), 5 + rng.multinomial(samples - 5 * (count + 1), shares), axis=0
    )
    if chance(rng, 0.15):
        members = rng.dirichlet(np.full(count + 1, between(rng, 0.1, 1)), samples)  # admixture
    means, centred = group_means(rng, count + 1, n), members - members.mean(0)
    least = np.linalg.svd(np.linalg.qr(centred)[1] @ means, compute_uv=False)[count - 1] ** 2
    energy = np.sqrt(samples * n) * between(rng, 1.5, 150)
    moved = centred @ means * np.sqrt(energy / least)
    if chance(rng, 0.6):
        # Batches, age and the like, across the groups or within each.
        scores = gaussian(rng, samples, 50) * (
            np.arange(50) + rng.uniform(1, 2 * count + 1)
        ) ** -rng.uniform(0.25, 0.8)
        if chance(rng, 0.5):
            scores *= members[:, rng.integers(count + 1, size=50)]
        minor = scores @ gaussian(rng, 50, n)
        # Beside a single split, a nuisance far above the noise would be a second one.
        most = 10 * np.sqrt(samples * n) if count == 1 else np.inf
        moved += minor * np.sqrt(min(energy / margin(rng, count, 8), most) / strongest(minor))
    return count, moved if chance(rng, 0.5) else rng.permutation(moved)


def genotypes(rng: Rng, moved: Any) -> Any:
    """Two alleles a cell, perhaps linked along the genome or shared by relatives."""
    samples, n = moved.shape
    linkage, kinship = rng.uniform(0, [0.8, 0.4]) * rng.integers(2, size=2)
    inherited = gaussian(rng, 2, samples // 2, n)[:, rng.integers(samples // 2, size=samples)]
    latent = np.sqrt(kinship) * inherited + np.sqrt(1 - kinship) * gaussian(rng, 2, samples, n)
    latent = signal.lfilter([np.sqrt(1 - linkage**2)], [1, -linkage], latent)
    return (latent + 1.2 * moved > rng.uniform(-0.3, rng.uniform(1, 2.2), n)).sum(0)


def read_counts(rng: Rng, moved: Any) -> tuple[int, Any]:
    """Counts at unequal depths, and whether their depth is left in them as one more component."""
    samples, n = moved.shape
    levels = between(rng, 0.3, 30) * np.exp(rng.uniform(0.7, 1.5) * gaussian(rng, n))
    treatment = one_of(rng, logarithms=55, residuals=25, raw=20)
    depths = np.exp(
        rng.uniform(*((0.3, 0.6) if treatment == "raw" else (0, 0.4))) * gaussian(rng, samples, 1)
    )
    folds = np.exp((0.7 * moved + rng.uniform(0, 0.6) * gaussian(rng, samples, n)).clip(-4, 4))
    counts = rng.poisson(depths * levels * folds)
    seen = (counts > 0).sum(0) >= 3
    counts = counts[:, seen]
    if treatment != "residuals":
        return (1, counts) if treatment == "raw" else (0, np.log1p(counts / depths))
    expected = np.outer(counts.sum(1) + 1e-9, counts.sum(0) / counts.sum())
    return 0, (counts - expected) / np.sqrt(expected)


def measured(rng: Rng, samples: int, n: int) -> Draw:
    count, moved = shifts(rng, samples, n)
    match one_of(rng, traits=35, genotypes=35, counts=30):
        case "traits":
            noise = gaussian(rng, samples, n) * between(rng, 1, between(rng, 1, 2), (samples, 1))
            return Draw(count, (moved + noise) * between(rng, 1, between(rng, 1, 4), n))
        case "genotypes":
            return Draw(count, genotypes(rng, moved))
    depth, values = read_counts(rng, moved)
    return Draw(count + depth, values)


@kind(6, takes_totals=False)
def populations(rng: Rng) -> Draw:
    return measured(rng, count_between(rng, 30, 260), count_between(rng, 20, 500))


@kind(1.5, takes_totals=False)
def markers_with_many_alleles(rng: Rng) -> Draw:
    """A column for each allele. Breeds drift apart (Balding and Nichols), and some are inbred."""
    groups, loci = count_between(rng, 1, 7), count_between(rng, 12, 40)
    sizes = count_between(rng, 25, 280 // groups) * between(rng, 0.7, 1.3, groups)
    labels = np.repeat(np.arange(groups), sizes.astype(int))
    drifts = between(rng, 0.04, 0.2) * between(rng, 0.5, 2, groups)
    blocks = []
    for _ in range(loci):
        ancestral = rng.dirichlet(np.full(rng.integers(4, 16), 0.8)) + 1e-3
        shares = np.array([rng.dirichlet(ancestral * (1 / drift - 1)) for drift in drifts])
        blocks.append(rng.multinomial(2, shares[labels]))
    values = np.concatenate(blocks, axis=1)
    # Close relatives share some of their markers.
    for child, parent in rng.integers(len(labels), size=(rng.integers(len(labels) // 2), 2)):
        is_shared = np.repeat(rng.random(loci) < 0.3, [block.shape[1] for block in blocks])
        values[child, is_shared] = values[
            parent if labels[parent] == labels[child] else child, is_shared
        ]
    return Draw(groups - 1, values[:, values.std(0) > 0])


@kind(0.2, takes_totals=False, is_calibrated=True)
def single_cells(rng: Rng) -> Draw:
    """Mostly zero counts, in which each type of cell has its markers. Large tables stay sparse."""
    is_large = chance(rng, 0.4)
    cells = count_between(rng, 500, 3000) if is_large else count_between(rng, 200, 380)
    genes, types = (
        count_between(rng, 600, 5000 if is_large else 3000),
        int(rng.integers(1, 5 + min(cells // 40, 20))),
    )
    levels = np.exp(rng.uniform(1, 1.8) * gaussian(rng, genes))
    folds = (
        rng.uniform(0.7, 1.8)
        * gaussian(rng, types, genes)
        * (rng.random((types, genes)) < between(rng, 0.08, 0.6))
    )
    shares = rng.dirichlet(np.full(types, between(rng, 2, 50)))
    labels = np.r_[np.arange(types).repeat(10), rng.choice(types, cells - 10 * types, p=shares)]
    states = gaussian(rng, cells, 30) * np.arange(2, 32) ** -0.5 @ gaussian(rng, 30, genes)
    depths = np.exp(rng.uniform(0.3, 0.6) * gaussian(rng, cells, 1))
    rates = (
        between(rng, 0.1, 1)
        * levels
        / levels.mean()
        * np.exp(folds[labels] + rng.uniform(0, 0.07) * states)
    )
    counts = rng.poisson(depths * rates)
    # Depth is a component of its own, unless it is divided out.
    count, values = {
        "raw": (types, counts),
        "logarithms": (types, np.log1p(counts)),
        "scaled": (types - 1, counts / depths),
    }[one_of(rng, raw=35, logarithms=25, scaled=40)]
    values = values[rng.permutation(cells)]
    return Draw(count, sparse.csr_array(values) if is_large else values)


@kind(0.1, takes_totals=False)
def large_populations(rng: Rng) -> Draw:
    return measured(
        rng, *rng.permutation([count_between(rng, 200, 390), count_between(rng, 500, 5000)])
    )
