"""How many leading columns of a design matter?"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._input.arrays import Array, frozen
from ._input.batch import Layout, check_samples, deviations, read_design, screen_series, series
from ._input.labels import column_names, matched_columns
from ._input.options import flag, integer, listed
from ._model import SeriesModel, squared
from ._native import core
from ._problem import Common, Doubt, Outcome, Problem, Rows, common_options, series_evidence
from ._selection import Selection, select
from .criteria import Criterion, Evidence

_MOST_COLUMNS = 5000


@dataclass(frozen=True, eq=False, repr=False)
class RegressionModel(SeriesModel):
    """A least-squares fit on the leading columns of a design.

    Attributes
    ----------
    coefficients, coefficient_errors : ndarray
        One for each column used. A column that those before it determine gets 0, with error NaN.
    intercept, intercept_error : float
        0 with ``intercept=False``.
    names : tuple
        The labels of the columns used, or their positions.
    noise_variance : float
        The maximum-likelihood variance, at a sample of typical `sigma`.
    noise_correlation : float
        Between neighbouring rows; 0 for white noise.

    Examples
    --------
    >>> H = np.random.default_rng(0).standard_normal((40, 4))
    >>> mo.regression(H, 1 + H @ [2, -3, 0, 0]).model.coefficients.round(9)
    array([ 2., -3.])
    """

    coefficients: Array
    coefficient_errors: Array
    intercept: Any
    intercept_error: float
    names: tuple[Any, ...]
    noise_variance: float
    noise_correlation: float
    _design: Array
    _unit: Any  # of the design
    _y: Array

    @cached_property
    def fitted(self) -> Array:
        """The model at each sample."""
        return frozen(self.predict(self._design))

    def predict(self, H: ArrayLike) -> Array:
        """The model on new rows of the design. Columns past those used are ignored."""
        matrix = matched_columns(H, "H", self.names, self._unit)
        matrix = matrix[:, None] if matrix.ndim == 1 and self._design.shape[1] == 1 else matrix
        count = len(self.coefficients)
        if matrix.ndim == 0 or matrix.shape[-1] < count:
            raise ValueError(
                f"H has shape {matrix.shape}; pass at least the {count} columns that the model "
                "uses."
            )
        return np.asarray(matrix[..., :count] @ self.coefficients + self.intercept)

    def _columns(self) -> dict[str, Sequence[Any] | Array]:
        return {
            "column": self.names,
            "coefficient": self.coefficients,
            "coefficient error": self.coefficient_errors,
        }

    def _notes(self) -> list[str]:
        return [f"Intercept {self.intercept:.6g}; noise of variance {self.noise_variance:.3g}."]


class RegressionProblem(Problem):
    family = "regression"

    def __init__(
        self, common: Common, layout: Layout, data: Rows, limit: int, size: str,
        design: Array, names: list[Any], ends: list[int], intercept: bool, precision: Array,
        unit: Any,
    ) -> None:  # fmt: skip
        super().__init__(common, layout, data, limit, size)
        self.design, self.names, self.ends = design, names, ends
        self.intercept, self.precision, self.unit = intercept, precision, unit

    def _arguments(self, order: int) -> tuple[Array, Array, Array | None, bool, Array]:
        columns = self.design[:, : self.ends[order]]
        return (
            columns,
            self.data["y"],
            self.data.get("sigma"),
            self.intercept,
            self.precision[: max(self.ends[order], 1)],
        )

    def _fits(self) -> Rows:
        top = self.highest(self.limit)
        return self.cached(
            "fits",
            core.regression,
            *self._arguments(top),
            self.data["precision"],
            self.ends[: top + 1],
        )

    def evidence(self, criterion: str) -> Evidence:
        return series_evidence(self._fits(), 0, self.design.dtype.kind == "c")

    def own_outcome(self, criterion: str) -> Outcome:
        return self.decide(criterion, self._fits()["scores"])

    def doubts(self, outcome: Outcome) -> Iterator[Doubt]:
        yield from self.cap_doubts(outcome, len(self.ends) - 1)
        dependent = self._fits()["dependent"]
        if dependent.size:
            remedy = (
                "drop them, or pass intercept=False if one is a constant."
                if self.intercept
                else "drop them."
            )
            yield Doubt(
                "dependent_columns",
                dependent[:, 0] >= 0,
                lambda row: (
                    f"Column {listed([repr(self.names[j]) for j in dependent[row] if j >= 0])} of "
                    "H "
                    f"adds nothing to those before it; {remedy}"
                ),
            )

    def model(self, criterion: str, order: int) -> RegressionModel:
        correlations = self._fits()["correlation"][0]
        rho = float(correlations[min(order, len(correlations) - 1)]) * (criterion == "auto")
        fit = core.regression_fit(*self._arguments(order), rho, (1, None))
        coefficients, errors, lead = fit["coefficients"][0], fit["errors"][0], int(self.intercept)
        return RegressionModel(
            coefficients=coefficients[lead:],
            coefficient_errors=errors[lead:],
            intercept=coefficients[:lead].sum().item(),
            intercept_error=float(errors[:lead].sum()),
            names=tuple(self.names[: self.ends[order]]),
            noise_variance=squared(fit["noise_deviation"][0]),
            noise_correlation=rho,
            _design=self.design,
            _unit=self.unit,
            _y=self.data["y"][0],
        )


def _group_ends(groups: Any, n_columns: int) -> list[int]:
    """The number of columns in each order."""
    if groups is None or np.isscalar(groups):
        size = 1 if groups is None else integer("groups", groups, 1)
        if n_columns % size == 0:
            return list(range(0, n_columns + 1, size))
    elif np.iterable(groups):
        items = list(groups)
        if (
            all(isinstance(item, int | np.integer) and item > 0 for item in items)
            and sum(items) == n_columns
        ):
            return [0, *np.cumsum(items).tolist()]
        if len(items) == n_columns and all(map(np.isscalar, items)):
            runs = [len(list(run)) for _, run in groupby(items)]
            if len(runs) == len(set(items)):
                return [0, *np.cumsum(runs).tolist()]
    raise ValueError(
        f"groups={groups!r} does not divide the {n_columns} columns of H; pass one size that "
        "divides them, "
        "sizes that add up to them, or a label for each column with each group's columns together."
    )


def regression(
    H: ArrayLike,
    y: ArrayLike,
    *,
    criterion: Criterion = "auto",
    groups: int | Sequence[Any] | None = None,
    intercept: bool = True,
    sigma: ArrayLike | None = None,
    min_order: int = 0,
    max_order: int | None = None,
    axis: int | str | None = None,
    workers: int = 1,
    on_invalid: str = "raise",
    progress: bool = False,
) -> Selection:
    """Choose how many leading columns of a design to keep, and fit them.

    Parameters
    ----------
    H : array_like, shape (N, K)
        Real or complex columns, most important first. A row with a missing entry is left out.
    y : array_like, shape (..., N)
        Real or complex values. A batch shares one factorisation of `H`.
    criterion : str or callable
        ``"auto"`` allows for noise that is correlated from row to row. ``"map"`` is eq. 27 of
        Djuric (1998) and ``"map-hessian"`` eq. 14. Both use the columns as
        given, so multiplying a column by 10 makes it cost ln 10 more; the second depends on the
        units of `y` too. ``"auto"`` and the classical criteria depend on neither.
    groups : int or sequence, optional
        Columns that enter together: one size, the size of each group, or a label for each column.
        The order then counts groups.
    intercept : bool
        Whether a constant is in every model.
    sigma : array_like, shape (N,) or that of `y`, optional
        Each sample's standard deviation, up to a common factor.
    min_order, max_order : int
        Bounds on the count. By default every column is tried that leaves a residual.
    axis, workers, on_invalid, progress
        For batches, as in `sinusoids`.

    Returns
    -------
    Selection
        Its model is a `RegressionModel`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> H = rng.standard_normal((60, 6))
    >>> mo.regression(H, H[:, :2] @ [2, -1] + rng.standard_normal(60)).order
    2
    """
    common = common_options(min_order, max_order, workers, on_invalid, progress)
    columns = read_design(H, "H")
    design = columns.values
    data = series(y, axis, design)
    check_samples("H", len(design), columns.samples, data)
    data.values[:, np.isnan(design).any(1)] = np.nan
    weights = deviations(sigma, data)
    layout, n_samples = screen_series(data, 2, on_invalid)

    kind = np.result_type(design, data.values)
    rows = {"y": data.values.astype(kind, copy=False), "precision": data.precision} | (
        {} if weights is None else {"sigma": weights}
    )
    ends = _group_ends(groups, design.shape[1])
    spare = min(n_samples - 1 - flag("intercept", intercept), _MOST_COLUMNS)
    limit = sum(end <= spare for end in ends) - 1
    size = f"{n_samples} samples and {len(ends) - 1} {'columns' if groups is None else 'groups'}"
    names = list(column_names(columns.columns, design.shape[1]))
    problem = RegressionProblem(
        common,
        layout,
        rows,
        limit,
        size,
        design.astype(kind, order="F"),
        names,
        ends,
        bool(intercept),
        columns.precision,
        columns.held.unit,
    )
    return select(problem, criterion)
