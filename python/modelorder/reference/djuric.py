"""Djuric (1998), "Asymptotic MAP criteria for model selection". Equations are the paper's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import lgamma
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._input.arrays import Array
from ..criteria import Evidence


def _stacked(values: Array, y: Array) -> Array:
    """Complex columns as real ones of twice the height; for real y, their real parts."""
    return np.concatenate([values.real, values.imag]) if np.iscomplexobj(y) else values.real


def _real_columns(columns: Array, y: Array) -> Array:
    """A column for each real coefficient of a linear model."""
    return _stacked(np.hstack([columns, 1j * columns]), y) if np.iscomplexobj(y) else columns


def _project(design: Array, y: Array) -> tuple[Array, float]:
    """Least-squares coefficients, and the noise variance of eq. 25."""
    lengths = np.linalg.norm(design, axis=0)
    coefficients = np.linalg.lstsq(design / lengths, _stacked(y, y), rcond=None)[0] / lengths
    return coefficients, float(np.sum((_stacked(y, y) - design @ coefficients) ** 2) / len(y))


def _log_gram(design: Array) -> float:
    return float(2 * np.log(abs(np.diagonal(np.linalg.qr(design, mode="r")))).sum())


def _evidence(
    y: Array,
    first: int,
    variances: Sequence[float],
    jacobians: Sequence[Array],
    map_penalty: ArrayLike,
) -> Evidence:
    """`jacobians` are the model's derivatives in natural units, a column for each parameter."""
    n, parts = len(y), 1 + np.iscomplexobj(y)
    return Evidence(
        orders=first + np.arange(len(variances)),
        log_likelihood=-parts
        * n
        / 2
        * (np.log(2 * np.pi * np.array(variances) / parts) + 1),  # eq. 18, 21
        n_parameters=np.array([jacobian.shape[1] + 1 for jacobian in jacobians]),
        n_samples=n,
        map_penalty=np.asarray(map_penalty),
        log_determinant=np.array(
            [_log_gram(np.sqrt(parts) * jacobian) + np.log(parts * n / 2) for jacobian in jacobians]
        ),
        n_scalars=parts * n,
    )


def regression(H: ArrayLike, y: ArrayLike, intercept: bool = True) -> Evidence:
    """Eq. 22-27 for the first 0, 1, ... columns of `H`."""
    values, columns = (
        np.asarray(y),
        np.column_stack([np.ones((len(np.asarray(y)), int(intercept))), H]),
    )
    designs = [
        _real_columns(columns[:, :count], values)
        for count in range(intercept, columns.shape[1] + 1)
    ]
    variances = [_project(design, values)[1] for design in designs]
    jacobians = [
        design / np.sqrt(variance) for design, variance in zip(designs, variances, strict=True)
    ]
    evidence = _evidence(
        values, 0, variances, jacobians, [_log_gram(design) / 2 for design in designs]
    )
    # Here the variance too is a parameter as given.
    return Evidence(
        **vars(evidence) | {"log_determinant": evidence.log_determinant - 2 * np.log(variances)}
    )


def polynomial(x: ArrayLike, y: ArrayLike, max_order: int, min_order: int = 0) -> Evidence:
    """Eq. 35-39 for each degree; degree -1 is noise alone."""
    points, values = np.asarray(x, float), np.asarray(y)
    steps = (points - points.mean()) / np.ptp(points) * (len(points) - 1)
    counts = np.arange(min_order + 1, max_order + 2)
    designs = [
        _real_columns(np.vander(steps, int(count), increasing=True), values) for count in counts
    ]
    penalty = (1 + np.iscomplexobj(values)) * counts**2 / 2 * np.log(len(values))
    return _evidence(
        values, min_order, [_project(design, values)[1] for design in designs], designs, penalty
    )


def autoregression(y: ArrayLike, max_order: int, constant: bool = True) -> Evidence:
    """Eq. 40-48 by least squares, with every order on the samples from `max_order` on."""
    series = np.asarray(y)
    values = series[max_order:]
    lags = np.column_stack(
        [series[max_order - lag : len(series) - lag] for lag in range(max_order + 1)]
    )[:, 1:]
    ones = np.ones((len(values), int(constant)))
    variances = [
        _project(_real_columns(np.hstack([ones, lags[:, :k]]), values), values)[1]
        for k in range(max_order + 1)
    ]
    jacobians = [
        _real_columns(np.hstack([ones, lags[:, :k] / np.sqrt(variance)]), values)
        for k, variance in enumerate(variances)
    ]
    return _evidence(
        values,
        0,
        variances,
        jacobians,
        [jacobian.shape[1] / 2 * np.log(len(values)) for jacobian in jacobians],
    )


def _wave_design(phases: Array, y: Array, constant: bool) -> Array:
    """The constant, then the two columns of each wave in turn (eq. 29)."""
    waves = np.repeat(np.exp(1j * phases), 2, axis=1) * np.tile([1, 1j], phases.shape[1])
    return np.hstack([_real_columns(np.ones((len(y), int(constant))), y), _stacked(waves, y)])


def known_sinusoids(y: ArrayLike, frequencies: ArrayLike, constant: bool = True) -> Evidence:
    """Eq. 28-34 for the first 0, 1, ... of the `frequencies`, in cycles per sample."""
    values = np.asarray(y)
    phases = 2 * np.pi * np.outer(np.arange(len(values)), np.asarray(frequencies))
    designs = [_wave_design(phases[:, :k], values, constant) for k in range(phases.shape[1] + 1)]
    penalty = [design.shape[1] / 2 * np.log(len(values)) for design in designs]
    return _evidence(
        values, 0, [_project(design, values)[1] for design in designs], designs, penalty
    )


