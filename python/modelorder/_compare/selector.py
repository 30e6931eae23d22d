"""The `compare` call."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._input.arrays import EPSILON, Array
from .._input.batch import (
    Data,
    check_design,
    check_samples,
    read_design,
    screen_series,
    series,
    stated_shape,
)
from .._input.clock import read_clock
from .._input.containers import labels_of, real
from .._input.labels import column_names
from .._result.problem import common_options
from .._result.selection import Selection, select
from ..criteria import Criterion
from .model import Curve, Design, Likelihood
from .problem import CompareProblem, Setup, fit_rows


def _prior_cost(prior: Any, names: list[Any]) -> Array:
    if prior is None:
        return np.zeros(len(names))
    if hasattr(prior, "keys"):
        if set(prior.keys()) != set(names):
            raise ValueError(
                f"prior has the names {list(prior.keys())}; give a weight to each of {names}."
            )
        prior = [prior[name] for name in names]
    weights = real(prior, "prior")
    if weights.shape != (len(names),) or not (weights >= 0).all() or not weights.any():
        raise ValueError(
            f"prior must hold {len(names)} weights, one for each candidate, none negative and not "
            "all zero."
        )
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(weights.mean()) - np.log(weights))


def _pair_with_x(name: str, x: Any, data: Data) -> None:
    """Checks the labels of a curve's x, and leaves out the samples that it lacks."""
    for part in x if isinstance(x, tuple) else (x,):
        if stated_shape(part)[:1] != data.values.shape[1:]:
            continue  # x is the function's own business, and need not run along the samples
        check_samples(name, data.values.shape[1], labels_of(part), data)
        with suppress(TypeError, ValueError):  # nor need it hold numbers
            numbers = read_clock(part, None, name)[0]
            if numbers.size == len(numbers):  # of several columns, the function may read only some
                data.values[:, np.isnan(numbers.ravel())] = np.nan


def compare(
    candidates: Mapping[Any, ArrayLike | Curve | Likelihood | None],
    y: ArrayLike,
    *,
    criterion: Criterion = "auto",
    prior: Mapping[Any, float] | ArrayLike | None = None,
    min_order: int = 0,
    max_order: int | None = None,
    axis: int | str | None = None,
    workers: int = 1,
    on_invalid: str = "raise",
    progress: bool = False,
) -> Selection:
    """Choose among models that need not be nested or linear.

    Parameters
    ----------
    candidates : mapping from name to model
        A model is None (zero-mean white noise), a design matrix of shape (N, K), a `Curve` or a
        `Likelihood`. One that cannot be fitted is named in the diagnostics.
    y : array_like, shape (..., N)
        Real or complex data. A sample that is missing here, in a design or in a curve's x is left
        out for all.
    criterion : str or callable
        ``"map"`` and ``"map-hessian"`` are eq. 14 of Djuric (1998) with the observed information,
        in the parameters as given and the noise variance, so they depend on those units. ``"auto"``
        does not: it is the Zellner-Siow marginal likelihood, or BIC if there is a `Likelihood`.
    prior : mapping from name to weight, or sequence, optional
        The candidates' prior weights, under any criterion. Equal by default.
    min_order, max_order : int
        The first and last position that may be chosen.
    axis, workers, on_invalid, progress
        For batches, as in `sinusoids`. Your functions are Python, so they run on one thread.

    Returns
    -------
    Selection
        Its order is a position in `candidates`, ``best`` is the name, and its model is a
        `ComparedModel`.

    Examples
    --------
    >>> x = np.linspace(1, 9, 40)
    >>> y = np.sqrt(x) + 0.02 * np.random.default_rng(0).standard_normal(40)
    >>> one = np.ones(40)
    >>> laws = {"line": np.c_[one, x], "root": np.c_[one, x**0.5], "log": np.c_[one, np.log(x)]}
    >>> mo.compare(laws, y).best
    'root'
    """
    common = common_options(min_order, max_order, workers, on_invalid, progress)
    if not isinstance(candidates, Mapping) or not candidates:
        raise TypeError(
            "candidates must be a mapping from name to None, a design matrix, a Curve or a "
            "Likelihood."
        )
    designs = {
        name: read_design(value, f"candidates[{name!r}]")
        for name, value in candidates.items()
        if value is not None and not isinstance(value, Curve | Likelihood)
    }
    data = series(y, axis, next((design.values for design in designs.values()), None))
    for name, design in designs.items():
        check_design(f"candidates[{name!r}]", design, data)
        data.values[:, np.isnan(design.values).any(1)] = np.nan
    for name, curve in candidates.items():
        if isinstance(curve, Curve):
            _pair_with_x(f"candidates[{name!r}].x", curve.x, data)
    layout, n_samples = screen_series(data, 2, on_invalid)
    kind = np.result_type(data.values, *(design.values for design in designs.values()))
    models: dict[Any, Any] = dict(candidates)
    for name, value in candidates.items():
        if value is None:
            models[name] = Design(np.empty((data.values.shape[1], 0), kind), np.array([EPSILON]))
        elif name in designs:
            design, count = designs[name], designs[name].values.shape[1]
            if count >= n_samples and (layout.valid is None or layout.valid.any()):
                raise ValueError(
                    f"candidates[{name!r}] has {count} columns for {n_samples} samples; use fewer, "
                    "to leave a residual."
                )
            names = column_names(design.columns, count)
            models[name] = Design(
                design.values.astype(kind), design.precision, names, design.held.unit
            )
    rows = {"y": data.values.astype(kind), "precision": data.precision[:, None]}
    setup = Setup(np.fromiter(models, object), _prior_cost(prior, list(models)))
    problem = CompareProblem(
        common, layout, rows, len(models) - 1, f"{len(models)} candidates", setup
    )
    # Everything is fitted now, so that the result need not keep the user's functions.
    problem.cached("fits", fit_rows, models=models, unit=data.held.unit, **problem.data)
    return select(problem, criterion)
