"""The `regression` call."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._input.batch import check_design, deviations, read_design, screen_series, series
from .._input.labels import column_names
from .._input.options import flag, integer
from .._result.problem import common_options
from .._result.selection import Selection, select
from ..criteria import Criterion
from .problem import RegressionProblem, Setup

_MOST_COLUMNS = 5000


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
    check_design("H", columns, data)
    data.values[:, np.isnan(design).any(1)] = np.nan
    data, weights = deviations(sigma, data, on_invalid)
    layout, n_samples = screen_series(data, 2, on_invalid)

    kind = np.result_type(design, data.values)
    rows = {"y": data.values.astype(kind, copy=False), "precision": data.precision[:, None]} | (
        {} if weights is None else {"sigma": weights}
    )
    ends = _group_ends(groups, design.shape[1])
    spare = min(n_samples - 1 - flag("intercept", intercept), _MOST_COLUMNS)
    limit = sum(end <= spare for end in ends) - 1
    size = f"{n_samples} samples and {len(ends) - 1} {'columns' if groups is None else 'groups'}"
    names = list(column_names(columns.columns, design.shape[1]))
    setup = Setup(
        design.astype(kind, order="F"),
        columns.precision,
        columns.held.unit,
        names,
        ends,
        bool(intercept),
    )
    return select(RegressionProblem(common, layout, rows, limit, size, setup), criterion)
