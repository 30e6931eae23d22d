"""How many sinusoids, sources, lags or terms? Model order selection that needs no tuning."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from . import criteria
from ._autoregression import (
    AutoregressionModel,
    VectorAutoregressionModel,
    autoregression,
    vector_autoregression,
)
from ._chirp import ChirpModel, chirp
from ._compare import ComparedModel, Curve, Likelihood, compare
from ._config import __version__, show_config
from ._polynomial import PolynomialModel, polynomial
from ._rank import Covariance, Loadings, RankModel, denoise, rank
from ._regression import RegressionModel, regression
from ._result.selection import Diagnostic, ModelOrderWarning, Selection
from ._sinusoids import SinusoidModel, sinusoids
from ._study import Study, study

if TYPE_CHECKING:
    from . import reference, simulate
else:

    def __getattr__(name):
        if name in ("reference", "simulate", "sklearn"):
            return _import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "Covariance",
    "Curve",
    "Likelihood",
    "ModelOrderWarning",
    "Selection",
    "autoregression",
    "chirp",
    "compare",
    "criteria",
    "denoise",
    "polynomial",
    "rank",
    "regression",
    "show_config",
    "simulate",
    "sinusoids",
    "study",
    "vector_autoregression",
]
