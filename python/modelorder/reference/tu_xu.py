"""Tu and Xu (2010), "A study of several model selection criteria for determining the number of
signals".

The model is x = U y + e with U'U = I. Throughout, c is 1/2 for real data and 1 for complex.
"""

from __future__ import annotations

from math import lgamma

import numpy as np
from numpy.typing import ArrayLike

from .._input.arrays import Array
from ..criteria import BYY, Evidence, score


def eigenvalues(X: ArrayLike, center: bool = True) -> Array:
    """Descending eigenvalues of the sample covariance, with divisor N - 1 if centred."""
    rows = np.asarray(X)
    rows = rows - center * rows.mean(0)
    return np.asarray(np.linalg.eigvalsh(rows.conj().T @ rows / (len(rows) - center))[::-1])


def _n_parameters(n: int, m: int, c: float) -> float:
    return n * m + 1 - m * (m - 1) / 2 if c < 1 else m * (2 * n - m) + 1


def _log_volume(n: int, m: int, c: float) -> float:
    """Of the Stiefel manifold."""
    return sum(np.log(2) + c * (n - i) * np.log(np.pi) - lgamma(c * (n - i)) for i in range(m))


def _log_likelihood(values: Array, m: int, n_samples: int, c: float) -> float:
    n = len(values)
    return float(
        -c
        * n_samples
        * (
            np.log(values[:m]).sum()
            + (n - m) * np.log(values[m:].mean())
            + n * np.log(np.pi * np.e / c)
        )
    )


def rank(X: ArrayLike, max_order: int, center: bool = True) -> Evidence:
    """The maximised likelihood and parameter count of Table 1, for orders 0 ... `max_order`."""
    (n_samples, n), c = np.shape(X), (1 + np.iscomplexobj(X)) / 2
    values = eigenvalues(X, center) * (n_samples - center) / n_samples
    orders = range(max_order + 1)
    likelihoods = [_log_likelihood(values, m, n_samples, c) for m in orders]
    parameters = [_n_parameters(n, m, c) for m in orders]
    return Evidence(
        np.array(orders),
        np.array(likelihoods),
        np.array(parameters),
        n_samples,
        n_scalars=int(2 * c * n_samples * n),
    )


def factor_em(covariance: ArrayLike, order: int, sweeps: int = 2000) -> tuple[Array, Array, float]:
    """U, Lambda and the noise variance by plain EM, started from the leading columns."""
    S = np.asarray(covariance)
    U, powers, noise = (
        np.linalg.qr(S[:, :order])[0],
        np.ones(order),
        float(np.trace(S).real) / len(S),
    )
    for _ in range(sweeps):
        p = powers / (powers + noise)
        Q = S @ U * p
        powers = p * noise + p * np.sum(U.conj() * Q, axis=0).real
        left, _, right = np.linalg.svd(Q, full_matrices=False)
        U = left @ right
        noise = float((np.trace(S) - 2 * np.vdot(U, Q)).real + powers.sum()) / len(S)
    return U, powers, noise


def minka(values: ArrayLike, order: int, n_samples: int, c: float = 0.5) -> float:
    """Minus the log evidence by Minka's (2000) eq. 30, from descending eigenvalues."""
    spectrum = np.asarray(values)
    n, m = len(spectrum), order
    fitted = np.r_[spectrum[:m], np.full(n - m, spectrum[m:].mean())]
    hessian = sum(
        np.log(2 * c * n_samples * (spectrum[i] - spectrum[j]) * (1 / fitted[j] - 1 / fitted[i]))
        for i in range(m)
        for j in range(i + 1, n)
    )
    volume = _log_volume(n, m, c) - (2 * c - 1) * m * np.log(2 * np.pi)
    spread = (_n_parameters(n, m, c) - 1) / 2 * np.log(2 * np.pi)
    return float(
        -_log_likelihood(spectrum, m, n_samples, c)
        + volume
        + c * hessian
        + m / 2 * np.log(n_samples)
        - spread
    )


