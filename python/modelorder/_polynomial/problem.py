"""Runs the core's choice of degree, and reads what it returns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from .._input.arrays import Array
from .._input.clock import Clock
from .._native import core
from .._result.candidates import Candidates
from .._result.model import squared
from .._result.problem import Doubt, Problem, Rows, first_row, series_evidence
from ..criteria import Evidence
from .model import PolynomialModel
from .view import draw_polynomial

_CAP = 10


class Setup(NamedTuple):
    x: Array  # ascending
    given: Array  # in the caller's order
    clock: Clock
    noise: str


class PolynomialProblem(Problem[Setup]):
    family = "polynomial"
    draw = staticmethod(draw_polynomial)

    @property
    def _first(self) -> int:
        return min(self.common.min_order, 0)

    def _top(self, auto: bool) -> int:
        return self.highest(_CAP if auto else min(_CAP, len(self.setup.x) // 2))

    def _fits(self, auto: bool) -> Rows:
        noise = "white" if self.setup.noise == "auto" and not auto else self.setup.noise
        extend = auto and self.common.max_order is None and self.limit > _CAP
        degrees = {"min_degree": self.common.min_order, "max_degree": self._top(auto)}
        return self.cached(
            auto,
            core.select_polynomial,
            x=self.setup.x,
            extend=extend,
            noise=noise,
            **degrees,
            **self.data,
        )

    def evidence(self, criterion: str) -> Evidence:
        return series_evidence(self._fits(False), self._first, self.data["y"].dtype.kind == "c")

    def own_candidates(self, criterion: str) -> Candidates:
        return self.decide(criterion, self._fits(True)["scores"], self._first)

    def doubts(self, chosen: Candidates) -> Iterator[Doubt]:
        # An exact fit ends the candidates early, and is not a cap.
        if chosen.orders[-1] >= self._top(chosen.criterion == "auto"):
            yield from self.cap_doubts(chosen, self.limit + (self.limit == core.HIGHEST_DEGREE))

    def model(self, criterion: str, order: int) -> PolynomialModel:
        correlations = self._fits(criterion == "auto")["correlation"][0]
        rho = float(correlations[min(order - self._first, len(correlations) - 1)])
        fit = first_row(
            core.fit_polynomial(x=self.setup.x, degree=order, correlation=rho, **self.data)
        )
        domain = fit["centre"] + fit["scale"] * np.array([-1, 1])
        if domain[0] == domain[1]:  # a single x, too large to have a unit interval around it
            domain = np.array([-1, 1])
        return PolynomialModel(
            coefficients=fit["coefficients"],
            coefficient_errors=fit["errors"],
            polynomial=Polynomial(fit["scaled"] if order >= 0 else [0.0], domain=domain),
            noise_variance=squared(fit["noise_deviation"]),
            noise_correlation=rho,
            _x=self.setup.given,
            _y=self.data.get("as_given", self.data["y"])[0],
            _clock=self.setup.clock,
        )
