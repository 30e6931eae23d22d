"""Properties that hold for every selector."""

import dataclasses
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import doubted, unwarned
from numpy.testing import assert_allclose, assert_array_equal

import modelorder as mo
from modelorder import simulate

H, REGRESSED = simulate.regression(60, 6, order=2, snr_db=10, trials=6, rng=1)
DESIGNS = {f"{k} columns": np.c_[np.ones(60), H[:, :k]] for k in range(5)}
# Each selector, with a batch of six problems of order 2.
CASES = {
    "sinusoids": (mo.sinusoids, simulate.sinusoids(128, order=2, snr_db=3, trials=6, rng=0)),
    "rank": (mo.rank, simulate.rank(80, 8, order=2, snr_db=12, trials=6, rng=0)),
    "polynomial": (
        partial(mo.polynomial, None),
        simulate.polynomial(60, order=2, snr_db=10, trials=6, rng=0)[1],
    ),
    "autoregression": (mo.autoregression, simulate.autoregression(400, trials=6, rng=0)),
    "vector_autoregression": (
        mo.vector_autoregression,
        simulate.vector_autoregression(300, trials=6, rng=0),
    ),
    "regression": (partial(mo.regression, H), REGRESSED),
    "chirp": (mo.chirp, simulate.chirp(64, snr_db=10, is_complex=False, trials=6, rng=0)),
    "compare": (partial(mo.compare, DESIGNS), REGRESSED),
}
pytestmark = pytest.mark.parametrize(("selector", "batch"), CASES.values(), ids=CASES)


def assert_same(found, expected):
    """A row of a batch may have more candidates, all untried."""
    assert found.order == expected.order
    assert_array_equal(found.scores[: len(expected.scores)], expected.scores)
    assert np.isinf(found.scores[len(expected.scores) :]).all()


def test_a_healthy_call_is_right_and_raises_no_doubt(selector, batch):
    found = selector(batch[0])
    assert (found.order, type(found.order), found.diagnostics) == (2, int, ())
    assert found.probabilities[found.candidates == 2] > 0.5
    assert found.plausible(0.5) == (2,)
    assert found.plausible(1) == tuple(found.candidates[found.probabilities > 0])
    assert found.probabilities.sum() == pytest.approx(1)


@pytest.mark.parametrize(("unit", "offset"), [(1e-200, 0), (1e200, 0), (-3, 1e7)])
@pytest.mark.parametrize("criterion", ["auto", "bic"])
def test_units_and_offsets_change_nothing(selector, batch, unit, offset, criterion):
    moved, plain = (
        unwarned(selector, data, criterion=criterion) for data in (unit * batch + offset, batch)
    )
    assert_array_equal(moved.order, plain.order)
    assert_allclose(moved.probabilities, plain.probabilities, atol=0.01)


