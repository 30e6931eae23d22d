from . import criteria
from ._selection import Diagnostic, ModelOrderWarning, Selection
from ._sinusoids import sinusoids
from ._autoregression import *
from ._chirp import chirp
from ._compare import *
from ._polynomial import polynomial
from ._regression import regression
from ._rank import *
