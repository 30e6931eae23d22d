"""A file for each family. Importing it lists its kinds."""

from ..kinds import KINDS
from . import autoregression, chirp, classifier, decays, nested, rank, sinusoids

__all__ = [
    "KINDS",
    "autoregression",
    "chirp",
    "classifier",
    "decays",
    "nested",
    "rank",
    "sinusoids",
]
