"""Pictures of a selection: the criterion against order, and the view that each field expects."""

from __future__ import annotations

from functools import singledispatch
from typing import Any

import numpy as np

from ._autoregression.model import AutoregressionModel, VectorAutoregressionModel
from ._chirp import ChirpModel
from ._compare.candidates import ComparedModel
from ._format import excess, is_single, order_labels, side_by_side
from ._input.arrays import Array
from ._input.options import optional
from ._polynomial import PolynomialModel
from ._rank.model import RankModel
from ._selection import Selection
from ._sinusoids.model import SinusoidModel

_DATA, _FIT, _NOISE = "0.6", "C3", "C0"
# More points than this are thinned, keeping the extremes.
_MOST_POINTS = 4000
_MOST_ORDERS = 40


def new_axes(
    rows: int, columns: int, width: float = 5.2, height: float = 3.6, **options: Any
) -> Any:
    pyplot = optional("matplotlib.pyplot", "plot")
    return pyplot.subplots(
        rows, columns, figsize=(width * columns, height * rows), layout="constrained", **options
    )[1]


def plot(found: Selection, ax: Any) -> Any:
    if not is_single(found):
        ax = new_axes(1, 1) if ax is None else ax
        orders, counts = np.unique(found._outcome.order, return_counts=True)
        ax.bar(orders, counts)
        _label_orders(ax, found, orders)
        ax.set_ylabel("rows")
        return ax
    ax = new_axes(1, 2, width_ratios=(2, 3)) if ax is None else ax
    axes = list(np.ravel(ax))
    if len(axes) not in (1, 2):
        raise ValueError(f"ax holds {len(axes)} axes; pass one, or a pair.")
    _criteria(found, axes[0])
    if len(axes) == 2:
        _view(found.model, axes[1])
    return ax


def _label_orders(ax: Any, found: Selection, orders: Array) -> None:
    if found._problem.family == "compare":
        ax.set_xticks(orders, map(str, order_labels(found, orders)), parse_math=False)
    else:
        ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        ax.set_xlabel("order")


def _criteria(found: Selection, ax: Any) -> None:
    orders = found.candidates[found.candidates <= max(2 * found.order, _MOST_ORDERS)]
    for i, outcome in enumerate(side_by_side(found)[: 1 if found._outcome.is_test else None]):
        style = (
            {"marker": "o", "markersize": 4, "color": "k", "zorder": 3}
            if i == 0
            else {"linewidth": 1, "marker": "."}
        )
        label = f"{outcome.criterion}: {order_labels(found, outcome.order)[0]}"
        ax.plot(orders, excess(outcome, orders), label=label, **style)
    ax.axvline(found.order, color=_FIT, linewidth=1, linestyle=":")
    ax.set_yscale("symlog", linthresh=1 if found._outcome.is_test else 10)
    ax.set_ylim(bottom=None if found._outcome.is_test else -1)
    ax.set_ylabel("statistic" if found._outcome.is_test else "nats over the best")
    ax.set_title(f"{found._problem.family}: {found.best}", parse_math=False)
    _label_orders(ax, found, orders)
    for text in ax.legend(fontsize="small").get_texts():
        text.set_parse_math(False)


def _thinned(x: Array, y: Array) -> tuple[Array, Array]:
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


def _fit_with_residuals(ax: Any, x: Array, y: Array, fitted: Array, label: str) -> None:
    order = np.argsort(x)
    x, y, fitted = x[order], y.real[order], fitted.real[order]
    ax.plot(*_thinned(x, y), ".", color=_DATA, markersize=4, label="data")
    ax.plot(*_thinned(x, fitted), color=_FIT, label="fit")
    ax.set_xlabel(label)
    ax.legend(fontsize="small", bbox_to_anchor=(0, 0.25, 1, 0.75))
    # The residuals get a strip of their own, under the data.
    low, high = ax.get_ylim()
    ax.set_ylim(low - 0.36 * (high - low), high)
    ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
    strip = ax.inset_axes((0, 0, 1, 0.25), sharex=ax)
    strip.axhline(0, color=_FIT, linewidth=0.6)
    strip.plot(*_thinned(x, y - fitted), ".", color=_NOISE, markersize=3)
    strip.set_ylabel("residual", fontsize="small")
    strip.tick_params(labelbottom=False, labelsize="small")


def _amplitude_spectrum(offsets: Array, values: Array, reach: float) -> tuple[Array, Array]:
    """Frequencies up to `reach` cycles per step, and the amplitude of a line at each."""
    seen = np.isfinite(values)
    offsets, values = offsets[seen], values[seen]
    rate = 1 if (offsets == np.rint(offsets)).all() else 8 * reach
    cells = np.rint(offsets * rate).astype(int)
    grid = np.bincount(cells, values.real) + 1j * np.bincount(cells, values.imag)
    size = 2 ** int(np.log2(len(grid) * (4 if len(grid) < 10**5 else 1)) + 1)
    frequencies = np.fft.fftshift(np.fft.fftfreq(size)) * rate
    is_real = values.dtype.kind != "c"
    shown = (abs(frequencies) <= reach) & ((frequencies > 0) | (not is_real))
    return frequencies[shown], (1 + is_real) / len(values) * abs(
        np.fft.fftshift(np.fft.fft(grid, size))
    )[shown]


