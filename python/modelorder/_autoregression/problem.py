"""Runs the core's lag selection, for one series or several."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .._input.options import listed
from .._input.time import Axis
from .._native import core
from .._result.candidates import Candidates
from .._result.model import Trend, squared
from .._result.problem import Doubt, Problem, Rows, first_row, series_evidence
from ..criteria import Evidence
from .model import AutoregressionModel, VectorAutoregressionModel
from .view import draw_effects, draw_spectrum

METHODS = ("auto", "burg", "ols", "yule-walker")
_AUTO_TREND = 2


class Setup(NamedTuple):
    method: str
    degree: int | None  # None leaves it to the criterion
    cap: int  # the highest lag tried at first
    axis: Axis
    n_given: int  # samples, as the caller held them
    names: tuple[Any, ...] = ()


class AutoregressionProblem(Problem[Setup]):
    """The data is (rows, steps, series)."""

    family = "autoregression"
    draw: ClassVar[Any] = staticmethod(draw_spectrum)

    def _fits(self, auto: bool) -> Rows:
        method, degree, cap = self.setup.method, self.setup.degree, self.setup.cap
        _, steps, width = self.data["y"].shape
        degrees = (0, _AUTO_TREND * auto) if degree is None else (degree, degree)
        flexible = self.common.max_order is None
        if method == "auto" and not auto:
            method = "ols"
            if self.highest(cap) > (most := (steps - 2 - degrees[0]) // 2):
                raise ValueError(
                    f"max_order={self.highest(cap)} is too large for least squares on {steps} "
                    f"samples; use at most {most}."
                )
        return self.cached(
            auto,
            core.select_autoregression,
            method=method,
            min_degree=degrees[0],
            max_degree=degrees[1],
            min_lag=self.common.min_order,
            max_lag=self.highest(cap),
            flexible=flexible,
            reach=min(steps // 4, core.MOST_LAGGED // 2) // width if auto and flexible else 0,
            robust=auto and width == 1,
            **self.data,
        )

    def evidence(self, criterion: str) -> Evidence:
        y = self.data["y"]
        evidence = series_evidence(self._fits(False), 0, y.dtype.kind == "c")
        assert evidence.n_scalars is not None
        return replace(evidence, n_scalars=evidence.n_scalars * y.shape[2])

    def own_candidates(self, criterion: str) -> Candidates:
        return self.decide(criterion, self._fits(True)["scores"])

    def doubts(self, chosen: Candidates) -> Iterator[Doubt]:
        fits = self._fits(chosen.criterion == "auto")
        for doubt in self.cap_doubts(chosen, self.limit + 1):
            yield doubt._replace(rows=doubt.rows & ~fits["exact"])
        if (outliers := fits["outliers"]).size:
            yield Doubt(
                "wild_samples",
                outliers[:, 0] >= 0,
                lambda row: (
                    "Wild samples were treated as gaps, at step "
                    f"{listed(outliers[row][outliers[row] >= 0])}; check them, or mark them with "
                    "NaN."
                ),
            )

    def _parts(self, criterion: str, order: int) -> tuple[dict[str, Any], dict[str, Any]]:
        """The core's fit, and the fields that both kinds of model have."""
        chosen, y = first_row(self._fits(criterion == "auto")), self.data["y"].copy()
        given = self.setup.axis.gathered(self.data["y"][0], self.setup.n_given)
        method = "ols" if chosen["by_least_squares"] else self.setup.method.replace("auto", "burg")
        y[0, chosen["outliers"][chosen["outliers"] >= 0]] = np.nan
        fit = first_row(
            core.fit_autoregression(y=y, lags=order, method=method, degree=chosen["degree"])
        )
        return fit | {"method": method}, {
            "_level": Trend(fit["level"], fit["middle"], fit["half_span"]),
            "_drift": Trend(fit["drift"], fit["middle"], fit["half_span"]),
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
    draw = staticmethod(draw_effects)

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
