import numpy as np
import pandas as pd
import pytest
from helpers import assert_rate, both_kinds, doubted, unwarned
from numpy.testing import assert_allclose
from scipy import stats

import modelorder as mo
from modelorder import simulate


@pytest.fixture
def table():
    return simulate.rank(300, 10, order=2, snr_db=13, rng=0)


@pytest.mark.parametrize(
    ("shape", "rate"), [((100, 15), 0.985), ((30, 30), 0.94), ((20, 200), 0.985)]
)
def test_pure_noise_selects_order_zero(shape, rate):
    assert_rate(
        unwarned(mo.rank, simulate.rank(*shape, order=0, trials=1000, rng=1)).order == 0, rate
    )


def test_a_weak_source_survives_a_jammer():
    X = simulate.line_array(200, 8, angles=(-30, 10), snr_db=[50, -3], trials=100, rng=2)
    assert_rate(unwarned(mo.rank, X).order == 2, 0.98)


def test_a_smooth_background_is_order_zero(rng):
    lags = abs(np.arange(24)[:, None] - np.arange(24))
    found = unwarned(mo.rank, rng.standard_normal((40, 3000, 24)) @ np.linalg.cholesky(0.5**lags).T)
    assert_rate(found.order == 0, 0.95)
    assert found[0].model.n_detectable > 5


def test_columns_may_have_any_units(rng):
    X = simulate.rank(300, 15, order=3, snr_db=10, trials=100, rng=rng) * 10 ** rng.uniform(
        -3, 3, 15
    )
    assert_rate(unwarned(mo.rank, X).order == 3, 0.98)


def test_one_factor_in_three_columns_of_any_units(rng):
    X = 3 * rng.standard_normal((100, 300, 1)) + rng.standard_normal((100, 300, 3))
    assert_rate(unwarned(mo.rank, X * [1, 30, 1000]).order == 1, 0.95)


def test_missing_cells_leave_the_eigenvalues_of_a_quiet_table(rng):
    X = rng.normal(size=(20, 65, 3)) @ rng.normal(size=(20, 3, 30))
    X += 0.01 * rng.normal(size=X.shape)
    for whole, holed in zip(X, np.where(rng.random(X.shape) < 0.03, np.nan, X), strict=True):
        assert_allclose(mo.rank(holed).model.powers, mo.rank(whole).model.powers, rtol=0.02)


def test_correlated_rows_are_not_components():
    X = simulate.rank(1500, 15, order=2, snr_db=10, trials=40, rng=3)
    for row in range(1, 1500):
        X[:, row] += 0.9 * X[:, row - 1]
    assert_rate(unwarned(mo.rank, X).order == 2, 0.98)


@pytest.mark.parametrize("n_rows", [100, 20000])
def test_one_wild_row_is_not_a_component(rng, n_rows):
    X = simulate.rank(n_rows, 12, order=2, snr_db=13, rng=rng)
    X[77] = 999 * rng.standard_normal(12)
    found = unwarned(mo.rank, X)
    assert found.order == 2
    assert found.model.noise_variance < 2


def test_variance_in_one_column_is_noise_and_is_doubted(table):
    table[:, 4] += 5 * np.random.default_rng(1).standard_normal(300)
    assert doubted("single_column_variance", mo.rank, table).order == 2
    assert mo.rank(table, noise="white").order == 3


@pytest.mark.parametrize("criterion", ["auto", "bic", "minka", "parallel"])
def test_redundant_columns_are_set_aside_and_named(table, criterion):
    frame = pd.DataFrame(table).assign(
        flat=3.0, empty=np.nan, again=2 * table[:, 1], total=table.sum(1)
    )
    found = doubted("columns_set_aside", mo.rank, frame, criterion=criterion)
    assert found.order == 2
    assert "'flat', 'empty', 'again', 'total'" in found.diagnostics[0].message
    assert_allclose(
        found.model.denoise(frame)[:, 12], 2 * found.model.denoise(frame)[:, 1], atol=1e-9
    )


@pytest.mark.parametrize("criterion", ["auto", "aic", "minka", "vb", "byy-ph", "tracy-widom"])
@pytest.mark.parametrize("shape", [(100, 10), (12, 50)])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_noise_free_data_gives_its_exact_rank(rng, criterion, shape, dtype):
    X = (rng.standard_normal((shape[0], 3)) @ rng.standard_normal((3, shape[1]))).astype(dtype)
    assert mo.rank(X, criterion=criterion).order == 3


