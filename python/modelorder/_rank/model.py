"""The fitted factor model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._input.arrays import Array, frozen
from .._input.labels import matched_columns
from .._native import core
from .._result.model import Model
from .._result.problem import first_row

_LARGEST_SUBSPACE = 10000


@dataclass(frozen=True, eq=False, repr=False)
class RankModel(Model):
    """Rows ``x = mean + scores @ components + noise``, with Gaussian scores and noise.

    Columns that were set aside are modelled too: a copy or a total has its part in `components`.

    Attributes
    ----------
    n_detectable : int
        All the components that stand above the noise floor, minor ones included.
    components : ndarray, shape (order, n)
        Orthonormal rows, strongest first. For an array they span the steering vectors.
    powers : ndarray, shape (order,)
        The signal's variance along each component.
    eigenvalues : ndarray, shape (min(N, n),)
        Of the sample covariance, descending.
    noise_variance : float, or ndarray of shape (n,) under ``noise="diagonal"``
        Where ``"auto"`` found unequal noise, its mean over the columns.
    channel_variances : ndarray, shape (n,)
        Each column's noise variance, under any model.
    mean : ndarray, shape (n,)
    names : tuple
        The labels of the columns, or their positions.

    Examples
    --------
    >>> X = mo.simulate.rank(300, 10, order=2, snr_db=20, rng=0)
    >>> model = mo.rank(X).model
    >>> model.transform(X).shape, model.denoise(X).shape, model.noise_subspace.shape
    ((300, 2), (300, 10), (8, 10))
    """

    n_detectable: int
    components: Array
    powers: Array
    eigenvalues: Array
    noise_variance: Any
    channel_variances: Array
    mean: Array
    names: Sequence[Any]
    _deviations: Array  # of each column's noise
    # (order, n): the signal's covariance is their Gram matrix, in those deviations.
    _loadings: Array
    _scree: Array  # the eigenvalues over the noise floor, with each column's noise made equal
    _quantity: Any  # the physical unit of the table, if it had one

    @cached_property
    def noise_subspace(self) -> Array:
        """Orthonormal rows that complete `components`, shape (n - order, n).

        A steering vector ``a`` of a source has ``noise_subspace.conj() @ a`` near zero.
        """
        order, n = self.components.shape
        if n > _LARGEST_SUBSPACE:
            raise ValueError(
                f"the noise subspace of {n} columns is too large to form; use X - denoise(X)."
            )
        return frozen(np.linalg.qr(self.components.T, mode="complete")[0][:, order:].T)

    def _centred(self, X: ArrayLike) -> Array:
        rows = matched_columns(X, "X", self.names, self._quantity)
        if rows.shape[-1:] != self.mean.shape or np.isinf(rows).any():
            raise ValueError(
                f"X has shape {rows.shape}, or holds infinity; pass finite rows of "
                f"{len(self.mean)} columns."
            )
        return np.asarray(rows - self.mean)

    def _posterior(self, centred: Array) -> tuple[Array, Array, Array]:
        """Rows in noise deviations, their expected scores, and ln det of the scores' precision."""
        kind = np.result_type(centred, self._loadings)
        rows, loadings = (centred / self._deviations).astype(kind), self._loadings.astype(kind)
        law = first_row(
            core.score_factors(rows=rows.reshape(-1, len(self.mean)), loadings=loadings)
        )
        shape = rows.shape[:-1]
        return (
            rows,
            law["means"].reshape(*shape, len(loadings)),
            law["log_determinants"].reshape(shape),
        )

    def _filled(self, X: ArrayLike) -> Array:
        """The centred rows, with each missing cell predicted from the rest of its row."""
        rows = self._centred(X)
        if not (gaps := np.isnan(rows)).any():
            return rows
        return np.where(gaps, self._posterior(rows)[1] @ self._loadings * self._deviations, rows)

    def transform(self, X: ArrayLike) -> Array:
        """Coordinates on `components`, shape (..., order). Missing cells are predicted first."""
        rows = self._filled(X)
        return np.asarray(rows @ self.components.conj().T)

    def denoise(self, X: ArrayLike) -> Array:
        """Each row's noise-weighted projection on the signal subspace. Fills missing cells."""
        rows = self._filled(X)
        basis = np.linalg.qr((self.components / self._deviations).T)[0]
        return np.asarray(
            self.mean + (rows / self._deviations @ basis.conj()) @ basis.T * self._deviations
        )

    def logpdf(self, X: ArrayLike) -> Array:
        """The log density of each row's observed cells, shape (...,)."""
        rows, scores, log_determinants = self._posterior(self._centred(X))
        c = 1.0 if self.components.dtype.kind == "c" else 0.5
        distance = np.nansum(abs(rows - scores @ self._loadings) ** 2, -1) + (abs(scores) ** 2).sum(
            -1
        )
        of_noise = ~np.isnan(rows) @ (np.log(np.pi / c) + 2 * np.log(self._deviations))
        return np.asarray(-c * (distance + of_noise + log_determinants))

    def _columns(self) -> dict[str, Sequence[Any] | Array]:
        order = len(self.components)
        spreads = self._deviations * np.sqrt(1 + (abs(self._loadings) ** 2).sum(0))
        largest = abs(self.components / spreads).argmax(1)
        return {
            "component": np.arange(1, order + 1),
            "power": self.powers,
            "over floor (dB)": (10 * np.log10(self._scree[:order])).round(1),
            "clearest in": [self.names[j] for j in largest],
        }

    def _notes(self) -> list[str]:
        kind = "equal" if np.ptp(self._deviations) == 0 else "unequal"
        return [
            f"{self.n_detectable} detectable above {kind} noise of mean variance "
            f"{np.mean(self.noise_variance):.3g}."
        ]


