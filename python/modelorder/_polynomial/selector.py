"""The `polynomial` call."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .._input.batch import deviations, screen_series, series
from .._input.options import NOISES, choice
from .._input.time import read_times
from .._native import core
from .._result.problem import common_options
from .._result.selection import Selection, select
from ..criteria import Criterion
from .problem import PolynomialProblem, Setup


def polynomial(
    x: ArrayLike | None,
    y: ArrayLike,
    *,
    criterion: Criterion = "auto",
    sigma: ArrayLike | None = None,
    noise: str = "auto",
    time_unit: str | None = None,
    min_order: int = 0,
    max_order: int | None = None,
    axis: int | str | None = None,
    workers: int = 1,
    on_invalid: str = "raise",
    progress: bool = False,
) -> Selection:
    """Choose the degree of a polynomial, and fit it.

    Parameters
    ----------
    x : array_like, shape (N,), or None
        Numbers or dates, in any order. None is y's datetime or float index, or else 0 ... N-1.
    y : array_like, shape (..., N)
        Real or complex values. NaN and masked entries are left out.
    criterion : str or callable
        ``"auto"`` allows for noise that is correlated along x. ``"map"`` is eq. 39 of Djuric
        (1998) and ``"map-hessian"`` eq. 27; ``"aic"``, ``"aicc"``, ``"bic"``, ``"caic"`` and
        ``"hqc"`` are as published.
    sigma : array_like, shape (N,) or that of `y`, optional
        Each sample's standard deviation, up to a common factor.
    noise : {"auto", "white", "colored"}
        Coloured noise is AR(1) in the order of x. ``"auto"`` is white under a named criterion.
    time_unit : str, optional
        The unit of dates in `coefficients`, as in `sinusoids`.
    min_order, max_order : int
        Bounds on the degree; -1 is noise alone. By default ``"auto"`` goes as far as the data
        needs, up to 40, and the rest to min(10, N/2).
    axis, workers, on_invalid, progress
        For batches, as in `sinusoids`.

    Returns
    -------
    Selection
        Its order is the degree, and its model a `PolynomialModel`.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 50)
    >>> y = x - 2 * x**3 + 0.1 * np.random.default_rng(0).standard_normal(50)
    >>> mo.polynomial(x, y).order
    3
    """
    common = common_options(min_order, max_order, workers, on_invalid, progress, lowest=-1)
    data = series(y, axis, x)
    data, weights = deviations(sigma, data, on_invalid)
    given, clock, _ = read_times(data, x, time_unit, "x")
    rows = {"y": data.values} if weights is None else {"y": data.values, "sigma": weights}
    points = given = np.arange(float(data.values.shape[1])) if given is None else given
    distinct = len(points)
    if not (points[1:] > points[:-1]).all() or np.isnan(points[0]):
        order = np.argsort(given, kind="stable")[: np.isfinite(given).sum()]
        points = given[order]
        rows = {name: np.take(values, order, axis=1) for name, values in rows.items()} | {
            "as_given": data.values
        }
        distinct = 1 + int(np.count_nonzero(points[1:] > points[:-1]))
    rows["precision"] = data.precision[:, None]
    layout, n_samples = screen_series(data._replace(values=rows["y"]), 2, on_invalid)
    limit = min(n_samples - 2, distinct - 1, core.HIGHEST_DEGREE)
    size = f"{n_samples} samples at {min(distinct, n_samples)} distinct x"
    setup = Setup(points, given, clock, choice("noise", noise, NOISES))
    return select(PolynomialProblem(common, layout, rows, limit, size, setup), criterion)
