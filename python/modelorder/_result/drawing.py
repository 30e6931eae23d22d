"""What the families' pictures share."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._input.arrays import Array
from .._input.options import optional

DATA_COLOUR, FIT_COLOUR, NOISE_COLOUR = "0.6", "C3", "C0"
# More points than this are thinned, keeping the extremes.
_MOST_POINTS = 4000


def new_axes(
    rows: int, columns: int, width: float = 5.2, height: float = 3.6, **options: Any
) -> Any:
    pyplot = optional("matplotlib.pyplot", "plot")
    return pyplot.subplots(
        rows, columns, figsize=(width * columns, height * rows), layout="constrained", **options
    )[1]


def thinned(x: Array, y: Array) -> tuple[Array, Array]:
    """The lowest and highest of each stretch, which draw the same picture."""
    width = 2 * len(x) // _MOST_POINTS
    if width < 3:
        return x, y
    stretches = np.nan_to_num(y[: len(y) // width * width], nan=float(np.nanmean(y))).reshape(
        -1, width
    )
    places = (
        np.sort(np.c_[stretches.argmin(1), stretches.argmax(1)])
        + width * np.arange(len(stretches))[:, None]
    )
    return x[places.ravel()], y[places.ravel()]


def fit_with_residuals(ax: Any, x: Array, y: Array, fitted: Array, label: str) -> None:
    order = np.argsort(x)
    x, y, fitted = x[order], y.real[order], fitted.real[order]
    ax.plot(*thinned(x, y), ".", color=DATA_COLOUR, markersize=4, label="data")
    ax.plot(*thinned(x, fitted), color=FIT_COLOUR, label="fit")
    ax.set_xlabel(label)
    ax.legend(fontsize="small", bbox_to_anchor=(0, 0.25, 1, 0.75))
    # The residuals get a strip of their own, under the data.
    low, high = ax.get_ylim()
    ax.set_ylim(low - 0.36 * (high - low), high)
    ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
    strip = ax.inset_axes((0, 0, 1, 0.25), sharex=ax)
    strip.axhline(0, color=FIT_COLOUR, linewidth=0.6)
    strip.plot(*thinned(x, y - fitted), ".", color=NOISE_COLOUR, markersize=3)
    strip.set_ylabel("residual", fontsize="small")
    strip.tick_params(labelbottom=False, labelsize="small")


def amplitude_spectrum(
    offsets: Array, values: Array, reach: float, window: Any = 1
) -> tuple[Array, Array]:
    """Frequencies up to `reach` cycles per step, and the amplitude of a line at each."""
    seen = np.isfinite(values)
    offsets, values, window = offsets[seen], values[seen], (window * seen)[seen]
    rate = 1 if (offsets == np.rint(offsets)).all() else 8 * reach
    # Each sample is shared between its two nearest cells.
    cells, beyond = np.divmod(offsets * rate, 1)
    places = np.r_[cells, cells + 1].astype(int)
    shared = np.r_[1 - beyond, beyond] * np.tile(window * values, 2)
    grid = np.bincount(places, shared.real) + 1j * np.bincount(places, shared.imag)
    size = 2 ** int(np.log2(len(grid) * (4 if len(grid) < 10**5 else 1)) + 1)
    frequencies = np.fft.fftshift(np.fft.fftfreq(size)) * rate
    is_real = values.dtype.kind != "c"
    shown = (abs(frequencies) <= reach) & ((frequencies > 0) | (not is_real))
    amplitudes = (1 + is_real) / window.sum() * abs(np.fft.fftshift(np.fft.fft(grid, size)))
    return frequencies[shown], amplitudes[shown]
