"""The prior behind `rank`'s default rule, and the training of its scorer.

Each kind draws a table with a known count. A counted component stands above every structured
nuisance in the population, though it need not be detectable in the sample. No real table is used.
"""

from . import arrays, backgrounds, mixtures, populations, ratings, rows
from .draws import PRIOR, Draw, drawn, share_of

__all__ = [
    "PRIOR",
    "Draw",
    "arrays",
    "backgrounds",
    "drawn",
    "mixtures",
    "populations",
    "ratings",
    "rows",
    "share_of",
]
