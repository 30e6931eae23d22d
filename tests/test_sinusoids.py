import numpy as np
import pandas as pd
import pytest
from helpers import assert_calibrated, assert_rate, both_kinds, doubted, unwarned
from numpy.testing import assert_allclose
from scipy import signal

import modelorder as mo
from modelorder import simulate

N = np.arange(400)


@pytest.fixture
def two_tones(rng):
    return (
        np.cos(2 * np.pi * 0.05 * N)
        + 0.5 * np.cos(2 * np.pi * 0.12 * N + 1)
        + 0.1 * rng.standard_normal(400)
    )


def assert_lines(found, frequencies, tolerance=3e-4):
    assert_allclose(found.model.frequencies, frequencies, atol=tolerance)


@both_kinds
@pytest.mark.parametrize("correlation", [0, 0.9])
def test_pure_noise_selects_order_zero(is_complex, correlation):
    y = simulate.sinusoids(
        200, order=0, correlation=correlation, is_complex=is_complex, trials=400, rng=0
    )
    assert_rate(unwarned(mo.sinusoids, y).order == 0, 0.985)


def test_flicker_noise_holds_no_tones(rng):
    shaped = np.fft.rfft(rng.standard_normal((60, 8192))) / np.sqrt(np.arange(1, 4098))
    assert_rate(unwarned(mo.sinusoids, np.fft.irfft(shaped)[:, :4096]).order == 0, 0.96)


@pytest.mark.parametrize(("n", "order", "snr_db"), [(64, 12, 15), (1024, 80, -2), (4096, 300, -8)])
def test_a_dense_comb_is_found(n, order, snr_db):
    assert (
        unwarned(mo.sinusoids, simulate.sinusoids(n, order=order, snr_db=snr_db, rng=1)).order
        == order
    )


@both_kinds
def test_the_lines_reproduce_the_fit(is_complex):
    y = 7 + simulate.sinusoids(300, snr_db=[20, 10, 0], is_complex=is_complex, rng=2)
    model = mo.sinusoids(y, fs=50).model
    s = np.arange(300)[:, None] / 50 - model.epoch
    lines = (
        model.amplitudes * np.exp(1j * (2 * np.pi * model.frequencies * s + model.phases))
    ).sum(1)
    assert_allclose(model.offset + (lines if is_complex else lines.real), model.fitted, atol=1e-9)
    assert_allclose(model.fitted + model.residuals, y)
    assert model.epoch == pytest.approx(299 / 100)
    assert list(model.amplitudes) == sorted(model.amplitudes, reverse=True)


@pytest.mark.parametrize("correlation", [0, 0.8])
@pytest.mark.parametrize("missing", [0, 0.02, 0.3])
def test_standard_errors_are_right(rng, correlation, missing):
    y = simulate.sinusoids(400, order=0, correlation=correlation, trials=150, rng=rng) + 2 * np.cos(
        0.7 * (N - 199.5) + 1
    )
    y[rng.random(y.shape) < missing] = np.nan
    models = [row.model for row in unwarned(mo.sinusoids, y) if row.order == 1]
    assert len(models) > 140
    assert_calibrated([(m.frequencies - 0.7 / (2 * np.pi)) / m.frequency_errors for m in models])
    assert_calibrated([(m.amplitudes - 2) / m.amplitude_errors for m in models])
    assert_calibrated([(m.phases - 1) / m.phase_errors for m in models])


def test_no_fit_is_worse_than_the_order_below(two_tones):
    found = unwarned(mo.sinusoids, two_tones, criterion=lambda evidence: -evidence.log_likelihood)
    assert len(found.candidates) == 21
    assert (np.diff(found.scores) <= 0).all()


def test_named_criteria_stop_five_orders_past_their_best(two_tones):
    assert mo.sinusoids(two_tones, criterion="map").candidates[-1] == 7


def test_noise_free_tones_are_exact():
    assert_lines(
        mo.sinusoids(3 * np.cos(0.2 * np.pi * N) + np.cos(0.201 * np.pi * N + 2)),
        [0.1, 0.1005],
        1e-10,
    )


@pytest.mark.parametrize("y", [np.zeros(50), np.full(50, 0.1), 3.0 * N, np.zeros(50, complex)])
def test_a_trend_alone_is_order_zero(y):
    found = mo.sinusoids(y)
    assert found.order == 0
    assert_allclose(found.model.fitted, y, atol=1e-9)


def test_a_steep_trend_is_no_tone(two_tones):
    assert_lines(mo.sinusoids(two_tones + np.exp(N / 80)), [0.05, 0.12])


