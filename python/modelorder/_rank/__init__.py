"""How many sources or factors does this table hold?"""

from .accumulator import Covariance
from .denoise import denoise
from .loadings import Loadings
from .model import RankModel
from .selector import rank

__all__ = ["Covariance", "Loadings", "RankModel", "denoise", "rank"]
