import numpy as np
import pytest
from helpers import assert_calibrated, assert_rate, both_kinds, doubted, unwarned
from numpy.testing import assert_allclose

import modelorder as mo
from modelorder import simulate


@both_kinds
@pytest.mark.parametrize("n", [16, 64])
def test_false_alarms_are_near_one_per_cent(n, is_complex):
    found = unwarned(
        mo.chirp, simulate.chirp(n, order=0, is_complex=is_complex, trials=1500, rng=0), workers=-1
    )
    assert 0.002 < np.mean(found.order > 0) < 0.02


@both_kinds
@pytest.mark.parametrize(("n", "snr_db"), [(31, 9), (200, -2), (3000, -9)])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_degree_is_found(n, snr_db, order, is_complex):
    y = simulate.chirp(
        n,
        order=order,
        snr_db=snr_db + 5 * (not is_complex),
        is_complex=is_complex,
        trials=12,
        rng=order,
    )
    assert_rate(unwarned(mo.chirp, y, workers=-1).order == order, 11 / 12)


@both_kinds
def test_errors_reach_the_cramer_rao_bound_and_are_stated(is_complex):
    truth, t = np.array([1.4, 4e-3, 3e-5]), np.arange(64) - 31.5
    y = simulate.chirp(64, coefficients=truth, snr_db=12, is_complex=is_complex, trials=400, rng=1)
    models = [row.at(3) for row in unwarned(mo.chirp, y)]
    errors = np.array([model.phase_coefficients - truth for model in models])
    powers = np.vander(t, 4, increasing=True)
    bound = np.sqrt(np.linalg.inv((1 + is_complex) * 10**1.2 * powers.T @ powers).diagonal()[1:])
    assert (np.sqrt(np.mean(errors**2, axis=0)) < 1.15 * bound).all()
    assert_calibrated((errors / [model.phase_coefficient_errors for model in models])[:, 1])


def test_a_sweep_through_nyquist_is_found_in_a_short_record():
    y = simulate.chirp(31, coefficients=[0.2 * np.pi, 0.15], snr_db=12, rng=2)
    assert_allclose(mo.chirp(y, t0=-15).model.phase_coefficients, [0.2 * np.pi, 0.15], rtol=0.03)


@pytest.mark.parametrize("n", [21, 22])
def test_the_slowest_of_equal_sweeps_is_returned(n):
    t = np.arange(n) - (n - 1) / 2
    y = np.exp(1j * (2.5 * t + 2.0 * t**2 + 0.9 * t**3))
    model = mo.chirp(y).model
    assert (abs(model.phase_coefficients) <= [np.pi, np.pi / 2, np.pi / 6]).all()
    assert_allclose(model.fitted, y, atol=1e-9)


@both_kinds
def test_coefficients_are_in_the_callers_time(is_complex):
    t = 2 + np.arange(300) / 1000
    phase = 0.5 + 2 * np.pi * (-300 * t + 100 * t**2)
    model = mo.chirp(
        3 * np.exp(1j * phase) if is_complex else 7 + 3 * np.cos(phase), fs=1000, t0=2
    ).model
    assert_allclose(model.phase_coefficients, 2 * np.pi * np.array([-300, 100]))
    assert_allclose(model.instantaneous_frequency([2, 2.2]), [100, 140])
    assert_allclose(
        [model.amplitude, model.phase, model.explained, abs(model.offset)],
        [3, 0.5, 1, 7 * (not is_complex)],
        atol=1e-6,
    )


def test_bounds_widen_and_narrow_the_search():
    t = np.arange(600) - 299.5
    y = simulate.chirp(600, coefficients=[0.3, 0.05], snr_db=-6, rng=3)
    assert unwarned(mo.chirp, y).order == 0
    assert mo.chirp(y, bounds=[None, (0.04, 0.06), (-1e-7, 1e-7)]).model.phase_coefficients[
        1
    ] == pytest.approx(0.05, rel=1e-3)
    weaker = unwarned(mo.chirp, 3 * np.exp(0.5j * t) + np.exp(2j * t), bounds=[(1, 3)], max_order=1)
    assert weaker.model.phase_coefficients[0] == pytest.approx(2, abs=1e-3)


def test_a_search_too_large_is_refused():
    with pytest.raises(ValueError, match="bounds"):
        mo.chirp(np.ones(5000, complex), bounds=[None, (-1, 1), (-1, 1)])


def test_higher_degrees_are_refined_from_the_cubic():
    assert (
        mo.chirp(
            simulate.chirp(100, coefficients=[0.5, 1e-3, 2e-5, 4e-7], snr_db=20, rng=4), max_order=5
        ).order
        == 4
    )


def test_gaps_are_left_out():
    y = simulate.chirp(200, order=2, snr_db=5, rng=5)
    y[50:90] = np.nan
    assert mo.chirp(y).order == 2


@pytest.mark.parametrize(
    "extra", [0.5 * np.exp(-1j * np.arange(256)), 0.7 * np.exp(-0.01j * np.arange(256) ** 2)]
)
def test_a_second_component_is_doubted(extra):
    found = doubted("structure_left", mo.chirp, simulate.chirp(256, snr_db=15, rng=6) + 5 * extra)
    assert found.model.explained < 0.9


def test_a_second_sweep_that_passes_for_colour_is_doubted(rng):
    n = np.arange(600) - 300
    noise = rng.standard_normal((20, 600, 2)) @ [1, 1j] / 2**0.5
    y = 5 * np.exp(1j * (1.5 * n + 5e-4 * n**2)) + np.exp(1j * (-n + 1e-3 * n**2)) + noise
    assert all(found.diagnostics for found in unwarned(mo.chirp, y))
