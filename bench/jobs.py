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


def _prime_near(rng: np.random.Generator, low: int, high: int) -> int:
    n = int(rng.integers(low, high))
    while any(n % d == 0 for d in range(2, int(n**0.5) + 1)):
        n += 1
    return n


def sinusoids(rng: np.random.Generator) -> Iterator[Job]:
    def job(name: str, y: Any, k: int, **options: Any) -> Job:
        def each_row(loop: Callable[..., int]) -> Callable[[], Any]:
            return lambda: [loop(row, k) for row in rows]

        rows = np.atleast_2d(y)
        loops = {"FFT loop": each_row(peers.fft_prewhitening)}
        if np.isrealobj(y):
            loops["nifty-ls"] = each_row(peers.nifty_prewhitening)
        return Job(f"sinusoids {name}", partial(mo.sinusoids, y, **options), loops, k)

    odd = (_prime_near(rng, 100, 900), 4), (_prime_near(rng, 20000, 60000), 12)
    for n, k in ((256, 3), (4096, 10), (65536, 20), *odd):
        yield job(f"N={n}, {k} tones", simulate.sinusoids(n, order=k, rng=rng), k)
    n = int(rng.integers(1000, 3000)) | 1
    five = partial(simulate.sinusoids, n, order=5, rng=rng)
    for criterion in ("map", "bic"):
        yield job(f"N={n}, {criterion}", five(), 5, criterion=criterion)
    yield job(
        f"N={n}, dated Series", pd.Series(five(), pd.date_range("2020", periods=n, freq="h")), 5
    )
    yield job(f"N={n}, red noise", five(correlation=0.8, snr_db=3), 5)
    yield job(f"N={n}, complex", five(is_complex=True), 5)
    yield job("300 x N=200", simulate.sinusoids(200, order=3, trials=300, rng=rng), 3)
    for n, k in ((300, 3), (20000, 10)):
        t = np.sort(rng.uniform(0, n, n))
        phases = np.outer(t, rng.uniform(0.05, 1, k)) + rng.random(k)
        y = np.cos(2 * np.pi * phases).sum(1) + rng.standard_normal(n)
        ours = partial(mo.sinusoids, y, t=t, band=(0, 1.1))
        loop = {"nifty-ls": partial(peers.nifty_prewhitening, y, k, t, 1.1)}
        yield Job(f"sinusoids uneven N={n}, {k} tones", ours, loop, k)
    y = simulate.sinusoids(10**6, order=50, rng=rng)
    bound = {"one padded FFT": partial(peers.padded_fft, y)}
    yield Job("sinusoids N=1e6, 50 tones", partial(mo.sinusoids, y), bound, 50)


def rank(rng: np.random.Generator) -> Iterator[Job]:
    def job(X: Any, rivals: dict[str, Any], note: str = "", k: int = 5, **options: Any) -> Job:
        name = ", ".join(
            filter(None, [" x ".join(map(str, X.shape)), note, options.get("criterion")])
        )
        calls = {peer: partial(call, np.asarray(X)) for peer, call in rivals.items()}
        return Job(f"rank {name}", partial(mo.rank, X, **options), calls, k)

    table = partial(simulate.rank, snr_db=10, rng=rng)
    thresholds = {"optht": peers.optht_rank, "screenot": peers.screenot_rank}
    odd = _prime_near(rng, 200, 3000), int(rng.integers(17, 90))
    for shape in ((100, 15), (1000, 64), (10000, 256), odd):
        X = table(*shape)
        yield job(X, thresholds)
        yield job(X, {"scikit-learn": peers.sklearn_mle}, criterion="minka")
    yield job(pd.DataFrame(X), thresholds, "pandas")
    yield job(X, {"optht": peers.optht_rank}, criterion="gavish-donoho")
    for name in ("vb", "byy-ph"):
        twin = {"NumPy": lambda X, name=name: mo.reference.rank_scores(X, name, 9).argmin()}
        yield job(X, twin, criterion=name, max_order=9)
    yield job(table(60, 20000, snr_db=35), thresholds)
    for shape in ((10**6, 20), (200000, 64), (50000, 256)):
        yield job(table(*shape), {"X.T @ X": peers.gram}, criterion="minka")
    yield job(table(100, 15, trials=10000), {"NumPy": peers.numpy_mdl}, criterion="mdl")
    snapshots = simulate.line_array(64, 8, snr_db=5, trials=10000, rng=rng)
    yield job(snapshots, {"NumPy": peers.numpy_mdl}, "complex", 3, criterion="mdl")


def autoregression(rng: np.random.Generator) -> Iterator[Job]:
    def series(*shape: int) -> np.ndarray:
        return np.asarray(lfilter([1], [1, -1.2, 0.6], rng.standard_normal(shape)))

    def job(name: str, y: Any, lags: int, peer: Callable[..., Any], **options: Any) -> Job:
        ours = partial(mo.autoregression, y, max_order=lags, **options)
        package = "NumPy" if peer is peers.numpy_burg else "statsmodels"
        return Job(f"autoregression {name}", ours, {package: partial(peer, np.asarray(y), lags)}, 2)

    for n, lags in ((200, 12), (10**4, 50), (10**6, 100), (_prime_near(rng, 500, 5000), 25)):
        yield job(f"N={n}, {lags} lags", series(n), lags, peers.statsmodels_burg)
    yield job(f"N={n}, Series", pd.Series(series(n)), lags, peers.statsmodels_burg)
    yield job(f"N={n}, bic", series(n), lags, peers.statsmodels_ar, criterion="bic")
    yield job(f"N={n}, complex", series(n) + 1j * series(n), lags, peers.numpy_burg)
    yield job("2000 x N=200", series(2000, 200), 12, peers.numpy_burg)
    for n, width, lags in ((2000, 5, 12), (_prime_near(rng, 150, 600), 3, 8)):
        Y = simulate.vector_autoregression(n, width, rng=rng)
        ours = partial(mo.vector_autoregression, Y, max_order=lags)
        peer = {"statsmodels": partial(peers.statsmodels_var, Y, lags)}
        yield Job(f"vector_autoregression {n} x {width}, {lags} lags", ours, peer, 2)


def least_squares(rng: np.random.Generator) -> Iterator[Job]:
    def job(name: str, n: int, degree: int, trials: int | None = None, **options: Any) -> Job:
        x, y = simulate.polynomial(n, snr_db=10, trials=trials, rng=rng)
        ours = partial(mo.polynomial, x, y, max_order=degree, **options)
        return Job(
            f"polynomial {name}", ours, {"polyfit": partial(peers.polyfit_loop, x, y, degree)}, 3
        )

    for n, degree in ((50, 10), (10**6, 15), (_prime_near(rng, 300, 9000), 10)):
        yield job(f"N={n}, degree {degree}", n, degree)
    yield job(f"N={n}, map", n, 10, criterion="map")
    for criterion in ("auto", "bic"):
        yield job(f"5000 x N=50, {criterion}", 50, 10, 5000, criterion=criterion)
    for n, width, trials in (
        (_prime_near(rng, 50, 200), 8, None),
        (10**5, 30, None),
        (100, 8, 5000),
    ):
        H, y = simulate.regression(n, width, snr_db=10, trials=trials, rng=rng)
        name = f"regression {f'{trials} x ' * bool(trials)}{n} x {width}"
        yield Job(name, partial(mo.regression, H, y), {"NumPy": partial(peers.numpy_qr, H, y)}, 3)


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
        yield Job(name, partial(mo.chirp, y), {"NumPy": partial(peers.numpy_chirp_grid, y)}, order)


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
