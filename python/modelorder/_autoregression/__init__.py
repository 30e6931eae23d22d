"""How many lags does this series, or this set of series, need?"""

from .model import AutoregressionModel, VectorAutoregressionModel
from .selector import autoregression, vector_autoregression

__all__ = [
    "AutoregressionModel",
    "VectorAutoregressionModel",
    "autoregression",
    "vector_autoregression",
]
