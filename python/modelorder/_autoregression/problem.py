"""Runs the core's lag selection, for one series or several."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._input.batch import Layout
from .._input.options import listed
from .._input.time import Axis
from .._model import squared
from .._native import core
from .._problem import Common, Doubt, Outcome, Problem, Rows, series_evidence
from ..criteria import Evidence
from .model import AutoregressionModel, VectorAutoregressionModel

# In the order of the core's Method.
METHODS = ("auto", "burg", "ols", "yule-walker")
_AUTO_TREND = 2


class Setup(NamedTuple):
    method: str
    degree: int | None  # None leaves it to the criterion
    cap: int  # the highest lag tried at first
    axis: Axis
    n_given: int  # samples, as the caller held them
    names: tuple[Any, ...] = ()


class AutoregressionProblem(Problem):
    """The data is (rows, steps, series)."""

    family = "autoregression"

    def __init__(
        self, common: Common, layout: Layout, data: Rows, limit: int, size: str, setup: Setup
    ) -> None:
        super().__init__(common, layout, data, limit, size)
        self.setup = setup

    def _fits(self, auto: bool) -> Rows:
        method, degree, cap = self.setup[:3]
        degrees = (0, _AUTO_TREND * auto) if degree is None else (degree, degree)
        flexible = self.common.max_order is None
        if method == "auto" and not auto:
            method = "ols"
            _, steps, _ = self.data["y"].shape
            if self.highest(cap) > (most := (steps - 2 - degrees[0]) // 2):
                raise ValueError(
                    f"max_order={self.highest(cap)} is too large for least squares on {steps} "
                    f"samples; use at most {most}."
                )
        return self.cached(
            auto,
            core.autoregression,
            self.data["y"],
            METHODS.index(method),
            degrees,
            self.common.min_order,
            self.highest(cap),
            flexible,
            min(self.data["y"].shape[1] // 4, core.MOST_LAGGED // 2) // self.data["y"].shape[2]
            if auto and flexible
            else 0,
            auto and self.data["y"].shape[2] == 1,
            self.data["precision"],
        )

    def evidence(self, criterion: str) -> Evidence:
        y = self.data["y"]
        evidence = series_evidence(self._fits(False), 0, y.dtype.kind == "c")
        assert evidence.n_scalars is not None
        return replace(evidence, n_scalars=evidence.n_scalars * y.shape[2])

    def own_outcome(self, criterion: str) -> Outcome:
        return self.decide(criterion, self._fits(True)["scores"])

    def doubts(self, outcome: Outcome) -> Iterator[Doubt]:
        fits = self._fits(outcome.criterion == "auto")
        for doubt in self.cap_doubts(outcome, self.limit + 1):
            yield doubt._replace(rows=doubt.rows & ~fits["exact"])
        if (wild := fits["wild"]).size:
            yield Doubt(
                "wild_samples",
                wild[:, 0] >= 0,
                lambda row: (
                    "Wild samples were treated as gaps, at step "
                    f"{listed(wild[row][wild[row] >= 0])}; check them, or mark them with NaN."
                ),
            )

    def _parts(self, criterion: str, order: int) -> tuple[dict[str, Any], dict[str, Any]]:
        """The core's fit, and the fields that both kinds of model have."""
        chosen, y = self._fits(criterion == "auto"), self.data["y"]
        given, method = (
            self.setup.axis.gathered(y[0], self.setup.n_given),
            int(chosen["method"][0]),
        )
        y = y.copy()
        y[0, chosen["wild"][chosen["wild"] >= 0]] = np.nan
        fit = core.autoregression_fit(y, order, method, int(chosen["degree"][0]), (1, None))
        row: dict[str, Any] = {key: value[0] for key, value in fit.items()} | {
            "method": METHODS[method]
        }
        return row, {
            "_level": row["level"],
            "_drift": row["drift"],
            "_grid": y[0],
            "_y": given,
            "_axis": self.setup.axis,
        }

    def model(self, criterion: str, order: int) -> Any:
        fit, shared = self._parts(criterion, order)
        return AutoregressionModel(
            coefficients=fit["coefficients"].ravel(),
            coefficient_errors=fit["errors"].ravel(),
            noise_variance=squared(abs(fit["noise_root"].item())),
            method=fit["method"],
            **shared | {"_y": shared["_y"][:, 0]},
        )


class VectorAutoregressionProblem(AutoregressionProblem):
    family = "vector_autoregression"

    def model(self, criterion: str, order: int) -> VectorAutoregressionModel:
        fit, shared = self._parts(criterion, order)
        shape = (order, *fit["noise_root"].shape)
        with np.errstate(over="ignore"):
            covariance = fit["noise_root"] @ fit["noise_root"].conj().T
        return VectorAutoregressionModel(
            coefficients=fit["coefficients"].reshape(shape).transpose(0, 2, 1),
            coefficient_errors=fit["errors"].reshape(shape).transpose(0, 2, 1),
            noise_covariance=covariance,
            names=self.setup.names,
            **shared,
        )
