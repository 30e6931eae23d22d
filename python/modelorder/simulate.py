"""Seeded generators of data with a known order, for `modelorder.study` and for trying things out.

Each takes ``rng``, a seed or a `numpy.random.Generator`, and ``trials``, which adds a leading batch
axis. The noise has unit variance, and ``snr_db`` is the power per sample of each component over it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._input.arrays import Array
from ._input.containers import read, real
from ._input.options import integer, number

__all__ = [
    "autoregression",
    "chirp",
    "line_array",
    "polynomial",
    "rank",
    "regression",
    "sinusoids",
    "vector_autoregression",
]

# Steps run before a recursion's record starts, so that it has forgotten its start.
_BURN_IN = 500


class _Draws:
    def __init__(
        self, n_samples: int, trials: int | None, rng: Any, is_complex: bool = False
    ) -> None:
        self.n = integer("n_samples", n_samples, 1)
        self.batch = () if trials is None else (integer("trials", trials, 1),)
        self.rng, self.is_complex = np.random.default_rng(rng), is_complex

    def gaussian(self, *shape: int) -> Array:
        if not self.is_complex:
            return self.rng.standard_normal((*self.batch, *shape))
        return self.rng.standard_normal((*self.batch, *shape, 2)).view(complex)[..., 0] / np.sqrt(2)

    def uniform(self, low: float, high: float, *shape: int) -> Array:
        return np.asarray(self.rng.uniform(low, high, (*self.batch, *shape)))

    def signs(self, *shape: int) -> Array:
        return np.asarray(np.sign(self.uniform(-1, 1, *shape)))

    def waves(self, phases: Array) -> Array:
        """Of unit power."""
        return np.asarray(np.exp(1j * phases) if self.is_complex else np.sqrt(2) * np.cos(phases))

    def noise(self, correlation: float) -> Array:
        if not -1 < number("correlation", correlation) < 1:
            raise ValueError(f"correlation={correlation} must lie between -1 and 1.")
        values = self.gaussian(self.n)
        for t in range(1, self.n if correlation else 0):
            values[..., t] = (
                correlation * values[..., t - 1] + np.sqrt(1 - correlation**2) * values[..., t]
            )
        return values


def _amplitudes(snr_db: ArrayLike, order: int) -> Array:
    decibels = real(snr_db, "snr_db")
    if decibels.shape not in ((), (order,)):
        raise ValueError(
            f"snr_db has shape {decibels.shape}; pass one figure, or one for each of the {order} "
            "components."
        )
    return np.broadcast_to(10 ** (decibels / 20), order)


def _order(order: int, most: int) -> int:
    if integer("order", order, 0) > most:
        raise ValueError(f"order={order} is too large for this size; use at most {most}.")
    return int(order)


def sinusoids(
    n_samples: int,
    *,
    order: int = 3,
    snr_db: ArrayLike = 0,
    frequencies: ArrayLike | None = None,
    correlation: float = 0,
    is_complex: bool = False,
    trials: int | None = None,
    rng: Any = None,
) -> Array:
    """Tones of random phase in AR(1) noise of the given `correlation`, shape (..., N).

    Unless `frequencies` are given, in cycles per sample, they are drawn at least two bins apart.

    Examples
    --------
    >>> mo.sinusoids(mo.simulate.sinusoids(256, order=4, rng=0)).order
    4
    """
    draws = _Draws(n_samples, trials, rng, is_complex)
    bins = draws.n if is_complex else draws.n // 2
    if frequencies is None:
        order = _order(order, max(bins // 2 - 1, 0))
        cycles = (
            np.sort(draws.uniform(0, bins - 2 * (order + 1), order)) + 2 * np.arange(1, order + 1)
        ) / draws.n
    else:
        cycles = real(frequencies, "frequencies").ravel()
    total = draws.noise(correlation)
    for j, amplitude in enumerate(_amplitudes(snr_db, cycles.shape[-1])):
        total += amplitude * draws.waves(
            2 * np.pi * (cycles[..., j, None] * np.arange(draws.n) + draws.uniform(0, 1, 1))
        )
    return total


def rank(
    n_samples: int,
    n_channels: int = 15,
    *,
    order: int = 5,
    snr_db: ArrayLike = 0,
    is_complex: bool = False,
    trials: int | None = None,
    rng: Any = None,
) -> Array:
    """Tu and Xu's factor model, shape (..., N, n): sources along random orthogonal directions.

    Their SNR, gamma, is ``1 + 10 ** (snr_db / 10)``.

    Examples
    --------
    >>> mo.simulate.rank(100, 15, trials=4, rng=0).shape
    (4, 100, 15)
    """
    draws = _Draws(n_samples, trials, rng, is_complex)
    order = _order(order, integer("n_channels", n_channels, 1))
    directions = np.linalg.qr(draws.gaussian(n_channels, order))[0].swapaxes(-1, -2)
    return np.asarray(
        draws.gaussian(draws.n, order) * _amplitudes(snr_db, order) @ directions
        + draws.gaussian(draws.n, n_channels)
    )


def line_array(
    n_samples: int,
    n_sensors: int = 8,
    *,
    angles: Sequence[float] = (-20, 10, 30),
    snr_db: ArrayLike = 0,
    coherent: bool = False,
    spacing: float = 0.5,
    trials: int | None = None,
    rng: Any = None,
) -> Array:
    """Plane waves on a uniform line of sensors, shape (..., N, n), complex.

    `angles` are degrees from broadside and `spacing` is in wavelengths. `coherent` sources are one
    signal with a phase for each, as under multipath. `snr_db` is at one sensor.

    Examples
    --------
    >>> X = mo.simulate.line_array(64, 8, snr_db=5, coherent=True, rng=0)
    >>> mo.rank(X).order, mo.rank(X, smoothing=6, forward_backward=True).order
    (1, 3)
    """
    draws = _Draws(n_samples, trials, rng, is_complex=True)
    sines = np.sin(np.radians(real(angles, "angles").ravel()))
    steering = draws.waves(
        2
        * np.pi
        * number("spacing", spacing)
        * np.outer(sines, np.arange(integer("n_sensors", n_sensors, 1)))
    )
    signals = draws.gaussian(draws.n, 1 if coherent else len(sines)) * draws.waves(
        draws.uniform(0, 2 * np.pi, 1, len(sines))
    )
    return np.asarray(
        signals * _amplitudes(snr_db, len(sines)) @ steering + draws.gaussian(draws.n, n_sensors)
    )


def polynomial(
    n_samples: int,
    *,
    order: int = 3,
    snr_db: ArrayLike = 0,
    correlation: float = 0,
    trials: int | None = None,
    rng: Any = None,
) -> tuple[Array, Array]:
    """x = 0 ... N-1, and y of shape (..., N): orthogonal terms of random sign, in AR(1) noise.

    Examples
    --------
    >>> mo.polynomial(*mo.simulate.polynomial(50, order=3, snr_db=10, rng=0)).order
    3
    """
    draws = _Draws(n_samples, trials, rng)
    order = _order(order, draws.n - 1)
    basis = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, draws.n), order))[0][
        :, 1:
    ] * np.sqrt(draws.n)
    return np.arange(float(draws.n)), draws.signs(order) * _amplitudes(
        snr_db, order
    ) @ basis.T + draws.noise(correlation)


def regression(
    n_samples: int,
    n_columns: int = 8,
    *,
    order: int = 3,
    snr_db: ArrayLike = 0,
    trials: int | None = None,
    rng: Any = None,
) -> tuple[Array, Array]:
    """A Gaussian design of shape (N, K), and y of shape (..., N) from its first `order` columns.

    Examples
    --------
    >>> mo.regression(*mo.simulate.regression(100, order=3, rng=0)).order
    3
    """
    draws = _Draws(n_samples, trials, rng)
    design = draws.rng.standard_normal((draws.n, integer("n_columns", n_columns, 1)))
    order = _order(order, n_columns)
    return design, draws.signs(order) * _amplitudes(snr_db, order) @ design[
        :, :order
    ].T + draws.gaussian(draws.n)


def _recursion(coefficients: Array, noise: Array) -> Array:
    order = coefficients.shape[-1]
    for t in range(order, noise.shape[-1] if order else 0):
        noise[..., t] += (coefficients[..., ::-1] * noise[..., t - order : t]).sum(-1)
    return noise[..., _BURN_IN:].copy()


def _stable_coefficients(draws: _Draws, order: int, *shape: int) -> Array:
    coefficients = np.zeros((*draws.batch, *shape, 0))
    for _ in range(order):
        partial = draws.signs(*shape, 1) * draws.uniform(0.3, 0.8, *shape, 1)
        coefficients = np.concatenate(
            [coefficients - partial * coefficients[..., ::-1], partial], -1
        )
    return coefficients


def autoregression(
    n_samples: int,
    *,
    order: int = 2,
    coefficients: ArrayLike | None = None,
    is_complex: bool = False,
    trials: int | None = None,
    rng: Any = None,
) -> Array:
    """``y[t] = sum(coefficients[i] * y[t - 1 - i]) + e[t]``, shape (..., N).

    Unless `coefficients` are given, each partial autocorrelation is drawn between 0.3 and 0.8
    in size.

    Examples
    --------
    >>> mo.autoregression(mo.simulate.autoregression(1000, order=5, rng=0)).order
    5
    """
    given = None if coefficients is None else read(coefficients, "coefficients").values.ravel()
    draws = _Draws(
        n_samples, trials, rng, is_complex or (given is not None and np.iscomplexobj(given))
    )
    weights = _stable_coefficients(draws, _order(order, _BURN_IN)) if given is None else given
    return _recursion(weights, draws.gaussian(draws.n + _BURN_IN))


def vector_autoregression(
    n_samples: int, n_series: int = 3, *, order: int = 2, trials: int | None = None, rng: Any = None
) -> Array:
    """A random mixture of independent autoregressions of one order, shape (..., N, n).

    Examples
    --------
    >>> mo.simulate.vector_autoregression(200, 4, rng=0).shape
    (200, 4)
    """
    draws = _Draws(n_samples, trials, rng)
    weights = _stable_coefficients(draws, _order(order, _BURN_IN), integer("n_series", n_series, 1))
    sources = _recursion(weights, draws.gaussian(n_series, draws.n + _BURN_IN))
    return np.asarray(
        sources.swapaxes(-1, -2) @ np.linalg.qr(draws.gaussian(n_series, n_series))[0]
    )


def chirp(
    n_samples: int,
    *,
    order: int = 2,
    snr_db: float = 0,
    coefficients: ArrayLike | None = None,
    is_complex: bool = True,
    trials: int | None = None,
    rng: Any = None,
) -> Array:
    """One polynomial phase in white noise, shape (..., N). Order 0 is noise alone.

    `coefficients` ascend from the linear term, in radians, with time in samples from mid-record.
    Unless they are given, the sweep is drawn so as to stay in band.

    Examples
    --------
    >>> mo.chirp(mo.simulate.chirp(128, order=3, rng=0)).order
    3
    """
    draws = _Draws(n_samples, trials, rng, is_complex)
    if coefficients is None:
        limits = np.array([np.pi / 4, 3 * np.pi / (8 * draws.n), np.pi / (2 * draws.n**2)])[
            : _order(order, 3)
        ]
        terms = draws.signs(order) * draws.uniform(0.5, 1, order) * limits
        if not is_complex:  # the band is half as wide, and centred on a quarter of the rate
            terms = terms / 2 + np.pi / 2 * (np.arange(order) == 0)
    else:
        terms = real(coefficients, "coefficients").ravel()
    powers = (np.arange(draws.n) - (draws.n - 1) / 2) ** np.arange(1, terms.shape[-1] + 1)[:, None]
    amplitude = _amplitudes(snr_db, 1)[0] * (len(powers) > 0)
    return np.asarray(
        amplitude * draws.waves(terms @ powers + draws.uniform(0, 2 * np.pi, 1))
        + draws.gaussian(draws.n)
    )