@pytest.mark.parametrize("criterion", ["auto", "map"])
def test_a_line_outside_the_band_does_not_leak(two_tones, criterion):
    found = mo.sinusoids(two_tones + 1e3 * np.cos(0.8 * N), band=(0, 0.125), criterion=criterion)
    assert_lines(found, [0.05, 0.12])
    assert found.model.residuals.std() < 0.11


@pytest.mark.parametrize("criterion", ["auto", "map"])
def test_dynamic_range_drops_faint_lines(two_tones, criterion):
    assert_lines(unwarned(mo.sinusoids, two_tones, dynamic_range=3, criterion=criterion), [0.05])


def test_bounds_on_the_order_are_honoured(two_tones):
    assert_lines(doubted("at_max_order", mo.sinusoids, two_tones, max_order=1), [0.05])
    assert mo.sinusoids(two_tones, max_order=2).order == 2
    assert len(mo.sinusoids(two_tones, min_order=4).model.frequencies) == 4


def test_times_may_be_unsorted_and_repeated(rng):
    t = rng.permutation(np.r_[N, N[::3]]) / 10 + 1.7e9
    y = np.cos(np.pi * (t - 1.7e9)) + 0.1 * rng.standard_normal(len(t))
    found = mo.sinusoids(y, t=t)
    assert_lines(found, [0.5])
    assert found.model.residuals.std() < 0.11


def test_sigma_weights_samples_up_to_a_factor(rng):
    t, sigma = np.sort(rng.uniform(0, 100, 200)), rng.choice([0.1, 10], 200)
    y = 0.2 * np.cos(2 * np.pi * 1.7 * t) + sigma * rng.standard_normal(200)
    found = mo.sinusoids(y, t=t, sigma=sigma, band=(0, 3))
    assert_lines(found, [1.7], 3e-3)
    assert_allclose(
        mo.sinusoids(y, t=t, sigma=sigma / 50, band=(0, 3)).model.frequency_errors,
        found.model.frequency_errors,
        rtol=1e-4,
    )


def test_an_alias_that_fits_as_well_is_named(rng):
    t = np.sort(rng.choice(300, 100, replace=False) + rng.normal(0, 0.004, 100))
    y = np.cos(2 * np.pi * 0.31 * t) + 0.5 * rng.standard_normal(100)
    found = doubted("alias", mo.sinusoids, y, t=t, band=(0, 0.9))
    assert "0.69" in found.diagnostics[0].message or "0.68" in found.diagnostics[0].message
    assert found.order == 1


@both_kinds
def test_damped_lines_have_rates_and_errors(is_complex):
    line = 20 * np.exp((0.9j - 0.02) * N)
    y = simulate.sinusoids(400, order=0, is_complex=is_complex, trials=100, rng=3) + (
        line if is_complex else line.real
    )
    models = [row.model for row in mo.sinusoids(y, damped=True) if row.order == 1]
    assert_calibrated([(m.dampings - 0.02) / m.damping_errors for m in models])
    assert_calibrated(
        [(m.damping_ratios - 0.02 / np.hypot(0.02, 0.9)) / m.damping_ratio_errors for m in models]
    )
    assert np.mean([m.initial_amplitudes for m in models]) == pytest.approx(20, rel=0.01)


@pytest.mark.parametrize(
    "line",
    [
        np.exp(-N / 50) * np.cos(N),
        np.cos(N + 3 * np.pi * (N / 400) ** 2),
        (1 + N / 800) * np.cos(N) / 1.5,
    ],
    ids=["decay", "sweep", "ramp"],
)
def test_a_drifting_line_is_reported_once(rng, line):
    found = doubted("drifting_line", mo.sinusoids, line + 0.02 * rng.standard_normal(400))
    assert found.order == 1
    assert found.model.amplitudes[0] < 1.05
    assert "damped=True" in found.diagnostics[0].message


def test_wild_samples_are_set_aside_and_named(two_tones):
    two_tones[[17, 200, 201]] = 999
    found = doubted("wild_samples", mo.sinusoids, two_tones)
    assert_lines(found, [0.05, 0.12])
    assert list(found.model.wild_samples) == [17, 200, 201]


def test_the_start_of_a_decay_is_not_wild(rng):
    assert (
        mo.sinusoids(
            100 * np.exp(-N / 5) * np.cos(N) + 0.1 * rng.standard_normal(400), damped=True
        ).order
        == 1
    )


def test_harmonics_and_sums_are_labelled(rng):
    a, b = 0.5, 0.21
    y = sum(
        size * np.cos(w * N) for size, w in [(5, a), (4, b), (3, 2 * a), (2, a + b), (1, a - b)]
    )
    model = mo.sinusoids(y + 0.1 * rng.standard_normal(400)).model
    assert model.relations == ("f1", "f2", "2 f1", "f1 + f2", "f1 - f2")
    assert "2 independent frequencies, 5 lines" in repr(model)


