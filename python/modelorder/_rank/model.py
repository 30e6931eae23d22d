"""The fitted factor model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._input.arrays import Array, frozen, is_sparse
from .._input.labels import matched_columns
from .._input.options import choice
from .._native import core
from .._result.model import Model
from .._result.problem import first_row
from .loadings import ROTATIONS, Loadings, most_likely, rotated
from .moments import Moments

_LARGEST_SUBSPACE = 10000
# A model keeps the covariance of up to so many columns, for their most likely loadings.
_MOST_ITEMS = 500


class Law(NamedTuple):
    """Centred rows are (scores @ loadings + noise) * deviations, with both standard normal."""

    loadings: Array
    deviations: Array

    def posterior(self, centred: Array) -> tuple[Array, Array, Array]:
        """Rows in noise deviations, their expected scores, and ln det of the scores' precision."""
        kind = np.result_type(centred, self.loadings)
        rows, loadings = (centred / self.deviations).astype(kind), self.loadings.astype(kind)
        law = first_row(
            core.score_factors(rows=rows.reshape(-1, len(self.deviations)), loadings=loadings)
        )
        shape = rows.shape[:-1]
        return (
            rows,
            law["means"].reshape(*shape, len(loadings)),
            law["log_determinants"].reshape(shape),
        )

    def filled(self, centred: Array) -> Array:
        """With each missing cell predicted from the rest of its row."""
        if not (gaps := np.isnan(centred)).any():
            return centred
        return np.where(gaps, self.posterior(centred)[1] @ self.loadings * self.deviations, centred)


class Described(NamedTuple):
    """What a model says of its table, at any order."""

    dimension: int  # the directions that the columns in use span
    n_detectable: int
    algebraic_rank: int | None
    names: Sequence[Any]
    per_channel: bool = False
    quantity: Any = None
    remarks: Sequence[str] = ()


@dataclass(frozen=True, eq=False, repr=False)
class RankModel(Model):
    """Rows ``x = mean + scores @ components + noise``, with Gaussian scores and noise.

    Columns that were set aside are modelled too: a copy or a total has its part in `components`.

    Attributes
    ----------
    n_detectable : int
        All the components that stand above the noise floor, minor ones included.
    algebraic_rank : int or None
        The eigenvalues above rounding error: fewer than the columns if some depend on others.
        None for a large sparse table with noise.
    components : ndarray, shape (order, n)
        Orthonormal rows, strongest first. For an array they span the steering vectors.
    powers : ndarray, shape (order,)
        The signal's variance along each component.
    shares : ndarray, shape (order,)
        The share of a column's variance that each explains, averaged over the columns.
    eigenvalues : ndarray, shape (min(N, n),)
        Of the sample covariance, descending; for a large sparse table, the first `order`.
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
    algebraic_rank: int | None
    components: Array
    powers: Array
    shares: Array
    eigenvalues: Array
    noise_variance: Any
    channel_variances: Array
    mean: Array
    names: Sequence[Any]
    _law: Law
    _shrunk: tuple[Law, Array] | None  # of all that is detectable, and the gain of each component
    _standard: Array  # (order, n): the loadings of the standardised columns
    _items: tuple[Moments, Array] | None  # their covariance, and which of them were kept
    _scree: Array  # the eigenvalues over the noise floor, with each column's noise made equal
    _longer: int  # the table's longer side
    _quantity: Any  # the physical unit of the table, if it had one
    _remarks: Sequence[str]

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

    def transform(self, X: ArrayLike) -> Array:
        """Coordinates on `components`, shape (..., order). Missing cells are predicted first."""
        axes = self.components.conj().T
        if is_sparse(X) and np.shape(X)[-1:] == self.mean.shape:
            return np.asarray(X @ axes - self.mean @ axes)
        return np.asarray(self._law.filled(self._centred(X)) @ axes)

    def denoise(self, X: ArrayLike) -> Array:
        """Each row less its noise, with missing cells filled.

        The default rule's `Selection.model` keeps all `n_detectable` components, and shrinks each
        by what the noise added; at most `max_order` of them, or for a large sparse table 16 past
        the count. A named criterion's model, and any from `Selection.at`, gives the noise-weighted
        projection on its `components`.
        """
        law, gains = self._shrunk or (self._law, 1)
        span = law.loadings if self._shrunk else self.components / law.deviations
        basis = np.linalg.qr(span.T)[0]
        scores = law.filled(self._centred(X)) / law.deviations @ basis.conj()
        return np.asarray(self.mean + (scores * gains) @ basis.T * law.deviations)

    def _as_asked(self) -> RankModel:
        return replace(self, _shrunk=None) if self._shrunk else self

    @cached_property
    def _unrotated(self) -> Array:
        if self._items is None or (found := most_likely(*self._items, len(self.powers))) is None:
            return self._standard.T
        return _standardised(found, self._items[0].variances()).T

    def loadings(self, rotation: str | None = None) -> Loadings:
        """The labelled loadings of the standardised columns on this many factors.

        They are the maximum-likelihood factor analysis of the Pearson correlations, with any rows
        that the default rule left out or scaled down treated so here too. For a table that is
        wide, or has over 500 columns or too many factors for that, they are this model's.

        Parameters
        ----------
        rotation : {None, "varimax", "oblimin"}
            Varimax has Kaiser's normalisation. Oblimin lets the factors correlate.

        Examples
        --------
        >>> X = mo.simulate.rank(300, 10, order=2, snr_db=10, rng=0)
        >>> rotated = mo.rank(X).model.loadings("oblimin")
        >>> rotated.values.shape, rotated.factor_correlations.shape
        ((10, 2), (2, 2))
        """
        if rotation is not None:
            choice("rotation", rotation, ROTATIONS)
        return rotated(self._unrotated, self.names, rotation)

    @property
    def communalities(self) -> Array:
        """The share of each column's variance that `loadings` explain, shape (n,)."""
        return self.loadings().communalities

    def logpdf(self, X: ArrayLike) -> Array:
        """The log density of each row's observed cells, shape (...,)."""
        rows, scores, log_determinants = self._law.posterior(self._centred(X))
        c = 1.0 if self.components.dtype.kind == "c" else 0.5
        distance = np.nansum(abs(rows - scores @ self._law.loadings) ** 2, -1) + (
            abs(scores) ** 2
        ).sum(-1)
        of_noise = ~np.isnan(rows) @ (np.log(np.pi / c) + 2 * np.log(self._law.deviations))
        return np.asarray(-c * (distance + of_noise + log_determinants))

    def _columns(self) -> dict[str, Sequence[Any] | Array]:
        order = len(self.components)
        spreads = self._law.deviations * np.sqrt(1 + (abs(self._law.loadings) ** 2).sum(0))
        largest = abs(self.components / spreads).argmax(1)
        return {
            "component": np.arange(1, order + 1),
            "power": self.powers,
            "share (%)": (100 * self.shares).round(1),
            "over floor (dB)": (10 * np.log10(self._scree[:order])).round(1),
            "clearest in": [self.names[j] for j in largest],
        }

    def _notes(self) -> list[str]:
        kind = "equal" if np.ptp(self._law.deviations) == 0 else "unequal"
        return [
            f"{self.n_detectable} detectable above {kind} noise of mean variance "
            f"{np.mean(self.noise_variance):.3g}.",
            *self._remarks,
        ]


