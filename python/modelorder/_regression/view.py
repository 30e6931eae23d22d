"""The regression through its data."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._result.drawing import fit_with_residuals
from .model import RegressionModel


def draw_regression(model: RegressionModel, ax: Any) -> None:
    fit_with_residuals(ax, np.arange(len(model._y)), model._y, model.fitted, "sample")
