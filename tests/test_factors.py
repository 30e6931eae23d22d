"""What follows a count of factors: loadings, the rules of psychometrics, and denoising."""

import numpy as np
import pandas as pd
import pytest
from helpers import both_kinds, unwarned
from numpy.testing import assert_allclose

import modelorder as mo
from modelorder import simulate


@pytest.fixture
def items(rng):
    pattern = np.repeat(np.eye(3), [6, 5, 4], axis=1) * rng.uniform(0.5, 0.8, 15)
    scores = rng.normal(size=(800, 3)) + 0.6 * rng.normal(size=(800, 1))
    X = scores @ (pattern + 0.05 * rng.normal(size=(3, 15))) + 0.7 * rng.normal(size=(800, 15))
    return pd.DataFrame(X * rng.uniform(1, 50, 15)).add_prefix("<q>")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rotation", [None, "varimax", "oblimin"])
def test_loadings_match_factor_analyzer(items, rotation, monkeypatch):
    from factor_analyzer import factor_analyzer

    # It passes scikit-learn an option that has been renamed.
    monkeypatch.setattr(factor_analyzer, "check_array", lambda X, **_: np.array(X))
    options = {"tol": 1e-9, "max_iter": 5000, "normalize": rotation == "varimax"}
    theirs = factor_analyzer.FactorAnalyzer(3, rotation, "ml", rotation_kwargs=options).fit(items)
    model = mo.rank(items).model
    ours = model.loadings(rotation)
    match = abs(ours.values.T @ theirs.loadings_).argmax(1)
    assert_allclose(abs(np.asarray(ours)), abs(theirs.loadings_[:, match]), atol=3e-3)
    explained = ours.values @ ours.factor_correlations @ ours.values.T
    assert_allclose(explained.diagonal(), model.communalities)
    if rotation == "oblimin":
        assert_allclose(
            np.linalg.eigvalsh(ours.factor_correlations), np.linalg.eigvalsh(theirs.phi_), atol=3e-3
        )
    else:
        assert_allclose(model.communalities, theirs.get_communalities(), atol=3e-3)


def test_loadings_are_labelled(items):
    loadings = unwarned(mo.rank, items.assign(total=items.sum(axis=1))).model.loadings("oblimin")
    frame = loadings.to_frame()
    assert list(frame.index) == [*items, "total"]
    assert list(frame.iloc[[0, 6, 11], :3].idxmax(axis=1).sort_values()) == list(frame)[:3]
    assert "<q>14" in str(loadings)
    assert "&lt;q&gt;14" in loadings._repr_html_()


@pytest.mark.parametrize("order", [0, 1, 2, 13])
@pytest.mark.parametrize("rows", [800, 15])
def test_every_model_has_loadings(items, order, rows):
    loadings = mo.rank(items[:rows]).at(order).loadings("oblimin")
    assert loadings.values.shape == (15, order)
    assert (loadings.communalities <= 1 + 1e-9).all()


def test_the_empirical_kaiser_criterion_is_its_formula(items):
    values = np.linalg.eigvalsh(items.corr())[::-1]
    left = (15 - values.cumsum() + values) / np.arange(15, 0, -1)
    found = mo.rank(items, criterion="ekc")
    assert_allclose(found.scores, values - np.maximum(left * (1 + np.sqrt(15 / 800)) ** 2, 1))
    assert found.order == 3


def test_velicer_takes_the_least_mean_square_partial_correlation(items):
    values, axes = np.linalg.eigh(items.corr())
    found = mo.rank(items, criterion="velicer")
    for order in range(8):
        left = axes[:, : 15 - order] * values[: 15 - order] @ axes[:, : 15 - order].T
        partial = left / np.sqrt(np.outer(left.diagonal(), left.diagonal()))
        assert found.scores[order] == pytest.approx(np.mean(partial[np.triu_indices(15, 1)] ** 2))
    assert found.order == 3


