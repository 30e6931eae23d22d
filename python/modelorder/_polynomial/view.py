"""The polynomial through its data."""

from __future__ import annotations

from typing import Any

from .._result.drawing import fit_with_residuals
from .model import PolynomialModel


def draw_polynomial(model: PolynomialModel, ax: Any) -> None:
    fit_with_residuals(
        ax,
        model._x,
        model._y,
        model.fitted,
        "x" if model._clock.unit is None else f"x ({model._clock.unit})",
    )
