"""How many sources or factors does this table hold?"""

from .accumulator import Covariance
from .model import RankModel
from .selector import rank

__all__ = ["Covariance", "RankModel", "rank"]
