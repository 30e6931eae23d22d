"""Runs the core's choice of columns, and reads what it returns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._input.arrays import Array
from .._input.options import listed
from .._native import core
from .._result.candidates import Candidates
from .._result.model import squared
from .._result.problem import Doubt, Problem, Rows, first_row, series_evidence
from ..criteria import Evidence
from .model import RegressionModel
from .view import draw_regression


class Setup(NamedTuple):
    design: Array
    precision: Array  # of each column, or one for all
    unit: Any
    names: list[Any]
    ends: list[int]  # the number of columns in each order
    intercept: bool


class RegressionProblem(Problem[Setup]):
    family = "regression"
    draw = staticmethod(draw_regression)

    def _arguments(self, order: int) -> dict[str, Any]:
        setup = self.setup
        columns = setup.design[:, : setup.ends[order]]
        return dict(
            self.data, columns=columns, column_precision=setup.precision, intercept=setup.intercept
        )

    def _fits(self) -> Rows:
        top = self.highest(self.limit)
        ends = np.array(self.setup.ends[: top + 1], np.intp)
        return self.cached("fits", core.select_regression, ends=ends, **self._arguments(top))

    def evidence(self, criterion: str) -> Evidence:
        return series_evidence(self._fits(), 0, self.setup.design.dtype.kind == "c")

    def own_candidates(self, criterion: str) -> Candidates:
        return self.decide(criterion, self._fits()["scores"])

    def doubts(self, chosen: Candidates) -> Iterator[Doubt]:
        yield from self.cap_doubts(chosen, len(self.setup.ends) - 1)
        dependent, names = self._fits()["dependent"], self.setup.names
        if dependent.size:
            other = ", or pass intercept=False if one is a constant" * self.setup.intercept
            yield Doubt(
                "dependent_columns",
                dependent[:, 0] >= 0,
                lambda row: (
                    f"Column {listed([repr(names[j]) for j in dependent[row] if j >= 0])} of H "
                    f"adds nothing to those before it; drop them{other}."
                ),
            )

    def model(self, criterion: str, order: int) -> RegressionModel:
        setup, correlations = self.setup, self._fits()["correlation"][0]
        rho = float(correlations[min(order, len(correlations) - 1)]) * (criterion == "auto")
        fit = first_row(core.fit_regression(correlation=rho, **self._arguments(order)))
        coefficients, errors, lead = fit["coefficients"], fit["errors"], int(setup.intercept)
        return RegressionModel(
            coefficients=coefficients[lead:],
            coefficient_errors=errors[lead:],
            intercept=coefficients[:lead].sum().item(),
            intercept_error=float(errors[:lead].sum()),
            names=tuple(setup.names[: setup.ends[order]]),
            noise_variance=squared(fit["noise_deviation"]),
            noise_correlation=rho,
            _design=setup.design,
            _unit=setup.unit,
            _y=self.data["y"][0],
        )
