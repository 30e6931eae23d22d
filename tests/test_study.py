import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import modelorder as mo
from modelorder import simulate

GRID = {"n_samples": [25, 100, 400], "snr_db": [-5, 0, 8], "order": 3}
run = partial(mo.study, mo.rank, simulate.rank, GRID, criteria=["bic", "auto"], trials=30)


def made_up(rates):
    """A study of one criterion with exactly these rates of success."""
    rates = np.array(rates)
    grid = {"n_samples": [10, 100, 1000], "snr_db": [0, 10]}
    chosen = 1 * (np.arange(100) < 100 * rates[None, ..., None] - 0.5)
    return mo.Study(("bic",), grid, np.ones((3, 2), int), chosen)


def test_rates_and_counts_agree():
    result = run()
    assert result.criteria == ("bic", "auto")
    assert_allclose(result.right + result.over + result.under, 1)
    assert_array_equal(result.counts[..., 3], np.rint(30 * result.right))
    assert result.regions()[0, 0] == "bad"
    assert result.regions()[-1, -1] == "good"
    frame = result.to_frame().set_index(["criterion", "n_samples", "snr_db"])
    assert frame.right["auto", 100, 0] == result.right[1, 1, 1]


def test_intervals_are_wilsons():
    low, high = made_up([[0.2, 0.4], [0.6, 0.8], [0.9, 1]]).interval()
    assert_allclose(
        [low[0, 1, 0], high[0, 1, 0]], stats.binomtest(60, 100).proportion_ci(method="wilson")
    )


def test_samples_needed_and_indifference_interpolate():
    result = made_up([[0.2, 0.7], [0.6, 0.9], [0.7, 1]])
    assert_allclose(result.samples_needed(0.8, "bic"), [np.inf, 10**1.5])
    assert_allclose(result.samples_needed(0.1), [[10, 10]])
    curve = result.indifference("bic", 0.8)
    assert_allclose(curve.y, [np.nan, 20 / 3, 10 / 3])
    assert curve.trade[1] == pytest.approx(10 / 3 / 900)


def test_threads_and_processes_change_nothing():
    assert_array_equal(run(workers=3).chosen, run().chosen)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert_array_equal(run(executor=pool).chosen, run().chosen)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_dask_changes_nothing():
    from distributed import Client, LocalCluster

    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        assert_array_equal(run(executor=client.get_executor()).chosen, run().chosen)


def test_a_users_own_generator_and_truth(capsys):
    def line(slope, rng):
        x = rng.uniform(0, 1, 30)
        return x, slope * x + rng.standard_normal(30)

    result = mo.study(
        mo.polynomial,
        line,
        {"slope": [0, 50]},
        truth=lambda slope: int(slope > 0),
        trials=40,
        progress=True,
    )
    assert result.right[0].min() > 0.75
    assert "2/2" in capsys.readouterr().err


@pytest.mark.parametrize(
    "family",
    [
        "sinusoids",
        "rank",
        "polynomial",
        "regression",
        "autoregression",
        "vector_autoregression",
        "chirp",
    ],
)
def test_every_generator_gives_the_order_asked_for(family):
    result = mo.study(
        getattr(mo, family),
        getattr(simulate, family),
        {"n_samples": 400, "order": [0, 1, 3]},
        criteria="auto",
        trials=20,
    )
    assert result.right.min() >= 0.8
