"""The spectrogram, with the fitted sweep."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._result.drawing import FIT_COLOUR
from .model import ChirpModel


def draw_sweep(model: ChirpModel, ax: Any) -> None:
    order, step = np.argsort(model.times)[: np.isfinite(model.times).sum()], model._setup.axis.step
    times, is_complex = model.times[order], model._y.dtype.kind == "c"
    grid = np.zeros(model._setup.n_steps, model._y.dtype)
    grid[np.rint((times - times[0]) / step).astype(int)] = np.nan_to_num(
        model._y[order] - model.offset
    )
    width = int(np.clip(2.5 * np.sqrt(len(grid)), 4, 1024))
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(grid, width // 2), width)[
        :: max(len(grid) // 400, 1)
    ]
    power = abs(np.fft.fftshift(np.fft.fft(frames * np.hanning(width), 4 * width), axes=1)).T
    decibels = 20 * np.log10(np.maximum(power / max(power.max(), np.finfo(float).tiny), 1e-2))
    extent = times[0], times[-1], -0.5 / step * is_complex, 0.5 / step
    ax.imshow(
        decibels if is_complex else decibels[2 * width :],
        origin="lower",
        aspect="auto",
        extent=extent,
        cmap="Greys",
        vmin=-35,
    )
    if len(model.phase_coefficients):
        times = np.linspace(times[0], times[-1], 600)
        folded = (model.instantaneous_frequency(times) * step + 0.5) % 1 - 0.5
        folded[1:][abs(np.diff(folded)) > 0.5] = np.nan
        ax.plot(
            times,
            (folded if is_complex else abs(folded)) / step,
            color=FIT_COLOUR,
            label=f"fit: {model.explained:.0%} of the energy",
        )
        ax.legend(fontsize="small")
    ax.set(xlabel="time", ylabel="frequency")
