"""What degree of polynomial does this data need?"""

from .model import PolynomialModel
from .selector import polynomial

__all__ = ["PolynomialModel", "polynomial"]