def variational_bayes(
    values: ArrayLike, order: int, n_samples: int, c: float = 0.5, tolerance: float = 1e-4
) -> float:
    """Minus the variational bound, with unit Gamma priors on the precisions."""
    spectrum = np.asarray(values)
    n, m, unit = len(spectrum), order, spectrum[order:].mean()
    x, K, h = spectrum[:m] / unit, c * n_samples, c * n
    powers, noise, g, bound = np.maximum(x - 1, 1e-3), 1.0, np.ones(m), -np.inf
    omega = c + (1 - c) * np.eye(m)
    for _ in range(1000):
        p = powers / (powers + noise)
        w, C = p * g, p * noise
        f = 2 * K * x * w / noise
        r = np.hypot(h, f)
        y, e = f / (h + r), 2 * h / (h + r)
        M = e[:, None] + e - np.outer(e, e)
        delta = 2 * h * y / (r * (h + r)) * ((omega / M) @ y**2)
        g, z = y + delta, e - delta * (2 * y + delta)
        divergence = np.sum(f * delta - h * np.log(e)) + np.sum(omega * np.log(M)) / 2
        rates, noise_rate = (
            1 + K * (C + w**2 * x),
            1 + K * (n - m + np.sum(x * ((g - w) ** 2 + z) + C)),
        )
        before, bound = (
            bound,
            -K * n * np.log(np.pi * unit / c) + K * np.sum(1 + np.log(C)) - divergence,
        )
        bound += (
            np.sum(lgamma(1 + K) - (1 + K) * np.log(rates))
            + lgamma(1 + K * n)
            - (1 + K * n) * np.log(noise_rate)
        )
        powers, noise = rates / (1 + K), noise_rate / (1 + K * n)
        if abs(bound - before) < tolerance:
            break
    return float(-bound)


def _gamma_shape(u: float) -> float:
    return 100.0 if u <= 1e-6 else min(100.0, (3 - u + np.sqrt((u - 3) ** 2 + 24 * u)) / (12 * u))


def _log_gamma_density(precision: Array | float, a: float, b: float) -> float:
    return float(np.sum(a * np.log(b) - lgamma(a) + (a - 1) * np.log(precision) - b * precision))


def byy(
    values: ArrayLike,
    order: int,
    n_samples: int,
    reading: BYY,
    c: float = 0.5,
    tolerance: float = 1e-4,
) -> float:
    """The harmony criterion in one of its readings; infinite if the fit collapses."""
    spectrum = np.asarray(values)
    n, m, unit = len(spectrum), order, spectrum[order:].mean()
    x, K = spectrum[:m] / unit, c * n_samples
    rho, kappa = (1, unit / spectrum.mean()) if reading.form == "literal" else (1 / n_samples, 1)
    a, b = a0, b0 = (1.0, 0.0) if reading.variant == "o" else (0.1, 0.1)
    powers, noise = np.maximum(x - 1, 1e-3), 1.0
    for _ in range(1000):
        p, before = powers / (powers + noise), np.r_[powers, noise]
        powers = (K * (x * p**2 + (1 - rho) * p * noise) + b) / (K + a - 1)
        noise = (K * (n - m + np.sum(x * (1 - p) ** 2 + (1 - rho) * p * noise)) + b0) / (
            K * n + a0 - 1
        )
        if (powers < np.sqrt(rho) * noise / 2).any():
            return np.inf
        changes = np.r_[powers, noise] / before - 1
        if reading.variant == "ph":
            a0 = _gamma_shape(changes[-1] ** 2 / 2)
            b0 = a0 * noise
            if m:
                a = _gamma_shape(
                    np.log(np.mean(1 / powers))
                    + np.mean(np.log(powers))
                    + np.mean(changes[:-1] ** 2) / 2
                )
                b = a / np.mean(1 / powers)
        if abs(changes).max() < tolerance:
            break
    total = powers + noise
    likelihood = -K * (
        n * np.log(np.pi * unit / c)
        + np.sum(np.log(total) + x / total)
        + (n - m) * (np.log(noise) + 1 / noise)
    )
    entropy = K * np.sum(np.log(np.pi * np.e * kappa * powers * noise / total / c))
    prior = volume = 0.0
    if reading.variant != "o":
        prior, volume = (
            _log_gamma_density(1 / powers, a, b) + _log_gamma_density(1 / noise, a0, b0),
            _log_volume(n, m, c),
        )
    count = _n_parameters(n, m, c)
    return float(
        -likelihood
        + rho * entropy
        - prior
        + (count if reading.form == "repaired" else volume + count / 2)
    )


def rank_scores(X: ArrayLike, criterion: str | BYY, max_order: int, center: bool = True) -> Array:
    """Any of the paper's criteria on a table, for orders 0 ... `max_order`."""
    name = str(criterion).lower()
    if not name.startswith(("minka", "vb", "byy")):
        return score(name, rank(X, max_order, center))
    n_samples, c = np.shape(X)[0], (1 + np.iscomplexobj(X)) / 2
    values, orders = eigenvalues(X, center), range(max_order + 1)
    if name == "minka":
        return np.array(
            [minka(values * (n_samples - center) / n_samples, m, n_samples, c) for m in orders]
        )
    if name == "vb":
        return np.array([variational_bayes(values, m, n_samples - center, c) for m in orders])
    reading = criterion if isinstance(criterion, BYY) else BYY(name)
    return np.array([byy(values, m, n_samples - center, reading, c) for m in orders])
