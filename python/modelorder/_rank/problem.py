"""Runs the core's rules on a table or a covariance, and reads what they return."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from .._input.arrays import EPSILON, Array
from .._native import core
from .._result.candidates import Candidates
from .._result.problem import Doubt, Problem, Rows, first_row
from ..criteria import BYY, EVERYWHERE, Evidence
from .doubts import of_columns, of_loud_columns, remarks_on
from .model import Described, RankModel, build_factors
from .moments import Moments
from .smoothing import as_real
from .view import draw_scree

_TESTS = (
    "tracy-widom",
    "parallel",
    "gavish-donoho",
    "eigenvalue-ratio",
    "ekc",
    "velicer",
    "onatski",
)
_ON_CORRELATIONS = ("parallel", "ekc", "velicer")
# Onatski's rule starts from a cap, which he leaves to the user.
_ONATSKI_CAP = 20
# A printout shows parallel analysis if each of its draws takes no more arithmetic than this.
_QUICK_DRAW = 3e6
_BAYESIAN = ("minka", "vb", "byy-o", "byy-p", "byy-ph")
# EM fits each order in turn, so by default it stops sooner.
_EM_CAP, _EM_COLUMNS = 30, 2000


class Setup(NamedTuple):
    center: bool
    noise: str
    solver: str
    seed: int
    n_samples: int
    names: Sequence[Any]
    averaged: bool = False  # over subarrays or directions, which leaves the noise equal
    folded: bool = False  # forward and backward, which makes a complex covariance's law real
    rows_dropped: bool = False
    quantity: Any = None  # the physical unit of the table, if it has one

    @property
    def by_em(self) -> bool:
        return self.noise == "diagonal" or self.solver == "em"


def as_covariances(sums: Rows, precision: Array) -> Rows:
    """A problem's data from the sums over its rows, whose own rounding enters them only squared."""
    return {
        "values": sums["covariance"],
        "n_rows": sums["n_rows"].astype(float),
        "unit": sums["unit"],
        "mean": sums["mean"],
        "precision": np.maximum(precision**2, EPSILON),
    }


