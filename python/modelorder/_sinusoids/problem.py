"""Runs the core's search for tones, and reads what it returns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._input.arrays import Array
from .._input.batch import Layout
from .._input.options import listed
from .._input.time import Axis
from .._native import core
from .._problem import Common, Doubt, Outcome, Problem, Rows, series_evidence
from ..criteria import FOR_SERIES, Evidence, score
from .model import Column, SinusoidModel, build_lines

HIGHEST_TREND = 8
# Orders tried past the best. Criteria that run away have a cap instead.
_LOOK_AHEAD, _PATIENCE, _CAP = 3, 5, 20
_CONSISTENT = ("bic", "mdl", "caic", "map", "map-hessian", "map-integrated")
# In cycles per record: Rayleigh's limit, less a little for designs that sit exactly on it.
_RESOLUTION = 0.9


class Setup(NamedTuple):
    """The core's `Times` and `Options`, in steps of the time axis."""

    t: Array | None
    on_grid: bool
    epoch: float
    damped: bool
    degrees: tuple[int, int]
    noise: str
    known: Array | None
    band: tuple[float, float]
    faintest: float
    min_order: int
    max_order: int
    precision: Array | None = None
    sigma: Array | None = None


class SinusoidProblem(Problem):
    family = "sinusoids"
    criteria = (*FOR_SERIES, "map-integrated")
    own_criteria = ("auto", "map-integrated")

    def __init__(
        self,
        common: Common,
        layout: Layout,
        data: Rows,
        limit: int,
        size: str,
        setup: Setup,
        axis: Axis,
        names: list[Any],
    ) -> None:
        super().__init__(common, layout, data, limit, size)
        self.setup, self.axis, self.names = setup, axis, names

    def _setup(self, published: bool) -> Setup:
        setup = self.setup._replace(sigma=self.data.get("sigma"), precision=self.data["precision"])
        if not published:
            return setup
        noise = "white" if setup.noise == "auto" else setup.noise
        known = None if setup.known is None else setup.known[self._in_band()]
        return setup._replace(degrees=(setup.degrees[0],) * 2, noise=noise, known=known)

    def _in_band(self) -> Array:
        assert self.setup.known is not None
        return (self.setup.known >= self.setup.band[0]) & (self.setup.known <= self.setup.band[1])

    def _found(self) -> Rows:
        look_ahead = self.common.max_order or _LOOK_AHEAD
        return self.cached(
            "auto", core.find_sinusoids, self.data["y"], self._setup(False), look_ahead
        )

    def _stopping_rule(self, criterion: str) -> str:
        """The criterion whose best order ends the path, or "" if the path's length is fixed."""
        if (
            self.common.max_order is not None
            or self.setup.known is not None
            or criterion not in _CONSISTENT
        ):
            return ""
        return "map" if criterion.startswith("map") else criterion.replace("mdl", "bic")

    def _top(self, criterion: str) -> int:
        """The highest order that a named criterion tries."""
        if self.setup.known is not None:
            return self.highest(self.limit)
        # Toward saturation the residual vanishes, and every score falls again.
        return self.highest(max(self.limit // 2, 1) if criterion in _CONSISTENT else _CAP)

    def _path(self, criterion: str) -> Rows:
        rule, y = self._stopping_rule(criterion), self.data["y"]
        if ("path", rule) in self.work:
            return self.work["path", rule]
        orders = np.arange(1 + self._top(criterion))
        penalty = np.zeros((len(y), len(orders)))
        if rule:
            n_samples = np.isfinite(y).sum(1, keepdims=True)
            nonlinear = orders * (1 + self.setup.damped)
            of_map = (orders + 1.5 * nonlinear) * np.log(n_samples)
            penalty = score(
                rule, Evidence(orders, penalty, 2 * orders + nonlinear, n_samples, of_map)
            )
        patience = _PATIENCE if rule else len(orders)
        return self.cached(
            ("path", rule), core.fit_sinusoid_orders, y, self._setup(True), penalty, patience
        )

    def evidence(self, criterion: str) -> Evidence:
        return series_evidence(self._path(criterion), 0, self.data["y"].dtype.kind == "c")

    def own_outcome(self, criterion: str) -> Outcome:
        if criterion == "map-integrated":
            path = self._path(criterion)
            return self.decide(criterion, path["integrated_penalty"] - path["log_likelihood"])
        return self.decide(criterion, self._found()["scores"][:, : self.limit + 1])

    def companions(self, criterion: str) -> tuple[str, ...]:
        done = [
            name
            for name in ("aic", "bic", "hqc", "map")
            if ("path", self._stopping_rule(name)) in self.work
        ]
        return ("auto",) * ("auto" in self.work) + tuple(done)

    def model(self, criterion: str, order: int) -> SinusoidModel:
        published = criterion != "auto"
        y, names = self.data["y"], self.names
        if published:
            path = self._path(criterion)
            outside = int(path["n_outside"][0])
            have = min(order, int(np.isfinite(path["log_likelihood"][0]).sum()) - 1)
            start = have * outside + have * (have - 1) // 2
            tones = path["tones"][0, start : start + outside + have]
            names = names and [
                name for name, kept in zip(names, self._in_band(), strict=True) if kept
            ]
        else:
            fit = self._found()
            counted, lines = int(fit["order"][0]), fit["lines"][0]
            if order == counted:
                return self._build(fit, names)
            lines = lines[np.isfinite(lines[:, Column.FREQUENCY])]
            low, high = self.setup.band
            beyond = (lines[:, Column.FREQUENCY] < low) | (lines[:, Column.FREQUENCY] > high)
            beyond |= bool(names) & (lines[:, Column.KNOWN] < 0)
            clearest = lines[~beyond][
                np.argsort(-lines[~beyond, Column.MARGIN], kind="stable")[:order]
            ]
            tones, outside, have = (
                np.vstack([lines[beyond], clearest]),
                int(beyond.sum()),
                len(clearest),
            )
            y = y.copy()
            y[0, fit["wild"][0][fit["wild"][0] >= 0]] = np.nan
        setup, run = self._setup(published), (1, None)
        return self._build(
            core.refit_sinusoids(y, setup, tones, outside, order - have, published, run), names
        )

    def _build(self, fit: Rows, names: list[Any]) -> SinusoidModel:
        y = self.data.get("as_given", self.data["y"])[0]
        return build_lines(
            {key: value[0] for key, value in fit.items()}, y, self.axis, self.setup.epoch, names
        )

    def doubts(self, outcome: Outcome) -> Iterator[Doubt]:
        if outcome.criterion != "auto":
            # A path also ends at an exact fit, and at the edge of the dynamic range.
            if outcome.first + outcome.scores.shape[1] > self._top(outcome.criterion):
                yield from self.cap_doubts(outcome, self.limit)
            return
        fit, step = self._found(), self.axis.step
        if self.common.max_order is not None:
            yield from self.cap_doubts(outcome, fit["order"])
        yield Doubt(
            "too_many_tones",
            fit["capped"],
            lambda _: (
                "The search stopped with hundreds of tones and more to find; pass dynamic_range, "
                "or filter the record into narrower bands."
            ),
        )
        if fit["wild"].size:
            yield Doubt("wild_samples", fit["wild"][:, 0] >= 0, self._describe_wild)
        lines = fit["lines"]
        counted = np.arange(lines.shape[1]) < outcome.order[:, None]
        frequencies, rivals = lines[..., Column.FREQUENCY] / step, lines[..., Column.RIVAL] / step
        drifting = counted & (lines[..., Column.DRIFTING] > 0)
        yield Doubt(
            "drifting_line",
            drifting.any(1),
            lambda row: (
                f"The line at {listed(frequencies[row, drifting[row]])} changes in amplitude or "
                "frequency, and is reported once with its rms amplitude; if it decays, pass "
                "damped=True."
            ),
        )
        if self.setup.known is not None:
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

    def _describe_wild(self, row: int) -> str:
        wild = self._found()["wild"][row]
        places = (
            wild[wild >= 0]
            if self.axis.order is None
            else np.sort(self.axis.order[wild[wild >= 0]])
        )
        return (
            f"Wild samples were set aside, at position {listed(places)}; "
            "check them, or mark them with NaN."
        )

    def _unresolved(self, lines: Array, counted: Array) -> Doubt:
        assert self.setup.known is not None
        distance = abs(self.setup.known[:, None] - self.setup.known) * (2 * self.setup.epoch + 1)
        np.fill_diagonal(distance, np.inf)
        present = np.where(counted, lines[..., Column.KNOWN], 0).astype(int)
        blurred = counted & (distance.min(1) < _RESOLUTION)[present]

        def describe(row: int) -> str:
            pairs = {tuple(sorted((i, distance[i].argmin()))) for i in present[row, blurred[row]]}
            named = [f"{self.names[i]} from {self.names[j]}" for i, j in sorted(pairs)]
            return (
                f"The record is too short to tell {listed(named)}; "
                "use a longer one, or list one of each pair."
            )

        return Doubt("unresolved", blurred.any(1), describe)
