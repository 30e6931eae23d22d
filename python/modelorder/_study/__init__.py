"""Monte Carlo comparisons of criteria."""

from .result import Study
from .run import study

__all__ = ["Study", "study"]
