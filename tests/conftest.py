import os
from pathlib import Path

import numpy as np
import pytest

os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def data_folder():
    """Measured data whose licences keep it out of this repository."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("MODELORDER_DATA", default))
    if not folder.is_dir():
        pytest.skip("set MODELORDER_DATA to the folder of measured data")
    return folder
