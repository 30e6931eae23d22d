"""The fitted regression."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._input.arrays import Array, frozen
from .._input.labels import matched_columns
from .._result.model import SeriesModel


@dataclass(frozen=True, eq=False, repr=False)
class RegressionModel(SeriesModel):
    """A least-squares fit on the leading columns of a design.

    Attributes
    ----------
    coefficients, coefficient_errors : ndarray
        One for each column used. A column that those before it determine gets 0, with error NaN.
    intercept, intercept_error : float
        0 with ``intercept=False``.
    names : tuple
        The labels of the columns used, or their positions.
    noise_variance : float
        The maximum-likelihood variance, at a sample of typical `sigma`.
    noise_correlation : float
        Between neighbouring rows; 0 for white noise.

    Examples
    --------
    >>> H = np.random.default_rng(0).standard_normal((40, 4))
    >>> mo.regression(H, 1 + H @ [2, -3, 0, 0]).model.coefficients.round(9)
    array([ 2., -3.])
    """

    coefficients: Array
    coefficient_errors: Array
    intercept: Any
    intercept_error: float
    names: tuple[Any, ...]
    noise_variance: float
    noise_correlation: float
    _design: Array
    _unit: Any  # of the design
    _y: Array

    @cached_property
    def fitted(self) -> Array:
        """The model at each sample."""
        return frozen(self.predict(self._design))

    def predict(self, H: ArrayLike) -> Array:
        """The model on new rows of the design. Columns past those used are ignored."""
        matrix = matched_columns(H, "H", self.names, self._unit)
        matrix = matrix[:, None] if matrix.ndim == 1 and self._design.shape[1] == 1 else matrix
        count = len(self.coefficients)
        if matrix.ndim == 0 or matrix.shape[-1] < count:
            raise ValueError(
                f"H has shape {matrix.shape}; pass at least the {count} columns that the model "
                "uses."
            )
        return np.asarray(matrix[..., :count] @ self.coefficients + self.intercept)

    def _columns(self) -> dict[str, Sequence[Any] | Array]:
        return {
            "column": self.names,
            "coefficient": self.coefficients,
            "coefficient error": self.coefficient_errors,
        }

    def _notes(self) -> list[str]:
        return [f"Intercept {self.intercept:.6g}; noise of variance {self.noise_variance:.3g}."]
