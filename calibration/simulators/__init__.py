"""A file for each family. Importing it lists its kinds."""

from ..kinds import KINDS
from . import autoregression, chirp, classifier, nested, rank, sinusoids

__all__ = ["KINDS", "autoregression", "chirp", "classifier", "nested", "rank", "sinusoids"]
