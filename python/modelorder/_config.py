"""What is installed, and what it is running on."""

import sys

import numpy as np

from ._input.options import available_cores
from ._native import instruction_set, runnable_builds

__version__ = "0.1.0"


def show_config() -> None:
    """Print the version, the instruction set in use and the threads that ``workers=-1`` starts.

    The environment variable ``MODELORDER_ISA`` (``baseline`` or ``avx2``) overrides the choice of
    instruction set, and ``OMP_NUM_THREADS`` caps the threads.

    Examples
    --------
    >>> mo.show_config()
    modelorder 0...
    instruction set: ...
    threads: ...
    """
    print(f"modelorder {__version__} (Python {sys.version.split()[0]}, NumPy {np.__version__})")
    print(f"instruction set: {instruction_set} (available: {', '.join(runnable_builds())})")
    print(f"threads: {available_cores()}")