def _standardised(loadings: Array, variances: Array) -> Array:
    return np.asarray(loadings / np.sqrt(np.where(variances > 0, variances, np.inf)))


def build_factors(
    moments: Moments,
    deviations: Array,
    order: int,
    table: Described,
    shrunk: int | None = None,
    ridge: float = 0.0,
) -> RankModel:
    """Fits `order` components, and `shrunk` of them for `denoise`.

    `deviations` holds each column's noise deviation up to a factor, and 0 for one set aside.
    `ridge` is added to the noise.
    """
    kept, unit, dimension = deviations > 0, moments.unit, table.dimension
    principal = moments.principal(deviations, max(order, shrunk or 0))
    relative = (
        deviations
        if kept.all()
        else np.where(kept, deviations, np.median(deviations[kept]) if kept.any() else 1)
    )

    def law_of(count: int) -> tuple[Law, Array, Array]:
        floor = principal.floor(count, dimension)
        loadings, noise = principal.loadings(count, floor), np.sqrt(floor + ridge) * relative
        return (
            Law(loadings / noise, np.maximum(unit * noise, np.finfo(float).tiny)),
            loadings,
            noise,
        )

    size, longer = sorted((moments.freedom, dimension))
    values = principal.values[: max(size, order, 1)]
    denoiser = None
    with np.errstate(over="ignore"):
        law, loadings, noise = law_of(order)
        if shrunk is not None:
            shrunk = min(shrunk, len(values), len(principal.axes))
            found = core.describe_floor(
                eigenvalues=values, signals=shrunk, longer=longer, with_floor=False
            )
            denoiser = law if shrunk == order else law_of(shrunk)[0], found["gains"]

    spanning = np.where(loadings.any(1, keepdims=True), loadings, principal.axes[:order] * noise)
    basis = np.linalg.qr(spanning.T)[0]
    turn, lengths, _ = np.linalg.svd(basis.conj().T @ loadings.T)
    components = (basis @ turn).T
    if order:  # make each one's largest entry positive
        top = np.take_along_axis(components, abs(components).argmax(1)[:, None], 1)
        components *= top.conj() / abs(top)
    is_plain = not moments.whole and (deviations == 1).all()
    standard = _standardised(loadings, variances := moments.variances())
    has_items = (
        not moments.is_rows
        and len(kept) <= _MOST_ITEMS
        and kept.sum() <= (table.algebraic_rank or 0)
    )
    with np.errstate(over="ignore"):
        channels = (unit * noise) ** 2
        return RankModel(
            n_detectable=table.n_detectable,
            algebraic_rank=table.algebraic_rank,
            components=components,
            powers=(unit * lengths) ** 2,
            shares=(abs(standard) ** 2).sum(1) / max(np.count_nonzero(variances), 1),
            eigenvalues=(principal.values if is_plain else moments.eigenvalues()) * unit * unit,
            noise_variance=channels if table.per_channel else float(channels.mean()),
            channel_variances=channels,
            mean=moments.mean,
            names=table.names,
            _law=law,
            _shrunk=denoiser,
            _standard=standard,
            _items=(moments, kept) if has_items else None,
            _scree=np.maximum(
                values / principal.floor(max(order, table.n_detectable), len(values)), 1e-30
            ),
            _longer=longer,
            _quantity=table.quantity,
            _remarks=table.remarks,
        )
