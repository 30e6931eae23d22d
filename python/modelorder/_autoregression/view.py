"""One series' spectrum, or the effects of several on each other."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._result.drawing import DATA_COLOUR, FIT_COLOUR, amplitude_spectrum, thinned
from .model import AutoregressionModel, VectorAutoregressionModel

_MOST_NAMES = 40


def draw_spectrum(model: AutoregressionModel, ax: Any) -> None:
    series = model._grid[:, 0] - model._level(np.arange(len(model._grid)))[:, 0]
    frequencies, amplitudes = amplitude_spectrum(np.arange(len(series)), series, 0.5)
    density = amplitudes**2 * np.isfinite(series).sum() / (1 if series.dtype.kind == "c" else 4)
    ax.plot(*thinned(frequencies, density), color=DATA_COLOUR, linewidth=0.6, label="periodogram")
    spectrum = model.spectrum(frequencies)
    ax.plot(*thinned(frequencies, spectrum), color=FIT_COLOUR, label="model")
    if density.max() > 0:
        ax.set(
            yscale="log", ylim=(max(spectrum.min() / 30, 1e-12 * density.max()), 3 * density.max())
        )
    ax.set(xlabel="cycles per step", ylabel="power density")
    ax.legend(fontsize="small")


def draw_effects(model: VectorAutoregressionModel, ax: Any) -> None:
    # Each cell is the clearest effect, over the lags, of one series on another.
    errors = np.maximum(model.coefficient_errors, np.finfo(float).tiny ** 0.5)
    strength = np.nan_to_num(abs(model.coefficients) / errors).max(0, initial=0)
    ax.figure.colorbar(
        ax.imshow(strength, vmin=0, cmap="Reds"),
        ax=ax,
        label="standard errors, at the clearest lag",
    )
    if len(model.names) <= _MOST_NAMES:
        ax.set_xticks(range(len(model.names)), map(str, model.names), parse_math=False, rotation=45)
        ax.set_yticks(range(len(model.names)), map(str, model.names), parse_math=False)
    ax.set(xlabel="from", ylabel="to")
