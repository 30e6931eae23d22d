"""A selection's picture: the criterion against order, beside the family's own view of the fit."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._input.arrays import Array
from .candidates import Candidates
from .drawing import FIT_COLOUR, new_axes
from .problem import Problem
from .report import answer, is_single

_MOST_SHOWN = 40


def _place(ax: Any, chosen: Candidates, columns: Array) -> Array:
    """Labels the horizontal axis, and returns where on it these candidates lie."""
    if chosen.labels.dtype.kind == "O":
        ax.set_xticks(columns, map(str, chosen.labels[columns]), parse_math=False)
        return columns
    ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    ax.set_xlabel("order")
    return np.asarray(chosen.orders[columns])


def _criteria(problem: Problem[Any], chosen: Candidates, ax: Any) -> None:
    columns = np.arange(min(max(2 * chosen.best[0], _MOST_SHOWN) + 1, len(chosen.orders)))
    x, is_test = _place(ax, chosen, columns), chosen.is_test
    style: dict[str, Any] = {"marker": "o", "markersize": 4, "color": "k", "zorder": 3}
    for each in [chosen] if is_test else problem.side_by_side(chosen):
        ax.plot(
            x,
            # A test's statistic is not in nats, so beside others only its choice is listed.
            each.excess(chosen.labels[columns]) * (np.nan if each.is_test > is_test else 1),
            label=f"{each.criterion}: {answer(each)}",
            **style,
        )
        style = {"linewidth": 1, "marker": "."}
    ax.axvline(x[chosen.best[0]], color=FIT_COLOUR, linewidth=1, linestyle=":")
    ax.set_yscale("symlog", linthresh=1 if is_test else 10)
    ax.set_ylim(bottom=None if is_test else -1)
    ax.set_ylabel("statistic" if is_test else "nats over the best")
    ax.set_title(f"{problem.family}: {answer(chosen)}", parse_math=False)
    for text in ax.legend(fontsize="small").get_texts():
        text.set_parse_math(False)


def plot_selection(
    problem: Problem[Any], chosen: Candidates, model: Callable[[], Any], ax: Any
) -> Any:
    if not is_single(problem, chosen):
        ax = new_axes(1, 1) if ax is None else np.ravel(ax)[0]
        columns, counts = np.unique(chosen.best, return_counts=True)
        ax.bar(_place(ax, chosen, columns), counts)
        ax.set_ylabel("rows")
        return ax
    ax = new_axes(1, 2, width_ratios=(2, 3)) if ax is None else ax
    axes = list(np.ravel(ax))
    if len(axes) not in (1, 2):
        raise ValueError(f"ax holds {len(axes)} axes; pass one, or a pair.")
    _criteria(problem, chosen, axes[0])
    if len(axes) == 2:
        problem.draw(model(), axes[1])
    return ax
