"""The tables that users bring: ratings, repeats, relations, holes, and sparse counts."""

import pickle
import tracemalloc

import numpy as np
import pytest
from helpers import assert_clear, assert_rate, both_kinds, unwarned
from numpy.testing import assert_allclose
from scipy import sparse

import modelorder as mo
from modelorder import simulate


def factors(rng, rows, n, count, noise=1.0, trials=()):
    signal = rng.normal(size=(*trials, rows, count)) @ rng.normal(size=(*trials, count, n))
    return signal + noise * rng.normal(size=signal.shape)


def scales(rng, general, special, trials=30, rows=1000):
    """Three scales of six items, which all share a general factor."""
    own = np.sqrt(1 - general**2 - special**2) * rng.normal(size=(trials, rows, 18))
    groups = rng.normal(size=(trials, rows, 3)).repeat(6, 2)
    return general * rng.normal(size=(trials, rows, 1)) + special * groups + own


def test_skewed_ratings_have_no_factor_of_difficulty(rng):
    ratings = np.digitize(scales(rng, 0.3, 0.7) * np.tile([1, -1], 9), [0.7, 1.2, 1.6, 2])
    found = mo.rank(ratings)
    assert_rate(found.order == 3, 0.9)
    assert "took 18 columns as ordinal" in str(found[0])


def test_group_factors_count_under_a_strong_general_one(rng):
    assert_rate(mo.rank(scales(rng, 0.7, 0.35)).order == 3, 0.9)
    assert_rate(mo.rank(scales(rng, 0.7, 0)).order == 1, 0.95)


def test_independent_skewed_columns_have_no_factor(rng):
    assert_rate(unwarned(mo.rank, rng.lognormal(0, 1, (100, 800, 15))).order == 0, 0.95)


def test_a_wide_table_of_few_live_ratings_has_an_answer(rng):
    ratings = np.digitize(scales(rng, 0.3, 0.7, 1, 200)[0], [-1, 0, 1])
    assert unwarned(mo.rank, np.c_[ratings, np.zeros((200, 300))]).order == 3


@pytest.mark.parametrize("shape", [(90, 60), (40, 100), (20000, 12)])
def test_repeated_rows_change_nothing_and_are_reported(rng, shape):
    X = factors(rng, *shape, 2)
    found = mo.rank(np.r_[X, X[rng.integers(len(X), size=len(X))]])
    assert_allclose(found.probabilities, mo.rank(X).probabilities, atol=1e-9)
    assert f"left out {len(X)} repeated rows" in str(found)


def test_rows_that_repeat_by_chance_are_kept(rng):
    assert "repeated" not in str(mo.rank(rng.integers(2, size=(500, 6))))


def test_an_average_reference_and_an_interpolated_channel_leave_the_count(rng):
    X = factors(rng, 600, 32, 3, trials=(20,))
    X[..., 0] = X[..., 1:5] @ [0.2, 0.3, 0.1, 0.4]
    found = unwarned(mo.rank, X - X.mean(2, keepdims=True))
    assert_rate(found.order == 3, 0.95)
    assert (found[0].model.algebraic_rank, found[0].model.n_detectable) == (30, 3)


def test_a_finer_grid_leaves_the_count_but_no_noise_keeps_its_rank(rng):
    finer = (1 - abs(np.arange(40)[:, None] - np.linspace(0, 39, 100))).clip(0)
    model = unwarned(mo.rank, factors(rng, 300, 40, 3, 0.05) @ finer).model
    assert (len(model.components), model.algebraic_rank) == (3, 40)
    exact = mo.rank(factors(rng, 300, 60, 20, 0))
    assert exact.order == exact.model.algebraic_rank == 20
    assert mo.rank(factors(rng, 300, 12, 8, 0).round(3)).order == 8


@pytest.mark.parametrize("snr_db", [17, 30])
def test_a_short_pulse_is_a_source(rng, snr_db):
    pulse = np.zeros((40, 1500, 1))
    pulse[:, 700:708] = 10 ** (snr_db / 20) * rng.normal(size=(40, 8, 1))
    X = factors(rng, 1500, 10, 1, trials=(40,)) + pulse * rng.choice([-1, 1], (40, 1, 10))
    assert_rate(unwarned(mo.rank, X).order == 2, 0.9)


@both_kinds
@pytest.mark.parametrize("shape", [(60, 14), (20, 70)])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_signs_order_and_a_common_unit_change_no_probability(rng, shape, missing, is_complex):
    X = simulate.rank(*shape, order=3, snr_db=8, is_complex=is_complex, rng=rng)
    X[rng.random(shape) < missing] = np.nan
    changed = rng.permutation(X * rng.choice([-1e3, 1e3], shape[1]), axis=1)
    assert_allclose(mo.rank(changed).probabilities, mo.rank(X).probabilities, atol=1e-5)


def test_rows_that_are_half_missing_make_no_factor_in_a_wide_table(rng):
    labels = np.arange(120) % 3
    X = rng.binomial(2, rng.beta(1, 4, (3, 300))[labels]).astype(float)
    X[:8, :140] = np.nan
    X[rng.random(X.shape) < 0.03] = np.nan
    model = unwarned(mo.rank, X).model
    assert len(model.components) == 2
    assert model.eigenvalues[0] < np.nanvar(X, 0).sum() / 3


def cells(rng, rows, genes, types):
    profiles = np.exp(rng.normal(size=genes) + 0.8 * rng.normal(size=(types, genes)) - 3)
    return sparse.csr_array(np.log1p(rng.poisson(profiles[rng.integers(types, size=rows)])))


