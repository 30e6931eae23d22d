import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import parametrize_with_checks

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
