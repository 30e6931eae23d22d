"""Runs the core's search for tones, and reads what it returns."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from .._input.arrays import Array
from .._input.options import listed
from .._input.time import Axis
from .._native import core
from .._result.candidates import Candidates
from .._result.problem import Doubt, Problem, Rows, first_row, series_evidence
from ..criteria import FOR_SERIES, Evidence, score
from .model import SinusoidModel, build_lines
from .nuisance import Nuisance
from .view import draw_lines

# The highest order for criteria that run away.
_CAP = 20
_CONSISTENT = ("bic", "mdl", "caic", "map", "map-hessian", "map-integrated")
# In cycles per record: Rayleigh's limit, less a little for designs that sit exactly on it.
_RESOLUTION = 0.9


class Options(NamedTuple):
    """The core's `Times` and `Options`, in steps of the time axis."""

    t: Array | None
    on_grid: bool
    epoch: float
    damped: bool
    min_degree: int
    max_degree: int
    noise: str
    known: Array | None
    low: float
    high: float
    faintest: float
    min_order: int
    max_order: int
    groups: Array | None = None
    nuisance: Array | None = None


class Setup(NamedTuple):
    options: Options
    axis: Axis
    names: list[Any]  # of the known frequencies
    nuisance: Nuisance | None


class SinusoidProblem(Problem[Setup]):
    family, component = "sinusoids", "lines"
    draw = staticmethod(draw_lines)
    criteria = (*FOR_SERIES, "map-integrated")
    own_criteria = ("auto", "map-integrated")

    def _arguments(self, published: bool) -> dict[str, Any]:
        options = self.setup.options
        if published:
            noise = "white" if options.noise == "auto" else options.noise
            known = None if options.known is None else options.known[self._in_band(options.known)]
            options = options._replace(max_degree=options.min_degree, noise=noise, known=known)
        return options._asdict() | self.data

    def _in_band(self, frequencies: Any) -> Any:
        return (frequencies >= self.setup.options.low) & (frequencies <= self.setup.options.high)

    def _found(self) -> Rows:
        return self.work.get("auto") or self.cached(
            "auto", core.select_sinusoids, order=-1, **self._arguments(False)
        )

    def _stopping_rule(self, criterion: str) -> str:
        """The criterion whose best order ends the path, or "" if the path's length is fixed."""
        if (
            self.common.max_order is not None
            or self.setup.options.known is not None
            or criterion not in _CONSISTENT
        ):
            return ""
        return "map" if criterion.startswith("map") else criterion.replace("mdl", "bic")

    def _top(self, criterion: str) -> int:
        """The highest order that a named criterion tries."""
        if self.setup.options.known is not None:
            return self.highest(self.limit)
        # Toward saturation the residual vanishes, and every score falls again.
        return self.highest(max(self.limit // 2, 1) if criterion in _CONSISTENT else _CAP)

    def _path(self, criterion: str) -> Rows:
        rule, y = self._stopping_rule(criterion), self.data["y"]
        if ("path", rule) in self.work:
            return self.work["path", rule]
        each = None
        if rule in ("bic", "caic"):  # what the criterion charges for one parameter
            n_samples, one = np.isfinite(y).sum(1, keepdims=True), np.ones(1)
            each = score(rule, Evidence(one, np.zeros((len(y), 1)), one, n_samples)).ravel()
        stopping = {"last": self._top(criterion), "by_map": rule == "map", "per_parameter": each}
        return self.cached(
            ("path", rule), core.trace_sinusoids, **stopping, **self._arguments(True)
        )

    def evidence(self, criterion: str) -> Evidence:
        return series_evidence(self._path(criterion), 0, self.data["y"].dtype.kind == "c")

    def own_candidates(self, criterion: str) -> Candidates:
        if criterion == "map-integrated":
            path = self._path(criterion)
            return self.decide(criterion, path["integrated_penalty"] - path["log_likelihood"])
        return self.decide(criterion, self._found()["scores"][:, : self.limit + 1])

    def companions(self) -> tuple[str, ...]:
        done = [
            name
            for name in ("aic", "bic", "hqc", "map")
            if ("path", self._stopping_rule(name)) in self.work
        ]
        return ("auto",) * ("auto" in self.work) + tuple(done)

    def model(self, criterion: str, order: int) -> SinusoidModel:
        names = self.setup.names
        if criterion == "auto":
            fit = self._found()
            if order != fit["order"][0]:
                fit = self.run(core.select_sinusoids, order=order, **self._arguments(False))
        else:
            path = self._path(criterion)
            outside = int(path["n_outside"][0])
            have = min(order, int(np.isfinite(path["log_likelihood"][0]).sum()) - 1)
            start = have * outside + have * (have - 1) // 2
            fit = core.fit_sinusoids(
                tones=path["tones"][0, start : start + outside + have],
                n_outside=outside,
                extra=order - have,
                **self._arguments(True),
            )
            names = names and list(compress(names, self._in_band(self.setup.options.known)))
        y, setup = self.data.get("as_given", self.data["y"])[0], self.setup
        return build_lines(
            first_row(fit), y, setup.axis, setup.options.epoch, names, setup.nuisance
        )

    def doubts(self, chosen: Candidates) -> Iterator[Doubt]:
        if chosen.criterion != "auto":
            # A path also ends at an exact fit, and at the edge of the dynamic range.
            if chosen.orders[-1] >= self._top(chosen.criterion):
                yield from self.cap_doubts(chosen, self.limit)
            return
        fit, step = self._found(), self.setup.axis.step
        if self.common.max_order is not None:
            yield from self.cap_doubts(chosen, fit["order"])
        yield Doubt(
            "too_many_tones",
            fit["capped"],
            lambda _: (
                "The search reached its limit with more weak lines to find; pass dynamic_range, "
                "or filter the record into narrower bands."
            ),
        )
        if fit["outliers"].size:
            yield Doubt("wild_samples", fit["outliers"][:, 0] >= 0, self._describe_outliers)
        lines = fit["lines"]
        counted = np.arange(lines.shape[1]) < chosen.order[:, None]
        frequencies, rivals = lines["frequency"] / step, lines["rival"] / step
        drifting = counted & (lines["n_terms"] > 0) & (not self.setup.options.damped)
        yield Doubt(
            "drifting_line",
            drifting.any(1),
            lambda row: (
                f"The line at {listed(frequencies[row, drifting[row]])} changes in amplitude or "
                "frequency, and is reported once with its rms amplitude; if it decays, pass "
                "damped=True."
            ),
        )
        if self.setup.options.known is not None:
            yield self._unresolved(lines, counted)
            return
        aliased = counted & np.isfinite(rivals)
        yield Doubt(
            "alias",
            aliased.any(1),
            lambda row: (
                f"The line at {listed(frequencies[row, aliased[row]])} has an alias at "
                f"{listed(rivals[row, aliased[row]])} that fits almost as well; add samples at "
                "other times."
            ),
        )

    def _describe_outliers(self, row: int) -> str:
        outliers = self._found()["outliers"][row]
        places = (
            outliers[outliers >= 0]
            if self.setup.axis.order is None
            else np.sort(self.setup.axis.order[outliers[outliers >= 0]])
        )
        return (
            f"Wild samples were set aside, at position {listed(places)}; "
            "check them, or mark them with NaN."
        )

    def _unresolved(self, lines: Array, counted: Array) -> Doubt:
        assert self.setup.options.known is not None
        distance = abs(self.setup.options.known[:, None] - self.setup.options.known) * (
            2 * self.setup.options.epoch + 1
        )
        np.fill_diagonal(distance, np.inf)
        present = np.where(counted, lines["known"], 0).astype(int)
        blurred = counted & (distance.min(1) < _RESOLUTION)[present]

        def describe(row: int) -> str:
            pairs = {tuple(sorted((i, distance[i].argmin()))) for i in present[row, blurred[row]]}
            named = [f"{self.setup.names[i]} from {self.setup.names[j]}" for i, j in sorted(pairs)]
            return (
                f"The record is too short to tell {listed(named)}; "
                "use a longer one, or list one of each pair."
            )

        return Doubt("unresolved", blurred.any(1), describe)