def test_onatski_is_his_iteration():
    def by_hand(values, order=8):
        for _ in range(20):
            slope = np.polyfit(
                np.arange(order, order + 5) ** (2 / 3), values[order : order + 5], 1
            )[0]
            order = max(np.flatnonzero(-np.diff(values[:9]) >= -2 * slope) + 1, default=0)
        return order

    X = simulate.rank(120, 40, order=4, snr_db=[12, 8, 4, 1], trials=60, rng=0)
    expected = [by_hand(np.linalg.eigvalsh(np.cov(table.T))[::-1]) for table in X]
    assert len(set(expected)) > 1
    assert list(unwarned(mo.rank, X, criterion="onatski", max_order=8).order) == expected


def patches(rng, shape, is_complex=False):
    """A signal whose components fade smoothly into the noise, and that with the noise."""

    def normal(*shape):
        return rng.normal(size=shape) + (1j * rng.normal(size=shape) if is_complex else 0)

    clean = normal(12, shape[0], 20) * 300 * 0.55 ** np.arange(20) @ normal(12, 20, shape[1])
    return clean, clean + normal(*clean.shape)


@both_kinds
@pytest.mark.parametrize("shape", [(125, 60), (40, 90)])
def test_denoising_comes_near_the_best_hard_threshold(rng, shape, is_complex):
    clean, noisy = patches(rng, shape, is_complex)
    errors = np.linalg.norm(mo.denoise(noisy, workers=2) - clean, axis=(1, 2))
    for table, truth, error in zip(noisy, clean, errors, strict=True):
        left, lengths, right = np.linalg.svd(table, full_matrices=False)
        best = min(np.linalg.norm(left[:, :k] * lengths[:k] @ right[:k] - truth) for k in range(25))
        assert error < 1.07 * best
        assert np.linalg.norm(unwarned(mo.rank, table).model.denoise(table) - truth) < 1.15 * best


def test_a_model_denoises_as_the_batch_does_and_one_at_an_order_projects(rng):
    X = patches(rng, (125, 60))[1][0]
    found = mo.rank(X, noise="white")
    assert_allclose(found.model.denoise(X), mo.denoise(X), atol=1e-6)
    model = found.at(found.order)
    assert_allclose(model.denoise(X), model.mean + model.transform(X) @ model.components, atol=1e-6)


def test_denoising_takes_holes_empty_rows_constants_and_any_axis(rng):
    clean, noisy = patches(rng, (125, 60))
    holed = np.where(rng.random(noisy.shape) < 0.05, np.nan, noisy)
    holed[:, 0], holed[:, :, 0] = np.nan, 7
    signal = mo.denoise(holed.transpose(1, 0, 2), axis=0).transpose(1, 0, 2)
    assert (signal - clean)[:, 1:, 1:].std() < 0.75
    assert_allclose(signal[..., 0], 7)
    assert not mo.denoise(np.zeros((2, 9, 4))).any()
    with pytest.raises(ValueError, match="infinity"):
        mo.denoise(np.where(noisy > 900, np.inf, noisy))


def test_the_scree_draws_the_floor_that_white_noise_has():
    found = mo.rank(simulate.rank(300, 100, order=4, snr_db=15, rng=0))
    data, _, floor = (line.get_ydata() for line in found.plot()[1].lines)
    assert_allclose(floor, data[4:], rtol=0.1)


def test_masked_rows_and_empty_patches_do_not_spoil_denoising(rng):
    clean = 10 + rng.normal(size=(2, 125, 3)) @ rng.normal(size=(3, 60))
    noisy = clean + rng.normal(size=clean.shape)
    noisy[0, :65], noisy[1] = 0, np.nan
    edge, empty = mo.denoise(noisy)
    assert (edge[:65] == 0).all()
    assert np.isnan(empty).all()
    for each in (edge, mo.rank(noisy[0]).model.denoise(noisy[0])):
        assert (each - clean[0])[65:].std() < 0.45


def test_a_rule_on_correlations_has_a_model_of_them(items):
    shares = mo.rank(items, criterion="ekc").model.shares
    values = np.linalg.eigvalsh(items.corr())[::-1]
    assert_allclose(shares, (values[:3] - values[3:].mean()) / 15)
