"""Maximum likelihood and observed information for each kind of candidate."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from .._input.arrays import EPSILON, Array, unit_of
from .._input.containers import read
from .._input.options import optional
from .._native import core
from .._result.model import squared
from .model import ComparedModel, Curve, Design, Likelihood, combine_columns, in_unit_of_x

# The rise in negative log-likelihood over one finite-difference step: far above rounding error,
# and well within the quadratic bowl.
_PROBE = 1e-4
# A central difference over the first share of a parameter is good to about the second, so less
# than that is dependence.
_DIFFERENCE, _DEPENDENT = 1e-6, 1e-9
# Nats that one more step may still promise when a fit counts as finished.
_UNFINISHED = 0.5


class Fit(NamedTuple):
    model: ComparedModel
    n_parameters: int  # the noise's included
    log_determinant: float  # of the observed information; NaN if that is not positive definite
    # For a model with Gaussian noise: ln of the residual energy, and whether it can move its level.
    log_rss: float = np.nan
    has_constant: bool = False


def _stacked(values: Array, is_complex: bool) -> Array:
    return np.concatenate([values.real, values.imag]) if is_complex else values.real


def _hessian(function: Callable[[Array], float], point: Array, steps: Array) -> tuple[Array, Array]:
    """The gradient and Hessian by central differences, in units of the columns of `steps`."""
    middle = function(point)
    up, down = (np.array([function(point + sign * step) for step in steps.T]) for sign in (1, -1))
    hessian = np.diag(up + down - 2 * middle)
    for i, j in combinations(range(len(point)), 2):
        both = steps[:, i] + steps[:, j]
        along = function(point + both) + function(point - both) - 2 * middle
        hessian[i, j] = hessian[j, i] = (along - hessian[i, i] - hessian[j, j]) / 2
    return (up - down) / 2, hessian


def _errors_and_determinant(hessian: Array, steps: Array) -> tuple[Array, float]:
    if not np.isfinite(hessian).all() or (
        len(hessian) and np.linalg.eigvalsh(hessian)[0] <= 1e-7 * hessian.max()
    ):
        return np.full(len(steps), np.nan), np.nan
    sizes = abs(steps).max(1, initial=0)
    root = np.linalg.solve(np.linalg.cholesky(hessian), (steps / sizes[:, None]).T)
    return sizes * np.linalg.norm(root, axis=0), np.linalg.slogdet(hessian)[
        1
    ] - 2 * np.linalg.slogdet(steps)[1]


class Sample:
    """One row of data, and the fits to it."""

    def __init__(self, y: Array, precision: float, quantity: Any) -> None:
        self.quantity = quantity  # the physical unit of y, if it has one
        self.y, self.seen, self.precision = y, ~np.isnan(y), precision
        self.is_complex = y.dtype.kind == "c"
        self.unit = float(abs(y[self.seen]).max()) or 1.0
        self.values = _stacked(y[self.seen], self.is_complex) / self.unit
        self.floor = max(32 * EPSILON, precision) ** 2 * float(self.values @ self.values) + 1e-280

    def log_rss(self, fitted: Array | complex) -> float:
        residuals = _stacked((self.y - fitted)[self.seen], self.is_complex) / self.unit
        return float(np.log(max(float(residuals @ residuals), self.floor)) + 2 * np.log(self.unit))

    def fit(self, name: Any, candidate: Any) -> Fit:
        with np.errstate(all="ignore"):
            if isinstance(candidate, Likelihood):
                return self._likelihood(name, candidate)
            return (
                self._curve(name, candidate)
                if isinstance(candidate, Curve)
                else self._design(name, candidate)
            )

    def _gaussian(
        self,
        name: Any,
        function: Any,
        parameters: Array,
        errors: Array,
        fitted: Array,
        count: int,
        log_determinant: float,
        has_constant: bool,
    ) -> Fit:
        """`log_determinant` is that of the signal's parameters; the variance's is added here."""
        n, parts, log_rss = len(self.values), 1 + self.is_complex, self.log_rss(fitted)
        if not np.isfinite(log_rss):
            raise ValueError("its fitted values are not finite")
        log_variance = log_rss - np.log(n / parts)
        log_likelihood = -n / 2 * (np.log(2 * np.pi / n) + log_rss + 1)
        model = ComparedModel(
            name,
            parameters,
            errors,
            float(log_likelihood),
            squared(np.exp(log_variance / 2)),
            self.y,
            fitted,
            function,
            self.quantity,
        )
        return Fit(
            model,
            count + 1,
            log_determinant + np.log(n / 2) - 2 * log_variance,
            log_rss,
            has_constant,
        )

    def _design(self, name: Any, candidate: Design) -> Fit:
        design = candidate.values
        parts, n = 1 + self.is_complex, int(self.seen.sum())
        y = np.array([self.y, np.where(self.seen, 1, np.nan)])
        given = {
            "columns": design,
            "column_precision": candidate.precision,
            "y": y,
            "intercept": False,
        }
        ends = np.array([design.shape[1]], np.intp)
        path = core.select_regression(ends=ends, precision=np.array([[self.precision]]), **given)
        rank = design.shape[1] - path["dependent"].shape[1]
        fits = core.fit_regression(correlation=0.0, **given)
        coefficients = fits["coefficients"][0]
        fitted = design @ coefficients
        log_variance = self.log_rss(fitted) - np.log(n * parts)
        determinant = 2 * path["map_penalty"][0, 0] - parts * rank * log_variance
        errors = fits["errors"][0] * np.sqrt(1 - rank / n)
        has_constant = fits["noise_deviation"][1] < np.sqrt(candidate.precision.max())
        return self._gaussian(
            name,
            partial(combine_columns, candidate.names, candidate.unit),
            coefficients,
            errors,
            fitted,
            parts * rank,
            determinant,
            has_constant,
        )

    def _curve(self, name: Any, curve: Curve) -> Fit:
        def predict(parameters: Array) -> Array:
            values = read(curve.function(curve.x, *parameters), "its value").in_unit(
                self.quantity, "its value"
            )
            if values.dtype.kind == "c" and not self.is_complex:
                raise TypeError("its value is complex, but y is real")
            return np.broadcast_to(values, self.y.shape)

        def residuals(parameters: Array) -> Array:
            return (
                _stacked(predict(parameters)[self.seen], self.is_complex) / self.unit - self.values
            )

        unit = unit_of(curve.x)
        function = curve.function if unit is None else partial(in_unit_of_x, curve.function, unit)
        parameters, n, count = curve.start, len(self.values), len(curve.start)
        if count >= n:
            raise ValueError(f"it has {count} parameters for {n} values")
        if count == 0:
            return self._gaussian(
                name,
                function,
                parameters,
                parameters,
                predict(parameters).copy(),
                0,
                0.0,
                False,
            )
        parameters, scales = _least_squares(residuals, parameters)
        misfit = residuals(parameters)
        rss = max(float(misfit @ misfit), self.floor)
        scales = _DIFFERENCE * np.maximum(abs(parameters), 1e-3 * scales)
        jacobian = (
            np.array(
                [
                    residuals(parameters + step) - residuals(parameters - step)
                    for step in np.diag(scales)
                ]
            ).T
            / 2
        )
        lengths = np.linalg.norm(np.nan_to_num(jacobian), axis=0)
        scales = scales / np.where(lengths > 0, lengths, 1)
        left, lengths, directions = np.linalg.svd(
            np.nan_to_num(jacobian / lengths), full_matrices=False
        )
        promised = n / 2 * np.sum((misfit @ left[:, lengths > _DIFFERENCE * lengths[0]]) ** 2) / rss
        if promised > _UNFINISHED and rss > 1e8 * self.floor:
            raise RuntimeError("the search stopped short of a least-squares fit")
        level = _stacked(np.ones(int(self.seen.sum())) + 0j, self.is_complex)
        has_constant = np.linalg.norm(level - left @ (left.T @ level)) < 1e-5 * np.sqrt(n)
        errors, determinant = np.full(count, np.nan), np.nan
        if lengths[-1] > _DEPENDENT * lengths[0]:
            # The observed information is J'J plus the residuals' own curvature. Along these
            # steps the first is the identity, so a nearly singular J costs no accuracy.
            steps = scales[:, None] * directions.T / lengths * np.sqrt(rss / n)
            curvature = np.zeros((count, count))
            if rss > 1e8 * self.floor:
                curvature = (
                    100
                    * n
                    / rss
                    * _hessian(lambda p: float(misfit @ residuals(p)), parameters, steps / 10)[1]
                )
            errors, determinant = _errors_and_determinant(np.eye(count) + curvature, steps)
        return self._gaussian(
            name,
            function,
            parameters,
            errors,
            predict(parameters).copy(),
            count,
            determinant,
            has_constant,
        )

    def _likelihood(self, name: Any, candidate: Likelihood) -> Fit:
        y = self.y.copy()
        y.setflags(write=False)

        def loss(parameters: Array) -> float:
            terms = np.asarray(candidate.log_likelihood(y, *parameters), float)
            total = -float((terms[self.seen] if terms.shape == y.shape else terms).sum())
            return total if np.isfinite(total) else np.inf

        def guarded(parameters: Array) -> float:
            try:
                return loss(parameters)
            except (ArithmeticError, ValueError):  # such as the logarithm of a negative scale
                return np.inf

        def steps_at(point: Array) -> Array:
            middle = loss(point)
            return _probe_steps(
                lambda p: guarded(p) + guarded(2 * point - p) - 2 * middle, point, 2 * _PROBE
            )

        parameters, least = candidate.start, loss(candidate.start)
        if least == np.inf:
            raise ValueError(
                "its log-likelihood is not finite at start"
                + ", and y has gaps" * (not self.seen.all())
            )
        count = len(parameters)
        for attempt in range(20 * bool(count)):
            origin, scales = parameters, steps_at(parameters) / np.sqrt(_PROBE)
            simplex = {
                "initial_simplex": np.eye(count + 1, count),
                "xatol": 1e-5,
                "fatol": 1e-9,
                "adaptive": count > 2,
            }
            solution = optional("scipy.optimize", "fit").minimize(
                lambda u, origin=origin, scales=scales: guarded(origin + u * scales),
                np.zeros(count), method="Nelder-Mead", options=simplex | {"maxfev": 1000 * count},
            )  # fmt: skip
            parameters, gain, least = (
                origin + solution.x * scales,
                least - solution.fun,
                solution.fun,
            )
            if gain < 1e-6:
                break
            if attempt == 19:
                raise RuntimeError(
                    "its log-likelihood was still rising when the search was stopped"
                )
        steps = np.diag(steps_at(parameters))
        errors, determinant = _errors_and_determinant(
            _hessian(guarded, parameters, steps)[1], steps
        )
        reason = "a Likelihood makes no prediction; use parameters."
        return Fit(
            ComparedModel(name, parameters, errors, -float(least), None, self.y, None, reason),
            count,
            determinant,
        )


def _least_squares(residuals: Callable[[Array], Array], start: Array) -> tuple[Array, Array]:
    """The best parameters, and for each the step that moves the curve by about its misfit."""
    before = residuals(start)
    if not np.isfinite(before @ before):
        raise ValueError("its value is not finite at start, or is out of all proportion to y")
    # Measuring each parameter in that step frees the search from its unit. A start far from the
    # data's scale leaves the steps unsuitable, and they are measured again.
    target = _PROBE**2 * max(float(before @ before), len(before))
    scales = (
        _probe_steps(lambda p: float(np.sum((residuals(p) - before) ** 2)), start, target) / _PROBE
    )
    scales = np.minimum(scales, np.where(start == 0, np.inf, 10 * abs(start)))

    def scaled(u: Array) -> Array:
        values = residuals(start + (u - 1) * scales)
        return values if np.isfinite(values @ values) else np.full(len(values), 1e100)

    solution = optional("scipy.optimize", "fit").leastsq(
        scaled,
        np.ones(len(start)),
        full_output=True,
        ftol=1e-13,
        xtol=1e-14,
        maxfev=1000 * (len(start) + 1),
        factor=1,
    )[0]
    best, left = start + (solution - 1) * scales, scaled(solution)
    if before @ before > 1e4 * max(len(before), float(left @ left)):
        return _least_squares(residuals, best)
    return best, scales


def _probe_steps(rise: Callable[[Array], float], point: Array, target: float) -> Array:
    """For each parameter, a step over which the roughly quadratic `rise` is near `target`."""
    steps = np.where(point == 0, 1e-3, 1e-3 * abs(point))
    for i, direction in enumerate(np.eye(len(point))):
        first = steps[i]
        for _ in range(60):
            value = abs(rise(point + steps[i] * direction))
            if target / 4 < value < 4 * target:
                break
            steps[i] *= (
                np.clip(np.sqrt(target / value), 1e-3, 1e3)
                if value > 0
                else 1e3
                if value == 0
                else 1e-3
            )
        else:  # the parameter has no effect here
            steps[i] = first
    return steps
