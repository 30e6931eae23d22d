"""One problem or a batch of them, as the rows that the core analyses."""

from __future__ import annotations

from operator import length_hint
from typing import Any, NamedTuple

import numpy as np

from .arrays import HOLDS_INFINITY, Array
from .containers import read, read_dates, read_real
from .held import Held, Labels, places_of
from .labels import check_rows
from .options import choice, integer

# A 2-D array narrower than this, and taller than wide, probably has its series in columns.
_NARROW = 16
_LONGEST = 2**28
# Of a sigma to the median one. A sample beyond the second has less weight than rounding error.
_LEAST_SIGMA, _MOST_SIGMA = 1e-6, 1e12


class Layout(NamedTuple):
    """How the rows that the core analyses map onto the caller's batch."""

    shape: tuple[int, ...] = ()
    labels: Any = None  # a pandas index, or an array, that names the rows
    valid: Array | None = None  # under on_invalid="mask", which of them were analysed

    def name(self, position: int) -> str:
        if self.labels is not None:
            return repr(self.labels[position : position + 1].tolist()[0])
        place = tuple(int(i) for i in np.unravel_index(position, self.shape))
        return str(place[0] if len(place) == 1 else place)


class Data(NamedTuple):
    values: Array  # the batch is flattened into the first axis, and the samples lie along the next
    layout: Layout
    held: Held  # as it came
    axis: int  # of the samples there
    precision: Array  # of each series, or each column of a table; or one for all
    columns: Any = None  # the labels of a table's

    @property
    def samples(self) -> Labels:
        return self.held.along(self.axis)

    @property
    def is_labelled(self) -> bool:
        return bool(self.held.labels)


def stated_shape(values: Any) -> tuple[int, ...]:
    """The lengths that a container knows before it is read, so that a refusal costs nothing."""
    shape = values.shape if hasattr(type(values), "shape") else ()
    return shape if all(isinstance(length, int) for length in shape) else ()


def _sample_axis(held: Held, axis: Any, name: str) -> int | None:
    """The axis asked for, or the one that the container marks."""
    n_axes = held.values.ndim
    if isinstance(axis, str) and held.dims:
        return held.dims.index(choice("axis", axis, held.dims))
    if axis is None:
        if len(held.sample_axes) > 1:
            raise ValueError(
                f"{name} has times along each of {[held.dims[i] for i in held.sample_axes]}; name "
                "the one that runs over the samples with axis=."
            )
        return next(iter(held.sample_axes), None)
    if integer("axis", axis, -n_axes) >= n_axes:
        raise ValueError(f"axis={axis} is out of range for {name}, which has {n_axes} axes.")
    return int(axis) % n_axes


def _unless_hinted(held: Held, axis: int, name: str) -> int:
    """The usual axis of the samples, unless only another has dates."""
    if held.hinted_axes and axis not in held.hinted_axes:
        raise ValueError(
            f"{name} has dates along {held.dims[held.hinted_axes[0]]!r}, which may or may not run "
            "over the samples; name the dimension that does with axis=."
        )
    return axis


def without_durations(held: Held, name: str) -> Held:
    """Refuses a table's column of durations, which is as likely a variable as a time axis."""
    if held.time_column is not None and held.labels[0].times.kind == "durations":
        raise TypeError(
            f"column {held.time_column!r} of {name} holds durations; convert it to numbers."
        )
    return held


def _guess_axis(shape: tuple[int, ...], length: int | None) -> int:
    if length is not None and length != shape[-1] and shape.count(length) == 1:
        return shape.index(length)
    if len(shape) == 2 and length != shape[1] < min(shape[0], _NARROW):
        if shape[1] > 1:
            raise ValueError(
                f"y has shape {shape}, which could be {shape[1]} series or {shape[0]}; pass "
                "axis=0 if each column is a series, or axis=-1 if each row is."
            )
        return 0
    return len(shape) - 1


def _as_rows(values: Array, along: int) -> Array:
    moved = values if along == values.ndim - 1 else np.moveaxis(values, along, -1)
    return np.array(moved, order="C").reshape(-1, values.shape[along])


