"""The criteria, and the evidence that they score.

Every score is in nats on the scale of ``-ln L``, and the least wins.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._input.options import choice

__all__ = ["BYY", "Criterion", "Evidence", "score"]


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a family knows about each candidate order.

    The last axis of each array runs over `orders`; leading axes are a batch. Lists are accepted.

    Attributes
    ----------
    orders : array of int, shape (K,)
    log_likelihood : array, shape (..., K)
        The maximised log-likelihood; ``-inf`` for an order that was not tried.
    n_parameters : array, broadcastable to (..., K)
        Free real parameters, those of the noise included.
    n_samples : int or array, shape (..., 1)
        Observations: the N of ``ln N``.
    map_penalty : array, optional
        The family's closed-form MAP penalty (Djuric 1998).
    log_determinant : array, optional
        ``ln det`` of the information matrix at the fit.
    n_scalars : int or array, optional
        Real numbers observed, for ``aicc``, where that is not `n_samples`.

    Examples
    --------
    >>> evidence = mo.criteria.Evidence([0, 1, 2], [-60.0, -51.0, -50.5], [1, 2, 3], 100)
    >>> mo.criteria.score("aic", evidence)
    array([61. , 53. , 53.5])
    """

    orders: NDArray[Any]
    log_likelihood: NDArray[Any]
    n_parameters: NDArray[Any]
    n_samples: int | NDArray[Any]
    map_penalty: NDArray[Any] | None = None
    log_determinant: NDArray[Any] | None = None
    n_scalars: int | NDArray[Any] | None = None

    def __post_init__(self) -> None:
        for name in ("orders", "log_likelihood", "n_parameters", "map_penalty", "log_determinant"):
            value = getattr(self, name)
            if value is not None and not isinstance(value, np.ndarray):
                object.__setattr__(self, name, np.asarray(value))
        if self.log_likelihood.shape[-1:] != self.orders.shape:
            raise ValueError(
                f"log_likelihood has shape {self.log_likelihood.shape}, but orders has "
                f"{self.orders.shape}; give one value for each order along the last axis."
            )


@dataclass(frozen=True)
class BYY:
    """One reading of Tu and Xu's Bayesian Ying-Yang criterion, for `modelorder.rank`.

    Parameters
    ----------
    variant : {"o", "p", "ph"}
        No priors, fixed priors, or priors whose hyperparameters are learnt.
    form : {"repaired", "nearest", "literal"}
        ``"literal"`` is the paper's eq. 3 with its misprints corrected. ``"nearest"`` counts the
        latent entropy once, which gives the paper's ranking on its own grid. ``"repaired"``, which
        the names ``"byy-o"``, ``"byy-p"`` and ``"byy-ph"`` use, also holds at other sizes.

    Examples
    --------
    >>> X = mo.simulate.rank(200, 10, order=3, snr_db=10, rng=0)
    >>> mo.rank(X, criterion=mo.criteria.BYY("p", form="literal")).order
    3
    """

    variant: str
    form: str = "repaired"

    def __post_init__(self) -> None:
        variant = str(self.variant).lower().removeprefix("byy").lstrip("-")
        object.__setattr__(self, "variant", choice("variant", variant, ("o", "p", "ph")))
        choice("form", self.form, ("repaired", "nearest", "literal"))

    def __str__(self) -> str:
        return f"byy-{self.variant}" + ("" if self.form == "repaired" else f" ({self.form})")


Criterion = str | BYY | Callable[[Evidence], ArrayLike]
"""A name, a `BYY` reading, or a function from `Evidence` to scores."""


def _known(evidence: Evidence, field: str) -> NDArray[Any]:
    value: NDArray[Any] | None = getattr(evidence, field)
    if value is None:
        raise ValueError(f"this criterion needs evidence.{field}; supply it, or use 'bic'.")
    return value


def _aicc(evidence: Evidence) -> NDArray[Any]:
    n = evidence.n_samples if evidence.n_scalars is None else evidence.n_scalars
    spare = n - evidence.n_parameters - 1
    return np.where(spare > 0, evidence.n_parameters * n / np.maximum(spare, 1e-300), np.inf)


def _dnll(evidence: Evidence) -> NDArray[Any]:
    below = evidence.log_likelihood[..., :-1]
    return np.concatenate([np.full((*below.shape[:-1], 1), np.inf), below], axis=-1)


# What each criterion adds to the negative log-likelihood.
_PENALTIES: dict[str, Callable[[Evidence], Any]] = {
    "aic": lambda e: e.n_parameters,
    "aicc": _aicc,
    "bic": lambda e: e.n_parameters * (np.log(e.n_samples) / 2),
    "caic": lambda e: e.n_parameters * ((np.log(e.n_samples) + 1) / 2),
    "hqc": lambda e: e.n_parameters * np.log(np.log(e.n_samples)),
    "map": lambda e: _known(e, "map_penalty"),
    "map-hessian": lambda e: _known(e, "log_determinant") / 2,
    "dnll": _dnll,
}
_PENALTIES["mdl"] = _PENALTIES["bic"]

EVERYWHERE = ("auto", "aic", "aicc", "bic", "mdl", "caic", "hqc")
FOR_SERIES = (*EVERYWHERE, "map", "map-hessian")


def is_default(criterion: Any) -> bool:
    """Whether the criterion is ``"auto"``, in any letter case."""
    return isinstance(criterion, str) and criterion.lower() == "auto"


def known_name(criterion: Any, names: Collection[str]) -> str:
    """The criterion's name in lower case, if it is among `names`."""
    if not isinstance(criterion, str):
        raise TypeError(
            f"criterion={criterion!r} must be a name, or a function from Evidence to scores."
        )
    name = criterion.lower()
    if name not in names:
        raise ValueError(
            f"criterion={criterion!r} does not apply here; use one of {', '.join(names)}."
        )
    return name


def score(criterion: str | Callable[[Evidence], ArrayLike], evidence: Evidence) -> NDArray[Any]:
    """Score anyone's evidence under a criterion.

    Parameters
    ----------
    criterion : str or callable
        ``"aic"``, ``"aicc"``, ``"bic"`` (or ``"mdl"``), ``"caic"``, ``"hqc"``, ``"map"``,
        ``"map-hessian"`` or ``"dnll"``, in any letter case; or a function from `Evidence` to
        scores. The other criteria need more than `Evidence` holds, and belong to their selectors.
    evidence : Evidence

    Returns
    -------
    ndarray, the shape of ``evidence.log_likelihood``
        Nats; infinite where the criterion is undefined or the order was not tried.

    Examples
    --------
    >>> evidence = mo.criteria.Evidence([0, 1, 2], [-60.0, -51.0, -50.5], [1, 2, 3], 100)
    >>> int(mo.criteria.score("bic", evidence).argmin())
    1
    """
    likelihood = evidence.log_likelihood
    if callable(criterion):
        scores = np.array(criterion(evidence), float)
        if scores.shape != likelihood.shape:
            raise ValueError(
                f"criterion returned shape {scores.shape}; return one score for each entry of "
                f"evidence.log_likelihood, which has shape {likelihood.shape}."
            )
        scores[likelihood == -np.inf] = np.inf
    else:
        with np.errstate(all="ignore"):
            scores = _PENALTIES[known_name(criterion, _PENALTIES)](evidence) - likelihood
    return np.fmin(scores, np.inf)  # NaN becomes infinite
