"""The papers' methods in plain NumPy, for cross-checking. The product never calls them.

They take one clean problem, and favour being obvious over being fast. The functions named after a
family return `modelorder.criteria.Evidence`, which `modelorder.criteria.score` turns into scores.

Examples
--------
>>> X = mo.simulate.rank(100, 10, order=3, snr_db=10, rng=0)
>>> slow = mo.criteria.score("bic", mo.reference.rank(X, max_order=6))
>>> bool(np.allclose(slow, mo.rank(X, criterion="bic", max_order=6).scores))
True
"""

from .djuric import (
    autoregression,
    chirp,
    integrated_scores,
    known_sinusoids,
    polynomial,
    regression,
    sinusoids,
)
from .tu_xu import byy, eigenvalues, factor_em, minka, rank, rank_scores, variational_bayes

__all__ = [
    "autoregression",
    "byy",
    "chirp",
    "eigenvalues",
    "factor_em",
    "integrated_scores",
    "known_sinusoids",
    "minka",
    "polynomial",
    "rank",
    "rank_scores",
    "regression",
    "sinusoids",
    "variational_bayes",
]
