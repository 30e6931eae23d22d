"""What every kind of table is made of, and what users do to a table before we see it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..kinds import Rng, between


class Draw(NamedTuple):
    """`values` holds the rows; or, with `freedom`, any square root of their scatter."""

    order: int
    values: Any
    freedom: int | None = None


class Kind(NamedTuple):
    draw: Callable[[Rng], Draw]
    weight: float
    takes_totals: bool
    is_calibrated: bool  # all its columns stay in one unit


PRIOR: dict[str, Kind] = {}


def kind(
    weight: float, takes_totals: bool = True, is_calibrated: bool = False
) -> Callable[[Any], Callable[[Rng], Draw]]:
    def register(draw: Callable[[Rng], Draw]) -> Callable[[Rng], Draw]:
        PRIOR[draw.__name__] = Kind(draw, weight, takes_totals, is_calibrated)
        return draw

    return register


def share_of(name: str) -> float:
    return PRIOR[name].weight / sum(each.weight for each in PRIOR.values())


def chance(rng: Rng, probability: float) -> bool:
    return bool(rng.random() < probability)


def one_of(rng: Rng, **odds: float) -> str:
    bar = rng.random() * sum(odds.values())
    return next(
        name for name, top in zip(odds, np.cumsum([*odds.values()]), strict=True) if bar <= top
    )


def count_between(rng: Rng, low: float, high: float) -> int:
    """Both ends included, and small values the likelier."""
    return int(between(rng, low, max(low, int(high)) + 1))


def several(rng: Rng, low: int, high: int) -> int:
    """A count of components in measured data, where three or four are likelier than one."""
    counts = np.arange(low, max(low, high) + 1)
    odds = counts * np.exp(-counts / 3.5)
    return int(rng.choice(counts, p=odds / odds.sum()))


def gaussian(rng: Rng, *shape: int, is_complex: bool = False) -> Any:
    if is_complex:
        return rng.standard_normal((*shape, 2)).view(complex)[..., 0] / np.sqrt(2)
    return rng.standard_normal(shape)


def usual_rows(rng: Rng, least: int = 10) -> int:
    return (
        count_between(rng, least, 2e5)
        if chance(rng, 0.25)
        else count_between(rng, max(least, 20), 2500)
    )


def usual_columns(rng: Rng, least: int = 3) -> int:
    low, high = {"few": (2, 100), "some": (8, 40), "many": (80, 300)}[
        one_of(rng, few=55, some=41, many=4)
    ]
    return count_between(rng, max(low, least), high)


def strongest(loadings: Any) -> float:
    """Nearly the largest variance along any direction, by a few power steps."""
    axis = loadings.conj().T @ np.sin(np.arange(1.0, len(loadings) + 1) ** 2)
    for _ in range(5):
        axis = loadings.conj().T @ (loadings @ axis) / (np.linalg.norm(axis) + 1e-300)
    return float(np.linalg.norm(axis)) + 1e-300


def weakest(loadings: Any) -> float:
    if not len(loadings):
        return 1.0
    values = np.linalg.eigvalsh(loadings @ loadings.conj().T)
    return float(max(values[0], 1e-13 * values[-1]))


def with_strongest(loadings: Any, variance: float) -> Any:
    return loadings * np.sqrt(variance / strongest(loadings))


def with_weakest(loadings: Any, variance: float) -> Any:
    return loadings * np.sqrt(variance / weakest(loadings))


def margin(rng: Rng, count: int, most: float) -> float:
    """Of the last component over a nuisance. It beats the step that a power law takes there."""
    return float(between(rng, 1.25 * (1 + 1 / max(count, 1)) ** 1.1, most))


def relative_powers(rng: Rng, count: int) -> Any:
    match one_of(rng, equal=14, alike=38, scattered=16, ladder=15, tiers=17):
        case "equal":
            return np.ones(count)
        case "alike":
            return between(rng, 1, between(rng, 1.2, 8), count)
        case "scattered":
            return between(rng, 1, between(rng, 8, 3000), count)
        case "ladder":
            return min(between(rng, 1.3, 7), 1e5 ** (1 / max(count, 1))) ** np.arange(count)
    is_loud = np.arange(count) < rng.integers(1, 4)
    return between(rng, 1, 3, count) * np.where(is_loud, between(rng, 8, 2000), 1)


def sources(rng: Rng, count: int, n: int, is_complex: bool = False, spread: float = 1) -> Any:
    """Loadings of shape (count, n). `spread` is the power that their variances are raised to."""
    axes = gaussian(rng, count, n, is_complex=is_complex)
    match one_of(rng, orthogonal=45, random=28, local=12, general=15):
        case "orthogonal":
            axes = np.linalg.qr(axes.T)[0].T
        case "local" if n >= 6 * count + 9:
            axes *= 1e-3 + (rng.random((count, n)) < rng.uniform(max(0.15, 8 / n), 1))
        case "general":
            axes[:1] = 1 + rng.uniform(0.05, 0.6) * axes[:1]
    sizes = rng.permutation(relative_powers(rng, count)) ** (spread / 2)
    return axes * (sizes / np.linalg.norm(axes, axis=1))[:, None]


def noise_levels(rng: Rng, n: int, equal: float = 25) -> Any:
    """Each column's deviation, of median one."""
    levels = np.ones(n)
    match one_of(rng, equal=equal, unequal=30, hot=10):
        case "unequal":
            levels = between(rng, 1, between(rng, 1.1, 6), n)
        case "hot":
            levels[: rng.integers(1, 2 + n // 10)] = between(rng, 1.5, 10)
    return levels / np.median(levels)


def sampled(rng: Rng, count: int, loadings: Any, levels: Any, freedom: int) -> Draw:
    """Gaussian rows with these loadings and noise. Many are drawn as Bartlett's triangle."""
    shared, width = len(loadings), sum(loadings.shape)
    is_complex = loadings.dtype.kind == "c"
    root = gaussian(rng, min(freedom, width), width, is_complex=is_complex)
    if freedom > width:
        parts = 1 + is_complex
        root = np.triu(root)
        np.fill_diagonal(root, np.sqrt(rng.chisquare(parts * (freedom - np.arange(width))) / parts))
    return Draw(count, root[:, :shared] @ loadings + root[:, shared:] * levels, freedom)


def with_bookkeeping(rng: Rng, values: Any) -> Any:
    """Totals, channels interpolated from others, or an average reference; perhaps rounded."""
    n = values.shape[1]
    edit = one_of(rng, derived=45, referenced=25, both=30)
    if edit != "referenced":
        members = rng.random((n, rng.integers(1, 2 + n // 8))) < rng.choice([1, 0.3, 3 / n])
        members[:2] |= members.sum(0) < 2
        weights = members * (1.0 if chance(rng, 0.5) else rng.random(members.shape))
        totals = values @ (weights / weights.sum(0) ** rng.integers(2))
        rounding = between(rng, 1e-5, 1e-2) * chance(rng, 0.3) * abs(values).mean(0).min()
        values = np.c_[values, totals + rounding * gaussian(rng, *totals.shape)]
    return values if edit == "derived" else values - values.mean(1, keepdims=True)


def drawn(rng: Rng, name: str) -> Draw:
    """A table of one kind, as a user might hold it."""
    count, values, freedom = PRIOR[name].draw(rng)
    values, n = values * 1.0, values.shape[1]
    if PRIOR[name].takes_totals and n >= max(8, 2 * count + 4) and chance(rng, 0.08):
        values = with_bookkeeping(rng, values)
    if freedom and freedom > 3 * values.shape[1] and chance(rng, 0.03):
        freedom = int(freedom * between(rng, 1, 4))  # the rows were worth less than their number
    match PRIOR[name].is_calibrated or one_of(rng, alike=73, own=15, standardised=9, odd=3):
        case "odd":
            values[:, rng.integers(n)] *= between(rng, 1e-4, 1e4)
        case "own":
            values = values * between(rng, 1, between(rng, 2, 1e4), values.shape[1])
        case "standardised":
            values = values / (
                1e-300 + (np.linalg.norm(values, axis=0) if freedom else values.std(0))
            )
    return Draw(count, values, freedom)
