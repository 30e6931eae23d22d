"""The scree of eigenvalues."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._native import core
from .._result.drawing import DATA_COLOUR, FIT_COLOUR, NOISE_COLOUR
from .model import RankModel


def draw_scree(model: RankModel, ax: Any) -> None:
    order, whole = len(model.components), model._scree
    above = min(max(order, model.n_detectable), len(whole))
    scree = whole[: max(np.count_nonzero(whole > 1e-3), order + 1)][: max(3 * above, 100)]
    numbers = np.arange(1, len(scree) + 1)
    ax.semilogy(numbers, scree, ".-", color=DATA_COLOUR, linewidth=0.6)
    ax.plot(numbers[:order], scree[:order], "o", color=FIT_COLOUR, label="counted")
    if above > order:
        ax.plot(
            numbers[order:above], scree[order:above], "o", color="C1", markersize=4, label="minor"
        )
    floor = core.describe_floor(
        eigenvalues=whole, signals=above, longer=model._longer, with_floor=True
    )["floor"]
    ax.plot(numbers[above:], floor[: len(numbers[above:])], color=NOISE_COLOUR, label="white noise")
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set(xlabel="component", ylabel="eigenvalue, with noise made equal")
    ax.legend(fontsize="small")