@pytest.mark.parametrize("shape", [(500, 3000), (4000, 300)])
def test_a_sparse_table_gives_the_model_of_its_dense_form(rng, shape):
    X = cells(rng, *shape, 5)
    ours, dense = (
        mo.rank(X, noise="white").at(4),
        unwarned(mo.rank, X.toarray(), noise="white").at(4),
    )
    assert mo.rank(X).order == 4
    assert_allclose(ours.eigenvalues, dense.eigenvalues[:4], rtol=1e-5)
    assert_allclose(ours.powers, dense.powers, rtol=1e-2)
    assert_allclose(ours.transform(X), dense.transform(X.toarray()), atol=0.05)


def test_a_sparse_table_is_never_made_dense(rng):
    X = sparse.random_array((6000, 5000), density=0.004, rng=rng)
    tracemalloc.start()
    found = mo.rank(X)
    text, peak = str(found), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.order == pickle.loads(pickle.dumps(found)).order == 0
    assert "order 0" in text
    assert peak < 6000 * 5000


def test_sparse_tables_of_every_sort_have_an_answer_or_a_reason(rng):
    X = cells(rng, 4000, 300, 4)
    assert (
        mo.rank(X.tocoo().T * 1e-150, axis=1).order
        == unwarned(mo.rank, sparse.csc_matrix(X[:400])).order
        == 3
    )
    assert mo.rank(X, criterion="bic").order == mo.rank(X.toarray(), criterion="bic").order
    assert mo.rank(sparse.csr_array((3000, 3000))).order == 0
    assert mo.rank(X[:, :6] @ sparse.random_array((6, 900), density=0.3, rng=rng)).order == 6
    for call in (lambda: mo.rank(X.T, criterion="bic"), lambda: mo.rank(X * np.nan)):
        with pytest.raises(ValueError, match="sparse") as refusal:
            call()
        assert_clear(refusal.value, "X")
    with pytest.raises(ValueError, match="leading spectrum"):
        mo.rank(X).using("bic")


def test_a_checklist_has_one_factor_and_keeps_those_who_tick_nothing(rng):
    latent = rng.normal(size=(20, 1000, 1)) + rng.normal(size=(20, 1000, 40))
    assert_rate(mo.rank(latent[:, :300, :20] > 0).order == 1, 0.9)
    assert "repeated" not in str(mo.rank(latent[0] > 1.2))


def test_the_levels_of_independent_categories_are_no_factors(rng):
    dummies = np.eye(4)[rng.integers(4, size=(20, 500, 6)), 1:].reshape(20, 500, 18)
    assert_rate(mo.rank(dummies).order == 0, 0.9)


def test_random_walks_are_counted_by_their_steps(rng):
    assert_rate(mo.rank(factors(rng, 500, 30, 3, trials=(20,)).cumsum(1)).order == 3, 0.9)
    assert_rate(mo.rank(rng.normal(size=(20, 500, 30)).cumsum(1)).order == 0, 0.9)


@pytest.mark.parametrize("units", [np.logspace(-40, 40, 20), np.r_[1e7, np.ones(19)]])
def test_a_clear_table_keeps_its_count_in_any_units(rng, units):
    assert_rate(unwarned(mo.rank, factors(rng, 500, 20, 3, trials=(20,)) * units).order == 3, 0.95)


@pytest.mark.parametrize("sizes", [[10] * 7, [1e4, 1, 1]])
def test_sources_count_at_a_crowded_array_and_beside_a_jammer(rng, sizes):
    waves = np.exp(1j * np.pi * np.outer(np.linspace(-0.8, 0.8, len(sizes)), np.arange(8)))
    sources, noise = (rng.normal(size=(20, 400, n, 2)) @ [1, 1j] for n in (len(sizes), 8))
    assert_rate(mo.rank(sources * sizes @ waves + noise).order == len(sizes), 0.9)


def test_a_table_that_is_mostly_holes_keeps_its_count_and_its_loadings(rng):
    X = scales(rng, 0.4, 0.6, 1, 2000)[0]
    X[rng.random(X.shape) < 0.7] = np.nan
    found = mo.rank(X)
    assert found.order == 3
    assert_allclose(found.model.communalities.mean(), 0.4**2 + 0.6**2, atol=0.06)
    assert "drew the missing 70%" in str(found)


def test_a_few_rows_that_repeat_exactly_have_no_noise(rng):
    assert mo.rank(rng.normal(size=(12, 30)).repeat(20, 0)).order == 11
    prototypes = sparse.random_array((5, 500), density=0.2, rng=rng).tocsr()
    assert unwarned(mo.rank, prototypes[rng.integers(5, size=6000)]).order == 4


def test_repeated_sparse_columns_are_no_factors(rng):
    X = sparse.random_array((5000, 400), density=0.05, rng=rng).tocsc()
    assert unwarned(mo.rank, sparse.hstack([X, 3 * X[:, :10]])).order == 0
    assert mo.rank(sparse.eye_array(1100)).order == 0


def test_a_cap_above_the_count_changes_neither_it_nor_the_denoising(rng):
    X = factors(rng, 60, 12, 3, 3, trials=(100,))
    free = mo.rank(X).order
    assert (unwarned(mo.rank, X, max_order=3).order == np.minimum(free, 3)).mean() > 0.97
    X = factors(rng, 500, 60, 3, 0.1) + 0.05 * factors(rng, 500, 60, 30, 0)
    assert_allclose(mo.rank(X, max_order=50).model.denoise(X), mo.rank(X).model.denoise(X))


def test_the_total_is_the_column_that_is_set_aside(rng):
    X = factors(rng, 200, 8, 2, 0.3, trials=(100,))
    found = unwarned(mo.rank, np.concatenate([X, X.sum(2, keepdims=True)], 2))
    assert_rate(["(column 8)" in str(found[i]) for i in range(100)], 0.94)
