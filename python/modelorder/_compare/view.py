"""A compared model's fit, or the data of one that makes no prediction."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._result.drawing import DATA_COLOUR, fit_with_residuals
from .model import ComparedModel


def draw_compared(model: ComparedModel, ax: Any) -> None:
    if model._fitted is not None:
        fit_with_residuals(ax, np.arange(len(model._y)), model._y, model.fitted, "sample")
    else:
        ax.hist(model._y.real[np.isfinite(model._y)], bins=30, color=DATA_COLOUR)
        ax.set(xlabel="value", ylabel="samples")