def test_known_frequencies_are_picked_by_name(two_tones):
    known = {"absent": 0.3, "weak": 0.12, "also absent": 0.2, "strong": 0.05}
    assert mo.sinusoids(two_tones, frequencies=known).model.names == ("strong", "weak")
    assert mo.sinusoids(two_tones, frequencies=known, criterion="map").order == 4


def test_an_unresolved_pair_of_known_frequencies_is_doubted(two_tones):
    found = doubted(
        "unresolved", mo.sinusoids, two_tones, frequencies={"a": 0.05, "b": 0.0503, "c": 0.12}
    )
    assert "a from b" in found.diagnostics[0].message


def test_co2_has_a_yearly_cycle_and_its_harmonics():
    from statsmodels.datasets import co2

    found = unwarned(mo.sinusoids, co2.load_pandas().data.co2, time_unit="Y")
    assert_allclose(found.model.frequencies[:3], [1, 2, 3], atol=0.01)
    assert found.order <= 5


def test_a_year_of_tide_has_each_main_line_once(data_folder):
    level = pd.read_csv(
        data_folder / "tide_honolulu_2010.csv", index_col="time", parse_dates=True
    ).level_mm
    periods = 1 / unwarned(mo.sinusoids, level, time_unit="h").model.frequencies
    assert_allclose(periods[:7], [12.421, 23.934, 25.819, 12.0, 24.066, 12.658, 11.967], atol=0.005)


def test_filtered_noise_has_no_lines(rng):
    noise = signal.lfilter(*signal.ellip(6, 0.1, 60, 0.8), rng.standard_normal((100, 1500)))
    assert_rate(unwarned(mo.sinusoids, noise[:, 500:]).order == 0, 0.96)


def test_the_lobes_of_a_moving_average_are_not_lines(rng):
    noise = signal.lfilter(np.ones(10), 1, rng.standard_normal((300, 266)))
    assert_rate(unwarned(mo.sinusoids, noise[:, 10:]).order == 0, 0.95)


def test_a_line_beyond_the_band_leaves_no_alias_in_jittered_times(rng):
    for _ in range(10):
        t = np.sort(rng.choice(600, 150, replace=False) + rng.normal(0, 0.1, 150))
        y = 10 * np.cos(2 * np.pi * 1.31 * t) + rng.standard_normal(150)
        assert mo.sinusoids(y, t=t, band=(0, 0.5)).order == 0


def test_a_tone_that_is_switched_on_is_one_line(rng):
    steps = np.arange(1000)
    y = np.cos(0.6 * steps) * (steps > 400) + 0.1 * rng.standard_normal(1000)
    assert doubted("drifting_line", mo.sinusoids, y).order == 1


def test_an_unlisted_line_does_not_hide_a_known_one(rng):
    y = np.cos(2 * np.pi * 0.11 * N) + 30 * np.cos(2 * np.pi * 0.2035 * N)
    found = mo.sinusoids(y + 0.2 * rng.standard_normal(400), frequencies=[0.11, 0.22, 0.33])
    assert list(found.model.frequencies) == [0.11]


@both_kinds
def test_map_goes_on_through_many_equal_tones(is_complex):
    y = simulate.sinusoids(256, order=20, snr_db=27, is_complex=is_complex, trials=10, rng=0)
    assert_rate(mo.sinusoids(y, criterion="map").order == 20, 1)


@pytest.mark.parametrize(("n", "rate"), [(16, 0.85), (256, 0.99)])
def test_map_stops_short_of_saturation_on_noise(n, rate):
    noise = simulate.sinusoids(n, order=0, trials=400, rng=0)
    assert_rate(unwarned(mo.sinusoids, noise, criterion="map").order == 0, rate)


@pytest.mark.parametrize("criterion", ["auto", "bic"])
def test_a_known_tone_at_nyquist_has_its_amplitude(rng, criterion):
    y = (-1.0) ** np.arange(240) + 0.1 * rng.standard_normal(240)
    model = mo.sinusoids(y, fs=0.3, frequencies=[0.15], criterion=criterion).model
    assert model.amplitudes[0] == pytest.approx(1, abs=0.03)
    assert model.amplitude_errors[0] == pytest.approx(0.1 / np.sqrt(240), rel=0.2)


@pytest.mark.parametrize("frequency", [0.2, 0.5])
def test_a_drifting_complex_line_is_one_even_across_nyquist(frequency):
    u = np.linspace(-0.5, 0.5, 512)
    line = 10 * np.exp(2j * np.pi * (frequency * np.arange(512) + u**2))
    noise = simulate.sinusoids(512, order=0, is_complex=True, trials=20, rng=0)
    assert_rate(unwarned(mo.sinusoids, line + noise).order == 1, 0.95)
