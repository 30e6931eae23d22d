"""Runs the core's rules on a table or a covariance, and reads what they return."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from .._input.arrays import EPSILON, Array
from .._input.options import listed
from .._native import core
from .._result.candidates import Candidates
from .._result.problem import Doubt, Problem, Rows, first_row
from ..criteria import BYY, EVERYWHERE, Evidence
from .model import RankModel, build_factors
from .smoothing import as_real
from .view import draw_scree

_TESTS = ("tracy-widom", "parallel", "gavish-donoho", "eigenvalue-ratio")
_BAYESIAN = ("minka", "vb", "byy-o", "byy-p", "byy-ph")
# EM fits each order in turn, so by default it stops sooner.
_EM_CAP, _EM_COLUMNS = 30, 2000
# Up to this rank, one column more than there are sources is no coincidence.
_FEW_COLUMNS = 4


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
            "auto", core.select_rank, noise="white" if self.setup.averaged else self.setup.noise
        )

    def _count(self, criterion: str) -> int:
        """The number of orders that a named criterion weighs."""
        # Counting empty rows too keeps a default cap from depending on the rest of the batch.
        length = self.setup.n_samples if "n_rows" in self.data else self.data["values"].shape[1]
        cap = self.limit if criterion in ("minka", "parallel", "gavish-donoho") else length // 2
        return 1 + self.highest((self.limit + 1) // 2 if criterion == "eigenvalue-ratio" else cap)

    def _apply(self, rule: str, count: int, **options: Any) -> Array:
        options |= self._summary()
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

    def _factors(self, max_order: int) -> Rows:
        summary = self._summary()
        n = summary["mean"].shape[1]
        if (
            n > _EM_COLUMNS
            or not summary["covariance"].size
            or np.isnan(summary["covariance"]).any()
        ):
            raise ValueError(
                "noise='diagonal' and solver='em' under a named criterion need more rows than "
                f"columns, and at most {_EM_COLUMNS} "
                "columns; use criterion='auto'."
            )
        kept = self._kept(summary)
        covariances = summary["covariance"] * (kept[:, :, None] & kept[:, None, :])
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
        fits = self.work[{"auto": "auto", "parallel": "correlation"}.get(criterion, "summary")]
        chosen, exact = super().decide(criterion, scores, first), fits["exact_rank"]
        first, last = chosen.orders[0], len(chosen.orders) - 1
        if criterion in _TESTS:
            # A test stops at the first component that fails it.
            passed = np.logical_and.accumulate(scores > 0, axis=1).sum(1) - first
            best = chosen.scores.argmax(1) if criterion == "eigenvalue-ratio" else passed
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
                # The cap stands for every order above it. By itself it may be no cliff at all.
                scores = np.c_[scores[:, :cap], -np.logaddexp.reduce(-scores[:, cap:], axis=1)]
            return self.decide(name, scores)
        if self.setup.noise == "diagonal" and name != "parallel":
            raise ValueError(
                f"criterion={name!r} assumes equal noise; with noise='diagonal' use 'auto' or an "
                "information criterion such as 'bic'."
            )
        count = self._count(name)
        if name == "parallel":
            return self.decide(name, self._parallel_analysis(count))
        if not name.startswith("byy"):
            return self.decide(name, self._apply(name, count))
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
        return ("auto",) * ("auto" in self.work) + (
            () if self.setup.by_em else ("aic", "bic", "minka")
        )

    def doubts(self, chosen: Candidates) -> Iterator[Doubt]:
        auto = chosen.criterion == "auto"
        fits = self._answer() if auto else self._summary(chosen.criterion == "parallel")
        if not auto or self.common.max_order is not None:
            yield from self.cap_doubts(chosen, fits["n_detectable"] if auto else self.limit)
        if fits["set_aside"].size:
            yield Doubt(
                "columns_set_aside",
                fits["set_aside"][:, 0] >= 0,
                lambda row: (
                    "Columns that are empty, constant or determined by others were set aside "
                    f"({self._named(fits['set_aside'][row])}); drop them to silence this."
                ),
            )
        if (exact := fits["exact_rank"]).max() >= _FEW_COLUMNS:
            yield Doubt(
                "one_relation",
                (exact >= _FEW_COLUMNS) & (exact == fits["dimension"] - 1),
                lambda _: (
                    "One exact relation ties the columns, so the table was taken to have no "
                    "noise; if a column was computed from the others, drop it."
                ),
            )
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

    def _named(self, columns: Array) -> str:
        return listed([repr(self.setup.names[j]) for j in columns if j >= 0])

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
        extra = fits["count_if_equal"] - fits["n_detectable"]
        if self.setup.noise == "auto" and extra.max() > 0:
            # Columns in their own units are no cause for doubt. A few loud ones among equals are.
            loud = (
                fits["deviations"] ** 2
                > 2 * np.median(fits["deviations"], axis=1, keepdims=True) ** 2
            )
            yield Doubt(
                "single_column_variance",
                (extra > 0) & (extra <= loud.sum(1)) & (loud.sum(1) <= max(loud.shape[1] / 4, 1)),
                lambda row: (
                    f"Variance in column {self._named(np.flatnonzero(loud[row]))} alone was taken "
                    "for that column's noise; pass noise='white' to count it."
                ),
            )

    def _moments(self, weights: Array) -> tuple[Array, bool, float, Array]:
        """A covariance, or rows whose Gram matrix is one; which it is; its unit; and the mean."""
        if "n_rows" in self.data:
            return self._values()[0], False, self.data["unit"][0], self.data["mean"][0]
        summary, center = first_row(self._summary()), self.setup.center
        if (
            summary["covariance"].size
            and not np.isnan(summary["covariance"][0, 0])
            and not len(weights)
        ):
            return summary["covariance"], False, summary["unit"], summary["mean"]
        # Small rows were raised only to even out the noise. Large ones may be outliers.
        options = {"center": center, "weights": np.minimum(weights, 1), "by_rows": True}
        sums = first_row(core.scatter_tables(values=self._values(), **options))
        is_wide, freedom = len(sums["mean"]) > sums["n_rows"], sums["n_rows"] - center
        return (
            sums["sum"] / (np.sqrt(freedom) if is_wide else freedom),
            is_wide,
            sums["unit"],
            sums["mean"],
        )

    def model(self, criterion: str, order: int) -> RankModel:
        if self._kept_fit and self._kept_fit[:2] == (criterion, order):
            return self._kept_fit[2]
        summary, weights = self._summary(), np.empty(0)
        deviations = self._kept(summary)[0].astype(float)
        if criterion == "auto":
            answer = self._answer()
            detectable, weights = answer["n_detectable"][0], answer["weights"][0]
            deviations = deviations if self.setup.averaged else answer["deviations"][0]
        else:
            exact = summary["exact_rank"][0]
            detectable = exact if exact >= 0 else self._apply("wishart", self.limit + 1).argmax()
            if self.setup.noise == "diagonal" and exact < 0:
                noise = self._factors(order)["noise"][0]
                deviations = np.sqrt(noise[min(order, len(noise) - 1)])
        matrix, is_rows, unit, mean = self._moments(weights[np.isfinite(weights)])
        per_channel = self.setup.noise == "diagonal"
        dimension = int((self._answer() if criterion == "auto" else summary)["dimension"][0])
        return build_factors(
            matrix,
            is_rows,
            unit,
            mean,
            deviations,
            dimension,
            order,
            int(detectable),
            self.setup.names,
            per_channel,
            quantity=self.setup.quantity,
        )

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
