"""The kinds of model that `compare` takes, and the fit that it makes of each."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._input.arrays import Array, frozen, unit_of
from .._input.batch import read_design
from .._input.containers import read, real
from .._input.labels import matched_columns
from .._result.model import SeriesModel


def _check(candidate: Any, function: str) -> None:
    if not callable(getattr(candidate, function)):
        raise TypeError(f"{function}={getattr(candidate, function)!r} must be a function.")
    start = np.array(real(candidate.start, "start"), ndmin=1)
    if start.ndim != 1 or np.isnan(start).any():
        raise ValueError(
            f"start={candidate.start!r} must hold one finite number for each parameter."
        )
    object.__setattr__(candidate, "start", frozen(start))


@dataclass(frozen=True, eq=False)
class Curve:
    """A candidate for `compare`: ``function(x, *parameters)`` plus white Gaussian noise.

    It is fitted by nonlinear least squares from `start`, with SciPy.

    Examples
    --------
    >>> x = np.linspace(0, 4, 30)
    >>> decay = mo.Curve(lambda x, a, rate: a * np.exp(-rate * x), x, start=[1, 1])
    >>> mo.compare({"noise": None, "decay": decay}, 3 * np.exp(-2 * x)).model.parameters.round(6)
    array([3., 2.])
    """

    function: Callable[..., ArrayLike]
    x: Any
    start: Any

    def __post_init__(self) -> None:
        _check(self, "function")
        if isinstance(self.x, list):
            object.__setattr__(self, "x", np.asarray(self.x))


@dataclass(frozen=True, eq=False)
class Likelihood:
    """A candidate for `compare`: any model, as ``log_likelihood(y, *parameters)``.

    It is maximised from `start`, with SciPy. Return the total or a term for each sample, with all
    constants included, and ``-inf`` or NaN where the parameters are impossible. The terms of
    missing samples are left out.

    Examples
    --------
    >>> y = np.random.default_rng(0).laplace(size=300)
    >>> laplace = mo.Likelihood(lambda y, b: -np.log(2 * b) - abs(y) / b, start=[1])
    >>> mo.compare({"gauss": None, "laplace": laplace}, y).best
    'laplace'
    """

    log_likelihood: Callable[..., ArrayLike]
    start: Any

    def __post_init__(self) -> None:
        _check(self, "log_likelihood")


@dataclass(frozen=True, eq=False, repr=False)
class ComparedModel(SeriesModel):
    """One candidate at its maximum likelihood.

    Attributes
    ----------
    name
        Its key in `candidates`.
    parameters, parameter_errors : ndarray
        A design's coefficients, or a function's arguments. Errors come from the observed
        information, and are NaN where that is singular.
    log_likelihood : float
    noise_variance : float or None
        None for a `Likelihood`, which has no `fitted`, `residuals` or `predict` either.

    Examples
    --------
    >>> found = mo.compare({"noise": None, "level": np.ones(4)}, [4.9, 5.1, 5.2, 4.8])
    >>> found.model.parameters.round(6)
    array([5.])
    """

    name: Any
    parameters: Array
    parameter_errors: Array
    log_likelihood: float
    noise_variance: float | None
    _y: Array
    _fitted: Array | None
    _function: Callable[..., ArrayLike] | str  # or why there is none
    _unit: Any = None  # of y

    @property
    def fitted(self) -> Array:
        """The model at each sample."""
        if self._fitted is None:
            raise AttributeError("a Likelihood has no fitted values; use parameters.")
        return self._fitted

    def predict(self, x: Any) -> Array:
        """A `Curve` at new x, or a design's model on new rows."""
        if isinstance(self._function, str):
            raise TypeError(self._function)
        values = self._function(np.asarray(x) if isinstance(x, list) else x, *self.parameters)
        return read(values, "the prediction").in_unit(self._unit, "the prediction")

    def __getstate__(self) -> dict[str, Any]:
        try:
            pickle.dumps(self._function)
        except (pickle.PicklingError, AttributeError, TypeError):
            return self.__dict__ | {
                "_function": "this Curve's function could not be pickled; "
                "call it with parameters yourself."
            }
        return self.__dict__

    def _columns(self) -> dict[str, Sequence[Any] | Array]:
        return {
            "parameter": np.arange(len(self.parameters)),
            "value": self.parameters,
            "value error": self.parameter_errors,
        }


class Design(NamedTuple):
    """A candidate that is linear in its parameters. With no columns it is noise alone."""

    values: Array
    precision: Array
    names: Sequence[Any] = ()
    unit: Any = None


def in_unit_of_x(function: Callable[..., Any], unit: Any, x: Any, *parameters: float) -> Any:
    """A curve that was fitted to quantities, at others."""
    return function(x if unit_of(x) in (None, unit) else x.to(unit), *parameters)


def combine_columns(names: Sequence[Any], unit: Any, rows: Any, *coefficients: complex) -> Array:
    """A design as a curve."""
    if not coefficients:
        return np.zeros(len(rows))
    matrix = read_design(matched_columns(rows, "the design", names, unit), "the design").values
    return np.asarray(matrix @ np.array(coefficients))
