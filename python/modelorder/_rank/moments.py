"""Second moments of a table, and the factors that they give once each column's noise is known."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._input.arrays import Array


class Moments(NamedTuple):
    """A covariance in `unit` squared; or, if `is_rows`, rows whose Gram matrix is one."""

    matrix: Array
    is_rows: bool
    unit: float
    mean: Array
    freedom: int
    # Where the rows hold only the leading part: the whole spectrum with the noise made equal, the
    # leading eigenvalues as the columns are, and each column's variance.
    whole: tuple[Array, Array, Array] | None = None

    def variances(self) -> Array:
        if self.whole:
            return self.whole[2]
        matrix = self.matrix
        return np.asarray((abs(matrix) ** 2).sum(0) if self.is_rows else matrix.diagonal().real)

    def eigenvalues(self) -> Array:
        if self.whole:
            return self.whole[1]
        return np.maximum(np.linalg.eigvalsh(self._gram(self.matrix))[::-1], 0)

    def _gram(self, matrix: Array) -> Array:
        return matrix @ matrix.conj().T if self.is_rows else matrix

    def principal(self, deviations: Array, count: int) -> Principal:
        """With each column over its deviation. One of zero deviation is left out."""
        scales = np.divide(1, deviations, out=np.zeros(len(deviations)), where=deviations > 0)
        matrix = self.matrix
        scaled = matrix * scales if self.is_rows else matrix * scales * scales[:, None]
        values, vectors = np.linalg.eigh(self._gram(scaled))
        values, axes = np.maximum(values[::-1], 0), vectors[:, ::-1][:, :count].T
        if self.is_rows:
            axes = np.linalg.qr((axes.conj() @ scaled).T)[0].T
        weights = (axes * scales).conj()
        crossed = (
            (matrix @ weights.T).conj().T @ matrix if self.is_rows else (weights @ matrix).conj()
        )
        return Principal(self.whole[0] if self.whole else values, axes, crossed)


class Principal(NamedTuple):
    values: Array  # all of them, descending
    axes: Array  # the leading ones, as rows
    crossed: Array  # the covariance of their scores with every column, those left out included

    def floor(self, order: int, dimension: int) -> float:
        """The variance that so many components leave in each of the other directions."""
        rest = self.values[order:].sum() / max(dimension - order, 1)
        return float(max(rest, 1e-16 * self.values[0], 1e-250))

    def loadings(self, order: int, floor: float) -> Array:
        """Shape (order, n), in the columns' own units."""
        leading = np.maximum(self.values[:order], floor)
        return np.asarray(self.crossed[:order] * (np.sqrt(leading - floor) / leading)[:, None])
