"""How many sinusoids are in this record?"""

from .model import SinusoidModel
from .selector import sinusoids

__all__ = ["SinusoidModel", "sinusoids"]