@singledispatch
def _view(model: Any, ax: Any) -> None:
    _fit_with_residuals(ax, np.arange(len(model._y)), model._y, model.fitted, "sample")


@_view.register
def _(model: ComparedModel, ax: Any) -> None:
    if model._fitted is not None:
        _fit_with_residuals(ax, np.arange(len(model._y)), model._y, model.fitted, "sample")
    else:
        ax.hist(model._y.real[np.isfinite(model._y)], bins=30, color=_DATA)
        ax.set(xlabel="value", ylabel="samples")


@_view.register
def _(model: PolynomialModel, ax: Any) -> None:
    _fit_with_residuals(
        ax,
        model._x,
        model._y,
        model.fitted,
        "x" if model._clock.unit is None else f"x ({model._clock.unit})",
    )


@_view.register
def _(model: SinusoidModel, ax: Any) -> None:
    axis, times = model._axis, model._axis.times(len(model._y))
    offsets, tame = (times - axis.start) / axis.step, np.where(np.isnan(times), np.nan, 1)
    offsets = np.rint(offsets) if axis.on_grid else offsets
    tame[model.wild_samples] = np.nan
    reach = (
        0.5
        if axis.has_nyquist
        else max(0.5, 1.2 * axis.step * abs(model.frequencies).max(initial=0))
    )
    detrended = model._y - model.trend(times)
    frequencies, data = _amplitude_spectrum(offsets, tame * detrended, reach)
    ax.plot(*_thinned(frequencies / axis.step, data), color=_DATA, linewidth=0.6, label="data")
    left = _amplitude_spectrum(offsets, tame * model.residuals, reach)[1]
    stretches = np.array_split(np.arange(len(left)), int(np.clip(len(left) // 48, 1, 120)))
    floor = np.array([np.median(left[stretch]) / np.sqrt(np.log(2)) for stretch in stretches])
    ax.plot(
        frequencies / axis.step,
        np.interp(np.arange(len(left)), [stretch.mean() for stretch in stretches], floor),
        color=_NOISE,
        label="noise floor",
    )
    # A decaying line's peak is its mean amplitude over the record.
    fading = np.maximum(model.dampings * (np.nanmax(times) - axis.start), 1e-9)
    ax.plot(
        model.frequencies,
        model.initial_amplitudes * -np.expm1(-fading) / fading,
        "v",
        color=_FIT,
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


@_view.register
def _(model: AutoregressionModel, ax: Any) -> None:
    series = model._grid[:, 0] - model._trend(model._level, np.arange(len(model._grid)))[:, 0]
    frequencies, amplitudes = _amplitude_spectrum(np.arange(len(series)), series, 0.5)
    density = amplitudes**2 * np.isfinite(series).sum() / (1 if series.dtype.kind == "c" else 4)
    ax.plot(*_thinned(frequencies, density), color=_DATA, linewidth=0.6, label="periodogram")
    spectrum = model.spectrum(frequencies)
    ax.plot(*_thinned(frequencies, spectrum), color=_FIT, label="model")
    if density.max() > 0:
        ax.set(
            yscale="log", ylim=(max(spectrum.min() / 30, 1e-12 * density.max()), 3 * density.max())
        )
    ax.set(xlabel="cycles per step", ylabel="power density")
    ax.legend(fontsize="small")


@_view.register
def _(model: VectorAutoregressionModel, ax: Any) -> None:
    # Each cell is the clearest effect, over the lags, of one series on another.
    errors = np.maximum(model.coefficient_errors, np.finfo(float).tiny ** 0.5)
    strength = np.nan_to_num(abs(model.coefficients) / errors).max(0, initial=0)
    ax.figure.colorbar(
        ax.imshow(strength, vmin=0, cmap="Reds"),
        ax=ax,
        label="standard errors, at the clearest lag",
    )
    if len(model.names) <= _MOST_ORDERS:
        ax.set_xticks(range(len(model.names)), map(str, model.names), parse_math=False, rotation=45)
        ax.set_yticks(range(len(model.names)), map(str, model.names), parse_math=False)
    ax.set(xlabel="from", ylabel="to")


@_view.register
def _(model: RankModel, ax: Any) -> None:
    order, scree = len(model.components), model._scree
    scree = scree[: max(np.count_nonzero(scree > 1e-3), order + 1)][
        : max(3 * model.n_detectable, 100)
    ]
    numbers = np.arange(1, len(scree) + 1)
    ax.semilogy(numbers, scree, ".-", color=_DATA, linewidth=0.6)
    ax.plot(numbers[:order], scree[:order], "o", color=_FIT, label="counted")
    if model.n_detectable > order:
        minor = slice(order, model.n_detectable)
        ax.plot(numbers[minor], scree[minor], "o", color="C1", markersize=4, label="minor")
    ax.axhline(1, color=_NOISE, label="mean of the rest")
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set(xlabel="component", ylabel="eigenvalue, with noise made equal")
    ax.legend(fontsize="small")


@_view.register
def _(model: ChirpModel, ax: Any) -> None:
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
            color=_FIT,
            label=f"fit: {model.explained:.0%} of the energy",
        )
        ax.legend(fontsize="small")
    ax.set(xlabel="time", ylabel="frequency")
