"""The spectrum around its lines, with what they leave and the resonances in that."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._input.arrays import Array
from .._result.drawing import DATA_COLOUR, FIT_COLOUR, NOISE_COLOUR, amplitude_spectrum, thinned
from .model import SinusoidModel

_MOST_LABELS = 8
# Of the zoomed axis: labels are this far apart, and the lines have this margin.
_LABEL_GAP, _MARGIN = 0.035, 0.15
_LEAST_MARGIN = 12  # bins


def _zoom(model: SinusoidModel, whole: Array, one_bin: float) -> tuple[float, float]:
    peaks = model.resonances
    # A faint decay lies under the skirts of a strong one, where it cannot be seen.
    sizes = model.initial_amplitudes
    visible = sizes >= sizes.max(initial=0) / 100 * model.damping_errors.any()
    centres = np.r_[model.frequencies[visible], peaks.frequencies[_notable(model)]]
    widths = np.r_[abs(model.widths[visible]), peaks.widths[_notable(model)]]
    if not len(centres):
        return whole[0], whole[-1]
    low, high = (centres - 2 * widths).min(), (centres + 2 * widths).max()
    margin = max(_MARGIN * (high - low), _LEAST_MARGIN * one_bin)
    return max(low - margin, whole[0]), min(high + margin, whole[-1])


def _notable(model: SinusoidModel) -> Array:
    """The resonances that hold a hundredth of the noise."""
    return model.resonances.shares > (1 - model.explained) / 100


def _label(model: SinusoidModel, heights: Array, span: float, ax: Any) -> None:
    names = model.names or [f"{frequency:.6g}" for frequency in model.frequencies]
    placed: list[float] = []
    for name, frequency, height in zip(names, model.frequencies, heights, strict=True):
        if len(placed) < _MOST_LABELS and all(
            abs(frequency - x) > _LABEL_GAP * span for x in placed
        ):
            placed.append(frequency)
            ax.annotate(
                str(name), (frequency, height), (0, 6), textcoords="offset points",
                rotation=90, ha="center", va="bottom", fontsize="x-small", parse_math=False,
            )  # fmt: skip


def draw_lines(model: SinusoidModel, ax: Any) -> None:
    axis, times = model._axis, model._axis.times(len(model._y))
    seen = np.isfinite(times) & np.isfinite(model.residuals)
    seen[model.wild_samples] = False
    times, left = times[seen], model.residuals[seen]
    offsets = (times - axis.start) / axis.step
    offsets = np.rint(offsets) if axis.on_grid else offsets
    highest = abs(np.r_[model.frequencies, model.resonances.frequencies]).max(initial=0)
    reach = max(0.5, 0 if axis.on_grid else 1.2 * axis.step * highest)
    # A decay is loudest at its start, so only the end of its record is tapered.
    u = (offsets - offsets.min() + 0.5) / (np.ptp(offsets) + 1)
    window = np.cos(np.pi * (u / 2 if model.damping_errors.any() else u - 0.5)) ** 2
    lines = model._lines_at(times)
    frequencies, data = amplitude_spectrum(offsets, left + lines, reach, window)
    residual = amplitude_spectrum(offsets, left, reach, window)[1]
    frequencies = frequencies / axis.step
    low, high = _zoom(model, frequencies, 1 / np.ptp(times))
    shown = (frequencies >= low) & (frequencies <= high)
    frequencies, data, residual = frequencies[shown], data[shown], residual[shown]

    ax.plot(*thinned(frequencies, data), color=DATA_COLOUR, linewidth=0.7, label="data")
    ax.plot(
        *thinned(frequencies, residual),
        color=NOISE_COLOUR,
        linewidth=0.5,
        alpha=0.7,
        label="residual",
    )
    for j, (centre, width, _) in enumerate(
        zip(*(part[_notable(model)] for part in model.resonances), strict=True)
    ):
        ax.axvspan(
            centre - width / 2,
            centre + width / 2,
            color="C1",
            alpha=0.25,
            linewidth=0,
            label=None if j else "resonances",
        )
    # A decay's peak is its mean amplitude under the window.
    some = slice(None, None, max(len(times) // 1000, 1))
    since = times[some] - (axis.start + axis.step * model._waves.origin)
    envelopes = (since >= 0) * np.exp(-np.outer(model.dampings, abs(since)))
    heights = model.initial_amplitudes * (envelopes @ window[some]) / window[some].sum()
    if len(heights):
        ax.plot(model.frequencies, heights, "v", color=FIT_COLOUR, markersize=4, label="lines")
    if data.max() > 0:
        bottom = max(np.median(residual) / 20, 1e-9 * data.max())
        ax.set(yscale="log", ylim=(bottom, data.max() * (data.max() / bottom) ** 0.3))
        _label(model, heights, high - low, ax)
    ax.set(xlim=(low, high), xlabel="frequency" + model._per_time, ylabel="amplitude")
    ax.legend(fontsize="small", ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