def _precision(held: Held, along: int) -> Array:
    """A frame's precision is by column, which is of no use where the samples run along a row."""
    return np.array(held.precision if along == 0 else np.max(held.precision), ndmin=1)


def series(y: Any, axis: Any, paired: Any = None, longest: int = _LONGEST) -> Data:
    """A private copy of one series or a batch, as (rows, samples).

    `paired` is another argument with an entry for each sample, whose length may settle the axis.
    """
    if max(stated_shape(y), default=0) > longest:
        raise ValueError(
            f"y has shape {y.shape}, and the limit is {longest} samples; split or decimate it."
        )
    held = read(y, "y")
    values = held.values
    if values.ndim == 0 or values.size == 0:
        raise ValueError(
            f"y has shape {values.shape}; pass a series of samples, or a batch of them."
        )
    along = 0 if values.ndim == 1 and axis is None else _sample_axis(held, axis, "y")
    if along is None:
        along = _unless_hinted(held, _guess_axis(values.shape, length_hint(paired) or None), "y")
    shape = values.shape[:along] + values.shape[along + 1 :]
    if axis is None and along == 0 and shape == (1,):
        shape = ()
    layout = Layout(shape, held.along(1 - along).keys if len(shape) == 1 else None)
    return Data(_as_rows(values, along), layout, held, along, _precision(held, along))


def tables(x: Any, axis: Any, name: str, widest: int) -> Data:
    """One table or a batch, as (tables, observations, columns). May share the caller's memory."""
    if len(shape := stated_shape(x)) > 1 and min(shape[-2:]) > widest:
        raise ValueError(
            f"{name} has shape {shape}, and the limit on its shorter side is {widest}; pass fewer "
            "rows or columns."
        )
    held = read(x, name)
    values, last = held.values, held.values.ndim - 1
    if values.ndim < 2 or values.size == 0:
        raise ValueError(
            f"{name} has shape {values.shape}; pass a table with a row for each observation and a "
            "column for each channel, or a batch of such tables."
        )
    along = _sample_axis(held, axis, name)
    along = _unless_hinted(held, last - 1, name) if along is None else along
    if along != last - 1:
        values = np.moveaxis(values, along, -2)
    return Data(
        values.reshape(-1, *values.shape[-2:]),
        Layout(values.shape[:-2]),
        held,
        along,
        _precision(held, along),
        held.along(last - (along == last)).keys,
    )


def read_design(values: Any, name: str) -> Data:
    """A design as one table, perhaps in the caller's memory. A series is one column."""
    held = read(values, name)
    matrix = held.values
    if matrix.ndim not in (1, 2) or matrix.size == 0:
        raise ValueError(
            f"{name} has shape {matrix.shape}; pass a row for each sample and a column for each "
            "term."
        )
    if np.isinf(matrix).any():
        raise ValueError(f"{name} {HOLDS_INFINITY}.")
    along = int(bool(held.dims) and held.sample_axes == (1,) and "time" in held.dims)
    columns = held.along(1 - along).keys if matrix.ndim == 2 else None
    matrix = matrix.T if along else matrix.reshape(len(matrix), -1)
    return Data(matrix, Layout(), held, along, _precision(held, along), columns)


def check_samples(name: str, length: int, labels: Labels, data: Data) -> None:
    """Refuses an argument that does not have one entry for each sample, in the same order."""
    if length != data.values.shape[1]:
        raise ValueError(
            f"{name} has length {length}, but y has {data.values.shape[1]} samples; pass one entry "
            "for each sample, and name the axis of the samples with axis=."
        )
    if data.is_labelled:
        check_rows(name, labels, data.samples)


def check_design(name: str, design: Data, data: Data) -> None:
    """As `check_samples`. A date column labels the rows only if y has dates to pair them with."""
    column, (keys, times, _) = design.held.time_column, data.samples
    if column is not None and times is None and (keys is None or not read_dates(keys, "y")):
        raise TypeError(
            f"column {column!r} of {name} holds times; drop it, or convert it to numbers."
        )
    check_samples(name, len(design.values), design.samples, data)


