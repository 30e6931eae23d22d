"""The scree of eigenvalues."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._result.drawing import DATA_COLOUR, FIT_COLOUR, NOISE_COLOUR
from .model import RankModel


def draw_scree(model: RankModel, ax: Any) -> None:
    order, scree = len(model.components), model._scree
    scree = scree[: max(np.count_nonzero(scree > 1e-3), order + 1)][
        : max(3 * model.n_detectable, 100)
    ]
    numbers = np.arange(1, len(scree) + 1)
    ax.semilogy(numbers, scree, ".-", color=DATA_COLOUR, linewidth=0.6)
    ax.plot(numbers[:order], scree[:order], "o", color=FIT_COLOUR, label="counted")
    if model.n_detectable > order:
        minor = slice(order, model.n_detectable)
        ax.plot(numbers[minor], scree[minor], "o", color="C1", markersize=4, label="minor")
    ax.axhline(1, color=NOISE_COLOUR, label="mean of the rest")
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set(xlabel="component", ylabel="eigenvalue, with noise made equal")
    ax.legend(fontsize="small")
