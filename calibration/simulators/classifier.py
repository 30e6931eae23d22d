"""Classes that differ in their means and their subspaces. The length is the rows of each class."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelorder.sklearn import _SHRINKAGE, SubspaceClassifier

from ..kinds import Rng, Trial, between, kinds_of

kind = kinds_of("classifier", 10, 40, 160)
_CLASSES, _HELD_OUT = 3, 30


def classes(rng: Rng, n: int) -> Any:
    """Shape (classes, rows, columns). The variances fall as a power, along axes partly shared."""
    p = int(between(rng, 8, 50))
    shared, deviations = rng.standard_normal((p, p)), np.arange(1, p + 1) ** -rng.uniform(0.3, 1.2)
    axes = np.linalg.qr(shared + between(rng, 0.1, 1) * rng.standard_normal((_CLASSES, p, p)))[0]
    means = between(rng, 0.5, 2) / np.sqrt(p) * rng.standard_normal((_CLASSES, 1, p))
    return (
        (rng.standard_normal((_CLASSES, n + _HELD_OUT, p)) + means)
        * deviations
        @ axes.swapaxes(1, 2)
    )


def predicts(X: Any) -> Trial:
    held_out, training = (
        (np.concatenate(part), np.arange(_CLASSES).repeat(part.shape[1]))
        for part in (X[:, :_HELD_OUT], X[:, _HELD_OUT:])
    )
    return lambda: SubspaceClassifier(shrinkage=_SHRINKAGE.value).fit(*training).score(*held_out)


@kind
def classes_in_one_unit(rng: Rng, n: int) -> Trial:
    return predicts(classes(rng, n))


@kind
def classes_in_several_units(rng: Rng, n: int) -> Trial:
    X = classes(rng, n)
    return predicts(X * between(rng, 1, between(rng, 2, 100), X.shape[2]))


@kind
def classes_with_idle_columns(rng: Rng, n: int) -> Trial:
    X = classes(rng, n)
    shape = (*X.shape[:2], X.shape[2] // 3)
    flickers = between(rng, 0.01, 0.3) * X.std() * (rng.random(shape) < between(rng, 0.005, 0.1))
    return predicts(np.dstack([X, flickers]))
