"""Which of these models, nested or not, does the data favour?"""

from .model import ComparedModel, Curve, Likelihood
from .selector import compare

__all__ = ["ComparedModel", "Curve", "Likelihood", "compare"]
