"""What a user would run instead: packages from PyPI, or well-written NumPy where there is none.

Each returns the order that it chooses.
"""

from typing import Any

import nifty_ls
import numpy as np
from optht import optht
from screenot.ScreeNOT import adaptiveHardThresholding
from sklearn.decomposition import PCA
from statsmodels.tsa.ar_model import ar_select_order
from statsmodels.tsa.stattools import pacf_burg
from statsmodels.tsa.vector_ar.var_model import VAR

from modelorder._native import core

Array = np.ndarray


def _bic(log_variances: Array, n: int, each: float) -> Any:
    return (n * log_variances + each * np.log(n) * np.arange(log_variances.shape[-1])).argmin(-1)


def nifty_prewhitening(y: Array, count: int, t: Array | None = None, top: float = 0.5) -> int:
    """Told the count, it takes the highest peak and subtracts it, with no refinement."""
    t = np.arange(float(len(y))) if t is None else t
    residual, span = y - y.mean(), np.ptp(t)
    for _ in range(count):
        result = nifty_ls.lombscargle(
            t, residual, fmin=0.5 / span, fmax=top, Nf=int(4 * top * span), nthreads=1
        )
        phase = 2 * np.pi * (result.fmin + result.df * np.nanargmax(result.power)) * t
        waves = np.array([np.cos(phase), np.sin(phase)])
        residual = residual - np.linalg.solve(waves @ waves.T, waves @ residual) @ waves
    return count


def fft_prewhitening(y: Array, count: int) -> int:
    """The same with NumPy's FFT, for even samples. It pads to twice the length or more."""
    n, residual, is_real = np.arange(len(y)), y - y.mean(), np.isrealobj(y)
    size = 1 << (2 * len(y) - 1).bit_length()
    for _ in range(count):
        spectrum = (np.fft.rfft if is_real else np.fft.fft)(residual, size)
        peak = abs(spectrum).argmax()
        phase, amplitude = (
            2 * np.pi * peak / size * n + np.angle(spectrum[peak]),
            abs(spectrum[peak]),
        )
        residual = residual - amplitude / len(y) * (
            2 * np.cos(phase) if is_real else np.exp(1j * phase)
        )
    return count


def padded_fft(y: Array) -> None:
    np.fft.rfft(y, 4 * len(y))


def sklearn_mle(X: Array) -> int:
    return int(PCA("mle").fit(X).n_components_)


def optht_rank(X: Array) -> int:
    return int(optht(X, sv=np.linalg.svd(X - X.mean(0), compute_uv=False)))


def screenot_rank(X: Array) -> int:
    return int(adaptiveHardThresholding(X - X.mean(0), min(X.shape) // 2 - 1)[2])


def gram(X: Array) -> None:
    X.T @ X


def numpy_mdl(X: Array) -> Any:
    """Wax and Kailath's rule, on one table or a batch."""
    rows, n = X.shape[-2:]
    is_complex = np.iscomplexobj(X)
    X = X if is_complex else X - X.mean(-2, keepdims=True)
    values = np.linalg.eigvalsh(X.conj().swapaxes(-1, -2) @ X)
    left, k = np.arange(1, n + 1), np.arange(n)
    fit = (left * np.log(values.cumsum(-1) / left) - np.log(values).cumsum(-1))[..., ::-1]
    parameters = k * (2 * n - k) / 2 if is_complex else n * k - k * (k - 1) / 2
    return (rows * fit + parameters * np.log(rows)).argmin(-1)


def statsmodels_burg(y: Array, lags: int) -> int:
    return int(_bic(np.log(pacf_burg(y, lags)[1]), len(y), 1))


def statsmodels_ar(y: Array, lags: int) -> int:
    return len(ar_select_order(y, lags).ar_lags or ())


def statsmodels_var(Y: Array, lags: int) -> int:
    return int(VAR(Y).select_order(lags).bic)


def numpy_burg(y: Array, lags: int) -> Any:
    """Burg's recursion, on one series or a batch, real or complex."""
    forward = backward = y - y.mean(-1, keepdims=True)
    logs = [np.zeros(y.shape[:-1])]
    for _ in range(lags):
        forward, backward = forward[..., 1:], backward[..., :-1]
        k = (
            2
            * np.vecdot(backward, forward)
            / (np.vecdot(forward, forward) + np.vecdot(backward, backward))
        )[..., None]
        forward, backward = forward - k * backward, backward - k.conj() * forward
        logs.append(logs[-1] + np.log1p(-(abs(k[..., 0]) ** 2)))
    return _bic(np.stack(logs, -1), y.shape[-1], 1)


def polyfit_loop(x: Array, y: Array, degree: int) -> Any:
    scaled = 2 * (x - x.min()) / np.ptp(x) - 1
    rss = [np.polyfit(scaled, y.T, d, full=True)[1] for d in range(degree + 1)]
    return _bic(np.log(rss).T, len(x), 1).squeeze()


def numpy_qr(H: Array, y: Array) -> Any:
    """Nested regressions from one QR factorisation, shared by a batch."""
    basis = np.linalg.qr(np.c_[np.ones(len(H)), H])[0]
    z = y @ basis.conj()
    left = (abs(y - z @ basis.T) ** 2).sum(-1, keepdims=True)
    tails = np.cumsum(np.concatenate([left, abs(z[..., :0:-1]) ** 2], -1), -1)[..., ::-1]
    return _bic(np.log(tails), len(H), 1)


def numpy_chirp_grid(y: Array) -> None:
    """The cubic grid that `chirp` covers, unpruned and unrefined, in single precision."""
    n = len(y)
    plan = core.plan_chirp(n_samples=n, is_real=False, degree=3)
    whole, width = plan["whole_cell"], int(plan["window"])
    x = y[(n - width) // 2 :][:width].astype(np.complex64)
    t, half = np.arange(width) - (width - 1) / 2, n / 2
    alpha_step, beta_step = 12.1 / width**2, 47.6 / width**3
    alpha_limit, beta_limit = (
        (np.pi / 2, np.pi / 6) if whole else (np.pi / n, 2 * np.pi / (3 * half**2))
    )
    alphas = np.arange(-alpha_limit, alpha_limit, alpha_step)
    sweeps = np.exp(-1j * np.outer(alphas, t**2)).astype(np.complex64)
    size = 1 << int(np.ceil(np.log2(1.6 * width)))
    for beta in np.arange(-beta_limit, beta_limit, beta_step):
        bend = 3 * abs(beta) * half**2
        limit = (
            alpha_limit if whole or bend <= np.pi / 2 else (np.sqrt(2 * np.pi * bend) - bend) / half
        )
        low, high = np.searchsorted(alphas, [-limit, limit])
        spectra = np.fft.fft(
            sweeps[low:high] * (x * np.exp(-1j * beta * t**3).astype(np.complex64)), size
        )
        abs(spectra).max(initial=0)
