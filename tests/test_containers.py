"""Masks, units, labels and rounding, in each kind of container that has them."""

import astropy.units as u
import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from astropy.table import MaskedColumn, QTable
from helpers import unwarned
from numpy.testing import assert_allclose, assert_array_equal

import modelorder as mo
from modelorder import simulate
from modelorder._native import core
from modelorder.sklearn import AutoPCA

Y = simulate.sinusoids(240, order=1, snr_db=20, rng=0)
HIDDEN = np.arange(240) % 40 > 26
MASKED = np.ma.masked_array(np.where(HIDDEN, -999, Y), HIDDEN)
X = simulate.rank(240, 20, order=2, snr_db=15, rng=0)
NAMES, DAYS = [f"c{j}" for j in range(20)], pd.date_range("2024", periods=240)
MAKES = {
    "pandas": lambda columns: pd.DataFrame(columns),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow batch": pa.record_batch,
    "xarray": lambda columns: xr.DataArray(
        np.transpose(list(columns.values())), {"channel": list(columns)}, ("row", "channel")
    ),
}
every_make = pytest.mark.parametrize("make", MAKES.values(), ids=MAKES)
COLUMNS = dict(zip(NAMES, X.T, strict=True))
REVERSED = dict(reversed(COLUMNS.items()))


@pytest.mark.parametrize(
    "y",
    [
        MaskedColumn(MASKED, unit="Jy"),
        QTable({"flux": MaskedColumn(MASKED, unit="Jy")})["flux"],
        da.from_array(MASKED, chunks=50),
        xr.DataArray(da.from_array(MASKED, chunks=50)),
        xr.DataArray(MASKED.data, attrs={"_FillValue": -999}),
        pl.Series(MASKED.tolist()),
        pa.array(MASKED),
        pa.chunked_array([MASKED[:9], MASKED[9:]]),
        list(MASKED),
        [[MASKED]],
    ],
    ids=lambda y: type(y).__name__,
)
def test_no_mask_is_dropped(y):
    assert_array_equal(mo.sinusoids(y).scores.ravel(), mo.sinusoids(MASKED.filled(np.nan)).scores)


@pytest.mark.filterwarnings("ignore:numpy.ndarray size changed", "ignore::DeprecationWarning")
def test_a_netcdf_variable_keeps_its_mask(tmp_path):
    import netCDF4

    with netCDF4.Dataset(tmp_path / "record.nc", "w") as file:
        file.createDimension("n", 240)
        file.createVariable("y", "f8", "n", fill_value=-999)[:] = MASKED
        assert_array_equal(mo.sinusoids(file["y"]).scores, mo.sinusoids(MASKED).scores)


def test_a_masked_time_or_sigma_leaves_its_sample_out():
    for options in (
        {"t": np.ma.masked_array(DAYS.to_numpy(), HIDDEN)},
        {"sigma": QTable({"s": MaskedColumn(np.ones(240), mask=HIDDEN, unit="Jy")})["s"]},
    ):
        assert_allclose(mo.sinusoids(Y, **options).scores, mo.sinusoids(MASKED).scores)


@every_make
def test_columns_are_series_and_keep_their_names(make):
    found = unwarned(mo.autoregression, make(COLUMNS))
    assert_array_equal(found.scores, unwarned(mo.autoregression, X.T).scores)
    assert_array_equal(found["c3"].scores, found.scores[3])
    assert list(found.to_frame().index) == NAMES


@every_make
def test_new_rows_are_matched_by_column(make):
    factors = mo.rank(make(COLUMNS)).model
    assert factors.names == tuple(NAMES)
    assert_allclose(factors.transform(make(REVERSED | {"extra": Y})), factors.transform(X))
    assert_allclose(factors.transform(pd.DataFrame(REVERSED).iloc[0]), factors.transform(X[0]))
    for model in (
        mo.regression(make(COLUMNS), X[:, 0] - X[:, 1] + Y / 9).model,
        mo.compare({"all": make(COLUMNS)}, Y).model,
    ):
        assert_allclose(model.predict(make(REVERSED)), model.fitted)
        with pytest.raises(ValueError, match=r"lacks the columns \['c0'\]"):
            model.predict(make({key.replace("c0", "z"): x for key, x in COLUMNS.items()}))


