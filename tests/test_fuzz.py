"""Any array whatever gives an answer or a clear error: never a crash, a hang or a NaN."""

import inspect
import os

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from helpers import assert_clear, unwarned

import modelorder as mo

ROUNDS = int(os.environ.get("MODELORDER_FUZZ_ROUNDS", 300))


def awkward(rng, *shape):
    noise, n = rng.standard_normal(shape), np.arange(np.prod(shape), dtype=float).reshape(shape)
    kinds = [
        noise,
        0 * n,
        1 + 0 * n,
        n,
        n**2,
        n % 2,
        n % 3,
        np.sin(n),
        np.sign(noise),
        noise.cumsum(0),
        noise**9,
        1.0 * (noise > 1.5),
        1.0 * (n == 0),
        np.exp(-n),
        np.sin(n) + 1e-9 * noise,
        1e15 + noise,
        10 ** (30 * noise),
    ]
    values = kinds[rng.integers(len(kinds))] * rng.choice([1, 1, 1, 1e-300, 1e-160, 1e150])
    if rng.random() < 0.25:
        values = values + 1j * rng.permutation(values)
    values[rng.random(shape) < rng.choice([0, 0, 0.05, 0.5])] = np.nan
    return values


def awkward_sigma(rng, n):
    sigma = 10 ** (rng.choice([0, 1, 3, 6, 150]) * rng.uniform(-1, 1, n))
    odd = rng.choice([1e-320, 1e-200, 1e-12, 1e-5, 1e11, 1e300, 0, np.nan])
    sigma[rng.random(n) < rng.choice([0, 0.1, 0.6])] = odd
    return sigma


def awkward_times(rng, n):
    steps = [np.ones(n), rng.integers(0, 3, n), rng.integers(1, 99, n), 3 ** rng.integers(0, 4, n)]
    ticks = np.cumsum(steps[rng.integers(4)]).astype(int) * rng.choice([1, 7, -1])
    times = ticks.astype(f"{rng.choice(['M', 'm'])}8[{rng.choice(['Y', 'M', 'D', 'h', 'ns'])}]")
    times[rng.random(n) < rng.choice([0, 0, 0.2, 1])] = "NaT"
    return times


def held(rng, values):
    """In one of the containers that users have, and perhaps dated."""
    columns = {f"c{j}": column for j, column in enumerate(values.reshape(len(values), -1).T.real)}
    times = awkward_times(rng, len(values))
    times = times.astype(f"{times.dtype.kind}8[us]")
    dims = ("time", "column")[: values.ndim]
    with np.errstate(over="ignore"):
        makes = [
            lambda: values,
            lambda: values.astype("c8" if values.dtype.kind == "c" else "f4"),
            lambda: np.ma.masked_invalid(values),
            lambda: pd.DataFrame(values, times),
            lambda: pl.DataFrame(columns | {"when": times}),
            lambda: xr.DataArray(values, {"time": times}, dims),
        ]
        return makes[rng.integers(6) * (rng.random() < 0.5)]()


def some(rng, **choices):
    return {
        name: values[rng.integers(len(values))]
        for name, values in choices.items()
        if rng.random() < 0.3
    }


def draw_call(family, rng):
    n, width = (
        int(rng.choice([1, 2, 3, 4, 5, 8, 13, 33, 64, 101])),
        int(rng.choice([1, 2, 3, 7, 30])),
    )
    y, x, sigma = held(rng, awkward(rng, n)), awkward(rng, n).real, awkward_sigma(rng, n)
    x = awkward_times(rng, n) if rng.random() < 0.4 else x
    options = some(rng, min_order=[1, 2], max_order=[0, 1, 3])
    if family == "rank":
        named = [
            "aicc",
            "dnll",
            "minka",
            "vb",
            "byy-o",
            "byy-ph",
            "tracy-widom",
            "parallel",
            "gavish-donoho",
            "eigenvalue-ratio",
        ]
        return (held(rng, awkward(rng, n, width)),), options | some(
            rng,
            criterion=named,
            center=[False],
            noise=["white", "diagonal"],
            forward_backward=[True],
            smoothing=[2],
            solver=["em"],
        )
    options |= some(rng, criterion=["aic", "aicc", "map", "map-hessian"])
    trend = {"trend": [None, 0, 2]}
    own = {
        "sinusoids": trend
        | {
            "t": [x, rng.uniform(0, n, n)],
            "sigma": [sigma],
            "band": [(0, 0.3), (0.1, 2)],
            "damped": [True],
            "noise": ["white", "colored"],
            "frequencies": [[0.1, 0.101, 0.5]],
            "dynamic_range": [10],
        },
        "polynomial": {"sigma": [sigma], "noise": ["white", "colored"], "min_order": [-1]},
        "autoregression": trend | {"method": ["burg", "ols", "yule-walker"]},
        "vector_autoregression": trend,
        "regression": {"sigma": [sigma], "intercept": [False]},
        "chirp": trend | {"bounds": [[(0.1, 0.2), (0, 0.01)]], "t0": [0]},
        "compare": {},
    }[family]
    table = held(rng, awkward(rng, n, width))
    candidates = {
        "none": None,
        "design": table,
        "curve": mo.Curve(lambda x, a, b: a * np.exp(b * x), np.arange(n) / n, [1, 1]),
    }
    data = {
        "polynomial": (x, y),
        "regression": (table, y),
        "vector_autoregression": (table,),
        "compare": (candidates, y),
    }
    return data.get(family, (y,)), options | some(rng, **own)


@pytest.mark.parametrize(
    "family",
    [
        "sinusoids",
        "rank",
        "polynomial",
        "autoregression",
        "vector_autoregression",
        "regression",
        "chirp",
        "compare",
    ],
)
def test_any_array_gives_an_answer_or_a_clear_error(family):
    answered, selector = 0, getattr(mo, family)
    for seed in range(ROUNDS):
        data, options = draw_call(family, np.random.default_rng(seed))
        try:
            found = unwarned(selector, *data, **options)
        except (ValueError, TypeError) as error:
            assert_clear(f"seed {seed}: {error}", *inspect.signature(selector).parameters)
            continue
        answered += 1
        assert found.order in found.candidates, seed
        assert not np.isnan(found.scores).any(), seed
        assert found.probabilities is None or found.probabilities.sum() == pytest.approx(1), seed
        assert family in str(found), seed
    assert answered > ROUNDS / 10


@pytest.mark.parametrize("selector", [mo.sinusoids, mo.autoregression, mo.chirp])
def test_a_dated_container_gives_the_answer_of_its_values_in_order(selector):
    for seed in range(ROUNDS // 10):
        rng = np.random.default_rng(seed)
        y = mo.simulate.sinusoids(60, order=1, snr_db=10, rng=rng)
        step, zone = (
            rng.choice(["us", "7s", "h", "D", "W", "MS", "QE", "YS"]),
            rng.choice([None, "CET"]),
        )
        times = pd.date_range(f"{rng.integers(1700, 2100)}", periods=60, freq=step, tz=zone)
        kept = rng.permutation(np.r_[0, 1, 59, rng.choice(np.arange(2, 59), 50, replace=False)])
        dated = pd.Series(y, times).iloc[kept]
        frame = dated.reset_index(name="y")
        expected = unwarned(selector, np.where(np.isin(range(60), kept), y, np.nan))
        for data in (dated, frame, pl.from_pandas(frame), xr.DataArray(dated, dims="time")):
            found = unwarned(selector, data)
            assert found.order == expected.order, seed
            assert found.probabilities == pytest.approx(expected.probabilities, abs=0.01), seed
