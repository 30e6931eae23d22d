"""A covariance that is built from chunks."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._input.arrays import Array, as_numbers, frozen
from .._input.batch import without_durations
from .._input.containers import read
from .._input.held import Held
from .._native import core
from .._result.problem import first_row

MOST_COLUMNS = 10000
# Entries converted at a time, so that a memory-mapped file of any type is never loaded whole.
_BLOCK = 2**22


class Covariance:
    """The running covariance of a table that arrives in chunks, or does not fit in memory.

    Sums are kept about the running mean, so a large offset costs no digits. Accumulators add with
    ``+`` or `sum`, in any order. Pass one to `rank`; its answer is that of the whole table passed
    as a covariance.

    Parameters
    ----------
    chunk : array_like, shape (N, n), optional
        The first rows.

    Attributes
    ----------
    n_samples : int
    columns : the labels of the first chunk that had any, or None

    Examples
    --------
    >>> X = mo.simulate.rank(900, 12, order=3, snr_db=10, rng=0)
    >>> total = mo.Covariance().update(X[:400]) + mo.Covariance(X[400:])
    >>> total.n_samples, mo.rank(total).order
    (900, 3)
    """

    def __init__(self, chunk: ArrayLike | None = None) -> None:
        self.n_samples = 0
        self.columns: Any = None
        # The mean is origin + unit * offset, and the sum of squares about it unit**2 * scatter.
        self._origin = self._offset = self._scatter = np.empty(0)
        self._unit = 1.0
        self._precision: Any = 0.0  # of the rows, or of each column
        self._quantity: Any = None  # the physical unit, if the chunks have one
        if chunk is not None:
            self.update(chunk)

    def update(self, chunk: ArrayLike) -> Covariance:
        """Adds rows, shape (N, n), or one row, shape (n,). Returns this accumulator."""
        # A memory-mapped file is converted a block at a time.
        is_bare = type(chunk) in (np.ndarray, np.memmap)
        held = (
            Held(np.asarray(chunk)) if is_bare else without_durations(read(chunk, "chunk"), "chunk")
        )
        rows, across = np.atleast_2d(held.values), -1
        if held.sample_axes == (1,):
            rows, across = rows.T, 0
        if rows.ndim != 2 or not 0 < rows.shape[1] <= MOST_COLUMNS:
            raise ValueError(
                f"chunk has shape {rows.shape}; pass rows of 1 to {MOST_COLUMNS} columns."
            )
        total, step = self, max(_BLOCK // rows.shape[1], 2 * rows.shape[1])
        for first in range(0, len(rows), step):
            values, precision = as_numbers(rows[first : first + step], "chunk")
            part = _summarised(values, np.maximum(precision, held.precision))
            part.columns, part._quantity = held.along(across).keys, held.unit
            total = total + part
        self.__dict__.update(total.__dict__)
        return self

    def __add__(self, other: Covariance) -> Covariance:
        if not isinstance(other, Covariance):
            return NotImplemented
        if not (self.n_samples and other.n_samples):
            return copy.copy(self if self.n_samples else other)
        if len(self._origin) != len(other._origin):
            raise ValueError(
                f"chunk has {len(other._origin)} columns, but the rows so far have "
                f"{len(self._origin)}; pass the same columns."
            )
        if (
            self.columns is not None
            and other.columns is not None
            and list(self.columns) != list(other.columns)
        ):
            raise ValueError(
                "chunk has other column labels, or another order of them, than the rows so far; "
                "pass the same columns."
            )
        if self._quantity != other._quantity:
            raise ValueError(
                f"chunk has the unit '{other._quantity}', but the rows so far have "
                f"'{self._quantity}'; convert it."
            )
        total = copy.copy(self)
        total.n_samples = self.n_samples + other.n_samples
        total.columns = other.columns if self.columns is None else self.columns
        total._precision = np.maximum(self._precision, other._precision)
        total._unit = unit = max(
            self._unit, other._unit, float(abs(other._origin - self._origin).max())
        )
        ours, theirs = self._unit / unit, other._unit / unit
        gap = (other._origin - self._origin) / unit + theirs * other._offset - ours * self._offset
        share = other.n_samples / total.n_samples
        total._offset = ours * self._offset + share * gap
        total._scatter = (
            ours**2 * self._scatter
            + theirs**2 * other._scatter
            + self.n_samples * share * np.outer(gap, gap.conj())
        )
        return total

    def __radd__(self, other: int) -> Covariance:
        return copy.copy(self) if other == 0 else NotImplemented

    @property
    def mean(self) -> Array:
        """The mean of each column."""
        return frozen(self._origin + self._unit * self._offset)

    @property
    def covariance(self) -> Array:
        """The sample covariance, as `numpy.cov` gives it."""
        matrix, unit = self._scaled(center=True)
        return frozen(matrix * unit * unit)

    def _scaled(self, center: bool) -> tuple[Array, float]:
        """The covariance, about the mean or about zero, in a unit that keeps it within range."""
        if self.n_samples < 2:
            raise ValueError(f"this Covariance has {self.n_samples} rows; update it with more.")
        if center:
            return self._scatter / (self.n_samples - 1), self._unit
        unit = max(self._unit, float(abs(self.mean).max()))
        mean = self.mean / unit
        return (self._unit / unit) ** 2 * self._scatter / self.n_samples + np.outer(
            mean, mean.conj()
        ), unit

    def __repr__(self) -> str:
        return f"Covariance(n_samples={self.n_samples}, n_columns={len(self._origin)})"


def _summarised(rows: Array, precision: Any) -> Covariance:
    part = Covariance()
    part.n_samples, part._precision, part._origin = len(rows), precision, rows[0].copy()
    with np.errstate(invalid="ignore"):
        shifted = rows - part._origin
    if not np.isfinite(shifted).all():
        raise ValueError(
            "chunk holds missing or infinite values; drop those rows, or pass the whole table to "
            "rank."
        )
    sums = first_row(core.scatter_tables(values=shifted[None], center=True, by_rows=False))
    # Rows that are all alike have no size of their own, and must not set the unit of the rest.
    part._unit = float(sums["unit"] if shifted.any() else np.finfo(float).tiny)
    part._offset, part._scatter = sums["mean"] / sums["unit"], sums["sum"]
    return part
