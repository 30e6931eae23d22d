"""A study's curves and contour maps."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._result.drawing import new_axes

_PANELS_ACROSS = 4
_REGIONS = ("bad", "diverse", "good")


def plot_study(result: Any, ax: Any) -> Any:
    if len(result.grid) not in (1, 2) or min(result.truth.shape) < len(result.grid):
        raise ValueError(
            "plot needs a grid of one axis, or of two with at least two values each; this one has "
            f"shape {result.truth.shape}."
        )
    count = 3 if len(result.grid) == 1 else len(result.criteria) + 1
    if ax is None:
        across = min(count, _PANELS_ACROSS)
        ax = new_axes(-(-count // across), across, 3.4, 3.0)
        for spare in np.ravel(ax)[count:]:
            spare.set_axis_off()
    if np.size(ax) < count:
        raise ValueError(f"ax holds {np.size(ax)} axes; pass {count}.")
    (_curves if len(result.grid) == 1 else _maps)(result, np.ravel(ax)[:count])
    return ax


def _ticks(axis: Any, name: str, values: list[Any]) -> None:
    step = -(-len(values) // 9)
    labels = [f"{value:.3g}" if isinstance(value, float) else str(value) for value in values]
    axis.set_ticks(
        range(0, len(values), step), labels[::step], fontsize="x-small", parse_math=False
    )
    axis.set_label_text(name, parse_math=False)


def _curves(result: Any, axes: Any) -> None:
    ((name, values),) = result.grid.items()
    for ax, rate in zip(axes, ("right", "over", "under"), strict=True):
        for criterion, share, low, high in zip(
            result.criteria, getattr(result, rate), *result.interval(rate), strict=True
        ):
            (line,) = ax.plot(share, label=criterion)
            ax.fill_between(
                range(len(values)), low, high, color=line.get_color(), alpha=0.2, linewidth=0
            )
        _ticks(ax.xaxis, name, values)
        ax.set(title=rate, ylim=(-0.02, 1.02))
    axes[0].legend(fontsize="small")


def _maps(result: Any, axes: Any) -> None:
    for ax, criterion, share, stars in zip(
        axes, result.criteria, 100 * result.right, result.best, strict=False
    ):
        ax.contourf(share.T, levels=[0, 20, 40, 60, 80, 95, 100], cmap="Blues", alpha=0.55)
        if levels := [level for level in (20, 40, 60, 80, 95) if share.min() < level < share.max()]:
            ax.clabel(
                ax.contour(share.T, levels=levels, colors="k", linewidths=0.6), fontsize="x-small"
            )
        ax.plot(*np.nonzero(stars), "*", color="C3", clip_on=False, in_layout=False)
        ax.set_title(f"{criterion}: {share.mean():.0f}% right", fontsize="medium", parse_math=False)
    codes = np.searchsorted(_REGIONS, result.regions())
    image = axes[-1].imshow(codes.T, origin="lower", aspect="auto", cmap="Blues", vmin=-0.3, vmax=3)
    for code, region in enumerate(_REGIONS):
        axes[-1].plot([], [], "s", color=image.to_rgba(code), markeredgecolor="k", label=region)
    axes[-1].legend(fontsize="x-small")
    axes[-1].set_title("regions", fontsize="medium")
    for ax in axes:
        for axis, (name, values) in zip((ax.xaxis, ax.yaxis), result.grid.items(), strict=True):
            _ticks(axis, name, values)
