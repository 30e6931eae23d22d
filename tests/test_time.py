import datetime
import pickle
from zoneinfo import ZoneInfo

import astropy.units as u
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from astropy.time import Time, TimeDelta
from numpy.testing import assert_allclose

import modelorder as mo

Y = np.cos(2 * np.pi * np.arange(240) / 12) + 0.01 * np.random.default_rng(0).standard_normal(240)
STEPS = np.arange(240)
KEPT = STEPS % 40 < 27
DAYS = pd.date_range("2024", periods=240)
PARIS = pd.date_range("2024", periods=240, tz="Europe/Paris")


def model_dates(calendar, freq="MS", start="0001"):
    return xr.date_range(start, periods=240, freq=freq, calendar=calendar, use_cftime=True)


@pytest.mark.parametrize(
    ("index", "unit", "frequency"),
    [
        (pd.date_range("2024-03-25", periods=240, freq="h", tz="Europe/Paris"), "D", 2),
        (pd.date_range("2024-01-01", periods=240, freq="D", tz="Europe/Paris"), "D", 1 / 12),
        (pd.date_range("2001-01-01", periods=240, freq="MS"), "Y", 1),
        (pd.date_range("2001-01-31", periods=240, freq="ME"), "Y", 1),
        (pd.period_range("2001", periods=240, freq="Q"), "Y", 1 / 3),
        (pd.date_range("1700", periods=240, freq="YS", unit="s"), "Y", 1 / 12),
        (pd.timedelta_range(0, periods=240, freq="ms"), "s", 1000 / 12),
        (pd.Index(pd.date_range("2024-01-01", periods=240).date), "D", 1 / 12),
        (pd.Index(2000 + np.arange(240) / 12), "s", 1),
        (pd.Index(2000 + STEPS / 12, dtype=object), "s", 1),
        (pd.Index(np.float32(2000 + STEPS / 365)), "s", 365 / 12),
        (pd.date_range("1700", periods=240, freq="2YS", unit="us").as_unit("ns"), "Y", 1 / 24),
        (pd.period_range("1100", periods=240, freq="M"), "Y", 1),
        (pd.date_range("2001", periods=240, freq="BME"), "Y", 1),
        (
            pd.date_range("2001", periods=240, freq="MS", tz="Europe/Paris").tz_convert("UTC"),
            "Y",
            1,
        ),
        (pd.date_range("2024-01-01 00:00:00.9999999", periods=240, freq="ns"), "ns", 1 / 12),
        (DAYS.strftime("%Y-%m-%d"), "D", 1 / 12),
        (pd.period_range("2001", periods=240, freq="M").astype(str), "Y", 1),
        (pd.date_range("2024-03-25", periods=240, freq="h", tz="Europe/Paris").astype(str), "D", 2),
        (PARIS.astype(object), "D", 1 / 12),
        (pd.CategoricalIndex(DAYS), "D", 1 / 12),
        (DAYS.astype("timestamp[us][pyarrow]"), "D", 1 / 12),
        (model_dates("noleap"), "Y", 1),
        (model_dates("standard"), "Y", 1),
        (model_dates("360_day", "D"), "Y", 30),
    ],
)
def test_an_index_is_the_time_axis_and_dropped_rows_are_gaps(index, unit, frequency):
    series = pd.Series(Y, index).iloc[np.arange(240) % 17 != 5].iloc[::-1]
    model = mo.sinusoids(series, time_unit=unit).model
    assert_allclose(model.frequencies, [frequency], rtol=1e-4)
    assert_allclose(model.predict(index), Y, atol=0.05)
    assert_allclose(model.fitted, series, atol=0.05)


@pytest.mark.parametrize(
    "dated",
    [
        pd.DataFrame({"when": PARIS, "y": Y})[KEPT],
        pd.DataFrame({"when": DAYS.date, "y": Y})[KEPT],
        pd.Series(Y, pd.MultiIndex.from_product([["station"], DAYS]))[KEPT],
        pl.DataFrame({"when": PARIS, "y": Y}).filter(KEPT),
        pl.DataFrame({"y": Y, "when": list(DAYS.strftime("%Y-%m-%d"))}).filter(KEPT).lazy(),
        pa.table({"when": PARIS, "y": Y}).filter(KEPT),
        xr.DataArray(Y, {"obs": STEPS, "taken": ("obs", DAYS)}, "obs")[KEPT],
        xr.DataArray(Y, {"time": ("obs", model_dates("noleap", "D"))}, "obs")[KEPT],
    ],
    ids=lambda dated: type(dated).__module__,
)
def test_a_date_column_level_or_coordinate_is_the_time_axis(dated):
    found, clean = mo.sinusoids(dated, time_unit="D"), mo.sinusoids(Y[KEPT], t=STEPS[KEPT])
    assert_allclose(found.scores, clean.scores)
    assert_allclose(found.model.frequencies, clean.model.frequencies)


