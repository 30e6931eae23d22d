import numpy as np
import pandas as pd
import pytest
from helpers import assert_calibrated, assert_rate, doubted, unwarned
from numpy.testing import assert_allclose

import modelorder as mo
from modelorder import simulate


def test_step_evidence_has_its_worked_values():
    basis = np.linalg.qr(np.vander(np.linspace(-1, 1, 20), 6, increasing=True))[0]
    y = basis[:, 1:] @ np.sqrt([60, 30, 0.5, 0.1, 9.4])
    scores = unwarned(mo.polynomial, None, y, noise="white", max_order=4).scores
    assert_allclose(
        scores[0] - scores, [0, 6.13137576, 15.46859526, 13.74169783, 12.16489467], atol=1e-7
    )


def test_correlated_noise_does_not_raise_the_degree():
    x, y = simulate.polynomial(200, order=2, snr_db=10, correlation=0.9, trials=200, rng=0)
    found = mo.polynomial(x, y)
    assert_rate(found.order == 2, 0.98)
    assert np.mean(unwarned(found.using, "bic").order == 2) < 0.2


@pytest.mark.parametrize("correlation", [0, 0.7])
def test_polynomial_errors_are_right(correlation):
    x, noise = simulate.polynomial(600, order=0, correlation=correlation, trials=200, rng=1)
    models = [row.at(1) for row in mo.polynomial(x, 2 + 0.05 * x + noise)]
    assert_calibrated([(m.coefficients[1] - 0.05) / m.coefficient_errors[1] for m in models])


def test_a_weighted_polynomial_is_numpys(rng):
    x, sigma = rng.uniform(-3, 8, 40), rng.uniform(0.2, 3, 40)
    y = x**2 + sigma * rng.standard_normal(40)
    model = mo.polynomial(x, y, sigma=sigma, noise="white").at(2)
    coefficients, covariance = np.polyfit(x, y, 2, w=1 / sigma, cov=True)
    assert_allclose(model.coefficients[::-1], coefficients)
    assert_allclose(model.coefficient_errors[::-1], np.sqrt(covariance.diagonal()))
    assert_allclose(model.fitted, np.polyval(coefficients, x))


@pytest.mark.parametrize("criterion", ["auto", "aic", "bic"])
@pytest.mark.parametrize("degree", range(6))
def test_an_exact_polynomial_gives_its_degree(criterion, degree):
    assert mo.polynomial(None, (np.arange(25.0) - 7) ** degree, criterion=criterion).order == degree


def test_the_degree_goes_as_far_as_the_data_needs():
    assert mo.polynomial(*simulate.polynomial(300, order=17, rng=2)).order == 17


def test_dates_serve_as_x(rng):
    days = pd.date_range("2024-01-01", periods=30)
    model = mo.polynomial(
        days, 3.0 * np.arange(30) + 0.01 * rng.standard_normal(30), time_unit="D"
    ).model
    assert model.coefficients[1] == pytest.approx(3, abs=0.01)
    assert model.predict(pd.Timestamp("2024-02-10")) == pytest.approx(120, abs=0.1)


def test_one_distinct_x_is_a_constant():
    assert_allclose(mo.polynomial([5, 5, 5, 5], [1, 2, 3, 4]).model.coefficients, [2.5])


def test_filip_has_twelve_certified_digits(data_folder):
    data, certified = (
        pd.read_csv(data_folder / "nist/filip.csv"),
        pd.read_csv(data_folder / "nist/certified.csv"),
    )
    right = certified[
        (certified.dataset == "Filip") & certified.name.str.match(r"B\d")
    ].value.to_numpy(float)
    assert_allclose(
        mo.polynomial(data.x, data.y, noise="white").at(10).coefficients, right, rtol=1e-12
    )


def test_a_regression_is_statsmodels_weighted_fit(rng):
    from statsmodels.regression.linear_model import WLS

    H, sigma = rng.standard_normal((50, 4)) + 100, rng.uniform(0.5, 2, 50)
    y = H[:, :2] @ [3, -2] + sigma * rng.standard_normal(50)
    model, theirs = (
        mo.regression(H, y, sigma=sigma).model,
        WLS(y, np.c_[np.ones(50), H[:, :2]], sigma**-2).fit(),
    )
    assert_allclose([model.intercept, *model.coefficients], theirs.params)
    assert_allclose([model.intercept_error, *model.coefficient_errors], theirs.bse)


@pytest.mark.parametrize("groups", [2, [2, 2, 2, 2], list("aabbccdd")])
def test_groups_enter_together(groups):
    found = mo.regression(*simulate.regression(100, 8, order=4, rng=3), groups=groups)
    assert (found.order, len(found.model.coefficients)) == (2, 4)


def test_a_dependent_column_is_named_and_changes_no_fit():
    H, y = simulate.regression(100, 4, order=3, rng=4)
    frame = pd.DataFrame(
        np.c_[H[:, :2], H[:, 0] - H[:, 1], H[:, 2:]], columns=["a", "b", "gap", "c", "d"]
    )
    found = doubted("dependent_columns", mo.regression, frame, y)
    assert "'gap'" in found.diagnostics[0].message
    assert_allclose(
        found.model.predict(frame[frame.columns[::-1]]), mo.regression(H, y).model.fitted
    )


def test_a_row_with_a_missing_regressor_is_left_out():
    H, y = simulate.regression(60, rng=5)
    H[9, 6] = np.nan
    assert_allclose(
        mo.regression(H, y).scores, mo.regression(np.delete(H, 9, 0), np.delete(y, 9)).scores
    )
