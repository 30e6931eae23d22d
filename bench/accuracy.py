"""How often each rule is exactly right on simulated data, and whether its probabilities hold."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import signal
from timing import table_head, table_row

import modelorder as mo
from modelorder import simulate

TRIALS = 400
Case = tuple[str, Any, Any, int]


def series_cases(rng: np.random.Generator) -> Iterator[Case]:
    tones = partial(simulate.sinusoids, 256, trials=TRIALS, rng=rng)
    noise = rng.standard_normal((TRIALS, 1500))
    gaps = np.where(rng.random((TRIALS, 256)) < 0.3, np.nan, tones())
    yield "tones: none, white noise", mo.sinusoids, tones(order=0), 0
    yield "tones: none, red noise", mo.sinusoids, tones(order=0, correlation=0.9), 0
    yield "tones: none, random walk", mo.sinusoids, noise[:, :256].cumsum(1), 0
    low_passed = signal.lfilter(*signal.ellip(6, 0.1, 60, 0.8), noise)[:, -256:]
    yield "tones: none, low-passed noise", mo.sinusoids, low_passed, 0
    averaged = signal.lfilter(np.ones(10), 1, noise)[:, -256:]
    yield "tones: none, 10-point moving average", mo.sinusoids, averaged, 0
    yield "tones: 3 at -5 dB", mo.sinusoids, tones(snr_db=-5), 3
    yield "tones: 3 in red noise", mo.sinusoids, tones(correlation=0.8, snr_db=3), 3
    yield "tones: 3 on a trend", mo.sinusoids, tones() + np.linspace(0, 3, 256) ** 2, 3
    yield "tones: 3, 30% missing", mo.sinusoids, gaps, 3
    for name, correlation in (("white", 0), ("red", 0.8)):
        x, y = simulate.polynomial(200, correlation=correlation, trials=TRIALS, rng=rng)
        yield f"polynomial: cubic in {name} noise", partial(mo.polynomial, x), y, 3
    yield (
        "AR(4), N=100",
        mo.autoregression,
        simulate.autoregression(100, order=4, trials=TRIALS, rng=rng),
        4,
    )
    for name, order in (("none", 0), ("linear", 2)):
        yield (
            f"chirp: {name}, N=64",
            mo.chirp,
            simulate.chirp(64, order=order, trials=TRIALS, rng=rng),
            order,
        )


def table_cases(rng: np.random.Generator) -> Iterator[Case]:
    table = partial(simulate.rank, order=3, snr_db=8, trials=TRIALS, rng=rng)
    tails = np.sqrt(rng.chisquare(3, (TRIALS, 200, 1)))
    yield "rank: none", mo.rank, table(100, order=0), 0
    yield "rank: 5 weak, 100 x 15", mo.rank, table(100, order=5, snr_db=2), 5
    yield "rank: 3, wide 30 x 100", mo.rank, table(30, 100, snr_db=12), 3
    yield "rank: 3, columns in any units", mo.rank, table(200) * 10 ** rng.uniform(-3, 3, 15), 3
    yield "rank: 3 under a 50 dB jammer", mo.rank, table(200, order=4, snr_db=[50, 8, 8, 8]), 4
    yield "rank: 3, impulsive rows", mo.rank, table(200) / tails, 3
    yield "rank: 3, correlated rows", mo.rank, signal.lfilter([1], [1, -0.8], table(200), axis=1), 3
    yield (
        "rank: 3, 10% missing",
        mo.rank,
        np.where(rng.random((TRIALS, 200, 15)) < 0.1, np.nan, table(200)),
        3,
    )


def main() -> None:
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    stated, right = [], []
    for cases, rivals in (
        (series_cases, ("aic", "bic", "map")),
        (table_cases, ("aic", "bic", "minka", "parallel")),
    ):
        table_head("% right", "auto", *rivals)
        for name, selector, data, truth in cases(rng):
            found = selector(data, workers=-1)
            orders = [found.order, *(found.using(rival).order for rival in rivals)]
            table_row(name, *(f"{100 * np.mean(order == truth):.0f}" for order in orders))
            if selector is mo.rank:
                stated.extend(found.probabilities.max(1))
                right.extend(found.order == truth)
    table_head("stated probability", "tables", "mean stated", "share right")
    bands = np.digitize(stated, [0.7, 0.9, 0.99])
    for band, name in enumerate(("under 0.7", "0.7 to 0.9", "0.9 to 0.99", "over 0.99")):
        means = np.array([stated, right])[:, bands == band].mean(1)
        table_row(name, (bands == band).sum(), *(f"{mean:.3f}" for mean in means))


if __name__ == "__main__":
    main()
