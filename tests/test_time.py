import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import modelorder as mo

Y = np.cos(2 * np.pi * np.arange(240) / 12) + 0.01 * np.random.default_rng(0).standard_normal(240)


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
    ],
)
def test_an_index_is_the_time_axis_and_dropped_rows_are_gaps(index, unit, frequency):
    series = pd.Series(Y, index).iloc[np.arange(240) % 17 != 5].iloc[::-1]
    model = mo.sinusoids(series, time_unit=unit).model
    assert_allclose(model.frequencies, [frequency], rtol=1e-4)
    assert_allclose(model.predict(index), Y, atol=0.05)
    assert_allclose(model.fitted, series, atol=0.05)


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
    ],
)
def test_ambiguous_sampling_is_refused_with_the_remedy(y, options, words):
    with pytest.raises(ValueError, match=words):
        mo.sinusoids(y, **options)
