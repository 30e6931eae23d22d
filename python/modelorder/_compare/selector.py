"""The `compare` call, and its default rule."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._input.arrays import EPSILON, Array
from .._input.batch import (
    Data,
    Layout,
    check_samples,
    read_design,
    screen_series,
    series,
    stated_shape,
)
from .._input.clock import read_clock
from .._input.containers import labels_of, real
from .._input.labels import column_names
from .._input.options import listed
from .._problem import Common, Doubt, Outcome, Problem, Rows, common_options, series_evidence
from .._selection import Selection, select
from ..criteria import Criterion, Evidence
from .candidates import ComparedModel, Curve, Design, Likelihood
from .fitting import Fit, Sample


def _log_bayes_factor(log_ratio: float, added: int, spare: int) -> float:
    """Zellner and Siow's, for `added` parameters that scale the residual energy by e^log_ratio."""
    if added <= 0:
        return -spare / 2 * log_ratio
    step = min(0.25, 0.7 / np.sqrt(added))
    log_g = np.arange(-6, max(-log_ratio, 0) + np.log(spare) + 30, step)
    terms = (spare - added) / 2 * np.logaddexp(0, log_g) - spare / 2 * np.logaddexp(
        0, log_g + log_ratio
    )
    terms += (np.log(spare / (2 * np.pi)) - log_g - spare * np.exp(-log_g)) / 2
    return float(np.logaddexp.reduce(terms) + np.log(step))


def _default_scores(fits: list[Fit], sample: Sample) -> list[float]:
    """Negative log marginal likelihoods, under priors that take their scale from the data."""
    n, parts = len(sample.values), 1 + sample.is_complex
    if any(np.isnan(fit.log_rss) for fit in fits):
        return [fit.n_parameters / 2 * np.log(n / parts) - fit.model.log_likelihood for fit in fits]
    of_zero = sample.log_rss(0)
    base = n / 2 * (np.log(2 * np.pi / n) + of_zero + 1)
    # Where every model can move its level, they are compared on what they add to a constant, and
    # an offset in the data changes nothing.
    if all(fit.has_constant or fit.n_parameters == 1 for fit in fits):
        of_mean = sample.log_rss(sample.unit * np.mean(sample.y[sample.seen] / sample.unit))
        level = base - _log_bayes_factor(of_mean - of_zero, parts, n)
        return [
            level
            - _log_bayes_factor(fit.log_rss - of_mean, fit.n_parameters - 1 - parts, n - parts)
            if fit.has_constant
            else base - _log_bayes_factor(fit.log_rss - of_zero, 0, n)
            for fit in fits
        ]
    return [
        base - _log_bayes_factor(fit.log_rss - of_zero, fit.n_parameters - 1, n) for fit in fits
    ]


def _fit_rows(
    y: Array, candidates: dict[Any, Any], precision: Array, unit: Any, run: tuple[int, Any]
) -> Rows:
    shape = len(y), len(candidates)
    rows: Rows = {name: np.zeros(shape) for name in ("n_parameters", "log_determinant")}
    rows |= {"log_likelihood": np.full(shape, -np.inf), "scores": np.full(shape, np.inf)}
    rows |= {"models": np.empty(shape, object), "n_samples": np.isfinite(y).sum(1)}
    for row, values in enumerate(y):
        sample, fits = Sample(values, precision[row % len(precision)], unit), {}
        for place, (name, candidate) in enumerate(candidates.items()):
            try:
                fit = fits[place] = sample.fit(name, candidate)
            except ImportError:
                raise
            except Exception as error:  # the user's own function may raise anything
                rows["models"][row, place] = f"{name!r} ({type(error).__name__}: {error})"
                continue
            rows["models"][row, place], rows["log_likelihood"][row, place] = (
                fit.model,
                fit.model.log_likelihood,
            )
            rows["n_parameters"][row, place], rows["log_determinant"][row, place] = (
                fit.n_parameters,
                fit.log_determinant,
            )
        if not fits:
            raise ValueError(
                f"none of the candidates could be fitted: {listed(rows['models'][row])}; check "
                "them, and their start."
            )
        rows["scores"][row, list(fits)] = _default_scores(list(fits.values()), sample)
        if run[1] is not None:
            run[1](row + 1)
    return rows | {"map_penalty": rows["log_determinant"] / 2}


class CompareProblem(Problem):
    family = "compare"

    def __init__(
        self,
        common: Common,
        layout: Layout,
        data: Rows,
        candidates: dict[Any, Any],
        prior: Array,
        unit: Any,
    ) -> None:
        super().__init__(common, layout, data, len(candidates) - 1, f"{len(candidates)} candidates")
        self.candidate_names, self.prior = tuple(candidates), prior
        # Everything is fitted now, so that the result need not keep the user's functions.
        self.cached("fits", _fit_rows, self.data["y"], candidates, self.data["precision"], unit)

    def decide(self, criterion: str, scores: Array, first: int = 0) -> Outcome:
        outcome = super().decide(criterion, scores + self.prior, first)
        if np.isinf(
            self.work["fits"]["log_likelihood"][np.arange(len(scores)), outcome.order]
        ).any():
            raise ValueError(
                "no candidate between min_order and max_order could be fitted; try another start."
            )
        return outcome

    def evidence(self, criterion: str) -> Evidence:
        return series_evidence(self.work["fits"], 0, self.data["y"].dtype.kind == "c")

    def own_outcome(self, criterion: str) -> Outcome:
        return self.decide(criterion, self.work["fits"]["scores"])

    def model(self, criterion: str, order: int) -> ComparedModel:
        model: ComparedModel | str = self.work["fits"]["models"][0, order]
        if isinstance(model, str):
            raise ValueError(f"candidate {model} could not be fitted; try another start.")
        return model

    def doubts(self, outcome: Outcome) -> Iterator[Doubt]:
        fits = self.work["fits"]
        failed, flat = fits["log_likelihood"] == -np.inf, np.isnan(fits["log_determinant"])
        yield from self.cap_doubts(outcome, self.limit)
        yield Doubt(
            "fit_failed",
            failed.any(1),
            lambda row: (
                f"Candidate {listed(fits['models'][row, failed[row]])} could not be fitted, and "
                "took no part; try another start."
            ),
        )
        if outcome.criterion.startswith("map"):
            names = np.array([repr(name) for name in self.candidate_names])
            yield Doubt(
                "singular_information",
                flat.any(1),
                lambda row: (
                    "The data does not determine every parameter of "
                    f"{listed(names[flat[row]])}, "
                    "so eq. 14 is undefined there; simplify it, or use criterion='auto'."
                ),
            )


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
            data.values[:, np.isnan(numbers).reshape(len(numbers), -1).any(1)] = np.nan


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
        check_samples(f"candidates[{name!r}]", len(design.values), design.samples, data)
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
    rows = {"y": data.values.astype(kind), "precision": data.precision}
    prior_cost = _prior_cost(prior, list(models))
    return select(
        CompareProblem(common, layout, rows, models, prior_cost, data.held.unit), criterion
    )
