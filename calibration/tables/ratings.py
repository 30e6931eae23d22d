"""Questionnaires and test batteries: scales of items, with the blemishes that real ones have."""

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
    margin,
    one_of,
    sampled,
    several,
    strongest,
)


def scales_of_items(rng: Rng, count: int, length: int) -> Any:
    """Shape (count, items): ones where an item belongs to a scale."""
    lengths = length * np.exp(rng.choice([0, 0.3]) * gaussian(rng, count))
    return np.repeat(np.eye(count), np.maximum(3, lengths.round()).astype(int), axis=1)


def cross_loadings(rng: Rng, count: int, n: int) -> Any:
    is_large = rng.random((count, n)) < rng.uniform(0, 0.2) / count
    return gaussian(rng, count, n) * np.where(is_large, rng.uniform(0.2, 0.4), rng.uniform(0, 0.14))


def factor_correlations(rng: Rng, count: int) -> Any:
    """From one trait above them all, or from a few that each lie above some."""
    above = np.sqrt(0.7 * rng.beta(1, 1.8)) + rng.choice([0, 0.15]) * gaussian(rng, count, 1)
    if count > 2 and chance(rng, 0.45):
        traits = int(rng.integers(2, count // 2 + 2))
        above = np.eye(traits)[rng.integers(traits, size=count)] * rng.uniform(
            0.4, 0.85, (count, 1)
        )
        above += rng.uniform(0.05, 0.3) * gaussian(rng, count, traits)
    above /= np.maximum(1, np.linalg.norm(above, axis=1, keepdims=True) / 0.88)
    return above @ above.T + np.diag(1 - (above**2).sum(1))


def blemishes(rng: Rng, n: int, longest_facet: int) -> Any:
    """Loadings on minor factors, as shares of each item's own deviation."""
    parts = [np.zeros((1, n))]
    if chance(rng, 0.75):
        many = gaussian(rng, 40, n) * (1 - between(rng, 0.02, 0.3)) ** np.arange(40)[:, None]
        parts.append(many * np.sqrt(rng.uniform(0.02, 0.35)) / np.linalg.norm(many, axis=0))
    if chance(rng, 0.55):
        # Neighbouring items that are worded alike.
        length = int(rng.integers(2, longest_facet + 1))
        facets = np.repeat(np.eye(n // length + 1), length, axis=1)[:, :n]
        used = rng.random(len(facets)) < rng.uniform(0.15, 1 if longest_facet > 2 else 0.6)
        parts.append(facets[used] * rng.uniform(0.15, 0.6, (used.sum(), 1)))
    if chance(rng, 0.3):
        parts.append(rng.uniform(0.05, 0.28) * rng.choice([-1, 1], (1, n)))  # a habit of agreeing
    minor = np.concatenate(parts)
    return minor / np.maximum(1, np.linalg.norm(minor, axis=0) / 0.8)


def rated(rng: Rng, latent: Any) -> Any:
    """Cut into two to seven levels, which may be skewed."""
    n = latent.shape[1]
    match one_of(rng, varied=5, opposed=2, alike=3):
        case "varied":
            ease = rng.uniform(-1, 1, n)
        case "opposed":
            ease = rng.choice([-1, 1], n)
        case _:
            ease = np.ones(n)
    choices = rng.choice([2, 2, 2, 3, 4, 5, 5, 5, 6, 7])
    cuts = (np.arange(1, choices) - choices / 2) * rng.uniform(2, 5) / choices
    return np.digitize(latent + rng.uniform(0, 1.4) * ease * chance(rng, 0.85), cuts)


def answered(rng: Rng, count: int, loadings: Any, minor: Any) -> Draw:
    """Items of unit variance, as scores or as ratings. Minor factors are kept below the last."""
    n = loadings.shape[1]
    loadings = loadings / np.maximum(1, np.linalg.norm(loadings, axis=0) / 0.94)
    own = np.sqrt(1 - (loadings**2).sum(0))
    least = np.linalg.svd(loadings / own, compute_uv=False)[count - 1] ** 2
    minor = minor * min(1, np.sqrt(least / strongest(minor) / margin(rng, count, 3)))
    loadings, levels = np.r_[loadings, minor * own], own * np.sqrt(1 - (minor**2).sum(0))
    people = count_between(rng, max(60, n), 1e5 if chance(rng, 0.15) else 5000)
    if people * n > 150_000 or chance(rng, 0.35):
        return sampled(rng, count, loadings, levels, people - 1)
    latent = gaussian(rng, people, len(loadings)) @ loadings + gaussian(rng, people, n) * levels
    return Draw(count, rated(rng, latent))


@kind(16)
def questionnaires(rng: Rng) -> Draw:
    """Correlated scales. Long ones may have facets, which are not counted."""
    low, high = {"one": (1, 1), "few": (2, 6), "many": (4, 12)}[
        one_of(rng, one=18, few=60, many=22)
    ]
    count = several(rng, low, high)
    is_long = chance(rng, 0.15 if count > 1 else 0.4)
    length = count_between(rng, 10, min(48, 240 // count)) if is_long else count_between(rng, 3, 12)
    members = scales_of_items(rng, count, length)
    n, is_clean = members.shape[1], chance(rng, 0.3)
    sizes = rng.uniform(0.35, 0.82) + rng.uniform(0, 0.1) * gaussian(rng, count, 1)
    loadings = members * np.clip(
        sizes + rng.uniform(0.03, 0.22) * rng.uniform(-1, 1, n), 0.15, 0.92
    )
    if not is_clean:
        loadings += cross_loadings(rng, count, n)
    loadings = np.linalg.cholesky(factor_correlations(rng, count)).T @ loadings
    longest_facet = 2 if count == 1 else int(np.clip(length // 2, 2, 8))
    return answered(
        rng, count, loadings, np.zeros((1, n)) if is_clean else blemishes(rng, n, longest_facet)
    )


@kind(1)
def inventories(rng: Rng) -> Draw:
    """Broad domains, each made of facets that lean toward other domains too."""
    count, facets, length = (int(x) for x in rng.integers([3, 2, 3], [8, 7, 9]))
    homes = np.repeat(np.eye(count), facets, axis=1)
    of_facets = homes * rng.uniform(0.6, 1, count * facets) * between(rng, 0.8, 1.2, (count, 1))
    of_facets += rng.uniform(0.1, 0.3) * gaussian(rng, *homes.shape)
    members = np.repeat(np.eye(count * facets), length, axis=1)
    n = members.shape[1]
    loadings = of_facets @ members * rng.uniform(0.38, 0.65) * rng.uniform(0.6, 1.3, n)
    special = members * rng.uniform(0.2, 0.6, (len(members), 1))
    minor = np.r_[special, rng.uniform(0.5, 1) * blemishes(rng, n, 2)] / 1.1
    return answered(rng, count, loadings + cross_loadings(rng, count, n) / 2, minor)


@kind(4)
def groups_under_a_general_factor(rng: Rng) -> Draw:
    """Bifactor and higher-order designs. The general factor counts if it has its own items."""
    groups = int(rng.integers(2, 8))
    members = scales_of_items(rng, groups, count_between(rng, 3, 12))
    has_own_items = chance(rng, 0.2)
    members = np.pad(members, ((0, 0), (0, has_own_items * members.shape[1] // groups)))
    n = members.shape[1]
    general: Any = rng.uniform(0.5, 0.8) + rng.uniform(0, 0.12) * rng.uniform(-1, 1, n)
    special = (
        members * rng.uniform(0.25, 0.5) * np.exp(rng.uniform(0, 0.25) * gaussian(rng, groups, 1))
    )
    is_higher_order = chance(rng, 0.5)
    special *= (
        general / general.mean()
        if is_higher_order
        else 1 + rng.uniform(0, 0.35) * rng.uniform(-1, 1, n)
    )
    minor = blemishes(rng, n, 2) if chance(rng, 0.5) else np.zeros((1, n))
    return answered(rng, groups + has_own_items, np.r_[general[None], special], minor)


@kind(2)
def uniform_scales(rng: Rng) -> Draw:
    """Ratings or right answers, on one scale or a few, whose items are all alike."""
    count = 1 if chance(rng, 0.65) else count_between(rng, 2, 5)
    members = scales_of_items(rng, count, count_between(rng, 4, 40 // count + 4))
    loadings = members * (
        rng.uniform(0.45, 0.88) + rng.uniform(0, 0.08) * rng.uniform(-1, 1, members.shape[1])
    )
    loadings = np.linalg.cholesky(factor_correlations(rng, count)).T @ loadings
    people = count_between(rng, 100, 2000)
    noise = gaussian(rng, people, members.shape[1]) * np.sqrt(1 - (loadings**2).sum(0))
    return Draw(count, rated(rng, gaussian(rng, people, count) @ loadings + noise))


@kind(1, takes_totals=False)
def dummy_variables(rng: Rng) -> Draw:
    """A column for each level of each category. That its levels exclude each other is no factor."""
    people, variables = count_between(rng, 100, 2000), count_between(rng, 3, 20)
    count = 0 if chance(rng, 0.6) else count_between(rng, 1, 1 + variables // 6)
    traits, levels, first = (
        gaussian(rng, people, count),
        rng.integers(3, 7, variables),
        rng.integers(2),
    )
    unevenness, strength = rng.uniform(0, 0.8), between(rng, 1, 2.5)
    blocks = []
    for n in levels if chance(rng, 0.5) else np.full(variables, levels[0]):
        appeal = strength * traits @ gaussian(rng, count, n) + unevenness * gaussian(rng, n)
        blocks.append(np.eye(n)[(appeal + rng.gumbel(size=(people, n))).argmax(1), first:])
    return Draw(count, np.concatenate(blocks, axis=1))
