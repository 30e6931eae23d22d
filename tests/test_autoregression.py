import numpy as np
import pandas as pd
import pytest
from helpers import assert_calibrated, assert_rate, both_kinds, doubted, unwarned
from numpy.testing import assert_allclose
from scipy import signal
from statsmodels.regression.linear_model import burg, yule_walker
from statsmodels.tsa.ar_model import AutoReg, ar_select_order
from statsmodels.tsa.vector_ar.var_model import VAR

import modelorder as mo
from modelorder import simulate

NAMES = {"aic": "aic", "bic": "bic", "hqc": "hqic"}


@pytest.fixture
def second_order():
    return 10 + simulate.autoregression(500, coefficients=[1.2, -0.6], rng=0)


@pytest.mark.parametrize("criterion", NAMES)
def test_lags_are_chosen_as_by_statsmodels(criterion):
    y = simulate.autoregression(60, order=3, trials=500, rng=1)
    theirs = [len(ar_select_order(row, 6, ic=NAMES[criterion]).ar_lags or ()) for row in y]
    assert list(unwarned(mo.autoregression, y, criterion=criterion, max_order=6).order) == theirs


def test_vector_lags_are_chosen_as_by_statsmodels():
    Y = simulate.vector_autoregression(50, 2, order=3, trials=500, rng=2)
    theirs = [VAR(table).select_order(5).selected_orders for table in Y]
    for ours, name in NAMES.items():
        found = unwarned(mo.vector_autoregression, Y, criterion=ours, max_order=5)
        assert list(found.order) == [orders[name] for orders in theirs]


@pytest.mark.parametrize("n", [40, 3000], ids=["direct", "by lag products"])
def test_each_method_gives_statsmodels_coefficients(n):
    y = simulate.autoregression(n, order=4, rng=3)
    expected = {
        "burg": burg(y, 4)[0],
        "yule-walker": yule_walker(y, 4, method="mle", result_object=False)[0],
        "ols": AutoReg(y, 4).fit().params[1:],
    }
    for method, coefficients in expected.items():
        assert_allclose(
            unwarned(mo.autoregression, y, method=method, trend=0).at(4).coefficients,
            coefficients,
            atol=1e-10,
        )


@both_kinds
@pytest.mark.parametrize("method", ["burg", "ols", "yule-walker"])
def test_coefficient_errors_are_right(method, is_complex):
    truth = np.array([0.5j, -0.3] if is_complex else [0.5, -0.3])
    models = [
        row.at(2)
        for row in mo.autoregression(
            simulate.autoregression(800, coefficients=truth, trials=200, rng=4), method=method
        )
    ]
    assert_calibrated([abs(m.coefficients[0] - truth[0]) / m.coefficient_errors[0] for m in models])


def test_forecasts_and_residuals_are_statsmodels(second_order):
    model, theirs = (
        mo.autoregression(second_order, criterion="bic").model,
        AutoReg(second_order, 2).fit(),
    )
    assert_allclose(model.forecast(20), theirs.forecast(20))
    assert_allclose(model.residuals[2:], theirs.resid, atol=1e-10)
    assert_allclose(model.predict([5, 501]), [theirs.fittedvalues[3], theirs.forecast(2)[1]])
    assert model.intercept == pytest.approx(theirs.params[0])


def test_the_spectrum_sums_to_the_variance(second_order):
    spectrum = mo.autoregression(second_order).model.spectrum(np.arange(1000) / 1000)
    assert spectrum.mean() == pytest.approx(second_order.var(), rel=1e-6)


@pytest.mark.parametrize(
    ("y", "order"),
    [
        (np.sin(1.3 * np.arange(200)), 2),
        (0.8 ** np.arange(60), 1),
        (np.exp(1j * np.arange(40)) + np.exp(-0.4j * np.arange(40)), 2),
        (np.ones(30), 0),
    ],
)
def test_a_noise_free_recursion_is_recognised(y, order):
    assert mo.autoregression(y).order == order


@pytest.mark.parametrize("options", [{}, {"criterion": "bic"}, {"method": "yule-walker"}])
def test_no_lag_spans_a_gap(options):
    y = simulate.autoregression(3000, coefficients=[0.6, -0.4], trials=40, rng=5)
    y[np.random.default_rng(0).random(y.shape) < 0.05] = np.nan
    assert_rate(mo.autoregression(y, **options).order == 2, 0.95)


def test_a_trend_is_chosen_with_the_order(second_order):
    model = mo.autoregression(second_order + 0.1 * np.arange(500)).model
    assert (len(model.coefficients), model.trend_degree) == (2, 1)
    assert model.forecast(100)[-1] == pytest.approx(70, abs=1)


def test_lags_count_business_days(second_order):
    days = pd.DatetimeIndex(pd.bdate_range("2020-01-01", periods=500).to_numpy())
    assert_allclose(
        mo.autoregression(pd.Series(second_order, days)).scores,
        mo.autoregression(second_order).scores,
    )


def test_a_vector_model_is_statsmodels():
    Y = simulate.vector_autoregression(300, 3, rng=6) * [1, 100, 0.01] + 4
    model, theirs = mo.vector_autoregression(Y).model, VAR(Y).fit(2)
    assert_allclose(model.coefficients, theirs.coefs)
    assert_allclose(model.noise_covariance, theirs.sigma_u_mle)
    assert_allclose(
        model.coefficient_errors, theirs.stderr_endog_lagged.reshape(2, 3, 3).transpose(0, 2, 1)
    )
    assert_allclose(model.forecast(5), theirs.forecast(Y, 5))


def test_a_complex_vector_model_has_its_residuals_covariance():
    parts = simulate.vector_autoregression(300, 2, order=1, trials=2, rng=7)
    model = mo.vector_autoregression(parts[0] @ [[1, 1j], [0, 1]] + 1j * parts[1]).at(1)
    assert_allclose(model.noise_covariance, np.cov(model.residuals[1:].T, bias=True), atol=1e-10)


def test_a_dependent_series_is_named(rng):
    frame = pd.DataFrame(rng.standard_normal((60, 2)), columns=["a", "b"]).eval("total = a + b")
    with pytest.raises(ValueError, match="'total'"):
        mo.vector_autoregression(frame)


def test_a_distant_season_is_reached(rng):
    filter_ = np.r_[1, -0.5, np.zeros(50), -0.4]
    assert mo.autoregression(signal.lfilter([1], filter_, rng.standard_normal(4000))).order == 52


def test_an_explosive_series_has_no_wild_samples(rng):
    found = mo.autoregression(signal.lfilter([1], [1, -1.05], rng.standard_normal(200)))
    assert (found.order, found.diagnostics) == (1, ())


def test_a_spike_is_set_aside(rng):
    y = signal.lfilter([1], [1, -1.2, 0.6], rng.standard_normal(500))
    y[77] += 30
    assert doubted("wild_samples", mo.autoregression, y).order == 2
