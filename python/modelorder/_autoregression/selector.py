"""The `autoregression` and `vector_autoregression` calls."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._input.arrays import HOLDS_INFINITY, Array
from .._input.batch import Layout, screen, screen_series, series, tables
from .._input.labels import column_names
from .._input.options import choice, trend_degree
from .._input.time import lag_axis
from .._native import core
from .._result.problem import common_options
from .._result.selection import Selection, select
from ..criteria import Criterion, is_default
from .problem import METHODS, AutoregressionProblem, Setup, VectorAutoregressionProblem


def _most_lags(present: Array, width: int, spare: int) -> int:
    """The most lags for which some row has enough complete stretches, with `spare` over."""
    steps = np.arange(present.shape[1])
    history = steps - np.maximum.accumulate(np.where(present, -1, steps), axis=1) - 1
    longest_first = -np.sort(-history, axis=1)
    lags = np.arange((len(steps) - spare) // width + 1)
    return int((longest_first[:, lags * width + spare - 1] >= lags).any(0).sum()) - 1


def _bounds(
    y: Array, layout: Layout, n_samples: int, trend: Any, by_lattice: bool
) -> tuple[int | None, int, str]:
    """The trend's degree, the highest order possible, and a description of the data's size."""
    width = y.shape[2]
    degree = trend_degree(trend, n_samples - width - 1)
    spare = width + (1 if degree is None else degree + 1)
    # Least squares needs a row for each coefficient, beyond those that the lags use up.
    per_lag = 0 if by_lattice else width
    if n_samples == y.shape[1]:
        limit, size = (n_samples - spare) // (per_lag + 1), f"{n_samples} samples"
    else:
        present = np.isfinite(y[slice(None) if layout.valid is None else layout.valid]).all(2)
        limit, size = (
            _most_lags(np.asarray(present), width, spare),
            f"{n_samples} samples with these gaps",
        )
    return degree, max(min(limit, core.MOST_LAGGED // width), 0), size


def autoregression(
    y: ArrayLike,
    *,
    criterion: Criterion = "auto",
    method: str = "auto",
    trend: int | str | None = "auto",
    min_order: int = 0,
    max_order: int | None = None,
    axis: int | str | None = None,
    workers: int = 1,
    on_invalid: str = "raise",
    progress: bool = False,
) -> Selection:
    """Choose the number of lags of an autoregression, and fit it.

    Parameters
    ----------
    y : array_like, shape (..., N)
        Real or complex samples. NaN, masked entries and dates left out of an index are gaps, which
        no lag spans. Lags count steps of the index's own calendar, business days included.
    criterion : str or callable
        ``"map"`` is eq. 48 of Djuric (1998), which equals ``"bic"``. With the default method,
        ``"aic"``, ``"bic"`` and ``"hqc"`` choose as statsmodels' ``ar_select_order`` does.
    method : {"auto", "burg", "ols", "yule-walker"}
        ``"auto"`` is Burg's, or least squares for a noise-free recursion. Under a named criterion
        it is least squares, with every order on one common sample.
    trend : "auto", None or int
        The degree of a polynomial trend. ``"auto"`` chooses from 0 to 2, and is a constant under a
        named criterion.
    min_order, max_order : int
        Bounds on the lags. The default cap is min(10 log10 N, N/4), lower with many gaps;
        ``"auto"`` raises it while its choice is near it.
    axis, workers, on_invalid, progress
        For batches, as in `sinusoids`.

    Returns
    -------
    Selection
        Its model is an `AutoregressionModel`.

    Examples
    --------
    >>> y = mo.simulate.autoregression(500, coefficients=[1.2, -0.6], rng=0)
    >>> found = mo.autoregression(y)
    >>> found.order, found.model.coefficients.round(1)
    (2, array([ 1.2, -0.6]))
    """
    common = common_options(min_order, max_order, workers, on_invalid, progress)
    data = series(y, axis)
    times = lag_axis(data)
    grid = times.spread(data.values)
    layout, n_samples = screen_series(data._replace(values=grid), 4, on_invalid)
    by_default = method == "auto" and is_default(criterion)
    by_lattice = by_default or choice("method", method, METHODS) in ("burg", "yule-walker")
    rows = grid[:, :, None]
    degree, limit, size = _bounds(rows, layout, n_samples, trend, by_lattice)
    cap = min(int(10 * math.log10(grid.shape[1])), grid.shape[1] // 4)
    setup = Setup(method, degree, cap, times, data.values.shape[1])
    arrays = {"y": rows, "precision": data.precision[:, None]}
    return select(AutoregressionProblem(common, layout, arrays, limit, size, setup), criterion)


def _dependent_series(grid: Array, precision: Array, centre: bool) -> Array:
    """For each table, the first series that those before it determine, or -1."""
    present = np.isfinite(grid).all(2, keepdims=True)
    scaled = np.where(present, grid, 0)
    scaled /= np.maximum(abs(scaled).max(1, keepdims=True), np.finfo(float).tiny)
    count = np.maximum(present.sum(1, keepdims=True), 1)
    centred = scaled - centre * present * scaled.sum(1, keepdims=True) / count
    added = abs(np.diagonal(np.linalg.qr(centred, mode="r"), axis1=1, axis2=2))
    dependent = added <= np.maximum(16 * precision, 1e-13) * np.sqrt(count[:, 0])
    return np.where(dependent.any(1), dependent.argmax(1), -1)


def vector_autoregression(
    Y: ArrayLike,
    *,
    criterion: Criterion = "auto",
    trend: int | str | None = "auto",
    min_order: int = 0,
    max_order: int | None = None,
    axis: int | str | None = None,
    workers: int = 1,
    on_invalid: str = "raise",
    progress: bool = False,
) -> Selection:
    """Choose the number of lags of a vector autoregression, and fit it by least squares.

    Parameters
    ----------
    Y : array_like, shape (..., N, n)
        Real or complex series, a row for each time. A row with a missing entry is a gap.
    criterion : str or callable
        ``"aic"``, ``"bic"`` and ``"hqc"`` choose as statsmodels' ``VAR.select_order`` does.
    trend : "auto", None or int
        As in `autoregression`.
    min_order, max_order : int
        Bounds on the lags. The default cap is min(12 (N/100)^(1/4), N/(2n + 2)); ``"auto"`` raises
        it while its choice is near it.
    axis, workers, on_invalid, progress
        For batches, as in `sinusoids`.

    Returns
    -------
    Selection
        Its model is a `VectorAutoregressionModel`.

    Examples
    --------
    >>> mo.vector_autoregression(mo.simulate.vector_autoregression(400, 3, order=2, rng=0)).order
    2
    """
    common = common_options(min_order, max_order, workers, on_invalid, progress)
    data = tables(Y, axis, "Y", core.MOST_LAGGED // 2)
    times, (n_given, width) = lag_axis(data, "Y"), data.values.shape[1:]
    if width > core.MOST_LAGGED // 2:
        raise ValueError(
            f"Y has {width} series, over the limit of {core.MOST_LAGGED // 2}; check axis, or "
            "reduce them with rank first."
        )
    grid = np.array(times.spread(data.values))
    names = tuple(column_names(data.columns, width))
    counts, infinite = np.full(len(grid), grid.shape[1]), np.zeros(len(grid), bool)
    if not (finite := np.isfinite(grid)).all():
        counts, infinite = finite.all(2).sum(1), np.asarray(np.isinf(grid).any((1, 2)))
    faults = {
        HOLDS_INFINITY: infinite,
        f"has too few complete rows for {width} series; pass at least {width + 3}, "
        "a row for each time": counts < width + 3,
    }
    if grid.shape[1] > width:
        # Series that are independent on a few rows are so on all.
        first = _dependent_series(grid[:, : width + 2], data.precision, trend is not None)
        if (suspect := first >= 0).any():
            first[suspect] = _dependent_series(grid[suspect], data.precision, trend is not None)
        name = names[first[(first >= 0).argmax()]]
        faults[
            f"has a series, {name!r}, that is constant or a combination of those before it; drop it"
        ] = first >= 0
    layout = screen(data.layout, faults, on_invalid, "Y")
    n_samples = int(counts.max(initial=width + 3))
    degree, limit, size = _bounds(grid, layout, n_samples, trend, False)
    cap = max(min(round(12 * (grid.shape[1] / 100) ** 0.25), grid.shape[1] // (2 * width + 2)), 1)
    setup = Setup("ols", degree, cap, times, n_given, names)
    problem = VectorAutoregressionProblem(
        common,
        layout,
        {"y": grid, "precision": data.precision[None]},
        limit,
        f"{size} of {width} series",
        setup,
    )
    return select(problem, criterion)