@pytest.mark.parametrize(
    "criterion", ["auto", "aic", "minka", "vb", "byy-p", "tracy-widom", "gavish-donoho"]
)
def test_an_identity_covariance_is_order_zero(criterion):
    assert mo.rank(cov=np.eye(7), n_samples=100, criterion=criterion).order == 0


@pytest.mark.parametrize("shape", [(200, 12), (25, 80)])
@pytest.mark.parametrize("snr_db", [15, 50])
def test_missing_cells_leave_the_count(rng, shape, snr_db):
    X = simulate.rank(*shape, order=3, snr_db=snr_db, trials=30, rng=rng)
    X[rng.random(X.shape) < 0.1] = np.nan
    assert_rate(unwarned(mo.rank, X).order == 3, 0.96)


def test_coherent_sources_are_counted_after_smoothing():
    X = simulate.line_array(64, 8, snr_db=5, coherent=True, trials=1000, rng=4)
    assert np.mean(mo.rank(X, smoothing=6, forward_backward=True).order == 3) > 0.95
    assert np.median(unwarned(mo.rank, X).order) == 1


def test_minka_chooses_as_scikit_learn():
    from sklearn.decomposition import PCA

    X = simulate.rank(60, 12, order=4, snr_db=1, trials=150, rng=5)
    assert list(mo.rank(X, criterion="minka", min_order=1).order) == [
        PCA("mle").fit(table).n_components_ for table in X
    ]


@pytest.mark.parametrize("shape", [(80, 20), (15, 60)])
def test_gavish_donoho_chooses_as_optht(shape):
    from optht import optht

    X = simulate.rank(*shape, order=4, snr_db=[20, 10, 7, 4], trials=40, rng=6)
    theirs = [optht(table, sv=np.linalg.svd(table, compute_uv=False)) for table in X]
    assert list(mo.rank(X, criterion="gavish-donoho", center=False).order) == theirs


@both_kinds
@pytest.mark.parametrize(("criterion", "level"), [("tracy-widom", 0.012), ("parallel", 0.06)])
def test_the_tests_have_their_documented_false_alarms(criterion, level, is_complex):
    found = mo.rank(
        simulate.rank(100, 20, order=0, is_complex=is_complex, trials=3000, rng=7),
        criterion=criterion,
    )
    assert level / 10 < np.mean(found.order > 0) < 2 * level
    assert found.probabilities is None


