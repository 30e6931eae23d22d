"""Holds the core to its plain NumPy twin. test_runtime.py repeats this on every instruction set."""

import numpy as np
import pytest
from helpers import both_kinds, unwarned
from numpy.testing import assert_allclose

import modelorder as mo
from modelorder import reference, simulate
from modelorder.criteria import BYY, score

SERIES_CRITERIA = ["aic", "aicc", "bic", "caic", "hqc", "map", "map-hessian"]
READINGS = [
    BYY(variant, form)
    for variant in ("o", "p", "ph")
    for form in ("repaired", "nearest", "literal")
]


def assert_same_scores(found, evidence, tolerance=1e-6):
    for name in SERIES_CRITERIA:
        assert_allclose(
            unwarned(found.using, name).scores,
            score(name, evidence),
            atol=tolerance,
            rtol=0,
            err_msg=name,
        )


@both_kinds
@pytest.mark.parametrize("n", [24, 101, 1000])
@pytest.mark.parametrize("constant", [True, False])
def test_sinusoids(n, constant, is_complex):
    y = simulate.sinusoids(
        n, frequencies=[0.11, 0.23, 0.37], snr_db=[20, 15, 10], is_complex=is_complex, rng=n
    )
    found = unwarned(mo.sinusoids, y, criterion="map", max_order=3, trend=0 if constant else None)
    assert_same_scores(found, reference.sinusoids(y, 3, constant), 5e-3)


def test_integrated_criterion():
    y = simulate.sinusoids(120, order=2, snr_db=3, rng=1)
    found = mo.sinusoids(y, criterion="map-integrated", max_order=4)
    slow = reference.integrated_scores(y, [found.at(k).frequencies for k in range(5)])
    assert_allclose(np.diff(found.scores), np.diff(slow), atol=1e-4)


@both_kinds
def test_known_frequencies(is_complex):
    frequencies = [0.3, 0.1, 0.103, 0.45]
    y = simulate.sinusoids(90, frequencies=frequencies[:2], is_complex=is_complex, rng=2)
    found = unwarned(mo.sinusoids, y, frequencies=frequencies, criterion="map")
    assert_same_scores(found, reference.known_sinusoids(y, frequencies))


@both_kinds
@pytest.mark.parametrize("n", [30, 5000])
@pytest.mark.parametrize("lowest", [-1, 0])
def test_polynomial(rng, n, lowest, is_complex):
    x = np.sort(rng.uniform(3, 9, n))
    y = x**2 + rng.standard_normal(n) + (1j * rng.standard_normal(n) if is_complex else 0)
    found = mo.polynomial(x, y, criterion="map", min_order=lowest, max_order=6)
    assert_same_scores(found, reference.polynomial(x, y, 6, lowest))


@both_kinds
@pytest.mark.parametrize("n", [20, 1300])
@pytest.mark.parametrize("intercept", [True, False])
def test_regression(rng, n, intercept, is_complex):
    H = (rng.standard_normal((n, 5)) + 2) * [1, 100, 0.01, 1, 7]
    H = H + 1j * H[::-1] ** 2 if is_complex else H
    y = H[:, 0] + rng.standard_normal(n)
    assert_same_scores(
        mo.regression(H, y, intercept=intercept), reference.regression(H, y, intercept)
    )


@both_kinds
@pytest.mark.parametrize("constant", [True, False])
@pytest.mark.parametrize("noise", [1, 1e-6], ids=["by lag products", "by reflections"])
def test_autoregression(constant, noise, is_complex):
    y = noise * simulate.autoregression(1500, order=3, is_complex=is_complex, rng=3) + np.sin(
        np.arange(1500)
    )
    found = unwarned(
        mo.autoregression, y, criterion="bic", max_order=7, trend=0 if constant else None
    )
    assert_same_scores(found, reference.autoregression(y, 7, constant), 1e-4)


@pytest.mark.parametrize(("order", "snr_db"), [(0, 0), (1, 6), (2, 0), (3, 6)])
def test_chirp(order, snr_db):
    y = simulate.chirp(18, order=order, snr_db=snr_db, rng=order)
    assert_same_scores(unwarned(mo.chirp, y), reference.chirp(y), 5e-3)


@both_kinds
@pytest.mark.parametrize("shape", [(40, 9), (300, 30), (500, 110)])
@pytest.mark.parametrize(
    "criterion", ["dnll", "aic", "aicc", "bic", "caic", "hqc", "minka", "vb", *READINGS], ids=str
)
def test_rank(criterion, shape, is_complex):
    X = simulate.rank(*shape, order=3, snr_db=[12, 8, 4], is_complex=is_complex, rng=4)
    found = unwarned(mo.rank, X, criterion=criterion, max_order=6)
    slow = reference.rank_scores(X, criterion, 6, center=not is_complex)
    assert_allclose(found.scores, slow[found.candidates], atol=1e-5, rtol=0)


@both_kinds
def test_rank_of_a_wide_table(is_complex):
    X = simulate.rank(12, 40, order=2, snr_db=15, is_complex=is_complex, rng=5)
    found = mo.rank(X, criterion="bic", max_order=5)
    assert_allclose(found.scores, reference.rank_scores(X, "bic", 5, center=not is_complex))


@both_kinds
@pytest.mark.parametrize("n", [2, 3, 8, 15, 24, 25, 70])
def test_lane_eigenvalues_survive_ties_and_zeros(rng, n, is_complex):
    turn = np.linalg.qr(
        rng.standard_normal((n, n)) + (1j * rng.standard_normal((n, n)) if is_complex else 0)
    )[0]
    spectra = [
        np.ones(n),
        np.arange(n, 0.0, -1),
        1 + (np.arange(n) < n / 2),
        np.geomspace(1, 1e-6, n),
    ]
    matrices = [
        basis * values @ basis.conj().T
        for values in spectra
        for basis in (np.eye(n), np.eye(n)[::-1], turn)
    ]
    found = unwarned(
        mo.rank,
        cov=np.array(matrices),
        n_samples=1000,
        criterion="eigenvalue-ratio",
        max_order=n - 1,
    )
    expected = np.repeat([values[:-1] / values[1:] for values in spectra], 3, axis=0)
    assert_allclose(found.scores[:, 1:], expected, rtol=1e-8)


@both_kinds
def test_plain_em_reaches_the_fitted_model(is_complex):
    X = simulate.rank(200, 6, order=2, snr_db=[6, 2], is_complex=is_complex, rng=6)
    U, powers, noise = reference.factor_em(np.cov(X.T), 2)
    model = mo.rank(X, criterion="bic", center=True, solver="em").at(2)
    assert_allclose(
        U * powers @ U.conj().T,
        model.components.T * model.powers @ model.components.conj(),
        atol=1e-6,
    )
    assert noise == pytest.approx(model.noise_variance)