@pytest.mark.parametrize(
    "t",
    [
        STEPS * u.day,
        (24 * STEPS) * u.h,
        Time(60000 + STEPS, format="mjd", scale="tdb"),
        TimeDelta(STEPS, format="jd"),
        STEPS.astype("M8[D]") - np.timedelta64(10**9, "D"),
        pl.Series(PARIS),
        PARIS,
        [
            datetime.datetime(2024, 1, 1, tzinfo=ZoneInfo("EET")) + datetime.timedelta(d)
            for d in range(240)
        ],
        np.array(model_dates("noleap", "D")),
    ],
    ids=lambda t: type(t).__name__,
)
def test_times_of_any_make_give_the_same_fit_and_an_epoch_of_their_own_kind(t):
    model, clean = mo.sinusoids(Y, t=t, time_unit="D").model, mo.sinusoids(Y).model
    model = pickle.loads(pickle.dumps(model))
    assert_allclose(model.frequencies, clean.frequencies)
    assert_allclose(model.predict(t[100:]), clean.fitted[100:], atol=1e-9)
    assert model.predict(model.epoch) == pytest.approx(clean.predict(clean.epoch))


def test_quantities_are_converted_to_the_records_unit():
    model = mo.sinusoids(Y, t=STEPS * u.day, band=(0.001 / u.h, 0.01 / u.h)).model
    assert_allclose(model.frequencies, [1 / 12], rtol=1e-4)
    assert_allclose(model.predict(STEPS * 24 * u.h), model.fitted)
    assert "frequency (1/d)" in repr(model)
    assert mo.sinusoids(Y, fs=12 * u.kHz, frequencies={"a": 1000 * u.Hz, "b": 2 * u.kHz}).order == 1
    assert mo.sinusoids(pd.Series(Y, DAYS), frequencies=[1 / 288] / u.h).order == 1
    assert mo.polynomial(STEPS * u.m, 2.0 * STEPS).model.predict(1 * u.km) == pytest.approx(2000)


@pytest.mark.parametrize("freq", ["MS", "ME", "QS"])
def test_a_prediction_ignores_the_other_times_asked_for(freq):
    dates = pd.date_range("2001", periods=300, freq=freq)
    model, clean = (
        mo.sinusoids(pd.Series(Y, dates[:240]), time_unit="Y").model,
        mo.sinusoids(Y).model,
    )
    assert_allclose(model.predict(dates), clean.predict(np.arange(300)), atol=1e-9)
    assert model.predict(model.epoch) == pytest.approx(clean.predict(clean.epoch))
    days = pd.date_range("2021-03-20", periods=50)
    assert_allclose([model.predict(day) for day in days], model.predict(days))
    assert (
        0 < abs(np.diff(model.predict(days))).min() < abs(np.diff(model.predict(days))).max() < 0.02
    )


@pytest.mark.parametrize(
    ("own", "asked", "words"),
    [
        (PARIS, DAYS, "no time zone"),
        (DAYS, PARIS, "a time zone"),
        (DAYS, DAYS - DAYS[0], "durations"),
        (STEPS, STEPS * u.h, "unit"),
        (STEPS * u.h, STEPS * u.m, "unit"),
        (model_dates("noleap"), model_dates("360_day"), "calendar"),
    ],
)
def test_a_prediction_at_another_kind_of_time_is_refused(own, asked, words):
    with pytest.raises((TypeError, ValueError), match=words):
        mo.sinusoids(Y, t=own).model.predict(asked)


@pytest.mark.parametrize("week", ["Mon Tue Wed Thu Fri", "Sun Mon Tue Wed Thu", "1111110"])
@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Sydney"])
def test_lags_count_working_days_in_any_week_and_zone(week, zone):
    y = mo.simulate.autoregression(600, coefficients=[0.3, 0, 0, 0, 0, 0, 0.5], rng=0)
    days = pd.bdate_range("2015", periods=600, freq="C", weekmask=week) + pd.Timedelta("10:30:00")
    closes = (
        (days - pd.Timedelta("1h") * (3 * (np.arange(600) == 77)))
        .tz_localize(zone)
        .tz_convert("UTC")
    )
    open_ = np.arange(600) % 97 != 50
    expected = mo.autoregression(np.where(open_, y, np.nan)).scores
    for dated in (pd.Series(y, closes)[open_], pl.DataFrame({"y": y, "t": closes}).filter(open_)):
        assert_allclose(mo.autoregression(dated).scores, expected)


