"""The jobs that are timed: every selector, at fixed sizes and at sizes drawn afresh."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import peers
from scipy.optimize import curve_fit
from scipy.signal import lfilter

import modelorder as mo
from modelorder import simulate


class Job(NamedTuple):
    name: str
    ours: Callable[[], mo.Selection]
    peers: dict[str, Callable[[], Any]]  # the fastest is the one compared
    truth: int
    target: float = 2  # the least speed-up wanted


def _prime_near(rng: np.random.Generator, low: int, high: int) -> int:
    n = int(rng.integers(low, high))
    while any(n % d == 0 for d in range(2, int(n**0.5) + 1)):
        n += 1
    return n


def sinusoids(rng: np.random.Generator) -> Iterator[Job]:
    def job(name: str, y: Any, k: int, target: float = 2, **options: Any) -> Job:
        peer = partial(peers.nifty_prewhitening, np.asarray(y), k)
        return Job(
            f"sinusoids {name}", partial(mo.sinusoids, y, **options), {"nifty-ls": peer}, k, target
        )

    for n, k, target in (
        (256, 3, 4),
        (4096, 10, 10),
        (65536, 20, 10),
        (_prime_near(rng, 100, 900), 4, 2),
        (_prime_near(rng, 20000, 60000), 12, 10),
    ):
        yield job(f"N={n}, {k} tones", simulate.sinusoids(n, order=k, rng=rng), k, target)
    n = int(rng.integers(1000, 3000)) | 1
    y = simulate.sinusoids(n, order=5, rng=rng)
    for criterion in ("map", "bic"):
        yield job(f"N={n}, {criterion}", y, 5, criterion=criterion)
    yield job(
        f"N={n}, dated Series", pd.Series(y, pd.date_range("2020-01-01", periods=n, freq="h")), 5
    )
    yield job(
        f"N={n}, red noise", simulate.sinusoids(n, order=5, correlation=0.8, snr_db=3, rng=rng), 5
    )
    z = simulate.sinusoids(n, order=5, is_complex=True, rng=rng)
    yield Job(
        f"sinusoids N={n}, complex",
        partial(mo.sinusoids, z),
        {"NumPy": partial(peers.fft_prewhitening, z, 5)},
        5,
    )
    batch = simulate.sinusoids(200, order=3, trials=300, rng=rng)
    yield Job(
        "sinusoids 300 x N=200",
        partial(mo.sinusoids, batch),
        {"nifty-ls": lambda: [peers.nifty_prewhitening(row, 3) for row in batch]},
        3,
    )
    for n, k in ((300, 3), (20000, 10)):
        t = np.sort(rng.uniform(0, n, n))
        y = np.cos(2 * np.pi * (np.outer(t, rng.uniform(0.05, 1, k)) + rng.random(k))).sum(
            1
        ) + rng.standard_normal(n)
        yield Job(
            f"sinusoids uneven N={n}, {k} tones",
            partial(mo.sinusoids, y, t=t, band=(0, 1.1)),
            {"nifty-ls": partial(peers.nifty_prewhitening, y, k, t, 1.1)},
            k,
            3,
        )
    y = simulate.sinusoids(10**6, order=50, rng=rng)
    yield Job(
        "sinusoids N=1e6, 50 tones",
        partial(mo.sinusoids, y),
        {"one padded FFT": partial(peers.padded_fft, y)},
        50,
        1 / 20,
    )


def rank(rng: np.random.Generator) -> Iterator[Job]:
    odd = _prime_near(rng, 200, 3000), int(rng.integers(17, 90))
    for (n, width), target in (((100, 15), 20), ((1000, 64), 50), ((10000, 256), 50), (odd, 10)):
        X = simulate.rank(n, width, snr_db=10, rng=rng)
        thresholds = {
            "optht": partial(peers.optht_rank, X),
            "screenot": partial(peers.screenot_rank, X),
        }
        yield Job(f"rank {n} x {width}", partial(mo.rank, X), thresholds, 5)
        yield Job(
            f"rank {n} x {width}, minka",
            partial(mo.rank, X, criterion="minka"),
            {"scikit-learn": partial(peers.sklearn_mle, X)},
            5,
            target,
        )
    yield Job(f"rank {n} x {width}, DataFrame", partial(mo.rank, pd.DataFrame(X)), thresholds, 5)
    yield Job(
        f"rank {n} x {width}, gavish-donoho",
        partial(mo.rank, X, criterion="gavish-donoho"),
        {"optht": thresholds["optht"]},
        5,
    )
    for criterion in ("vb", "byy-ph"):
        slow = partial(lambda X, name: mo.reference.rank_scores(X, name, 9).argmin(), X, criterion)
        yield Job(
            f"rank {n} x {width}, {criterion}",
            partial(mo.rank, X, criterion=criterion, max_order=9),
            {"NumPy": slow},
            5,
        )
    X = simulate.rank(60, 20000, snr_db=35, rng=rng)
    yield Job(
        "rank 60 x 20000",
        partial(mo.rank, X),
        {"optht": partial(peers.optht_rank, X), "screenot": partial(peers.screenot_rank, X)},
        5,
    )
    for n, width in ((10**6, 20), (200000, 64), (50000, 256)):
        X = simulate.rank(n, width, snr_db=10, rng=rng)
        yield Job(
            f"rank {n} x {width}, minka",
            partial(mo.rank, X, criterion="minka"),
            {"X.T @ X": partial(peers.gram, X)},
            5,
            1 / 1.5,
        )
    X = simulate.rank(100, 15, snr_db=10, trials=10000, rng=rng)
    yield Job(
        "rank 10000 x 100 x 15, mdl",
        partial(mo.rank, X, criterion="mdl"),
        {"NumPy": partial(peers.numpy_mdl, X)},
        5,
        3,
    )
    X = simulate.line_array(64, 8, snr_db=5, trials=10000, rng=rng)
    yield Job(
        "rank 10000 x 64 x 8, complex mdl",
        partial(mo.rank, X, criterion="mdl"),
        {"NumPy": partial(peers.numpy_mdl, X)},
        3,
    )


def autoregression(rng: np.random.Generator) -> Iterator[Job]:
    def series(*shape: int) -> np.ndarray:
        return np.asarray(lfilter([1], [1, -1.2, 0.6], rng.standard_normal(shape)))

    for n, lags, target in (
        (200, 12, 2),
        (10**4, 50, 4),
        (10**6, 100, 10),
        (_prime_near(rng, 500, 5000), 25, 2),
    ):
        y = series(n)
        burg = {"statsmodels": partial(peers.statsmodels_burg, y, lags)}
        yield Job(
            f"autoregression N={n}, {lags} lags",
            partial(mo.autoregression, y, max_order=lags),
            burg,
            2,
            target,
        )
    yield Job(
        f"autoregression N={n}, Series",
        partial(mo.autoregression, pd.Series(y), max_order=lags),
        burg,
        2,
    )
    yield Job(
        f"autoregression N={n}, bic",
        partial(mo.autoregression, y, criterion="bic", max_order=lags),
        {"statsmodels": partial(peers.statsmodels_ar, y, lags)},
        2,
    )
    z = y + 1j * series(n)
    yield Job(
        f"autoregression N={n}, complex",
        partial(mo.autoregression, z, max_order=lags),
        {"NumPy": partial(peers.numpy_burg, z, lags)},
        2,
    )
    batch = series(2000, 200)
    yield Job(
        "autoregression 2000 x N=200",
        partial(mo.autoregression, batch, max_order=12),
        {"NumPy": partial(peers.numpy_burg, batch, 12)},
        2,
    )
    for n, width, lags in ((2000, 5, 12), (_prime_near(rng, 150, 600), 3, 8)):
        Y = simulate.vector_autoregression(n, width, rng=rng)
        yield Job(
            f"vector_autoregression {n} x {width}, {lags} lags",
            partial(mo.vector_autoregression, Y, max_order=lags),
            {"statsmodels": partial(peers.statsmodels_var, Y, lags)},
            2,
            20,
        )


def least_squares(rng: np.random.Generator) -> Iterator[Job]:
    for n, degree, target in ((50, 10, 3), (10**6, 15, 20), (_prime_near(rng, 300, 9000), 10, 2)):
        x, y = simulate.polynomial(n, snr_db=10, rng=rng)
        loop = {"polyfit": partial(peers.polyfit_loop, x, y, degree)}
        yield Job(
            f"polynomial N={n}, degree {degree}",
            partial(mo.polynomial, x, y, max_order=degree),
            loop,
            3,
            target,
        )
    yield Job(f"polynomial N={n}, map", partial(mo.polynomial, x, y, criterion="map"), loop, 3)
    x, y = simulate.polynomial(50, snr_db=10, trials=5000, rng=rng)
    for criterion in ("auto", "bic"):
        yield Job(
            f"polynomial 5000 x N=50, {criterion}",
            partial(mo.polynomial, x, y, criterion=criterion),
            {"polyfit": partial(peers.polyfit_loop, x, y, 10)},
            3,
        )
    for n, width, trials in (
        (_prime_near(rng, 50, 200), 8, None),
        (100000, 30, None),
        (100, 8, 5000),
    ):
        H, y = simulate.regression(n, width, snr_db=10, trials=trials, rng=rng)
        yield Job(
            f"regression {f'{trials} x ' * bool(trials)}{n} x {width}",
            partial(mo.regression, H, y),
            {"NumPy": partial(peers.numpy_qr, H, y)},
            3,
        )


def chirp(rng: np.random.Generator) -> Iterator[Job]:
    for n, order, snr_db in (
        (31, 3, 8),
        (256, 3, -6),
        (4096, 3, -12),
        (_prime_near(rng, 300, 2000), 2, -3),
        (31, 0, 0),
        (256, 0, 0),
        (4096, 0, 0),
    ):
        y = simulate.chirp(n, order=order, snr_db=snr_db, rng=rng)
        name = f"chirp N={n}, {f'{snr_db} dB' if order else 'noise'}"
        yield Job(
            name, partial(mo.chirp, y), {"NumPy": partial(peers.numpy_chirp_grid, y)}, order, 4
        )


def compare(rng: np.random.Generator) -> Iterator[Job]:
    def decays(x: np.ndarray, *parameters: float) -> np.ndarray:
        return np.asarray(np.exp(-np.outer(x, parameters[1::2])) @ parameters[::2])

    x, starts = np.linspace(0, 5, 200), [[1, 1], [1, 0.5, 1, 3]]
    y = decays(x, 2, 0.6, 3, 4) + 0.02 * rng.standard_normal(200)
    curves = {len(start): mo.Curve(decays, x, start) for start in starts}
    yield Job(
        "compare 2 curves, N=200",
        partial(mo.compare, curves, y),
        {"curve_fit alone": lambda: [curve_fit(decays, x, y, start) for start in starts] and None},
        1,
    )


FAMILIES = (sinusoids, rank, autoregression, least_squares, chirp, compare)
