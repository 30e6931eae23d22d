"""Measures what Python adds, and how time and memory grow with threads and with size."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
from timing import duration, interleaved, peak_megabytes, prepare, table_head, table_row, with_model

import modelorder as mo
from modelorder import simulate
from modelorder._native import core

ROWS = 4000


def outside_core(call: Callable[[], Any], repeats: int) -> float:
    """The median time that the call spends outside the compiled module."""
    spent = 0.0

    def timed(function: Callable[..., Any], /, **arguments: Any) -> Any:
        nonlocal spent
        start = time.perf_counter()
        result = function(**arguments)
        spent += time.perf_counter() - start
        return result

    times = []
    functions = {name: partial(timed, each) for name, each in vars(core).items() if callable(each)}
    with patch.multiple(core, **functions):
        for _ in range(repeats):
            spent, start = 0.0, time.perf_counter()
            call()
            times.append(time.perf_counter() - start - spent)
    return float(np.median(times))


def two_workers(call: Callable[..., Any]) -> str:
    one, two = interleaved([partial(call, workers=1), partial(call, workers=2)], seconds=3)
    return f"{one / two:.2f}"


def batches() -> None:
    design, regressed = simulate.regression(100, trials=ROWS, rng=0)
    x, curved = simulate.polynomial(50, trials=ROWS, rng=0)
    table_head(
        "batch",
        "a row",
        "with its .model",
        "Python adds to a row",
        "and to one call",
        "speed-up on 2 workers",
    )
    for name, selector, data in (
        ("sinusoids, N=200", mo.sinusoids, simulate.sinusoids(200, trials=ROWS, rng=0)),
        ("rank, 100 x 15", mo.rank, simulate.rank(100, trials=ROWS, rng=0)),
        ("polynomial, N=50", partial(mo.polynomial, x), curved),
        ("regression, 100 x 8", partial(mo.regression, design), regressed),
        ("AR, N=200", mo.autoregression, simulate.autoregression(200, trials=ROWS, rng=0)),
        (
            "VAR, 200 x 3",
            mo.vector_autoregression,
            simulate.vector_autoregression(200, trials=ROWS, rng=0),
        ),
        ("chirp, N=16", mo.chirp, simulate.chirp(16, snr_db=10, trials=ROWS // 4, rng=0)),
    ):
        call = partial(selector, data)
        table_row(
            name,
            *(duration(each / len(data)) for each in interleaved([call, with_model(call)])),
            duration(outside_core(call, 3) / len(data)),
            duration(outside_core(partial(selector, data[0]), 200)),
            two_workers(call),
        )
    grid = {"n_samples": [100, 200, 400], "snr_db": [-5, 0], "order": 3}
    study = partial(mo.study, mo.sinusoids, simulate.sinusoids, grid, criteria=["auto", "map"])
    table_row("a study of sinusoids", "", "", "", "", two_workers(study))
    for n in (31, 256, 4096):
        search = partial(mo.chirp, simulate.chirp(n, order=0, rng=0))
        table_row(f"one chirp grid, N={n}", "", "", "", "", two_workers(search))


def growth() -> None:
    sizes = (4096, 32768, 262144, 1048576)
    table_head("time in FFTs of length N", *(f"N={n}" for n in sizes), "bytes a sample at the last")
    for name, selector, generate in (
        ("sinusoids, 5 tones", mo.sinusoids, partial(simulate.sinusoids, order=5)),
        ("rank, 15 columns", mo.rank, simulate.rank),
        (
            "polynomial",
            partial(mo.polynomial, None),
            lambda n, rng: simulate.polynomial(n, rng=rng)[1],
        ),
        (
            "AR, 30 lags",
            partial(mo.autoregression, max_order=30),
            partial(simulate.sinusoids, order=0, correlation=0.5),
        ),
        ("chirp", mo.chirp, simulate.chirp),
    ):
        ratios = []
        for n in sizes:
            call = with_model(partial(selector, generate(n, rng=0)))
            ours, fft = interleaved([call, partial(np.fft.rfft, np.ones(n))])
            ratios.append(f"{ours / fft:.3g}")
        table_row(name, *ratios, f"{peak_megabytes(call) * 2**20 / n:.0f}")


def large_inputs() -> None:
    table_head("large input", "time", "peak MB", "data MB")
    y = simulate.sinusoids(10**6, order=50, rng=0)
    for name, selector, data in (
        ("sinusoids, N=1e6, 50 tones", mo.sinusoids, y),
        ("NumPy's FFT of those, padded 4 times", partial(np.fft.rfft, n=4 * len(y)), y),
        ("rank, 60 x 200000", mo.rank, simulate.rank(60, 200000, snr_db=40, rng=0)),
        ("rank, 1000000 x 20", mo.rank, simulate.rank(10**6, 20, rng=0)),
    ):
        call = partial(selector, data)
        call = call if name.startswith("NumPy") else with_model(call)
        table_row(
            name, duration(interleaved([call])[0]), f"{peak_megabytes(call):.0f}", data.nbytes >> 20
        )


def import_time() -> None:
    code = "import numpy, time; t = time.time(); import modelorder; print(time.time() - t)"
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    runs = [
        subprocess.check_output([sys.executable, "-c", code], env=environment) for _ in range(9)
    ]
    added = duration(np.median([float(run) for run in runs]))
    print(f"\n`import modelorder` adds {added} to NumPy's own.")


if __name__ == "__main__":
    prepare()
    batches()
    growth()
    large_inputs()
    import_time()
