"""Fitted autoregressions: one-step predictions, forecasts and the spectrum."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike

from .._input.arrays import Array, frozen
from .._input.containers import real
from .._input.options import integer
from .._input.time import Axis
from .._result.model import SeriesModel, Trend

_FURTHEST = 10**7


@dataclass(frozen=True, eq=False, repr=False)
class _Recursion(SeriesModel):
    """y[t] - level(t) = sum(lags[i] @ (y - level)[t - 1 - i]) + drift(t) + noise."""

    coefficients: Array
    coefficient_errors: Array
    _level: Trend  # in steps from the first sample
    _drift: Trend
    _grid: Array  # (steps, series), with NaN in the gaps
    _y: Array
    _axis: Axis

    @property
    def _lags(self) -> Array:
        width = self._grid.shape[1]
        return self.coefficients.reshape(-1, width, width)

    def _shaped(self, values: Array) -> Array:
        return values[..., 0] if self._y.ndim == 1 else values

    @cached_property
    def _one_step(self) -> Array:
        steps = np.arange(len(self._grid))
        level = self._level(steps)
        past, result = self._grid - level, level + self._drift(steps)
        for lag, matrix in enumerate(self._lags, 1):
            result[lag:] += past[:-lag] @ matrix.T
        result[: len(self._lags)] = np.nan
        return result

    @cached_property
    def fitted(self) -> Array:
        """Each sample's prediction from those before it; NaN where one of them is missing."""
        return frozen(self._shaped(self._axis.gathered(self._one_step, len(self._y))))

    def forecast(self, steps: int) -> Array:
        """The next `steps` expected values. Gaps near the end are predicted first."""
        if integer("steps", steps, 0) > _FURTHEST:
            raise ValueError(f"steps={steps} is too far ahead; use at most {_FURTHEST}.")
        order, end = len(self._lags), len(self._grid)
        complete = np.cumsum(np.r_[0, ~np.isnan(self._grid).any(1)])
        starts = np.flatnonzero(complete[order:] - complete[: end + 1 - order] == order)
        first = starts[-1] if len(starts) else 0
        times = np.arange(first, end + steps)
        level, drift = self._level(times), self._drift(times)
        path = np.vstack([self._grid[first:], np.full((steps, level.shape[1]), np.nan)]) - level
        path[:order] = np.nan_to_num(path[:order])
        weights = self._lags[::-1].transpose(1, 0, 2).reshape(level.shape[1], -1)
        for i in np.flatnonzero(np.isnan(path).any(1)):
            path[i] = weights @ path[i - order : i].ravel() + drift[i]
        return self._shaped((path + level)[end - first :])

    def predict(self, t: ArrayLike) -> Array:
        """One-step predictions within the record, and forecasts beyond. Steps count from 0."""
        steps = real(t, "t")
        if not ((steps >= 0) & (steps == np.rint(steps))).all():
            raise ValueError("t must count whole steps from the first sample, which is 0.")
        ahead = self.forecast(max(int(steps.max(initial=0)) + 1 - len(self._grid), 0))
        return np.asarray(np.concatenate([self._shaped(self._one_step), ahead])[steps.astype(int)])

    @property
    def trend_degree(self) -> int | None:
        """The degree of the trend: 0 for a constant, None if there is none."""
        return len(self._level.powers) - 1 if len(self._level.powers) else None

    @property
    def intercept(self) -> Any:
        """The constant term of the recursion, at mid-record if there is a trend."""
        level, drift = (trend((len(self._grid) - 1) / 2) for trend in (self._level, self._drift))
        return self._shaped(level - self._lags.sum(0) @ level + drift)[()]


@dataclass(frozen=True, eq=False, repr=False)
class AutoregressionModel(_Recursion):
    """``y[t] = intercept + sum(coefficients[i] * y[t - 1 - i]) + e[t]``.

    Attributes
    ----------
    coefficients, coefficient_errors : ndarray, shape (order,)
    noise_variance : float
        The variance of e.
    method : {"burg", "ols", "yule-walker"}
        Least squares refits on every sample that has `order` predecessors.

    Examples
    --------
    >>> model = mo.autoregression(np.sin(0.5 * np.arange(50))).model
    >>> bool(np.allclose(model.forecast(3), np.sin(0.5 * np.arange(50, 53))))
    True
    """

    noise_variance: float
    method: str

    def spectrum(self, f: ArrayLike) -> Array:
        """The two-sided power density at `f` cycles per step. Its integral is the variance."""
        response = polyval(np.exp(-2j * np.pi * real(f, "f")), np.r_[1, -self.coefficients])
        return np.asarray(self.noise_variance / np.maximum(abs(response) ** 2, 1e-32))

    def _columns(self) -> dict[str, Sequence[Any] | Array]:
        lags = np.arange(1, len(self.coefficients) + 1)
        return {
            "lag": lags,
            "coefficient": self.coefficients,
            "coefficient error": self.coefficient_errors,
        }

    def _notes(self) -> list[str]:
        return [
            f"Method {self.method}; trend of degree {self.trend_degree}; noise of variance "
            f"{self.noise_variance:.3g}."
        ]


@dataclass(frozen=True, eq=False, repr=False)
class VectorAutoregressionModel(_Recursion):
    """``y[t] = intercept + sum(coefficients[i] @ y[t - 1 - i]) + e[t]``.

    Attributes
    ----------
    coefficients, coefficient_errors : ndarray, shape (order, n, n)
    noise_covariance : ndarray, shape (n, n)
        The maximum-likelihood covariance of e.
    names : tuple
        The labels of the series, or their positions.

    Examples
    --------
    >>> Y = mo.simulate.vector_autoregression(400, 3, order=2, rng=0)
    >>> mo.vector_autoregression(Y).model.forecast(5).shape
    (5, 3)
    """

    noise_covariance: Array
    names: tuple[Any, ...]

    @property
    def noise_variance(self) -> Array:
        """The diagonal of `noise_covariance`."""
        return self.noise_covariance.diagonal().real

    def _columns(self) -> dict[str, Sequence[Any] | Array]:
        lag, target, source = np.indices(self.coefficients.shape).reshape(3, -1)
        return {
            "lag": lag + 1,
            "from": [self.names[i] for i in source],
            "to": [self.names[i] for i in target],
            "coefficient": self.coefficients.ravel(),
            "coefficient error": self.coefficient_errors.ravel(),
        }
