"""Noise, a tone, a linear sweep or a cubic one?"""

from .model import ChirpModel
from .selector import chirp

__all__ = ["ChirpModel", "chirp"]
