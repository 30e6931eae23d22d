"""Runs several settings of the rules on the same draws, so that their difference is paired."""

from __future__ import annotations

import warnings
import zlib
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from modelorder import ModelOrderWarning
from modelorder._tuning import overrides

from .kinds import Kind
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


def outcomes(kind: Kind, settings: Sequence[Setting], trials: int, seed: int) -> Any:
    """How right each trial was, shape (settings, lengths, trials)."""
    right = np.empty((len(settings), len(kind.lengths), trials))
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore", ModelOrderWarning)
        for j, length in enumerate(kind.lengths):
            rng = np.random.default_rng([seed, zlib.crc32(kind.name.encode()), length])
            for k in range(trials):
                trial = kind.simulate(rng, length)
                for i, setting in enumerate(settings):
                    token = overrides.set(setting)
                    right[i, j, k] = trial()
                    overrides.reset(token)
    return right


def run(
    families: Iterable[str], settings: Sequence[Setting], trials: int, seed: int
) -> dict[Kind, Any]:
    kinds = [kind for kind in KINDS if kind.family in families]
    with ProcessPoolExecutor() as pool:
        found = pool.map(partial(outcomes, settings=settings, trials=trials, seed=seed), kinds)
        return dict(zip(kinds, found, strict=True))


def pooled(results: dict[Kind, Any]) -> Any:
    """Shape (settings, trials of every kind and length)."""
    return np.hstack([right.reshape(len(right), -1) for right in results.values()])


def as_good_as_best(right: Any) -> list[int]:
    """The settings, best first, that the best beats by less than is clear and worth a change.

    That is three standard errors, since many are compared, and half a point.
    """
    ranked = np.argsort(-right.mean(1), kind="stable")
    gaps = {int(i): Difference.of(right[ranked[0]] - right[i]) for i in ranked}
    return [i for i, gap in gaps.items() if gap.mean <= max(3 * gap.error, 0.5)]