def _principal(matrix: Array, is_rows: bool, order: int) -> tuple[Array, Array]:
    """Descending eigenvalues and leading eigenvectors (as rows) of a covariance or its root."""
    values, vectors = np.linalg.eigh(matrix @ matrix.conj().T if is_rows else matrix)
    values, vectors = np.maximum(values[::-1], 0), vectors[:, ::-1][:, :order]
    return values, np.linalg.qr((vectors.conj().T @ matrix).T)[0].T if is_rows else vectors.T


def build_factors(
    matrix: Array,
    is_rows: bool,
    unit: float,
    mean: Array,
    deviations: Array,
    dimension: int,
    order: int,
    n_detectable: int,
    names: Sequence[Any],
    per_channel: bool,
    ridge: float = 0.0,
    quantity: Any = None,
) -> RankModel:
    """Fits `order` components to a covariance, or to rows whose Gram matrix is one, in `unit`.

    `deviations` holds each column's noise deviation up to a factor, and 0 for one set aside;
    `dimension` is the number of directions that the others span. `ridge` is added to the noise.
    """
    kept = deviations > 0
    scales = np.divide(1, deviations, out=np.zeros(len(kept)), where=kept)
    values, axes = _principal(
        matrix * scales if is_rows else matrix * scales * scales[:, None], is_rows, order
    )
    floor = max(values[order:].sum() / max(dimension - order, 1), 1e-16 * values[0], 1e-250)
    # Regressing every column on the scores gives those set aside their loadings too.
    weights = (axes * scales).conj()
    crossed = (matrix @ weights.T).conj().T @ matrix if is_rows else (weights @ matrix).conj()
    leading = np.maximum(values[:order], floor)
    loadings = crossed * (np.sqrt(leading - floor) / leading)[:, None]
    noise = np.sqrt(floor + ridge) * np.where(
        kept, deviations, np.median(deviations[kept]) if kept.any() else 1
    )

    basis = np.linalg.qr(np.where((values[:order] > floor)[:, None], loadings, axes * noise).T)[0]
    turn, lengths, _ = np.linalg.svd(basis.conj().T @ loadings.T)
    components = (basis @ turn).T
    if order:  # make each one's largest entry positive
        top = np.take_along_axis(components, abs(components).argmax(1)[:, None], 1)
        components *= top.conj() / abs(top)
    plain = values if (deviations == 1).all() else _principal(matrix, is_rows, 0)[0]
    with np.errstate(over="ignore"):
        variances = (unit * noise) ** 2
        return RankModel(
            n_detectable=n_detectable,
            components=components,
            powers=(unit * lengths) ** 2,
            eigenvalues=plain * unit * unit,
            noise_variance=variances if per_channel else float(variances.mean()),
            channel_variances=variances,
            mean=mean,
            names=names,
            _deviations=np.maximum(unit * noise, np.finfo(float).tiny),
            _loadings=loadings / noise,
            _quantity=quantity,
            _scree=np.maximum(values[: max(dimension, order)] / floor, 1e-30),
        )
