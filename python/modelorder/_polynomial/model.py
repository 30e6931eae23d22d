"""The fitted polynomial."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike

from .._input.arrays import Array, frozen
from .._input.clock import Clock
from .._result.model import SeriesModel


@dataclass(frozen=True, eq=False, repr=False)
class PolynomialModel(SeriesModel):
    """A fitted polynomial.

    Attributes
    ----------
    coefficients, coefficient_errors : ndarray, shape (order + 1,)
        In ascending powers of x. Dates count as `time_unit` since the earliest.
    polynomial : numpy.polynomial.Polynomial
        The same polynomial on a scaled domain, which stays accurate where powers of x do not.
    noise_variance : float
        The maximum-likelihood variance, at a sample of typical `sigma`.
    noise_correlation : float
        Between neighbours in x; 0 for white noise.

    Examples
    --------
    >>> x = np.arange(10.0)
    >>> mo.polynomial(x, 3 + 2 * x).model.coefficients.round(9)
    array([3., 2.])
    """

    coefficients: Array
    coefficient_errors: Array
    polynomial: Polynomial
    noise_variance: float
    noise_correlation: float
    _x: Array
    _y: Array
    _clock: Clock

    @cached_property
    def fitted(self) -> Array:
        """The model at each sample."""
        return frozen(self.predict(self._x))

    def predict(self, x: ArrayLike) -> Array:
        """The polynomial at `x`, given as the data's own was."""
        return np.asarray(self.polynomial(self._clock.numbers(x, "x")))

    def _columns(self) -> dict[str, Sequence[Any] | Array]:
        powers = np.arange(len(self.coefficients))
        return {
            "power": powers,
            "coefficient": self.coefficients,
            "coefficient error": self.coefficient_errors,
        }

    def _notes(self) -> list[str]:
        colour = f", correlated {self.noise_correlation:.2f} between neighbours" * bool(
            self.noise_correlation
        )
        return [f"Noise of variance {self.noise_variance:.3g}{colour}."]