class RankProblem(Problem[Setup]):
    """The data's ``values`` are tables; or covariances, with ``n_rows``, ``unit`` and ``mean``."""

    family = "rank"
    draw = staticmethod(draw_scree)
    own_criteria = ("auto", *_BAYESIAN, *_TESTS)
    criteria = (*EVERYWHERE, "dnll", *own_criteria[1:])

    # The criterion, order and model of a fit that has outlived its rows.
    _kept_fit: tuple[str, int, RankModel] | None = None

    @property
    def _parts(self) -> int:
        return 1 + (self.data["values"].dtype.kind == "c" and not self.setup.folded)

    def _values(self) -> Array:
        if not self.data["values"].size:
            raise ValueError(
                "an estimator keeps none of its rows, and this needs those of a wide table; call "
                "rank on the table itself."
            )
        return self.data["values"]

    def _once(self, key: str, function: Any, **options: Any) -> Rows:
        if key in self.work:
            return self.work[key]
        values = self._values()
        values = as_real(values) if self.setup.folded and values.dtype.kind == "c" else values
        arguments = self.data | {"values": values}
        return self.cached(key, function, center=self.setup.center, **arguments, **options)

    def _summary(self, standardise: bool = False) -> Rows:
        key = "correlation" if standardise else "summary"
        return self._once(key, core.summarise_tables, standardise=standardise, complete=True)

    def _answer(self) -> Rows:
        return self._once(
            "auto",
            core.select_rank,
            with_features=False,
            noise="white" if self.setup.averaged else self.setup.noise,
        )

    def _count(self, criterion: str) -> int:
        """The number of orders that a named criterion weighs."""
        # Counting empty rows too keeps a default cap from depending on the rest of the batch.
        length = self.setup.n_samples if "n_rows" in self.data else self.data["values"].shape[1]
        half = (self.limit + 1) // 2
        caps = dict.fromkeys(("minka", "gavish-donoho", *_ON_CORRELATIONS), self.limit)
        caps |= {"eigenvalue-ratio": half, "onatski": min(half, _ONATSKI_CAP)}
        return 1 + self.highest(caps.get(criterion, length // 2))

    def _apply(self, rule: str, count: int, standardise: bool = False, **options: Any) -> Array:
        options |= self._summary(standardise)
        return self.run(core.score_spectra, rule=rule, count=count, parts=self._parts, **options)[
            "scores"
        ]

    def evidence(self, criterion: str) -> Evidence:
        summary, count = self._summary(), self._count(criterion)
        if self.setup.by_em and self.common.max_order is None:
            count = min(count, 1 + max(_EM_CAP, self.common.min_order))
        if ("likelihood", count) not in self.work:
            likelihood = self._apply("log-likelihood", count)
            parameters = self._apply("parameters", count)
            if self.setup.by_em:
                likelihood, parameters = self._by_em(likelihood, parameters)
            self.work["likelihood", count] = {"likelihood": likelihood, "parameters": parameters}
        fits, n_rows = self.work["likelihood", count], summary["n_rows"][:, None]
        n_scalars = n_rows * summary["dimension"][:, None] * self._parts
        return Evidence(
            np.arange(count), fits["likelihood"], fits["parameters"], n_rows, None, None, n_scalars
        )

    def _covariances(self, summary: Rows, needed_by: str) -> Array:
        """With zeros for the columns that were set aside."""
        covariances = summary["covariance"]
        if not 0 < covariances.shape[1] <= _EM_COLUMNS or np.isnan(covariances).any():
            raise ValueError(
                f"{needed_by} more rows than columns, and at most {_EM_COLUMNS} columns; use "
                "criterion='auto'."
            )
        kept = self._kept(summary)
        return np.asarray(covariances * (kept[:, :, None] & kept[:, None, :]))

    def _factors(self, max_order: int) -> Rows:
        needed_by = "noise='diagonal' and solver='em' under a named criterion need"
        covariances = self._covariances(self._summary(), needed_by)
        options = {"max_order": max_order, "per_channel": self.setup.noise == "diagonal"}
        return self.cached(("em", max_order), core.fit_factors, values=covariances, **options)

    @staticmethod
    def _kept(summary: Rows) -> Array:
        kept = np.ones((len(summary["mean"]), summary["mean"].shape[1] + 1), bool)
        np.put_along_axis(kept, summary["set_aside"], False, 1)  # padding is -1, the spare column
        return kept[:, :-1]

    def _by_em(self, closed_form: Array, parameters: Array) -> tuple[Array, Array]:
        summary, count = self._summary(), closed_form.shape[1]
        discrepancies = self._factors(count - 1)["discrepancies"]
        discrepancies = np.pad(
            discrepancies, ((0, 0), (0, count - discrepancies.shape[1])), constant_values=np.inf
        )
        n = summary["dimension"][:, None]
        of_noise_alone = n * (1 + np.log(summary["eigenvalues"].sum(1, keepdims=True) / n))
        likelihood = closed_form[:, :1] - self._parts / 2 * summary["n_rows"][:, None] * (
            discrepancies - of_noise_alone
        )
        # EM has nothing to fit where there is no noise, or where the rows sum to zero.
        singular = (summary["exact_rank"] >= 0) | (self._kept(summary).sum(1) > n[:, 0])
        if self.setup.noise == "diagonal":
            parameters = parameters + n - 1
        return np.where(singular[:, None], closed_form, likelihood), parameters

    def decide(self, criterion: str, scores: Array, first: int = 0) -> Candidates:
        fits = (
            self._answer() if criterion == "auto" else self._summary(criterion in _ON_CORRELATIONS)
        )
        chosen, exact = super().decide(criterion, scores, first), fits["exact_rank"]
        first, last = chosen.orders[0], len(chosen.orders) - 1
        if criterion in _TESTS:
            # A test stops at the first component that fails it.
            passed = np.logical_and.accumulate(scores > 0, axis=1).sum(1) - first
            extremes = {"eigenvalue-ratio": chosen.scores.argmax(1), "velicer": chosen.best}
            best = extremes.get(criterion, passed)
            return chosen._replace(
                best=np.clip(np.where(exact < 0, best, exact - first), 0, last), is_test=True
            )
        if exact.max() < 0:
            return chosen
        # Without noise, no other order has any weight.
        certain = np.where(chosen.orders == np.clip(exact, first, first + last)[:, None], 0, np.inf)
        scores = np.where(exact[:, None] < 0, chosen.scores, certain)
        return chosen._replace(scores=scores, best=scores.argmin(1))

    def own_candidates(self, criterion: Any) -> Candidates:
        name = str(criterion)
        if name == "auto":
            scores, cap = self._answer()["scores"], self.common.max_order
            if cap is not None and cap + 1 < scores.shape[1]:
                # If the best order is above the cap, the cap stands for all of those.
                above = -np.logaddexp.reduce(-scores[:, cap:], axis=1)
                scores = np.c_[
                    scores[:, :cap], np.where(scores.argmin(1) > cap, above, scores[:, cap])
                ]
            return self.decide(name, scores)
        if self.setup.noise == "diagonal" and name not in _ON_CORRELATIONS:
            raise ValueError(
                f"criterion={name!r} assumes equal noise; with noise='diagonal' use 'auto' or an "
                "information criterion such as 'bic'."
            )
        count = self._count(name)
        if name == "parallel":
            return self.decide(name, self._parallel_analysis(count))
        if name == "velicer":
            covariances = self._covariances(self._summary(True), "criterion='velicer' needs")
            return self.decide(
                name, self.run(core.partial_correlations, values=covariances, count=count)["scores"]
            )
        if not name.startswith("byy"):
            return self.decide(name, self._apply(name, count, name in _ON_CORRELATIONS))
        reading = asdict(criterion if isinstance(criterion, BYY) else BYY(name))
        return self.decide(name, self._apply("byy", count, solver=self.setup.solver, **reading))

    def _parallel_analysis(self, count: int) -> Array:
        summary = self._summary(standardise=True)
        statistics = np.full((len(summary["eigenvalues"]), count), -np.inf)
        shapes, kinds = np.unique(
            np.c_[summary["freedom"], summary["dimension"]], axis=0, return_inverse=True
        )
        for kind, (freedom, dimension) in enumerate(shapes):
            shape = {"parts": self._parts, "freedom": freedom, "dimension": dimension}
            noise = core.noise_percentiles(
                seed=self.setup.seed, workers=self.common.workers, **shape
            )
            bar = noise["eigenvalues"][:count]
            rows = kinds.ravel() == kind
            statistics[rows, : len(bar)] = summary["eigenvalues"][rows, : len(bar)] - bar
        return statistics

    def companions(self) -> tuple[str, ...]:
        is_quick = self.limit**2 * len(self.setup.names) <= _QUICK_DRAW
        named = () if self.setup.by_em else ("aic", "bic", "minka")
        return ("auto",) * ("auto" in self.work) + ("parallel",) * is_quick + named

    def doubts(self, chosen: Candidates) -> Iterator[Doubt]:
        auto = chosen.criterion == "auto"
        fits = self._answer() if auto else self._summary(chosen.criterion in _ON_CORRELATIONS)
        if not auto or self.common.max_order is not None:
            yield from self.cap_doubts(chosen, fits["n_detectable"] if auto else self.limit)
        yield from of_columns(fits, self.setup.names)
        if "looks_like_covariance" in self.data:
            yield Doubt(
                "covariance_as_data",
                self.data["looks_like_covariance"],
                lambda _: (
                    "X is square and symmetric, like a covariance; if it is one, pass cov=X with "
                    "n_samples."
                ),
            )
        if auto:
            yield from self._default_doubts(fits)
        elif chosen.criterion.startswith("byy"):
            yield Doubt(
                "collapsed",
                np.isinf(chosen.scores).all(1),
                lambda _: (
                    "Every candidate's fit collapsed, so the smallest is returned; lower "
                    "min_order, or use criterion='auto'."
                ),
            )

    def _default_doubts(self, fits: Rows) -> Iterator[Doubt]:
        if self.setup.rows_dropped:
            yield Doubt(
                "rows_not_kept",
                np.ones(len(fits["dimension"]), bool),
                lambda _: (
                    "Only the covariance of this large table was kept, so its rows were not "
                    "checked; call rank on the table itself."
                ),
            )
        if self.setup.noise == "auto":
            yield from of_loud_columns(fits, self.setup.names)

    def _moments(self, weights: Array) -> Moments:
        if "n_rows" in self.data:
            data, center = first_row(self.data), self.setup.center
            return Moments(
                self._values()[0], False, data["unit"], data["mean"], int(data["n_rows"]) - center
            )
        if self.data["values"].shape[1] >= len(self.setup.names) and not len(weights):
            sums = first_row(self._summary())
            if not np.isnan(sums["covariance"][0, 0]):
                return Moments(
                    sums["covariance"], False, sums["unit"], sums["mean"], int(sums["freedom"])
                )
        # Small rows were raised only to even out the noise. Large ones may be outliers.
        options = {"center": self.setup.center, "weights": np.minimum(weights, 1), "by_rows": True}
        sums = first_row(core.scatter_tables(values=self._values(), **options))
        is_wide = len(sums["mean"]) > sums["n_rows"]
        freedom = int(sums["n_rows"] - (weights == 0).sum()) - self.setup.center
        matrix = sums["sum"] / (np.sqrt(freedom) if is_wide else freedom)
        return Moments(matrix, is_wide, sums["unit"], sums["mean"], freedom)

    def _described(self, fit: dict[str, Any]) -> Described:
        return Described(
            int(fit["dimension"]),
            int(fit["n_detectable"]),
            int(fit["algebraic_rank"]) if fit["algebraic_rank"] >= 0 else None,
            self.setup.names,
            self.setup.noise == "diagonal",
            self.setup.quantity,
            remarks_on(fit) if "weights" in fit else (),
        )

    def model(self, criterion: str, order: int) -> RankModel:
        if self._kept_fit and self._kept_fit[:2] == (criterion, order):
            return self._kept_fit[2]
        if criterion == "auto":
            answer = first_row(self._answer())
            deviations = (
                self._kept(self._summary())[0] * 1.0
                if self.setup.averaged
                else answer["deviations"]
            )
            moments = self._moments(answer["weights"][np.isfinite(answer["weights"])])
            shrunk = max(order, min(answer["n_detectable"], self.highest(self.limit + 1)))
            answer["missing"] = (
                np.isnan(self.data["values"]).mean() if self.data["values"].size else 0
            )
            return build_factors(moments, deviations, order, self._described(answer), shrunk)
        summary = first_row(self._summary())
        deviations, exact = self._kept(self._summary())[0].astype(float), summary["exact_rank"]
        moments, standardise = self._moments(np.empty(0)), criterion in _ON_CORRELATIONS
        summary["n_detectable"] = (
            exact if exact >= 0 else self._apply("wishart", self.limit + 1, standardise).argmax()
        )
        if standardise:
            deviations *= np.sqrt(moments.variances())
        if self.setup.noise == "diagonal" and exact < 0:
            noise = self._factors(order)["noise"][0]
            deviations = np.sqrt(noise[min(order, len(noise) - 1)])
        return build_factors(moments, deviations, order, self._described(summary))

    def without_rows(self, criterion: str, order: int) -> RankProblem:
        """The same evidence and fit, with only the covariance; for a wide table, not even that."""
        summary = self._summary()
        part = self.take(slice(None), self.layout)
        part._kept_fit = criterion, order, self.model(criterion, order)
        part.data = as_covariances(summary, self.data["precision"])
        part.setup = self.setup._replace(
            rows_dropped="auto" not in self.work and self.setup.noise != "white"
        )
        if "auto" in part.work:
            part.work["auto"]["weights"] = np.empty((1, 0))
        return part