def test_a_day_missed_by_chance_stays_a_gap():
    y, kept = Y[:12], np.arange(12) != 5
    found = mo.autoregression(
        pd.Series(y, DAYS[:12])[kept], criterion="bic", max_order=1, min_order=1
    )
    assert_allclose(
        found.scores,
        mo.autoregression(
            np.where(kept, y, np.nan), criterion="bic", max_order=1, min_order=1
        ).scores,
    )


def test_an_axis_named_time_wins_over_lead_times():
    leads = xr.DataArray(
        np.tile(Y, (20, 1)), {"step": pd.to_timedelta(STEPS[:20], "h"), "time": DAYS}
    )
    assert mo.sinusoids(leads).order.tolist() == [1] * 20


def test_names_only_order_the_samples():
    assert mo.sinusoids(pd.Series(Y, [f"sample_{i}" for i in STEPS]), fs=12).order == 1


def test_an_even_integer_index_is_sample_order():
    assert_allclose(
        mo.sinusoids(pd.Series(Y, np.arange(240) * 5 + 1900), fs=12).model.frequencies,
        [1],
        rtol=1e-4,
    )


def test_a_frames_columns_are_its_series_and_keep_their_labels():
    found = mo.sinusoids(pd.DataFrame({"tone": Y, "flat": 1.0}))
    assert found.to_frame().order.to_dict() == {"tone": 1, "flat": 0}
    assert found["tone"].order == 1


def test_xarray_finds_its_time_axis_or_takes_its_name():
    cube = xr.DataArray(
        np.tile(Y[:, None, None], (2, 3)),
        dims=("time", "y", "x"),
        coords={"time": pd.date_range("2024", periods=240)},
    )
    for options in ({}, {"axis": "time"}):
        found = mo.sinusoids(cube, time_unit="D", **options)
        assert found.shape == (2, 3)
        assert_allclose(found[1, 2].model.frequencies, [1 / 12], rtol=1e-4)


def test_the_length_of_another_argument_settles_the_axis():
    assert mo.sinusoids(np.c_[Y, Y], t=np.arange(240)).shape == (2,)
    assert mo.sinusoids(Y[:, None]).shape == ()


@pytest.mark.parametrize(
    ("y", "options", "words"),
    [
        (np.c_[Y, Y], {}, "axis=0.*axis=-1"),
        (pd.Series(Y).drop(7), {}, "astype.*to_numpy"),
        (pd.Series(Y, np.arange(240.0)), {"fs": 2}, "fs"),
        (Y, {"t": np.arange(240), "fs": 2}, "fs"),
        (Y, {"t": np.arange(240) ** 1.1}, "band"),
        (Y, {"t": np.arange(239)}, "length"),
        (Y, {"time_unit": "D"}, "time_unit"),
        (Y, {"band": (10, 20)}, "units"),
        (Y, {"sigma": -np.ones(240)}, "sigma"),
        (pd.Series(Y), {"sigma": pd.Series(np.ones(240))[::-1]}, "reindex"),
        (pd.Series(Y, DAYS.strftime("%d/%m/%Y")), {}, "to_datetime"),
        (pd.Series(Y, DAYS.strftime("%b %d")), {}, "to_datetime"),
        (pd.Series(Y, STEPS.astype(str)), {}, "convert"),
        (pd.Series(Y, pd.Index(STEPS, dtype=object))[KEPT], {}, "astype"),
        (pd.Series(Y, pd.MultiIndex.from_product([["a", "b"], DAYS[:120]])), {}, "levels"),
        (pd.DataFrame({"y": Y, "from": DAYS, "to": DAYS}), {}, "'from', 'to'"),
        (xr.DataArray(Y, {"a": ("obs", DAYS), "b": ("obs", DAYS)}, "obs"), {}, "one time"),
        (xr.DataArray(np.c_[Y, Y], {"start": DAYS, "end": DAYS[:2]}), {}, "axis"),
        (Y, {"t": [*DAYS[:100], *PARIS[100:]]}, "zone"),
        (Y, {"band": (0 * u.Hz, 0.2 * u.Hz)}, "unit"),
    ],
)
def test_ambiguous_sampling_is_refused_with_the_remedy(y, options, words):
    with pytest.raises(ValueError, match=words):
        mo.sinusoids(y, **options)
