from . import criteria
from ._selection import Diagnostic, ModelOrderWarning, Selection
from ._sinusoids import sinusoids
