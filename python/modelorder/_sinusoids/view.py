"""The spectrum, with its lines and its noise floor."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._result.drawing import DATA_COLOUR, FIT_COLOUR, NOISE_COLOUR, amplitude_spectrum, thinned
from .model import SinusoidModel


def draw_lines(model: SinusoidModel, ax: Any) -> None:
    axis, times = model._axis, model._axis.times(len(model._y))
    offsets, kept = (times - axis.start) / axis.step, np.where(np.isnan(times), np.nan, 1)
    offsets = np.rint(offsets) if axis.on_grid else offsets
    kept[model.wild_samples] = np.nan
    reach = (
        0.5
        if axis.has_nyquist
        else max(0.5, 1.2 * axis.step * abs(model.frequencies).max(initial=0))
    )
    detrended = model._y - model.trend(times)
    frequencies, data = amplitude_spectrum(offsets, kept * detrended, reach)
    ax.plot(*thinned(frequencies / axis.step, data), color=DATA_COLOUR, linewidth=0.6, label="data")
    left = amplitude_spectrum(offsets, kept * model.residuals, reach)[1]
    stretches = np.array_split(np.arange(len(left)), int(np.clip(len(left) // 48, 1, 120)))
    floor = np.array([np.median(left[stretch]) / np.sqrt(np.log(2)) for stretch in stretches])
    ax.plot(
        frequencies / axis.step,
        np.interp(np.arange(len(left)), [stretch.mean() for stretch in stretches], floor),
        color=NOISE_COLOUR,
        label="noise floor",
    )
    # A decaying line's peak is its mean amplitude over the record.
    fading = np.maximum(model.dampings * (np.nanmax(times) - axis.start), 1e-9)
    ax.plot(
        model.frequencies,
        model.initial_amplitudes * -np.expm1(-fading) / fading,
        "v",
        color=FIT_COLOUR,
        markersize=5,
        label="lines",
    )
    if data.max() > 0:
        ax.set(yscale="log", ylim=(max(floor.min() / 5, 1e-9 * data.max()), 4 * data.max()))
    ax.set(
        xlabel="frequency" + ("" if axis.clock.unit is None else f" (1/{axis.clock.unit})"),
        ylabel="amplitude",
    )
    ax.legend(fontsize="small")
