"""Runs several settings of the rules on the same draws, so that their difference is paired."""

from __future__ import annotations

import warnings
import zlib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from modelorder import ModelOrderWarning
from modelorder._tuning import overrides

from .kinds import Count, Kind, Trial
from .simulators import KINDS

Setting = dict[str, float]


class Difference(NamedTuple):
    """In points of the percentage that is right."""

    mean: float
    error: float

    @classmethod
    def of(cls, differences: Any) -> Difference:
        error = np.std(differences) / np.sqrt(np.size(differences))
        return cls(100 * float(np.mean(differences)), 100 * float(error))

    def __str__(self) -> str:
        return f"{self.mean:+.1f} ± {self.error:.1f}"


def measured(
    kind: Kind, measure: Callable[[Trial], Sequence[float]], trials: int, seed: int
) -> Any:
    """Shape (measures, lengths, trials). The draws depend on the kind and the seed alone."""
    found = []
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore", ModelOrderWarning)
        for length in kind.lengths:
            rng = np.random.default_rng([seed, zlib.crc32(kind.name.encode()), length])
            found.append([measure(kind.simulate(rng, length)) for _ in range(trials)])
    return np.moveaxis(np.array(found), 2, 0)


def under(settings: Sequence[Setting], trial: Trial) -> list[float]:
    """How right the trial is under each setting."""
    right = []
    for setting in settings:
        token = overrides.set(setting)
        right.append(trial())
        overrides.reset(token)
    return right


def beside(rivals: Sequence[str], trial: Trial) -> list[float]:
    """The default's stated probability and whether it is right; then the rivals, the last twice.

    That one is tried again with what it needs to be told. NaN stands for no such trial.
    """
    if not isinstance(trial, Count):
        return [np.nan, trial(), *[np.nan] * (len(rivals) + 1)]
    found = trial.select()
    right = [found.order == trial.truth, *map(trial.by, rivals)]
    told = trial.by(rivals[-1], **trial.told) if trial.told else np.nan
    return [found.probabilities.max(), *right, told]


def run(families: Iterable[str], measure: Any, trials: int, seed: int) -> dict[Kind, Any]:
    kinds = [kind for kind in KINDS if kind.family in families]
    with ProcessPoolExecutor() as pool:
        found = pool.map(partial(measured, measure=measure, trials=trials, seed=seed), kinds)
        return dict(zip(kinds, found, strict=True))


def pooled(results: dict[Kind, Any]) -> Any:
    """Shape (settings, trials of every kind and length)."""
    return np.hstack([right.reshape(len(right), -1) for right in results.values()])


def affected(results: dict[Kind, Any]) -> Any:
    """Pooled over the kinds in which the settings differ at all. The rest would hide the effect."""
    return pooled(
        {kind: right for kind, right in results.items() if np.ptp(right, axis=0).any()} or results
    )


def as_good_as_best(right: Any) -> list[int]:
    """The settings, best first, that the best beats by less than is clear and worth a change.

    That is three standard errors, since many are compared, and one point.
    """
    ranked = np.argsort(-right.mean(1), kind="stable")
    gaps = {int(i): Difference.of(right[ranked[0]] - right[i]) for i in ranked}
    return [i for i, gap in gaps.items() if gap.mean <= max(3 * gap.error, 1)]
