"""Runs the core's search for a sweep, and reads what it returns."""

from __future__ import annotations

from collections.abc import Iterator
from math import comb

import numpy as np

from .._native import core
from .._result.candidates import Candidates
from .._result.model import Trend, squared
from .._result.problem import Doubt, Problem, Rows, first_row, series_evidence
from ..criteria import Evidence
from .model import ChirpModel, Setup
from .view import draw_sweep

_CUBIC = 3


class ChirpProblem(Problem[Setup]):
    family = "chirp"
    draw = staticmethod(draw_sweep)

    def _fits(self, at_least: int = 0) -> Rows:
        setup, top = self.setup, max(self.highest(_CUBIC), at_least)
        limits = {
            "max_degree": top,
            "bounds": setup.bounds,
            "shift": setup.middle / setup.axis.step,
        }
        return self.cached(top, core.select_chirp, trend_degree=setup.degree, **limits, **self.data)

    def evidence(self, criterion: str) -> Evidence:
        return series_evidence(self._fits(), 0, self.data["y"].dtype.kind == "c")

    def own_candidates(self, criterion: str) -> Candidates:
        return self.decide(criterion, self._fits()["scores"])

    @staticmethod
    def _first(fits: Rows, criterion: str) -> int:
        """Where a criterion's fits begin: the default's follow those in white noise."""
        return int(fits["scores"].shape[-1] * (criterion == "auto"))

    def doubts(self, chosen: Candidates) -> Iterator[Doubt]:
        fits, rows = self._fits(), np.arange(len(chosen.order))
        places = chosen.order + self._first(fits, chosen.criterion)
        explained = fits["explained"][rows, places]
        yield Doubt(
            "structure_left",
            fits["leftover"][rows, places] > 0,
            lambda row: (
                f"One chirp of constant amplitude explains {explained[row]:.0%} of the energy, and "
                "what is left is more than noise; isolate one component, or a stretch of the "
                "record, or raise max_order."
            ),
        )
        if self.highest(_CUBIC) < _CUBIC:
            yield from self.cap_doubts(chosen, self.limit)

    def model(self, criterion: str, order: int) -> ChirpModel:
        fits = first_row(self._fits(order))
        place = order + self._first(fits, criterion)
        fit = {
            key: values[place]
            for key, values in fits.items()
            if values.ndim and len(values) > place
        }
        setup, size = self.setup, order + 1
        centred = np.r_[np.angle(fit["amplitudes"]), fit["phases"][:order]]
        covariance = fit["covariances"].reshape(2 * (len(fit["phases"]) + 2,))[
            : size + 1, : size + 1
        ]
        scale, shift = 1 / setup.axis.step, setup.steps(np.float64(0))  # type: ignore[arg-type]
        in_time = np.array(
            [
                [comb(m, j) * scale**j * shift ** max(m - j, 0) for m in range(size)]
                for j in range(size)
            ]
        )
        coefficients = in_time @ centred
        errors = np.sqrt(abs(np.einsum("jm,mn,jn->j", in_time, covariance[1:, 1:], in_time)))
        y = setup.axis.gathered(self.data["y"][0], setup.n_given)
        powers = fit["trends"] if y.dtype.kind == "c" else fit["trends"].real
        trend = Trend(powers, fits["middle"], fits["half_span"])
        return ChirpModel(
            phase_coefficients=coefficients[1:],
            phase_coefficient_errors=errors[1:],
            amplitude=float(abs(fit["amplitudes"])),
            amplitude_error=float(abs(fit["amplitudes"]) * np.sqrt(covariance[0, 0])),
            phase=float(np.angle(np.exp(1j * coefficients[0]))),
            phase_error=float(errors[0]),
            explained=float(fit["explained"]),
            offset=trend((setup.n_steps - 1) / 2).item(),
            noise_variance=squared(fit["noise_deviations"]),
            _centred=centred,
            _trend=trend,
            _setup=setup,
            _y=y,
        )
