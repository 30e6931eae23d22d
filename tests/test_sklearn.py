import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import unwarned
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import parametrize_with_checks

import modelorder as mo
from modelorder import simulate
from modelorder.sklearn import AutoPCA, SubspaceClassifier


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([AutoPCA(), SubspaceClassifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_autopca_stands_in_for_pca_mle():
    X = simulate.rank(100, 12, order=4, snr_db=6, rng=0)
    ours, theirs = AutoPCA("minka").fit(X), PCA("mle").fit(X)
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-9)
    assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)
    assert ours.score(X) == pytest.approx(theirs.score(X))


@pytest.mark.parametrize("shape", [(20000, 8), (60, 2000)])
@pytest.mark.parametrize("estimator", [AutoPCA(), AutoPCA("minka"), AutoPCA(noise="auto")], ids=str)
def test_a_fitted_estimator_holds_no_rows(estimator, shape):
    X = simulate.rank(*shape, order=2, snr_db=30, rng=0)
    X[7] *= 3
    stored = pickle.dumps(estimator.fit(X))
    assert len(stored) < X.nbytes / 3
    assert X[5, :3].tobytes() not in stored
    whole = unwarned(mo.rank, X, criterion=estimator.criterion, noise=estimator.noise, min_order=1)
    kept = pickle.loads(stored).selection_
    assert str(kept) == str(whole)
    assert kept.using("bic").order == whole.using("bic").order


def test_autopca_keeps_at_least_one_component(rng):
    assert AutoPCA().fit(rng.standard_normal((200, 6))).n_components_ == 1


@pytest.mark.parametrize(("criterion", "least"), [("auto", 0.97), ("bic", 0.96)])
def test_pendigits_are_classified(data_folder, criterion, least):
    data = pd.read_csv(data_folder / "pendigits.csv")
    train = data.groupby("digit").sample(100, random_state=0)
    test = data.drop(train.index)
    classifier = SubspaceClassifier(criterion, max_components=14).fit(
        train.drop(columns="digit"), train.digit
    )
    assert np.mean(classifier.predict(test.drop(columns="digit")) == test.digit) > least