@every_make
def test_chunks_add_only_with_the_same_columns(make):
    total = mo.Covariance(make(COLUMNS)[:100]) + mo.Covariance(make(COLUMNS)[100:])
    assert_allclose(total.covariance, np.cov(X.T))
    with pytest.raises(ValueError, match="column labels"):
        total.update(make(REVERSED))


@every_make
def test_sigma_is_matched_by_column(make):
    sigma = {name: np.exp(column / 9) for name, column in COLUMNS.items()}
    found = mo.polynomial(None, make(COLUMNS), sigma=make(dict(reversed(sigma.items()))))
    assert_array_equal(found.scores, mo.polynomial(None, X.T, sigma=np.exp(X.T / 9)).scores)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_date_column_is_no_variable(make):
    dated = make(COLUMNS | {"when": DAYS})
    assert_allclose(mo.rank(dated, criterion="bic").scores, mo.rank(X, criterion="bic").scores)


def test_repeated_column_names_are_accepted():
    frame = pd.DataFrame(X, columns=["same"] * 20).astype("Float64")
    assert_allclose(mo.rank(frame).model.transform(frame), mo.rank(X).model.transform(X))


@pytest.mark.parametrize(
    "rows",
    [
        pd.DataFrame(X[:, :1], DAYS[::-1]),
        pd.Series(X[:, 0], DAYS + pd.Timedelta("1D")),
        xr.DataArray(X[:, 0], {"time": DAYS[::-1]}),
        pl.DataFrame({"x": X[:, 0], "when": DAYS[::-1]}),
    ],
    ids=lambda rows: type(rows).__module__,
)
@pytest.mark.parametrize(
    "call",
    [
        mo.regression,
        mo.polynomial,
        lambda rows, y: mo.sinusoids(y, sigma=rows),
        lambda rows, y: mo.compare({"design": rows}, y),
        lambda rows, y: mo.compare({"curve": mo.Curve(lambda x, a: a, rows, [1])}, y),
    ],
)
def test_rows_under_other_labels_are_refused(rows, call):
    with pytest.raises(ValueError, match="align"):
        call(rows, pd.Series(Y, DAYS))


def test_rows_pair_by_position_where_one_side_has_no_labels_or_they_agree():
    for H in (pd.DataFrame(X), pl.DataFrame(COLUMNS | {"when": DAYS})):
        assert_allclose(mo.regression(H, pd.Series(Y, DAYS)).scores, mo.regression(X, Y).scores)


def test_a_list_of_series_keeps_their_dates_or_is_refused():
    series = pd.Series(Y, DAYS)[~HIDDEN]
    assert_allclose(mo.sinusoids([series, series]).scores[1], mo.sinusoids(series).scores)
    with pytest.raises(ValueError, match="labelled differently"):
        mo.sinusoids([series[1:], series[:-1]])


def test_new_data_is_converted_to_the_unit_of_the_fit():
    factors, line = mo.rank(X * u.m).model, mo.regression(X * u.m, X[:, 0] + Y / 9).model
    assert_allclose(factors.transform(100 * X * u.cm), factors.transform(X))
    assert_allclose(line.predict(100 * X * u.cm), line.fitted)
    level = mo.Curve(lambda x, a: a * u.cm, None, [1])
    assert mo.compare({"level": level}, (3 + Y - Y.mean()) * u.m).model.parameters == pytest.approx(
        300
    )
    with pytest.raises(ValueError, match="unit"):
        mo.Covariance(X * u.m).update(X * u.cm)


@pytest.mark.parametrize("n", [8, 300])
def test_a_single_precision_covariance_has_noise_only_if_its_rows_did(rng, n):
    clean = rng.standard_normal((3000, 3)) * [100, 3, 3] @ rng.standard_normal((3, n))
    for rows in (clean, clean + rng.standard_normal(clean.shape)):
        for cov in (np.cov(rows.T).astype("f4"), np.cov(rows.T, dtype="f4")):
            assert unwarned(mo.rank, cov=cov, n_samples=3000).order == 3


