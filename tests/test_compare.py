import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import doubted, unwarned
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import modelorder as mo


def decays(x, *parameters):
    return np.exp(-np.outer(x, parameters[1::2])) @ parameters[::2]


def test_map_prefers_the_more_robust_of_two_equal_fits(rng):
    """Djuric's eq. 63-65: a slope or a square added to a constant, and both estimated as zero."""
    n, one = np.arange(50.0), np.ones(50)
    basis = np.linalg.qr(np.c_[one, n, n**2])[0]
    noise = rng.standard_normal(50)
    found = mo.compare(
        {"square": np.c_[one, n**2], "slope": np.c_[one, n]},
        3 + noise - basis @ (basis.T @ noise),
        criterion="map",
    )
    assert found.best == "slope"
    assert found.scores[0] - found.scores[1] == pytest.approx(np.log(np.std(n**2) / np.std(n)))
    assert np.ptp(found.using("bic").scores) == pytest.approx(0, abs=1e-9)


def test_map_is_the_exact_marginal_of_a_gaussian_mean(rng):
    y = rng.normal(3, 2, 40)
    found = mo.compare(
        {"mean": mo.Likelihood(lambda y, mean: stats.norm.logpdf(y, mean, 2), [0])},
        y,
        criterion="map",
    )
    exact = stats.norm.logpdf(y, y.mean(), 2).sum() + np.log(2 * np.pi * 4 / 40) / 2
    assert np.log(2 * np.pi) / 2 - found.scores[0] == pytest.approx(exact, abs=1e-4)
    assert_allclose(found.model.parameter_errors, 2 / np.sqrt(40), rtol=1e-4)


def test_map_approaches_the_exact_marginal_of_a_poisson_rate(rng):
    y = rng.poisson(4, 200)
    found = mo.compare(
        {"rate": mo.Likelihood(lambda y, rate: stats.poisson.logpmf(y, rate), [1])},
        y,
        criterion="map",
    )
    exact = (
        special.gammaln(y.sum() + 1) - (y.sum() + 1) * np.log(200) - special.gammaln(y + 1).sum()
    )
    assert np.log(2 * np.pi) / 2 - found.scores[0] == pytest.approx(exact, abs=1e-3)


def test_auto_is_the_marginal_under_a_cauchy_prior_on_the_effect(rng):
    y = rng.normal(0.6, 1, 20)
    t = y.mean() / stats.sem(y)
    factor = integrate.quad(
        lambda d: stats.nct.pdf(t, 19, d * np.sqrt(20)) * stats.cauchy.pdf(d), -3, 4
    )[0] / stats.t.pdf(t, 19)
    scores = mo.compare({"zero": None, "mean": np.ones(20)}, y).scores
    assert scores[0] - scores[1] == pytest.approx(np.log(factor), abs=1e-4)


def test_a_linear_curve_scores_as_its_design(rng):
    x = np.linspace(0, 1, 30)
    candidates = {
        "design": np.c_[np.ones(30), x],
        "curve": mo.Curve(lambda x, a, b: a + b * x, x, [0, 0]),
    }
    found = mo.compare(candidates, 1 + 2 * x + 0.1 * rng.standard_normal(30))
    for criterion in ("auto", "aic", "map"):
        assert np.ptp(found.using(criterion).scores) == pytest.approx(0, abs=1e-5)
    assert_allclose(found.at(0).parameter_errors, found.at(1).parameter_errors, rtol=1e-5)


@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e4)])
def test_auto_does_not_depend_on_units(rng, unit, offset):
    x = np.linspace(0, 4, 40)
    y = np.exp(-x) + 0.3 * rng.standard_normal(40)

    def probabilities(unit, offset):
        curve = mo.Curve(lambda x, c, a, rate: c + a * np.exp(-rate * x), x, [offset, unit, 1])
        return mo.compare(
            {"level": np.ones(40), "line": np.c_[np.ones(40), x / unit], "decay": curve},
            unit * y + offset,
        ).probabilities

    assert_allclose(probabilities(unit, offset), probabilities(1, 0), atol=1e-5)


def test_a_prior_multiplies_the_odds(rng):
    candidates, y = {"zero": None, "mean": np.ones(20)}, rng.normal(0.4, 1, 20)
    even, tilted = (
        mo.compare(candidates, y, prior=prior).probabilities
        for prior in (None, {"mean": 1, "zero": 9})
    )
    assert tilted[0] / tilted[1] == pytest.approx(9 * even[0] / even[1])


def test_a_candidate_that_fails_is_reported(rng):
    candidates = {"zero": None, "broken": mo.Curve(lambda x, a: np.log(a) * x, np.arange(20), [-1])}
    found = doubted("fit_failed", mo.compare, candidates, rng.standard_normal(20))
    assert "'broken'" in found.diagnostics[0].message
    with pytest.raises(ValueError, match="broken"):
        found.at(1)


def test_a_result_with_a_lambda_pickles():
    x = np.arange(9.0)
    found = pickle.loads(
        pickle.dumps(mo.compare({"line": mo.Curve(lambda x, a: a * x, x, [1])}, 3 * x))
    )
    assert_allclose(found.model.fitted, 3 * x)


@pytest.mark.parametrize("number", [1, 2, 3])
@pytest.mark.parametrize("criterion", ["auto", "bic"])
def test_lanczos_has_three_exponentials(data_folder, number, criterion):
    data = pd.read_csv(data_folder / f"nist/lanczos{number}.csv")
    starts = {1: [2.5, 3], 2: [0.5, 1.5, 2, 4.5], 3: [0.5, 0.7, 3.6, 4.2, 4, 6.3]}
    found = unwarned(
        mo.compare,
        {k: mo.Curve(decays, data.x.to_numpy(), start) for k, start in starts.items()},
        data.y,
        criterion=criterion,
    )
    assert found.best == 3
    assert_allclose(np.sort(found.model.parameters[1::2]), [1, 3, 5], atol=0.06)


def test_a_batch_that_is_all_masked_still_has_names():
    found = mo.compare({"a": None, "b": np.ones(9)}, np.full((2, 9), np.nan), on_invalid="mask")
    assert list(found.best) == [None, None]
    assert found.to_frame()["best"].isna().all()