def _gauss_newton(
    y: Array,
    parameters: Array,
    phases: Callable[[Array], Array],
    slopes: Callable[[Array], Array],
    constant: bool,
) -> tuple[Array, float, Array]:
    """Refines phase parameters. `slopes` gives the derivatives from each wave's own in its phase.

    Returns them, the noise variance, and the Jacobian with amplitudes in noise deviations.
    """
    for _ in range(500):
        design = _wave_design(phases(parameters), y, constant)
        linear, variance = _project(design, y)
        amplitudes = linear[design.shape[1] - 2 * phases(parameters).shape[1] :].reshape(-1, 2) @ [
            1,
            1j,
        ]
        nonlinear = _stacked(slopes(1j * amplitudes * np.exp(1j * phases(parameters))), y)
        step = _project(np.hstack([design, nonlinear]), y)[0][design.shape[1] :]
        trials = (parameters + step / 2**halving for halving in range(20))
        better = next(
            (
                p
                for p in trials
                if _project(_wave_design(phases(p), y, constant), y)[1] < variance * (1 - 1e-13)
            ),
            None,
        )
        if better is None:
            break
        parameters = better
    return parameters, variance, np.hstack([design, nonlinear / np.sqrt(variance)])


def sinusoids(y: ArrayLike, max_order: int, constant: bool = True) -> Evidence:
    """Eq. 49-55. Each order starts from the last, with the residual's highest peak added."""
    values = np.asarray(y)
    n, omegas, fits = np.arange(len(values)), np.empty(0), []
    for _ in range(max_order + 1):
        omegas, *fit = _gauss_newton(
            values, omegas, lambda w: np.outer(n, w), lambda d: n[:, None] * d, constant
        )
        fits.append(fit)
        design = _wave_design(np.outer(n, omegas), values, constant)
        residual = _stacked(values, values) - design @ _project(design, values)[0]
        power = abs(
            np.fft.fft(
                residual[: len(n)] + 1j * residual[len(n) :]
                if np.iscomplexobj(values)
                else residual,
                16 * len(n),
            )
        )
        omegas = np.append(
            omegas,
            2
            * np.pi
            * power[: None if np.iscomplexobj(values) else 8 * len(n)].argmax()
            / len(power),
        )
    variances, jacobians = zip(*fits, strict=True)
    penalty = (5 * np.arange(max_order + 1) + jacobians[0].shape[1]) / 2 * np.log(len(n))
    return _evidence(values, 0, variances, jacobians, penalty)


def integrated_scores(
    y: ArrayLike, frequencies: Sequence[ArrayLike], constant: bool = True
) -> Array:
    """Minus the logarithm of eq. 54, up to a constant, for real y at each order's frequencies."""
    values, scores = np.asarray(y), []
    n = len(values)
    for cycles in frequencies:
        design = _wave_design(
            2 * np.pi * np.outer(np.arange(n), np.asarray(cycles)), values, constant
        )
        m, variance = design.shape[1], _project(design, values)[1]
        # In the penalty the data is in noise deviations, so that the residual energy is N.
        scores.append(
            n / 2 * np.log(variance)
            - m / 2 * np.log(n)
            - lgamma((n - m) / 2)
            + _log_gram(design) / 2
            + 1.5 * np.size(cycles) * np.log(n)
        )
    return np.array(scores)


def chirp(y: ArrayLike, max_order: int = 3, limits: Any = (np.pi / 2, np.pi / 6)) -> Evidence:
    """Eq. 56-61 for complex y and centred time, by Gauss-Newton from the best cells of a grid.

    `limits` bounds the size of the quadratic and cubic coefficients; by default that is every
    distinct waveform, which costs N**6.
    """
    values = np.asarray(y)
    n = len(values)
    t = np.arange(n) - (n - 1) / 2
    variances, jacobians = [float(np.mean(abs(values) ** 2))], [np.empty((2 * n, 0))]
    for order in range(1, max_order + 1):
        alphas = np.arange(-limits[0], limits[0], 12 / n**2) if order > 1 else np.zeros(1)
        cells = []
        for beta in np.arange(-limits[1], limits[1], 47 / n**3) if order > 2 else np.zeros(1):
            power = abs(
                np.fft.fft(values * np.exp(-1j * (np.outer(alphas, t**2) + beta * t**3)), 4 * n)
            )
            cells += [
                (row.max(), np.pi * row.argmax() / (2 * n), alpha, beta)
                for row, alpha in zip(power, alphas, strict=True)
            ]
        powers = t[:, None] ** np.arange(1, order + 1)
        fits = [
            _gauss_newton(
                values,
                np.array(cell[1 : order + 1]),
                lambda p, powers=powers: powers @ p[:, None],  # type: ignore[misc]
                powers.__mul__,
                False,
            )  # type: ignore[misc]
            for cell in sorted(cells)[-40:]
        ]
        _, variance, jacobian = min(fits, key=lambda fit: fit[1])
        variances.append(variance)
        jacobians.append(jacobian)
    k = np.arange(max_order + 1)
    return _evidence(values, 0, variances, jacobians, (k**2 + 2 * k + 2) * (k > 0) / 2 * np.log(n))
