"""What the default rule for sinusoids calls a line, a resonance or background."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_calibrated, assert_clear, assert_rate, both_kinds, doubted, unwarned
from numpy.testing import assert_allclose
from scipy import signal

import modelorder as mo
from modelorder import simulate

N = np.arange(1024)
TAU = 2 * np.pi


def band_noise(rng, centre, width, order=1, shape=()):
    band = signal.butter(
        order, [centre - width / 2, centre + width / 2], "band", fs=1, output="sos"
    )
    return signal.sosfilt(band, rng.standard_normal((*shape, 3 * len(N))))[..., -len(N) :]


@pytest.mark.parametrize("order", [1, 4], ids=["round", "steep"])
def test_a_random_peak_is_a_resonance_and_no_line(rng, order):
    peak = 20 * band_noise(rng, 0.2, 0.025, order, (20,))
    models = [row.model for row in mo.sinusoids(peak + rng.standard_normal(peak.shape), fs=10)]
    assert_rate([len(m.frequencies) == 0 and len(m.resonances.shares) == 1 for m in models], 0.9)
    frequency, width, share = np.median([[part[0] for part in m.resonances] for m in models], 0)
    assert frequency == pytest.approx(2, abs=0.02)
    assert width == pytest.approx(0.25, rel=0.3)
    assert share == pytest.approx(peak.var() / (peak.var() + 1), abs=0.08)


def test_a_resonance_is_found_on_uneven_times(rng):
    t = np.sort(rng.uniform(0, 1000, 1000))
    lags = t[:, None] - t
    root = np.linalg.cholesky(9 * np.exp(-abs(lags) / 12) * np.cos(lags) + np.eye(1000))
    model = mo.sinusoids(root @ rng.standard_normal(1000), t=t, band=(0, 0.5)).model
    assert len(model.frequencies) == 0
    assert model.resonances.frequencies[0] == pytest.approx(1 / TAU, abs=0.01)


@pytest.mark.parametrize("frequency", [0.25, 0.499])
def test_a_complex_resonance_may_straddle_nyquist(rng, frequency):
    hiss = simulate.sinusoids(4096, order=0, is_complex=True, rng=rng)
    peaks = mo.sinusoids(signal.lfilter([1], [1, -0.95 * np.exp(1j * TAU * frequency)], hiss))
    frequencies, _, shares = peaks.model.resonances
    assert_allclose(frequencies % 1, [frequency], atol=0.003)
    assert shares[0] > 0.9


def test_the_shares_of_the_variance_are_reported(rng):
    y = 2 * np.cos(0.3 * N) + 5 * band_noise(rng, 0.3, 0.03) + rng.standard_normal(1024)
    model = mo.sinusoids(y).model
    assert model.explained == pytest.approx(2 / y.var(), abs=0.03)
    assert "% is in lines" in repr(model)
    assert "resonance  " in repr(model)


def test_a_wandering_line_is_one_line_that_predict_reproduces(rng):
    walk = rng.standard_normal(1024).cumsum()
    line = 10 * np.cos(TAU * np.cumsum(0.2 + 2e-3 * (walk - walk.mean()) / walk.std()))
    found = doubted("drifting_line", mo.sinusoids, line + rng.standard_normal(1024))
    assert list(found.model.shaped) == [True]
    assert found.model.amplitudes[0] == pytest.approx(10, rel=0.03)
    assert np.std(found.model.predict(N) - line) < 0.4


@pytest.mark.parametrize(
    "line",
    [
        np.cos(0.9 * N + 1.5 * (N > 400)),
        np.cos(0.9 * N) * (N % 300 < 100),
        np.cos(0.7 * N + TAU * 25 * (N / 1024) ** 2),
    ],
    ids=["jump", "bursts", "sweep"],
)
def test_a_broken_or_sweeping_line_is_one_line(rng, line):
    model = doubted("drifting_line", mo.sinusoids, line + 0.03 * rng.standard_normal(1024)).model
    assert_allclose(model.amplitudes, [1], rtol=0.02)
    assert model.residuals.std() < 0.035


def test_a_line_just_off_its_known_frequency_keeps_its_name(rng):
    y = np.cos(TAU * 0.10002 * N) + 0.01 * rng.standard_normal((10, 1024))
    found = unwarned(mo.sinusoids, y, frequencies={"hum": 0.1, "other": 0.2})
    assert {row.model.names for row in found} == {("hum",)}


def test_a_close_pair_stays_two(rng):
    phases = TAU * rng.random((30, 2, 1))
    y = np.cos(TAU * np.outer([0.2, 0.2 + 0.7 / 1024], N) + phases).sum(1)
    assert_rate(unwarned(mo.sinusoids, 3 * y + rng.standard_normal(y.shape)).order == 2, 0.9)


@pytest.mark.parametrize("n", [8, 9, 12, 17])
def test_three_strong_targets_in_a_few_samples(rng, n):
    waves = np.exp(1j * TAU * (np.outer([0.21, 0.5, 0.79], np.arange(n)) + rng.random((30, 3, 1))))
    noise = simulate.sinusoids(n, order=0, is_complex=True, trials=30, rng=rng)
    assert_rate(unwarned(mo.sinusoids, 300 * waves.sum(1) + noise, axis=1).order == 3, 0.9)


def test_a_clean_part_of_a_cycle_is_a_line_and_a_noisy_hump_is_not(rng):
    u, noise = np.linspace(0, 1, 100), rng.standard_normal((40, 100))
    assert_rate(mo.sinusoids(np.sin(TAU * (0.4 * u + 0.1)) + 1e-3 * noise).order == 1, 0.95)
    assert_rate(mo.sinusoids(4 * np.exp(-(((u - 0.5) / 0.2) ** 2)) + noise).order == 0, 0.95)


@pytest.mark.parametrize("step", [1, 0.01])
def test_rounding_error_holds_no_lines(step):
    assert mo.sinusoids(step * np.round(5000 * np.cos(TAU * 0.125 * N + 1))).order == 1


def test_probabilities_come_from_fits_that_were_made(rng):
    found = mo.sinusoids(np.cos(0.5 * N) + 0.2 * np.cos(N) + rng.standard_normal(1024))
    assert np.isfinite(found.scores[[found.order - 1, found.order + 1]]).all()
    assert found.scores.argmin() == found.order


def test_extra_scatter_is_added_to_stated_errors(rng):
    t, sigma = np.sort(rng.uniform(0, 400, 400)), rng.uniform(0.05, 3, 400)
    y = np.cos(t) + np.hypot(sigma, 1) * rng.standard_normal((60, 400))
    found = unwarned(mo.sinusoids, y, t=t, sigma=sigma, band=(0, 1))
    assert_rate(found.order == 1, 0.95)
    models = [row.model for row in found if row.order == 1]
    assert np.median([m.scatter for m in models]) == pytest.approx(1, rel=0.1)
    assert_calibrated([(m.amplitudes - 1) / m.amplitude_errors for m in models])


def test_the_edge_of_the_band_changes_no_score(rng):
    t = np.sort(rng.uniform(0, 100, 80))
    y = np.cos(2 * t) + 0.7 * rng.standard_normal(80)
    least = [mo.sinusoids(y, t=t, band=(0, top)).scores.min() for top in (0.5, 2, 20)]
    assert_allclose(least, least[0], atol=1e-3)


@both_kinds
@pytest.mark.parametrize("criterion", ["auto", "map"])
def test_groups_and_covariates_are_fitted(rng, is_complex, criterion):
    groups = pd.Series(rng.choice(["a", "b", None], 1024, p=[0.6, 0.39, 0.01]))
    covariates = pd.DataFrame({"heat": 300 + rng.standard_normal(1024)})
    y = simulate.sinusoids(1024, order=1, snr_db=0, is_complex=is_complex, rng=rng)
    y = y + 50 * (groups == "b").to_numpy() + 7 * covariates.heat.to_numpy()
    model = mo.sinusoids(y, groups=groups, covariates=covariates, criterion=criterion).model
    assert len(model.frequencies) == 1
    assert model.group_offsets["b"] - model.group_offsets["a"] == pytest.approx(50, abs=0.3)
    assert model.covariate_coefficients["heat"] == pytest.approx(7, abs=0.15)
    assert np.nanstd(model.residuals) == pytest.approx(1, abs=0.1)
    assert (np.isnan(model.residuals) == groups.isna()).all()


def test_a_group_with_no_samples_has_no_offset(rng):
    groups = N % 3
    y = np.where(groups, np.cos(N) + 5 * groups + 0.1 * rng.standard_normal(1024), np.nan)
    model = mo.sinusoids(y, groups=groups).model
    assert_allclose(list(model.group_offsets.values()), [np.nan, 0, 5], atol=0.03)
    assert model.offset == pytest.approx(5, abs=0.03)
    assert np.isnan(model.scatter[0])


def test_a_quiet_group_without_the_line_does_not_hide_it(rng):
    y = np.where(N < 100, 0.05, 0.2) * rng.standard_normal((10, 1024)) + (N >= 100) * np.cos(N)
    assert_rate(unwarned(mo.sinusoids, y, groups=N < 100).order == 1, 1)


@pytest.mark.parametrize(
    "options",
    [{"groups": N[:-1] % 2}, {"groups": N}, {"groups": "a"}, {"covariates": np.ones((5, 2))}],
)
def test_bad_groups_and_covariates_are_refused(options):
    with pytest.raises(ValueError, match=";") as caught:
        mo.sinusoids(np.cos(N), **options)
    assert_clear(caught.value, *options)


def test_decays_may_start_late(rng):
    since = np.maximum(N - 100, 0)
    ring = (N >= 100) * 30 * np.exp(-since / 80) * np.cos(0.7 * since + 0.4)
    found = mo.sinusoids(ring + rng.standard_normal((60, 1024)), fs=100, damped=True)
    models = [row.model for row in found if row.order == 1]
    assert_rate([m.onset == pytest.approx(1) for m in models], 0.95)
    assert_calibrated([(m.initial_amplitudes - 30) / m.initial_amplitude_errors for m in models])
    assert_calibrated([(m.initial_phases - 0.4) / m.initial_phase_errors for m in models])
    assert models[0].residuals.std() < 1.1
    assert "initial amplitude" in repr(models[0])


@pytest.mark.parametrize(
    "line", [np.exp(3 * N / 1024) * np.cos(0.6 * N), np.exp(-N / 500) * np.sin(0.01 * N)]
)
def test_a_quiet_start_is_not_always_before_the_onset(rng, line):
    model = mo.sinusoids(line + 0.02 * rng.standard_normal(1024), damped=True).model
    assert model.onset == 0
    assert_allclose(model.initial_amplitudes, [1], rtol=0.02)


@pytest.mark.parametrize("window", [np.exp(-3 * N / 1024), N < 512], ids=["broadened", "padded"])
def test_a_processed_decay_keeps_its_count(rng, window):
    y = 30 * np.exp(np.outer(N, [0.5j - 0.01, 1.1j - 0.02])).sum(1)
    y += simulate.sinusoids(1024, order=0, is_complex=True, rng=rng)
    assert unwarned(mo.sinusoids, window * y, damped=True).order == 2


def test_decays_need_not_oscillate(rng):
    y = np.exp(-N / 250) + 2 * np.exp(-N / 30) + 0.003 * rng.standard_normal(1024)
    model = mo.sinusoids(y, damped=True).model
    assert_allclose(model.frequencies, [0, 0])
    assert_allclose(np.sort(model.initial_amplitudes), [1, 2], rtol=0.02)


def test_a_gaussian_decay_with_spoilt_first_samples_is_one_line(rng):
    y = 1000 * np.exp(0.4j * N - (N / 200) ** 2)
    y[:3] *= [0.6, 1.1, 0.97]
    noise = simulate.sinusoids(1024, order=0, is_complex=True, rng=rng)
    model = unwarned(mo.sinusoids, y + noise, damped=True).model
    assert_allclose(model.initial_amplitudes, [1000], rtol=0.01)


def test_hundreds_of_lines_on_uneven_times_have_true_errors(rng):
    t = np.sort(rng.uniform(0, 8000, 8000))
    truth = (np.arange(150) + 1 + 0.8 * rng.random(150)) / 310
    y = np.cos(TAU * (np.outer(t, truth) + rng.random(150))) @ rng.uniform(0.3, 3, 150)
    model = mo.sinusoids(y + rng.standard_normal(8000), t=t, band=(0, 0.5)).model
    nearest = abs(model.frequencies[:, None] - truth).argmin(0)
    assert len(set(nearest)) == 150 >= len(model.frequencies) - 1
    assert_calibrated((model.frequencies[nearest] - truth) / model.frequency_errors[nearest])


def test_vague_frequencies_are_given_no_relation(rng):
    n = np.arange(40)
    y = 3 * np.cos(0.5 * n) + 1.5 * np.cos(1.02 * n) + rng.standard_normal(40)
    assert mo.sinusoids(y).model.relations == ("f1", "f2")


def test_progress_counts_the_lines_of_one_record(capsys):
    mo.sinusoids(simulate.sinusoids(512, order=7, rng=0), progress=True)
    assert "7 lines" in capsys.readouterr().err


def test_red_noise_is_no_chirp_and_hides_none():
    noise = simulate.sinusoids(300, order=0, correlation=0.9, trials=40, rng=0)
    assert_rate(unwarned(mo.chirp, noise).order == 0, 0.95)
    sweep = 0.5 * noise.std() * np.cos(TAU * (0.2 * N[:300] + 3e-4 * N[:300] ** 2))
    assert_rate(unwarned(mo.chirp, noise + sweep).order == 2, 0.9)
