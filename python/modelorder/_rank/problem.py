"""Runs the core's rules on a table or a covariance, and reads what they return."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._input.arrays import EPSILON, Array
from .._input.batch import Layout
from .._input.options import listed
from .._native import core
from .._problem import Common, Doubt, Outcome, Problem, Rows
from ..criteria import BYY, EVERYWHERE, Evidence
from .arrays import as_real
from .model import RankModel, build_model

# In the order of the core's NoiseChoice, Priors and Form.
NOISES = ("auto", "white", "diagonal")
_VARIANTS = ("o", "p", "ph")
_FORMS = ("repaired", "nearest", "literal")

_TESTS = ("tracy-widom", "parallel", "gavish-donoho", "eigenvalue-ratio")
_BAYESIAN = ("minka", "vb", "byy-o", "byy-p", "byy-ph")
_RULES = {
    "minka": core.minka,
    "vb": core.variational_bayes,
    "tracy-widom": core.tracy_widom,
    "gavish-donoho": core.gavish_donoho,
    "eigenvalue-ratio": core.eigenvalue_ratios,
}
# EM fits each order in turn, so by default it stops sooner.
_EM_CAP, _EM_COLUMNS = 30, 2000
# Up to this rank, one column more than there are sources is no coincidence.
_FEW_COLUMNS = 4


class Setup(NamedTuple):
    center: bool
    precision: Array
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


def as_covariances(summary: Rows) -> Rows:
    rows = {name: summary[name] for name in ("covariance", "unit", "mean")}
    return rows | {"n_rows": summary["n_rows"].astype(float)}


class RankProblem(Problem):
    """The data is the tables ``X``; or ``covariance`` with ``n_rows``, ``unit`` and ``mean``."""

    family = "rank"
    own_criteria = ("auto", *_BAYESIAN, *_TESTS)
    criteria = (*EVERYWHERE, "dnll", *own_criteria[1:])

    def __init__(
        self, common: Common, layout: Layout, data: Rows, limit: int, size: str, setup: Setup
    ) -> None:
        super().__init__(common, layout, data, limit, size)
        self.setup = setup
        self._fits: dict[tuple[str, int], RankModel] = {}  # that outlive the rows
        # Counting empty rows too keeps a default cap from depending on the rest of the batch.
        self._length = data["X"].shape[1] if "X" in data else setup.n_samples
        self.parts = 1 + (
            data["X" if "X" in data else "covariance"].dtype.kind == "c" and not setup.folded
        )

    def _need_covariance(self) -> None:
        if not self.data["covariance"].size:
            raise ValueError(
                "an estimator keeps none of its rows, and this needs those of a wide table; call "
                "rank on the table itself."
            )

    def _input(self) -> tuple[Any, ...]:
        data, setup = self.data, self.setup
        if "X" in data:
            return data["X"], None, None, setup.center, setup.precision
        self._need_covariance()
        matrices = (
            as_real(data["covariance"])
            if setup.folded and data["covariance"].dtype.kind == "c"
            else data["covariance"]
        )
        return matrices, data["n_rows"], data["unit"], setup.center, setup.precision

    def _summary(self, standardise: bool = False) -> Rows:
        key = "correlation" if standardise else "summary"
        return self.work.get(key) or self.cached(
            key, core.summarise_tables, *self._input(), standardise, True
        )

    def _answer(self) -> Rows:
        noise = "white" if self.setup.averaged else self.setup.noise
        return self.work.get("auto") or self.cached(
            "auto", core.count_sources, *self._input(), NOISES.index(noise)
        )

    def _count(self, criterion: str) -> int:
        """The number of orders that a named criterion weighs."""
        cap = (
            self.limit if criterion in ("minka", "parallel", "gavish-donoho") else self._length // 2
        )
        return 1 + self.highest((self.limit + 1) // 2 if criterion == "eigenvalue-ratio" else cap)

    def _apply(self, rule: Any, count: int, *options: Any) -> Array:
        return np.asarray(self.run(rule, self._summary(), self.parts, count, *options))

    def evidence(self, criterion: str) -> Evidence:
        summary, count = self._summary(), self._count(criterion)
        if self.setup.by_em and self.common.max_order is None:
            count = min(count, 1 + max(_EM_CAP, self.common.min_order))
        if ("likelihood", count) not in self.work:
            likelihood, parameters = (
                self._apply(core.log_likelihoods, count),
                self._apply(core.parameter_counts, count),
            )
            if self.setup.by_em:
                likelihood, parameters = self._by_em(likelihood, parameters)
            self.work["likelihood", count] = {"likelihood": likelihood, "parameters": parameters}
        fits, n_rows = self.work["likelihood", count], summary["n_rows"][:, None]
        n_scalars = n_rows * summary["dimension"][:, None] * self.parts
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
        return self.cached(
            ("em", max_order),
            core.factor_paths,
            covariances,
            max_order,
            self.setup.noise == "diagonal",
        )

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
        of_noise_alone = n * (1 + np.log(summary["values"].sum(1, keepdims=True) / n))
        likelihood = closed_form[:, :1] - self.parts / 2 * summary["n_rows"][:, None] * (
            discrepancies - of_noise_alone
        )
        # EM has nothing to fit where there is no noise, or where the rows sum to zero.
        singular = (summary["exact_rank"] >= 0) | (self._kept(summary).sum(1) > n[:, 0])
        if self.setup.noise == "diagonal":
            parameters = parameters + n - 1
            likelihood[parameters > n + self.parts * n * (n - 1) / 2] = -np.inf  # Ledermann's bound
        return np.where(singular[:, None], closed_form, likelihood), parameters

    def decide(self, criterion: str, scores: Array, first: int = 0) -> Outcome:
        fits = self.work[
            "auto"
            if criterion == "auto"
            else "correlation"
            if criterion == "parallel"
            else "summary"
        ]
        low, exact = self.common.min_order, fits["exact_rank"]
        outcome = super().decide(criterion, scores, first)
        if criterion in _TESTS:
            # A test stops at the first component that fails it.
            passed = np.logical_and.accumulate(scores > 0, axis=1).sum(1)
            order = (
                outcome.scores.argmax(1) + outcome.first
                if criterion == "eigenvalue-ratio"
                else passed
            )
            outcome = outcome._replace(
                order=np.clip(np.where(exact < 0, order, exact), low, len(scores.T) - 1),
                is_test=True,
            )
        elif exact.max() >= 0:
            # Without noise, no other order has any weight.
            columns = np.arange(outcome.scores.shape[1])
            certain = np.where(
                columns == np.clip(exact - outcome.first, 0, columns[-1])[:, None], 0.0, np.inf
            )
            scores = np.where(exact[:, None] < 0, outcome.scores, certain)
            outcome = outcome._replace(scores=scores, order=scores.argmin(1) + outcome.first)
        return outcome

    def own_outcome(self, criterion: Any) -> Outcome:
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
        if name in _RULES:
            return self.decide(name, self._apply(_RULES[name], count))
        if name == "parallel":
            return self.decide(name, self._parallel_analysis(count))
        reading = criterion if isinstance(criterion, BYY) else BYY(name)
        options = (
            _VARIANTS.index(reading.variant),
            _FORMS.index(reading.form),
            self.setup.solver == "gradient",
        )
        return self.decide(name, self._apply(core.byy, count, *options))

    def _parallel_analysis(self, count: int) -> Array:
        summary = self._summary(standardise=True)
        statistics = np.full((len(summary["values"]), count), -np.inf)
        shapes, kinds = np.unique(
            np.c_[summary["freedom"], summary["dimension"]], axis=0, return_inverse=True
        )
        for kind, (freedom, dimension) in enumerate(shapes):
            bar = core.noise_percentiles(
                self.parts, freedom, dimension, self.setup.seed, (self.common.workers, None)
            )[:count, 0]
            rows = kinds.ravel() == kind
            statistics[rows, : len(bar)] = summary["values"][rows, : len(bar)] - bar
        return statistics

    def companions(self, criterion: str) -> tuple[str, ...]:
        return ("auto",) * ("auto" in self.work) + (
            () if self.setup.by_em else ("aic", "bic", "minka")
        )

    def doubts(self, outcome: Outcome) -> Iterator[Doubt]:
        auto = outcome.criterion == "auto"
        fits = self._answer() if auto else self._summary(outcome.criterion == "parallel")
        if not auto or self.common.max_order is not None:
            yield from self.cap_doubts(outcome, fits["n_detectable"] if auto else self.limit)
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
        elif outcome.criterion.startswith("byy"):
            yield Doubt(
                "collapsed",
                np.isinf(outcome.scores).all(1),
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
                np.ones(len(fits["noise"]), bool),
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
                    "for that column's "
                    "noise; pass noise='white' to count it."
                ),
            )

    def _moments(self, weights: Array) -> tuple[Array, bool, float, Array]:
        """A covariance, or rows whose Gram matrix is one; which it is; its unit; and the mean."""
        if "X" not in self.data:
            self._need_covariance()
            return self.data["covariance"][0], False, self.data["unit"][0], self.data["mean"][0]
        summary, rows = self._summary(), self.data["X"][0]
        covariance, unit, mean = summary["covariance"][0], summary["unit"][0], summary["mean"][0]
        if covariance.size and not np.isnan(covariance[0, 0]) and not len(weights):
            return covariance, False, unit, mean
        if not summary["is_complete"][0]:
            rows = core.complete_table(rows, self.setup.center, (1, None))
        # Small rows were raised only to even out the noise. Large ones may be wild, and stay low.
        weights = np.minimum(weights, 1)[:, None] if len(weights) else np.ones((len(rows), 1))
        rows = rows / unit
        mean = np.average(rows, 0, weights[:, 0] ** 2) * self.setup.center
        rows -= mean
        rows *= weights / np.sqrt(len(rows) - self.setup.center)
        is_wide = rows.shape[1] > len(rows)
        return rows if is_wide else rows.T @ rows.conj(), is_wide, unit, mean * unit

    def model(self, criterion: str, order: int) -> RankModel:
        if (criterion, order) in self._fits:
            return self._fits[criterion, order]
        summary, weights = self._summary(), np.empty(0)
        deviations = self._kept(summary)[0].astype(float)
        if criterion == "auto":
            answer = self._answer()
            detectable, weights = answer["n_detectable"][0], answer["weights"][0]
            deviations = deviations if self.setup.averaged else answer["deviations"][0]
        else:
            exact = summary["exact_rank"][0]
            detectable = (
                exact if exact >= 0 else self._apply(core.wishart_evidence, self.limit + 1).argmax()
            )
            if self.setup.noise == "diagonal" and exact < 0:
                noise = self._factors(order)["noise"][0]
                deviations = np.sqrt(noise[min(order, len(noise) - 1)])
        matrix, is_rows, unit, mean = self._moments(weights[np.isfinite(weights)])
        per_channel = self.setup.noise == "diagonal"
        dimension = int((self._answer() if criterion == "auto" else summary)["dimension"][0])
        return build_model(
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
        part._fits = {(criterion, order): self.model(criterion, order)}
        part.data = as_covariances(summary)
        part.setup = self.setup._replace(
            precision=np.maximum(self.setup.precision**2, EPSILON),
            rows_dropped="auto" not in self.work and self.setup.noise != "white",
        )
        if "auto" in part.work:
            part.work["auto"]["weights"] = np.empty((1, 0))
        return part