def test_rounding_belongs_to_the_array_or_column_that_has_it(rng):
    steps = np.arange(600.0)
    y = (0.01 * steps + rng.standard_normal(600)).astype("f4")
    frame = pd.DataFrame({"unix": 1.7e9 + steps, "small": rng.standard_normal(600).astype("f4")})
    assert mo.regression(frame.unix, y).order == mo.regression(frame, y).order == 1
    assert (
        mo.compare({"line": np.c_[np.ones(600), 1e8 + steps], "level": np.ones(600)}, y).best
        == "line"
    )
    mixed = pd.DataFrame(X).astype({0: "f4"})
    mixed[1] += 1e9
    assert mo.rank(mixed).order == 2
    assert mo.vector_autoregression(mixed[[0, 1]]).order == 0
    assert mo.sinusoids(pd.DataFrame({"a": Y.astype("f4"), "b": Y + 1e9})).order.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("selector", "signal"),
    [
        (mo.sinusoids, np.cos(np.arange(240))),
        (lambda y, sigma: mo.polynomial(None, y, sigma=sigma), np.arange(240.0)),
        (lambda y, sigma: mo.regression(X, y, sigma=sigma), X[:, 0]),
    ],
)
def test_extreme_sigmas_are_solved_or_refused(rng, selector, signal):
    y, one = signal + 0.1 * rng.standard_normal(240), np.arange(240) == 20
    assert selector(np.where(one, signal, y), sigma=np.where(one, 2e-6, 1)).order == 1
    ignored = selector(np.where(HIDDEN, 0, y), sigma=np.where(HIDDEN, 1e300, 1e-300))
    assert_allclose(ignored.scores, selector(np.where(HIDDEN, np.nan, y), sigma=1).scores)
    for tiny in (1e-7, 1e-200, 5e-324):
        with pytest.raises(ValueError, match="sigma below"):
            selector(y, sigma=np.where(one, tiny, 1))


def test_a_transposed_design_is_read_along_time():
    cube, y = xr.DataArray(X[:, :4].T, dims=("term", "time")), X[:, 0] + 0.01 * Y
    model = mo.regression(cube, y).model
    assert_allclose(model.predict(cube), mo.regression(X[:, :4], y).model.fitted)


def test_scikit_learn_estimators_honour_units_and_labels():
    cube = MAKES["xarray"](COLUMNS)
    expected = AutoPCA().fit_transform(X)
    assert_allclose(AutoPCA().fit(cube).transform(cube[:, ::-1]), expected)
    assert_allclose(AutoPCA().fit(X * u.m).transform((X * u.m).to("km")), expected)


FRAME = pd.DataFrame(COLUMNS)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mo.rank(FRAME.assign(wait=DAYS - DAYS[0])), "holds durations"),
        (lambda: mo.regression(FRAME.assign(day=DAYS), Y), "holds times"),
        (lambda: mo.rank(pa.table(FRAME[HIDDEN])), "stored pandas index"),
        (lambda: mo.rank(xr.DataArray(X, {"built": ("j", DAYS[:20])}, ("i", "j"))), "axis="),
        (lambda: mo.sinusoids(xr.DataArray(Y, {"day": ("i", DAYS)}, "i"), fs=2), "drop fs"),
        (lambda: mo.sinusoids(Y, t=np.float32(2.46e6 + np.arange(240) / 10)), "rounded"),
        (lambda: mo.sinusoids(FRAME, sigma=abs(FRAME).rename(columns={"c0": "a"})), "only some"),
        (lambda: mo.sinusoids([pd.Series(Y, DAYS), pd.Series(Y, DAYS[::-1])]), "differently"),
        (lambda: mo.polynomial(None, Y).model.predict([1] * u.m), "plain numbers"),
    ],
)
def test_what_has_two_readings_is_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_the_core_checks_that_lengths_agree():
    with pytest.raises(ValueError, match="unequal length"):
        core.fit_polynomial(x=np.arange(5.0), y=Y[None], degree=1, correlation=0.0)