def _like_y(sigma: Held, data: Data) -> Array:
    """A sigma for every entry of y, arranged as its rows are."""
    y, values, labels = data.held, sigma.values, sigma.labels
    if sigma.dims and set(sigma.dims) == set(y.dims):
        turn = [sigma.dims.index(dim) for dim in y.dims]
        values, labels = values.transpose(turn), tuple(labels[i] for i in turn)
    if values.shape != y.values.shape:
        raise ValueError(
            f"sigma has shape {values.shape}; pass one value a sample, or the shape of y."
        )
    for axis, own in enumerate(labels if y.labels else ()):
        if axis == data.axis:
            check_rows("sigma", own, data.samples)
        elif (keys := y.labels[axis].keys) is not None and own.keys is not None:
            if places := places_of(keys, own.keys):
                values = np.take(values, places, axis)
            elif list(keys) != list(own.keys) and set(keys) & set(own.keys):
                raise ValueError(
                    "sigma has only some of the columns of y; give it all their names."
                )
    return _as_rows(values, data.axis)


def deviations(sigma: Any, data: Data, on_invalid: str) -> tuple[Data, Array | None]:
    """The data, screened and without the samples that lack a sigma; and that as (1 or rows, N)."""
    if sigma is None:
        return data, None
    held = read_real(sigma, "sigma")
    if held.values.ndim > 1 and (
        held.values.shape[1:] != (1,) or data.held.values.shape[1:] == (1,)
    ):
        values = _like_y(held, data)
    else:
        length = len(held.values) if held.values.ndim else data.values.shape[1]
        check_samples("sigma", length, held.along(0), data)
        values = np.full((1, length), held.values.ravel())
    if values.max() * _LEAST_SIGMA < values.min():
        return data, values

    used = np.where(np.isnan(data.values), np.nan, values)
    if (used <= 0).any():
        raise ValueError("sigma must be positive; mark a sample to leave out with NaN.")
    middle = np.maximum(np.isfinite(used).sum(1, keepdims=True) - 1, 0) // 2
    median = np.take_along_axis(np.sort(used), middle, 1)
    fault = (
        f"has a sigma below {_LEAST_SIGMA:g} of the median, which would leave the other samples to "
        "rounding error; raise it to that, or mark those that should not count with NaN"
    )
    layout = screen(data.layout, {fault: (used < _LEAST_SIGMA * median).any(1)}, on_invalid, "y")
    data.values[~(used / _MOST_SIGMA < median) & np.isfinite(data.values)] = np.nan
    return data._replace(layout=layout), values


def screen(layout: Layout, faults: dict[str, Array], on_invalid: str, name: str) -> Layout:
    """Refuses or masks the rows that cannot be analysed. `faults` maps a reason to its rows."""
    valid = (
        np.ones(int(np.prod(layout.shape)), bool) if layout.valid is None else layout.valid.copy()
    )
    for reason, rows in faults.items():
        if on_invalid == "raise" and rows.any():
            if not layout.shape:
                raise ValueError(f"{name} {reason}.")
            raise ValueError(
                f"entry {layout.name(int(rows.argmax()))} of the batch {name} {reason}; or pass "
                'on_invalid="mask" to skip those that cannot be analysed.'
            )
        valid[rows] = False
    return layout._replace(valid=valid) if on_invalid == "mask" else layout


def screen_series(data: Data, least: int, on_invalid: str) -> tuple[Layout, int]:
    """Screens for infinity and too few samples. Also returns the most that a row has."""
    values = data.values
    if on_invalid == "raise" and values.shape[1] >= least and np.isfinite(values).all():
        return data.layout, values.shape[1]
    counts = np.isfinite(values).sum(1)
    faults = {
        HOLDS_INFINITY: np.isinf(values).any(1),
        f"has fewer than {least} usable samples; pass a longer record": counts < least,
    }
    layout = screen(data.layout, faults, on_invalid, "y")
    return layout, int(counts.max(initial=least))
