"""How many leading columns of a design matter?"""

from .model import RegressionModel
from .selector import regression

__all__ = ["RegressionModel", "regression"]
