"""What degree of polynomial does this data need?"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike

from ._input.arrays import Array, frozen
from ._input.batch import Layout, deviations, screen_series, series
from ._input.clock import Clock
from ._input.options import choice
from ._input.time import read_times
from ._model import SeriesModel, squared
from ._native import core
from ._problem import Common, Doubt, Outcome, Problem, Rows, common_options, series_evidence
from ._selection import Selection, select
from .criteria import Criterion, Evidence

_CAP = 10
# The prior chance that the noise is white, by the `noise` option.
_WHITE_PRIOR = {"auto": 0.9, "white": 1.0, "colored": 0.0}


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


class PolynomialProblem(Problem):
    family = "polynomial"

    def __init__(
        self, common: Common, layout: Layout, data: Rows, limit: int, size: str,
        x: Array, given: Array, clock: Clock, noise: str, cap: int,
    ) -> None:  # fmt: skip
        super().__init__(common, layout, data, limit, size)
        self.x, self.given, self.clock = x, given, clock
        self.noise, self.cap = noise, cap
        self.first = min(common.min_order, 0)

    def _top(self, auto: bool) -> int:
        return self.highest(_CAP if auto else self.cap)

    def _fits(self, auto: bool) -> Rows:
        white = _WHITE_PRIOR["white" if self.noise == "auto" and not auto else self.noise]
        extend = auto and self.common.max_order is None and self.limit > _CAP
        y, sigma = self.data["y"], self.data.get("sigma")
        return self.cached(
            auto,
            core.polynomial,
            self.x,
            y,
            sigma,
            self.common.min_order,
            self._top(auto),
            extend,
            white,
            self.data["precision"],
        )

    def evidence(self, criterion: str) -> Evidence:
        return series_evidence(self._fits(False), self.first, self.data["y"].dtype.kind == "c")

    def own_outcome(self, criterion: str) -> Outcome:
        return self.decide(criterion, self._fits(True)["scores"], self.first)

    def doubts(self, outcome: Outcome) -> Iterator[Doubt]:
        # An exact fit ends the candidates early, and is not a cap.
        if outcome.first + outcome.scores.shape[1] > self._top(outcome.criterion == "auto"):
            yield from self.cap_doubts(outcome, self.limit + (self.limit == core.HIGHEST_DEGREE))

    def model(self, criterion: str, order: int) -> PolynomialModel:
        correlations = self._fits(criterion == "auto")["correlation"][0]
        rho = float(correlations[min(order - self.first, len(correlations) - 1)])
        y, sigma = self.data["y"][0], self.data["sigma"][0] if "sigma" in self.data else None
        fit = {
            key: value[0]
            for key, value in core.polynomial_fit(self.x, y, sigma, order, rho, (1, None)).items()
        }
        domain = fit["centre"] + fit["scale"] * np.array([-1, 1])
        if domain[0] == domain[1]:  # a single x, too large to have a unit interval around it
            domain = np.array([-1, 1])
        return PolynomialModel(
            coefficients=fit["coefficients"],
            coefficient_errors=fit["errors"],
            polynomial=Polynomial(fit["scaled"] if order >= 0 else [0.0], domain=domain),
            noise_variance=squared(fit["noise_deviation"]),
            noise_correlation=rho,
            _x=self.given,
            _y=self.data.get("as_given", self.data["y"])[0],
            _clock=self.clock,
        )


def polynomial(
    x: ArrayLike | None,
    y: ArrayLike,
    *,
    criterion: Criterion = "auto",
    sigma: ArrayLike | None = None,
    noise: str = "auto",
    time_unit: str = "s",
    min_order: int = 0,
    max_order: int | None = None,
    axis: int | str | None = None,
    workers: int = 1,
    on_invalid: str = "raise",
    progress: bool = False,
) -> Selection:
    """Choose the degree of a polynomial, and fit it.

    Parameters
    ----------
    x : array_like, shape (N,), or None
        Numbers or dates, in any order. None is y's datetime or float index, or else 0 ... N-1.
    y : array_like, shape (..., N)
        Real or complex values. NaN and masked entries are left out.
    criterion : str or callable
        ``"auto"`` allows for noise that is correlated along x. ``"map"`` is eq. 39 of Djuric
        (1998) and ``"map-hessian"`` eq. 27; ``"aic"``, ``"aicc"``, ``"bic"``, ``"caic"`` and
        ``"hqc"`` are as published.
    sigma : array_like, shape (N,) or that of `y`, optional
        Each sample's standard deviation, up to a common factor.
    noise : {"auto", "white", "colored"}
        Coloured noise is AR(1) in the order of x. ``"auto"`` is white under a named criterion.
    time_unit : str
        The unit of dates in `coefficients`, as in `sinusoids`.
    min_order, max_order : int
        Bounds on the degree; -1 is noise alone. By default ``"auto"`` goes as far as the data
        needs, up to 40, and the rest to min(10, N/2).
    axis, workers, on_invalid, progress
        For batches, as in `sinusoids`.

    Returns
    -------
    Selection
        Its order is the degree, and its model a `PolynomialModel`.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 50)
    >>> y = x - 2 * x**3 + 0.1 * np.random.default_rng(0).standard_normal(50)
    >>> mo.polynomial(x, y).order
    3
    """
    common = common_options(min_order, max_order, workers, on_invalid, progress, lowest=-1)
    data = series(y, axis, x)
    weights = deviations(sigma, data)
    given, clock, _ = read_times(data, x, time_unit, "x")
    rows = {"y": data.values} if weights is None else {"y": data.values, "sigma": weights}
    points = given = np.arange(float(data.values.shape[1])) if given is None else given
    distinct = len(points)
    if not (points[1:] > points[:-1]).all() or np.isnan(points[0]):
        order = np.argsort(given, kind="stable")[: np.isfinite(given).sum()]
        points = given[order]
        rows = {name: np.take(values, order, axis=1) for name, values in rows.items()} | {
            "as_given": data.values
        }
        distinct = 1 + int(np.count_nonzero(points[1:] > points[:-1]))
    rows["precision"] = data.precision
    layout, n_samples = screen_series(data._replace(values=rows["y"]), 2, on_invalid)
    limit = min(n_samples - 2, distinct - 1, core.HIGHEST_DEGREE)
    size = f"{n_samples} samples at {min(distinct, n_samples)} distinct x"
    noise = choice("noise", noise, ("auto", "white", "colored"))
    cap = min(_CAP, len(points) // 2)
    problem = PolynomialProblem(common, layout, rows, limit, size, points, given, clock, noise, cap)
    return select(problem, criterion)
