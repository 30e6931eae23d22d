"""Fits every candidate to every row, and scores them under the default rule."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._input.arrays import Array
from .._input.options import listed
from .._result.candidates import Candidates
from .._result.problem import Doubt, Problem, Rows, series_evidence
from ..criteria import Evidence
from .fitting import Fit, Sample
from .model import ComparedModel
from .view import draw_compared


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


def fit_rows(
    y: Array, precision: Array, models: dict[Any, Any], unit: Any, poll: Any, **_: Any
) -> Rows:
    shape = len(y), len(models)
    rows: Rows = {name: np.zeros(shape) for name in ("n_parameters", "log_determinant")}
    rows |= {"log_likelihood": np.full(shape, -np.inf), "scores": np.full(shape, np.inf)}
    rows |= {"models": np.empty(shape, object), "n_samples": np.isfinite(y).sum(1)}
    for row, values in enumerate(y):
        sample, fits = Sample(values, precision[row % len(precision), 0], unit), {}
        for place, (name, candidate) in enumerate(models.items()):
            try:
                fit = fits[place] = sample.fit(name, candidate)
            except ImportError:
                raise
            except Exception as error:  # the user's own function may raise anything
                rows["models"][row, place] = f"{name!r} ({type(error).__name__}: {error})"
                continue
            rows["models"][row, place] = fit.model
            rows["log_likelihood"][row, place] = fit.model.log_likelihood
            rows["n_parameters"][row, place] = fit.n_parameters
            rows["log_determinant"][row, place] = fit.log_determinant
        if not fits:
            raise ValueError(
                f"none of the candidates could be fitted: {listed(rows['models'][row])}; check "
                "them, and their start."
            )
        rows["scores"][row, list(fits)] = _default_scores(list(fits.values()), sample)
        if poll is not None:
            poll(row + 1)
    return rows | {"map_penalty": rows["log_determinant"] / 2}


class Setup(NamedTuple):
    names: Array
    prior: Array  # nats


class CompareProblem(Problem[Setup]):
    family = "compare"
    draw = staticmethod(draw_compared)

    def decide(self, criterion: str, scores: Array, first: int = 0) -> Candidates:
        chosen = super().decide(criterion, scores + self.setup.prior, first)
        likelihoods = self.work["fits"]["log_likelihood"]
        if np.isinf(likelihoods[np.arange(len(scores)), chosen.order]).any():
            raise ValueError(
                "no candidate between min_order and max_order could be fitted; try another start."
            )
        return chosen

    def candidates(self, criterion: Any) -> Candidates:
        chosen = super().candidates(criterion)
        return chosen._replace(names=self.setup.names[chosen.orders])

    def evidence(self, criterion: str) -> Evidence:
        return series_evidence(self.work["fits"], 0, self.data["y"].dtype.kind == "c")

    def own_candidates(self, criterion: str) -> Candidates:
        return self.decide(criterion, self.work["fits"]["scores"])

    def model(self, criterion: str, order: int) -> ComparedModel:
        model: ComparedModel | str = self.work["fits"]["models"][0, order]
        if isinstance(model, str):
            raise ValueError(f"candidate {model} could not be fitted; try another start.")
        return model

    def doubts(self, chosen: Candidates) -> Iterator[Doubt]:
        fits = self.work["fits"]
        failed, flat = fits["log_likelihood"] == -np.inf, np.isnan(fits["log_determinant"])
        yield from self.cap_doubts(chosen, self.limit)
        yield Doubt(
            "fit_failed",
            failed.any(1),
            lambda row: (
                f"Candidate {listed(fits['models'][row, failed[row]])} could not be fitted, and "
                "took no part; try another start."
            ),
        )
        if chosen.criterion.startswith("map"):
            names = np.array([repr(name) for name in self.setup.names])
            yield Doubt(
                "singular_information",
                flat.any(1),
                lambda row: (
                    "The data does not determine every parameter of "
                    f"{listed(names[flat[row]])}, "
                    "so eq. 14 is undefined there; simplify it, or use criterion='auto'."
                ),
            )