@pytest.mark.parametrize("criterion", ["auto", "bic"])
def test_a_batch_equals_its_rows_whatever_the_workers(selector, batch, criterion):
    found = unwarned(
        selector, batch.reshape(2, 3, *batch.shape[1:]), criterion=criterion, workers=3
    )
    assert found.order.shape == found.scores.shape[:-1] == (2, 3)
    for i, row in enumerate(batch):
        alone = unwarned(selector, row, criterion=criterion)
        assert_same(found[i // 3][i % 3], alone)
        assert repr(found[i // 3, i % 3].model) == repr(alone.model)


def test_axis_names_the_samples(selector, batch):
    assert_array_equal(selector(np.moveaxis(batch, 1, 0), axis=0).scores, selector(batch).scores)


def test_any_layout_gives_the_clean_answer_and_is_untouched(selector, batch):
    whole = np.rint(1000 * batch[0])
    frozen = whole.copy()
    frozen.setflags(write=False)
    strided = np.repeat(whole, 2, axis=0)[::2]
    pandas = pd.Series(whole) if whole.ndim == 1 else pd.DataFrame(whole)
    expected = selector(whole)
    for data in (
        whole.tolist(),
        whole.astype("i4"),
        whole.astype("f4"),
        whole.astype(">f8"),
        frozen,
        strided,
        pandas,
        pandas.astype("Int64"),
    ):
        assert_same(selector(data), expected)
        assert_array_equal(data, whole)


def test_every_mark_of_a_missing_value_means_the_same(selector, batch):
    holes = np.arange(batch[0].size).reshape(batch[0].shape) % 53 == 20
    with_nan = np.where(holes, np.nan, batch[0])
    pandas = (pd.Series if holes.ndim == 1 else pd.DataFrame)(with_nan).astype("Float64")
    for data in (
        np.ma.masked_array(np.where(holes, -999, batch[0]), holes),
        pandas,
        np.where(holes, None, batch[0]).tolist(),
    ):
        assert_same(selector(data), selector(with_nan))
    assert selector(with_nan).order == 2


def test_a_selection_is_a_frozen_value(selector, batch):
    data = batch[0].copy()
    found = selector(data)
    data[:] = 0
    copy = pickle.loads(pickle.dumps(found))
    assert str(copy) == str(found) == str(selector(batch[0]))
    assert_same(copy.using("bic"), selector(batch[0], criterion="bic"))
    with pytest.raises(AttributeError):
        found.order = 5
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.model.noise_variance = 0
    with pytest.raises(ValueError, match="read-only"):
        found.scores[0] = 0


@pytest.mark.parametrize("first", ["auto", "aic"])
def test_using_is_the_same_call_under_another_rule(selector, batch, first):
    found = unwarned(selector, batch[0], criterion=first)
    for criterion in found._problem.criteria:
        assert_same(
            unwarned(found.using, criterion.upper()),
            unwarned(selector, batch[0], criterion=criterion),
        )


@pytest.mark.parametrize("criterion", ["auto", "bic"])
def test_at_fits_any_order(selector, batch, criterion):
    found = unwarned(selector, batch[0], criterion=criterion)
    variances = [np.sum(found.at(order).noise_variance) for order in range(5)]
    assert variances[0] > 1.05 * variances[1] > 1.05**2 * variances[2]
    assert variances[4] > 0.5 * variances[2]


def test_a_users_own_criterion_gets_the_evidence(selector, batch):
    def twice_aic(evidence):
        return 2 * evidence.n_parameters - 2 * evidence.log_likelihood

    for data in (batch[0], batch):
        found = unwarned(selector, data, criterion=twice_aic, max_order=3)
        assert found.criterion == "twice_aic"
        assert_allclose(found.scores, 2 * unwarned(found.using, "aic").scores)


def test_bounds_are_honoured_and_a_cap_is_doubted(selector, batch):
    assert unwarned(selector, batch[0], min_order=3).candidates[0] == 3
    assert unwarned(selector, batch[0], max_order=0).order == 0
    capped = unwarned(selector, batch, criterion="aic", max_order=1)
    assert capped.order.max() == 1
    doubted("at_max_order", selector, batch[capped.order.argmax()], criterion="aic", max_order=1)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_an_invalid_row_is_named_or_masked(selector, batch, bad):
    spoilt = batch.copy()
    spoilt[4] = bad
    with pytest.raises(ValueError, match=r"entry 4 .*on_invalid"):
        selector(spoilt)
    found = selector(spoilt, on_invalid="mask")
    assert found.order.tolist() == [2, 2, 2, 2, None, 2]
    assert np.isinf(found.scores[4]).all()
    assert_same(found[5].using("bic"), selector(batch[5], criterion="bic"))
    assert "skipped" in str(found)
    assert selector(np.full_like(batch, bad), on_invalid="mask").order.mask.all()


def test_an_empty_selection_is_a_batch_of_none(selector, batch):
    found = selector(batch)
    for none in (found[found.order > 9], found[:0].using("bic"), found[:1][:0].using("auto")):
        assert none.order.shape == (0,)
        assert len(none.probabilities) == len(none.to_frame()) == len(list(none)) == 0
        assert "shape (0,)" in str(none)
    assert found[:1][[0, 0]].using("bic").order.shape == (2,)


def test_progress_counts_rows(selector, batch, capsys):
    selector(batch, progress=True)
    assert "6/6" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"criterion": "aci"}, "aic"),
        ({"criterion": 3}, "criterion"),
        ({"max_order": 10**6}, "at most"),
        ({"max_order": 1.5}, "max_order"),
        ({"min_order": 3, "max_order": 2}, "min_order"),
        ({"min_order": -2}, "min_order"),
        ({"workers": 0}, "workers"),
        ({"axis": 5}, "axis"),
        ({"on_invalid": "skip"}, "mask"),
    ],
)
def test_a_wrong_option_names_itself(selector, batch, options, word):
    with pytest.raises((ValueError, TypeError), match=word):
        selector(batch[0], **options)


@pytest.mark.parametrize(
    ("data", "word"),
    [(3.0, "shape"), ([], "shape"), ([["a", "b"]], "text"), ([[1, 2], [3]], "ragged")],
)
def test_what_is_not_data_is_refused(selector, batch, data, word):
    with pytest.raises((ValueError, TypeError), match=word):
        selector(data)
