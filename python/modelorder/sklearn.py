"""scikit-learn estimators that choose their own number of components."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._input.arrays import Array, unit_of
from ._input.containers import labels_of, read
from ._input.cubes import is_cube
from ._input.labels import column_names, matched_columns
from ._input.options import integer, number, optional
from ._rank.model import Described, build_factors
from ._rank.moments import Moments
from ._rank.problem import RankProblem
from ._rank.selector import rank
from ._result.selection import Selection, quietly
from ._tuning import Fitted
from .criteria import Criterion, is_default

optional("sklearn", "sklearn")

from sklearn.base import (  # noqa: E402
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.decomposition import PCA  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["AutoPCA", "SubspaceClassifier"]

_SHRINKAGE = Fitted("classifier.shrinkage", 3.0)
# A component weaker than this share of the shrinkage barely changes a class's density.
_NEGLIGIBLE = Fitted("classifier.negligible", 0.3)
# The least unit of a column, as a share of the median deviation.
_LEAST_SPREAD = Fitted("classifier.least_spread", 0.3)


def _bounds(estimator: Any, shape: tuple[int, ...]) -> dict[str, Any]:
    """The estimator's bounds on the order, lowered to what a table of this shape allows."""
    limit = min(shape[0] - 1, shape[1]) - 1
    least, most = integer("min_components", estimator.min_components, 0), estimator.max_components
    return {
        "min_order": min(least, limit),
        "max_order": None if most is None else min(integer("max_components", most, least), limit),
    }


def _plain(estimator: Any, X: Any, fitting: bool = False) -> Any:
    """Applies the masks, units and labels that scikit-learn would drop. It checks all else."""
    if fitting:
        estimator._names, estimator._quantity = (), unit_of(X)
    if labels_of(X).times is not None and not is_cube(X):
        raise ValueError("X has a date column, which is no variable; drop it.")
    if type(X) is np.ndarray or not (
        isinstance(X, np.ndarray) or is_cube(X) or hasattr(X, "chunks")
    ):
        return X
    if fitting and is_cube(X):
        estimator._names = column_names(read(X, "X").along(-1).keys, X.shape[-1])
    rows = matched_columns(X, "X", estimator._names, estimator._quantity)
    return rows.astype(X.dtype) if X.dtype.kind == "f" else rows


class AutoPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """PCA that chooses its number of components with `modelorder.rank`, for ``PCA("mle")``.

    Parameters
    ----------
    criterion : str or callable
        Any of `rank`'s. ``"minka"`` chooses as ``PCA("mle")`` does.
    noise : {"white", "auto", "diagonal"}
        ``"white"`` keeps everything above a flat floor; ``"auto"`` keeps only the major components.
    min_components, max_components : int
    whiten : bool
        As in ``PCA``.

    Attributes
    ----------
    selection_ : Selection
        The evidence, which holds none of the rows. The other fitted attributes are ``PCA``'s,
        such as ``n_components_``.

    Examples
    --------
    >>> from modelorder.sklearn import AutoPCA
    >>> AutoPCA().fit_transform(mo.simulate.rank(200, 10, order=3, snr_db=10, rng=0)).shape
    (200, 3)
    """

    def __init__(
        self,
        criterion: Criterion = "auto",
        *,
        noise: str = "white",
        min_components: int = 1,
        max_components: int | None = None,
        whiten: bool = False,
    ) -> None:
        self.criterion = criterion
        self.noise = noise
        self.min_components = min_components
        self.max_components = max_components
        self.whiten = whiten

    def fit(self, X: ArrayLike, y: Any = None) -> AutoPCA:
        """Choose the number of components, and fit them."""
        rows = validate_data(
            self, _plain(self, X, True), dtype=[np.float64, np.float32], ensure_min_samples=3
        )
        with quietly():
            found = rank(
                rows, criterion=self.criterion, noise=self.noise, **_bounds(self, rows.shape)
            )
        assert isinstance(found._problem, RankProblem)
        problem = found._problem.without_rows(found.criterion, found.order)
        self.selection_ = Selection(problem, found._chosen)
        count = min(max(self.selection_.order, self.min_components), *rows.shape)
        tall = rows.shape[0] >= 10 * rows.shape[1] and (rows.mean(0) ** 2 < 1e3 * rows.var(0)).all()
        self._pca = PCA(
            count, whiten=self.whiten, svd_solver="covariance_eigh" if tall else "full"
        ).fit(rows)
        self._pca.set_output(transform="default")
        self.__dict__.update(
            {name: value for name, value in vars(self._pca).items() if name.endswith("_")}
        )
        self._n_features_out = count
        return self

    def _checked(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return np.asarray(
            validate_data(self, _plain(self, X), dtype=[np.float64, np.float32], reset=False)
        )

    def transform(self, X: ArrayLike) -> Array:
        """Each row's coordinates on the components."""
        rows = self._checked(X)
        return np.asarray(self._pca.transform(rows))

    def inverse_transform(self, X: ArrayLike) -> Array:
        """The rows that have these coordinates."""
        check_is_fitted(self)
        return np.asarray(self._pca.inverse_transform(X))

    def score_samples(self, X: ArrayLike) -> Array:
        """Each row's log density under probabilistic PCA."""
        rows = self._checked(X)
        return np.asarray(self._pca.score_samples(rows))

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def get_covariance(self) -> Array:
        """The covariance under probabilistic PCA."""
        check_is_fitted(self)
        return np.asarray(self._pca.get_covariance())

    def get_precision(self) -> Array:
        """The inverse of `get_covariance`."""
        check_is_fitted(self)
        return np.asarray(self._pca.get_precision())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class SubspaceClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A factor model for each class, and Bayes' rule between them (Tu and Xu 2010).

    Parameters
    ----------
    criterion : str or callable
        A named criterion of `rank` gives the paper's classifier. ``"auto"`` chooses for prediction,
        which wants more components than can be detected: it shrinks each class's eigenvalues
        toward their mean, and keeps all that the shrinkage does not swamp.
    shrinkage : float
        The weight of that mean, in observations. Only ``"auto"`` uses it.
    min_components, max_components : int

    Attributes
    ----------
    classes_, priors_ : ndarray
    models_ : list of RankModel
    n_components_ : ndarray of int
        For each class.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from modelorder.sklearn import SubspaceClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> SubspaceClassifier().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.95
    True
    """

    def __init__(
        self,
        criterion: Criterion = "auto",
        *,
        shrinkage: float = _SHRINKAGE.fitted,
        min_components: int = 1,
        max_components: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.shrinkage = shrinkage
        self.min_components = min_components
        self.max_components = max_components

    def fit(self, X: ArrayLike, y: ArrayLike) -> SubspaceClassifier:
        """Fit a model to each class."""
        rows, labels = validate_data(
            self, _plain(self, X, True), y, dtype=np.float64, ensure_min_samples=2
        )
        check_classification_targets(labels)
        self.classes_, members, counts = np.unique(labels, return_inverse=True, return_counts=True)
        self.priors_ = counts / len(rows)
        tables = [rows[members == i] for i in range(len(counts))]
        if is_default(self.criterion):
            # Columns may be in units of their own. One that barely varies gets no great weight.
            spreads = rows.std(0)
            units = (
                np.maximum(spreads, _LEAST_SPREAD.value * np.median(spreads[spreads > 0]))
                if spreads.any()
                else spreads + 1
            )
            self.models_ = [self._shrunk_model(table, units) for table in tables]
        else:
            if counts.min() < 3:
                raise ValueError(
                    f"class {self.classes_[counts.argmin()]!r} has {counts.min()} samples; pass at "
                    "least 3, or use criterion='auto'."
                )
            with quietly():
                self.models_ = [
                    rank(table, criterion=self.criterion, **_bounds(self, table.shape)).model
                    for table in tables
                ]
        self.n_components_ = np.array([len(model.components) for model in self.models_])
        return self

    def _shrunk_model(self, rows: Array, units: Array) -> Any:
        (count, n), weight, mean = (
            rows.shape,
            number("shrinkage", self.shrinkage, positive=True),
            rows.mean(0),
        )
        root = (rows - mean) / np.sqrt(count + weight)
        is_wide = n > count
        scaled = root / units
        gram = scaled @ scaled.T if is_wide else scaled.T @ scaled
        # A class of identical rows has no spread of its own to shrink toward.
        ridge = weight / (count + weight) * max(float((rows / units).var(0).mean()), 1e-3)
        bounds = _bounds(self, (max(count, 2), n))
        kept = int((np.linalg.eigvalsh(gram) > ridge * _NEGLIGIBLE.value).sum())
        order = int(
            np.clip(
                kept,
                bounds["min_order"],
                min(count, n) - 1 if bounds["max_order"] is None else bounds["max_order"],
            )
        )
        moments = Moments(root if is_wide else root.T @ root, is_wide, 1.0, mean, max(count - 1, 1))
        return build_factors(
            moments, units, order, Described(n, order, None, range(n)), ridge=ridge
        )

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """The logarithm of each class's probability, shape (N, classes)."""
        check_is_fitted(self)
        rows = validate_data(self, _plain(self, X), dtype=np.float64, reset=False)
        joint = np.column_stack([model.logpdf(rows) for model in self.models_]) + np.log(
            self.priors_
        )
        joint -= joint.max(1, keepdims=True)
        return np.asarray(joint - np.logaddexp.reduce(joint, axis=1, keepdims=True))

    def predict_proba(self, X: ArrayLike) -> Array:
        """Each class's probability, shape (N, classes)."""
        return np.asarray(np.exp(self.predict_log_proba(X)))

    def predict(self, X: ArrayLike) -> Array:
        """The likeliest class of each row."""
        best = self.predict_log_proba(X).argmax(1)
        return np.asarray(self.classes_[best])