def test_parallel_analysis_follows_its_seed(table):
    first, again, other = (
        mo.rank(table, criterion="parallel", rng=seed).scores for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()


@both_kinds
@pytest.mark.parametrize("snr_db", [0, 40])
def test_em_reaches_the_closed_form(snr_db, is_complex):
    X = simulate.rank(100, 10, order=3, snr_db=snr_db, is_complex=is_complex, rng=8)
    assert_allclose(
        mo.rank(X, criterion="bic", solver="em").scores,
        mo.rank(X, criterion="bic").scores,
        atol=1e-4,
    )


def test_diagonal_noise_matches_factor_analysis(rng):
    from sklearn.decomposition import FactorAnalysis

    X = rng.standard_normal((2000, 2)) @ rng.standard_normal((2, 8)) + rng.standard_normal(
        (2000, 8)
    ) * np.linspace(0.5, 2, 8)
    found = mo.rank(X, criterion="bic", noise="diagonal")
    theirs = FactorAnalysis(2, tol=1e-9, svd_method="lapack", max_iter=10000).fit(X)
    assert found.order == 2
    assert_allclose(found.model.noise_variance, theirs.noise_variance_, rtol=0.01)
    assert found.model.logpdf(X).mean() == pytest.approx(theirs.score(X), abs=1e-4)


@both_kinds
@pytest.mark.parametrize("shape", [(300, 10), (12, 40)])
def test_the_model_is_the_principal_subspace(shape, is_complex):
    X = simulate.rank(*shape, order=2, snr_db=[25, 20], is_complex=is_complex, rng=9) + 5
    model = mo.rank(X, criterion="minka", center=True).at(2)
    left, lengths, right = np.linalg.svd(X - X.mean(0), full_matrices=False)
    assert_allclose(model.eigenvalues, lengths**2 / (len(X) - 1), atol=1e-9)
    assert_allclose(abs(model.components @ right[:2].conj().T), np.eye(2), atol=1e-9)
    assert_allclose(model.denoise(X), X.mean(0) + left[:, :2] * lengths[:2] @ right[:2], atol=1e-9)
    assert_allclose(model.mean + model.transform(X) @ model.components, model.denoise(X), atol=1e-9)
    assert_allclose(model.noise_subspace @ model.components.conj().T, 0, atol=1e-12)


def test_logpdf_is_the_gaussian_density_of_the_observed_cells(table):
    model = mo.rank(table).model
    covariance = model.components.T * model.powers @ model.components + np.diag(
        model.channel_variances
    )
    assert_allclose(
        model.logpdf(table), stats.multivariate_normal(model.mean, covariance).logpdf(table)
    )
    assert model.logpdf(np.r_[np.nan, table[0, 1:]]) == pytest.approx(
        stats.multivariate_normal(model.mean[1:], covariance[1:, 1:]).logpdf(table[0, 1:])
    )


def test_a_large_table_is_kept_as_its_covariance():
    import pickle

    found = mo.rank(simulate.rank(100000, 8, order=2, rng=10), criterion="bic")
    assert len(pickle.dumps(found)) < 10000
    assert doubted("rows_not_kept", found.using, "auto").order == found.order == 2


def test_a_covariance_passed_as_data_is_doubted(table):
    doubted("covariance_as_data", mo.rank, np.cov(table.T))


@both_kinds
@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e9, 1), (0, 1e-170), (0, 1e170)])
def test_an_accumulator_gives_the_answer_of_the_whole_covariance(offset, unit, is_complex):
    X = simulate.rank(500, 8, order=3, snr_db=8, is_complex=is_complex, rng=11) + offset
    total = sum(mo.Covariance(chunk) for chunk in np.split(X * unit, [1, 2, 50, 300]))
    whole = mo.rank(cov=np.cov((X - offset).T), n_samples=500, center=True)
    assert_allclose(mo.rank(total, center=True).probabilities, whole.probabilities, atol=1e-7)
    assert_allclose(total.mean / unit, X.mean(0), rtol=1e-12)


def test_an_accumulator_reads_a_memory_mapped_file(tmp_path):
    X = (100 * simulate.rank(700000, 8, order=3, rng=12)).astype("i2")
    np.save(tmp_path / "table.npy", X)
    assert_allclose(
        mo.Covariance(np.load(tmp_path / "table.npy", mmap_mode="r")).covariance, np.cov(X.T)
    )


def test_a_refused_chunk_leaves_the_accumulator_as_it_was(table):
    total = mo.Covariance(table)
    for chunk in (table[:, :5], np.where(table > 5, np.nan, table)):
        with pytest.raises(ValueError, match="chunk"):
            total.update(chunk)
    assert total.n_samples == 300


@pytest.mark.parametrize(("name", "order"), [("holzinger_swineford", 3), ("bfi", 5)])
def test_questionnaires_have_their_designed_factors(data_folder, name, order):
    assert unwarned(mo.rank, pd.read_csv(data_folder / f"{name}.csv")).order == order


def test_a_rounded_total_is_set_aside():
    X = simulate.rank(200, 10, order=2, snr_db=10, rng=0)
    assert doubted("columns_set_aside", mo.rank, np.c_[X, X.sum(1)].round(2)).order == 2


def test_repeated_rows_do_not_make_a_wide_table_exact(rng):
    X = simulate.rank(30, 80, order=3, snr_db=20, rng=0)
    assert mo.rank(X[rng.integers(0, 30, 30)]).order == 3


def test_a_wide_table_with_a_repeated_row_has_a_model(rng):
    X = simulate.rank(60, 300, order=2, snr_db=25, rng=0) * np.exp(
        0.3 * rng.standard_normal((60, 1))
    )
    model, clean = mo.rank(np.r_[X, X[:1]]).model, mo.rank(X).model
    assert_allclose(np.linalg.svd(model.components @ clean.components.T)[1], [1, 1], atol=1e-3)


def test_music_finds_the_sources_in_the_conjugate_noise_subspace():
    X = simulate.line_array(500, 8, angles=(-20, 35), snr_db=20, rng=0)
    steering = np.exp(1j * np.pi * np.outer(np.arange(8), np.sin(np.radians([-20, 35, 20]))))
    leaks = np.linalg.norm(mo.rank(X).model.noise_subspace.conj() @ steering, axis=0)
    assert leaks[:2].max() < 0.05 < 1 < leaks[2]
