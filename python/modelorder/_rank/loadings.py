"""Standardised loadings, rotated to simple structure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._input.arrays import Array
from .._native import core
from .._result.model import Model
from .._result.text import Table, as_html
from .moments import Moments

ROTATIONS = ("varimax", "oblimin")
_MOST_STEPS, _SETTLED = 2000, 1e-7


@dataclass(frozen=True, eq=False, repr=False)
class Loadings(Model):
    """How each standardised column depends on factors of unit variance.

    It converts to the array of `values`. Factors are in order of the variance that they explain,
    and signed so that their loadings have a positive sum.

    Attributes
    ----------
    values : ndarray, shape (n, order)
        The pattern: each column's regression on the factors.
    communalities : ndarray, shape (n,)
        The share of each column's variance that the factors explain, under any rotation.
    factor_correlations : ndarray, shape (order, order)
    shares : ndarray, shape (order,)
        Of the standardised variance, for each factor.
    names : tuple
    rotation : str or None
    """

    values: Array
    communalities: Array
    factor_correlations: Array
    shares: Array
    names: Sequence[Any]
    rotation: str | None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype)

    @property
    def _factors(self) -> list[str]:
        return [f"factor {k + 1}" for k in range(len(self.shares))]

    def _columns(self) -> dict[str, Sequence[Any] | Array]:
        return dict(zip(self._factors, self.values.T, strict=True)) | {
            "communality": self.communalities
        }

    def to_frame(self) -> Any:
        """The loadings and communalities as a pandas DataFrame, with a row for each column."""
        return super().to_frame().set_axis(list(self.names))

    def _parts(self) -> list[str | Table]:
        def line(label: Any, numbers: Any) -> list[str]:
            return [str(label), *(f"{x:.2f}" for x in numbers)]

        body = np.c_[self.values, self.communalities]
        rows = [line(name, row) for name, row in zip(self.names[:100], body, strict=False)]
        if len(body) > len(rows):
            rows.append([f"({len(body) - len(rows)} more)", *[""] * body.shape[1]])
        rows.append(line("share", [*self.shares, self.shares.sum()]))
        parts: list[str | Table] = [Table(["", *self._factors, "communality"], rows)]
        if self.rotation == "oblimin":
            rows = list(map(line, self._factors, self.factor_correlations))
            parts.append(Table(["correlation", *self._factors], rows))
        return parts

    def _repr_html_(self) -> str:
        return as_html([type(self).__name__, *self._parts()])


def most_likely(moments: Moments, is_kept: Array, order: int) -> Array | None:
    """The maximum-likelihood loadings, shape (order, n); None if they are not identified."""
    covariance = moments.matrix * (is_kept & is_kept[:, None])
    path = core.fit_factors(values=covariance[None], max_order=order, per_channel=True)
    if not np.isfinite(path["discrepancies"][0, order:]).any():
        return None
    return moments.principal(np.sqrt(path["noise"][0, order]), order).loadings(order, 1)


def _varimax(loadings: Array) -> Array:
    """Kaiser (1958), with his normalisation of the rows."""
    rows = loadings / np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), 1e-300)
    turn = np.eye(rows.shape[1])
    for _ in range(_MOST_STEPS):
        turned = rows @ turn
        left, _, right = np.linalg.svd(rows.T @ (turned * (turned**2 - (turned**2).mean(0) + 0.5)))
        turn, before = left @ right, turn
        if abs(turn - before).max() < _SETTLED:
            break
    return turn


def _oblimin(loadings: Array, axes: Array) -> Array:
    """Direct quartimin by gradient projection (Jennrich 2002), from these unit axes."""

    def complexity(axes: Array) -> tuple[float, Array]:
        inverse = np.linalg.inv(axes)
        pattern = loadings @ inverse.T
        squares = pattern**2
        others = squares.sum(1, keepdims=True) - squares
        slope = -(pattern.T @ (pattern * others) @ inverse).T
        return (squares * others).sum() / 4, slope - axes * (axes * slope).sum(0)

    (value, slope), step = complexity(axes), 1.0
    for _ in range(_MOST_STEPS):
        if step * np.linalg.norm(slope) < _SETTLED:
            break
        moved = axes - step * slope
        moved /= np.linalg.norm(moved, axis=0)
        lower, next_slope = complexity(moved)
        if lower < value - step * (slope**2).sum() / 2:
            axes, value, slope, step = moved, lower, next_slope, 2 * step
        else:
            step /= 2
    return axes


def rotated(loadings: Array, names: Sequence[Any], rotation: str | None) -> Loadings:
    """`loadings` has shape (n, order), for standardised columns and uncorrelated factors."""
    axes = np.eye(loadings.shape[1])
    if rotation and len(axes) > 1:
        if loadings.dtype.kind == "c":
            raise ValueError(f"rotation={rotation!r} is for real data; pass rotation=None.")
        axes = _varimax(loadings)
        axes = _oblimin(loadings, axes) if rotation == "oblimin" else axes
    pattern, correlations = loadings @ np.linalg.inv(axes).T, axes.T @ axes
    shares = (pattern.conj() * (pattern @ correlations)).real.mean(0)
    by_size = np.argsort(-shares, kind="stable")
    shuffle = np.diag(np.where(pattern.sum(0).real < 0, -1, 1))[:, by_size]
    return Loadings(
        values=pattern @ shuffle,
        communalities=(abs(loadings) ** 2).sum(1),
        factor_correlations=shuffle.T @ correlations @ shuffle,
        shares=shares[by_size],
        names=names,
        rotation=rotation,
    )
