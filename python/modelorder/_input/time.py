"""A record's time axis: from a rate, times or labels, and the grid that it lies on."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .arrays import EPSILON, Array, is_missing, unit_of, unwrapped
from .batch import Data, check_samples
from .clock import SECONDS, Clock, read_clock
from .containers import labels_of, read_dates
from .dates import DAY, is_like_a_time
from .options import choice, number

# In steps. Times this near a grid are on it; those merely near it still have its Nyquist limit.
_ON_GRID, _NEAR_GRID = 1e-3, 0.05
# A time that is off by less than this many steps still names its own cell.
_OWN_CELL = 0.25
_LEAST_FILLED, _BURSTS = 0.01, 1e-4
# Weekdays with no samples are days off, if chance would leave them empty this rarely.
_CHANCE_WEEK = 0.01
# So is one that has at most this share of the samples of the fullest, as for a special session.
_ODD_DAYS = 0.1


class Axis(NamedTuple):
    """Sample `order[i]` lies at time ``start + step * offsets[i]``."""

    start: float = 0.0
    step: float = 1.0
    offsets: Array | None = None  # ascending; None is 0, 1, 2, ...
    order: Array | None = None  # None if the samples came sorted, each with a time
    on_grid: bool = True  # the offsets are whole numbers
    has_nyquist: bool = True  # or nearly so
    clock: Clock = Clock()
    is_given: bool = False  # the times were, and not only a rate

    def times(self, n_samples: int) -> Array:
        """The time of each sample, in the caller's order; NaN where it had none."""
        count = n_samples if self.order is None else len(self.order)
        offsets = np.arange(count) if self.offsets is None else self.offsets
        return self.unsorted(self.start + self.step * offsets, n_samples)

    def sorted(self, rows: Array) -> Array:
        return rows if self.order is None else np.take(rows, self.order, axis=1)

    def unsorted(self, values: Array, n_samples: int) -> Array:
        if self.order is None:
            return values
        result = np.full((n_samples, *values.shape[1:]), np.nan, values.dtype)
        result[self.order] = values
        return result

    def spread(self, rows: Array) -> Array:
        """The samples, along the second axis, in their cells, with NaN in the empty ones."""
        rows = self.sorted(rows)
        if self.offsets is None:
            return rows
        grid = np.full((len(rows), int(self.offsets[-1]) + 1, *rows.shape[2:]), np.nan, rows.dtype)
        grid[:, self.offsets.astype(int)] = rows
        return grid

    def gathered(self, values: Array, n_samples: int) -> Array:
        """The inverse of `spread`, for one series."""
        own = values if self.offsets is None else values[self.offsets.astype(int)]
        return self.unsorted(own, n_samples)


def _index_times(index: Any, of: str) -> Any:
    """The times that an index holds, or None if it only orders or names the samples."""
    if index is None or hasattr(index, "step"):  # a RangeIndex
        return None
    if index.nlevels > 1:
        levels = [index.get_level_values(i) for i in range(index.nlevels)]
        varying = [level for level in levels if level.nunique() > 1]
        if len(varying) > 1:
            raise ValueError(
                f"the index of {of} has {len(varying)} levels that vary; unstack all but the level "
                f"of time, or pass {of}.to_numpy() to use sample order."
            )
        return _index_times(varying[0], of) if varying else None
    if index.dtype.kind == "f":
        return index
    if dates := read_dates(index, f"the index of {of}"):
        return dates
    values = np.asarray(index)
    if values.dtype.kind in "OU":
        items = [item for item in values if not is_missing(item)]
        if all(isinstance(item, str) for item in items):
            if not any(is_like_a_time(item) for item in items[:1] + items[-1:]):
                return None
        elif all(isinstance(item, int | np.integer) for item in items):
            values = np.array(items)
        elif all(hasattr(item, "__float__") for item in items):
            return values
    if values.dtype.kind == "f":
        return values
    if values.dtype.kind not in "biu":
        raise ValueError(
            f"the index of {of} holds {values[0]!r}, which is neither a number nor an ISO date; "
            f"convert it, as with pandas.to_datetime, or pass {of}.to_numpy() to use sample order."
        )
    steps = np.diff(values.astype(np.int64))
    if len(steps) and (steps[0] == 0 or (steps != steps[0]).any()):
        raise ValueError(
            f"the integer index of {of} is not evenly spaced, so samples were either lost or "
            f"filtered out. If it counts samples, pass {of}.set_axis({of}.index.astype(float)) to "
            f"keep the gaps; if it means nothing, pass {of}.to_numpy()."
        )
    return None


def read_times(
    data: Data, times: Any, time_unit: Any, name: str, of: str = "y"
) -> tuple[Array | None, Clock, float]:
    """Each sample's time, from `times` or else the labels; their clock; and their precision."""
    unit = None if time_unit is None else choice("time_unit", time_unit, list(SECONDS))
    labels = labels_of(times)
    if times is None:
        if data.samples.doubt:
            raise ValueError(f"{of} {data.samples.doubt}.")
        times, name = data.samples.times, f"the times of {of}"
        times = _index_times(data.samples.keys, of) if times is None else times
    values, clock, precision = None, Clock(), EPSILON
    if times is not None:
        values, clock, precision = read_clock(times, unit, name)
        if values.ndim != 1 and values.shape[1:] != (1,):
            raise ValueError(f"{name} has shape {values.shape}; pass one value for each sample.")
        check_samples(name, len(values), labels, data)
        values = values.flatten()
    if unit not in (None, "s") and clock.unit is None:
        raise ValueError(
            f"time_unit={unit!r} applies to dates and durations; omit it, or convert the times "
            "with pandas.to_datetime."
        )
    return values, clock, precision


def _find_grid(offsets: Array) -> tuple[float, Array, float]:
    """The likeliest step, each time's cell, and the farthest that a time lies from its cell."""
    steps = np.diff(offsets)
    least = steps[steps > 0].min()
    # A grid that is nearly empty is chance, unless most neighbours are a single step apart.
    filled = least * len(offsets) / offsets[-1]
    if filled < _LEAST_FILLED and (filled < _BURSTS or np.median(steps) > 1.5 * least):
        return 1.0, offsets, np.inf
    guess = steps[(steps > 0) & (steps < 1.5 * least)].mean()
    cells = np.zeros(len(offsets))
    np.cumsum(np.rint(steps / guess), out=cells[1:])
    step = offsets[-1] / cells[-1]
    return float(step), cells, float(abs(offsets / step - cells).max())


def _rate_axis(fs: Any) -> Axis:
    if (unit := unit_of(fs)) is None:
        return Axis(step=1 / number("fs", fs, positive=True))
    rate = number("fs", unwrapped(fs, "fs")[()], positive=True)
    return Axis(step=1 / rate, clock=Clock(unit=unit**-1))


def time_axis(
    data: Data, t: Any = None, fs: Any = None, time_unit: Any = None, of: str = "y"
) -> Axis:
    times = None
    if t is not None or time_unit is not None or data.is_labelled:
        times, clock, precision = read_times(data, t, time_unit, "t", of)
    if times is None:
        return Axis() if fs is None else _rate_axis(fs)
    if fs is not None:
        source = "t" if t is not None else f"the time index of {of}"
        raise ValueError(
            f"fs and {source} both give the sampling; drop fs, or pass the bare values with fs "
            "alone."
        )
    order = None
    if not (times[1:] >= times[:-1]).all():
        order = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
        times = times[order]
    if len(times) < 2 or not 0 < float(times[-1]) - float(times[0]) < np.inf:
        raise ValueError(
            f"the times of {of} span no time; pass at least two distinct, finite times."
        )
    start, offsets = float(times[0]), times - times[0]
    step, cells, stray = _find_grid(offsets)
    rounding = precision * max(-start, times[-1])
    complete = stray < _OWN_CELL and bool((np.diff(cells) == 1).all())
    if rounding / 2 > _OWN_CELL * offsets[-1] / len(offsets) and not complete:
        raise ValueError(
            f"the times of {of} are so large that they are rounded by much of a step; count them "
            "from the first sample, in double precision, or pass them as dates."
        )
    if stray < max(_ON_GRID, min(rounding / step, _OWN_CELL)):
        return Axis(start, step, None if complete else cells, order, True, True, clock, True)
    if stray >= _NEAR_GRID:
        step = float(offsets[-1]) / (len(offsets) - 1)
    return Axis(start, step, offsets / step, order, False, stray < _NEAR_GRID, clock, True)


def stepped(axis: Axis, of: str = "y") -> Axis:
    """The axis of a family that counts steps: every time is a distinct cell of a grid."""
    if axis.offsets is None:
        return axis
    if not axis.has_nyquist:
        raise ValueError(
            f"the times of {of} lie on no even grid; resample it, or pass {of}.to_numpy() to use "
            "sample order."
        )
    cells = np.rint(axis.offsets)
    if (cells[1:] == cells[:-1]).any():
        raise ValueError(f"the index of {of} repeats a time; average or drop the repeats.")
    return axis._replace(offsets=cells, on_grid=True)


def _working_days(days: Array, first: Any) -> Array:
    """Leaves out the weekdays that the record plainly skips."""
    samples = np.bincount(days % 7, minlength=7)
    is_step = (samples > _ODD_DAYS * samples.max())[np.arange(days[-1] + 1) % 7]
    is_step[days] = True
    counts = np.cumsum(is_step)[days] - 1
    # Laplace's rule gives the chance that a working day is missed; any weekday might have been.
    missed, days_off = counts[-1] + 1 - len(days), days[-1] - counts[-1]
    if 7 * ((missed + 1) / (counts[-1] + 3)) ** days_off < _CHANCE_WEEK:
        return counts
    if isinstance(first, np.datetime64):
        dates = first.astype("M8[D]") + days.astype("m8[D]")
        if np.is_busday(dates).all():
            return np.busday_count(dates[0], dates)
    return days


def lag_axis(data: Data, of: str = "y") -> Axis:
    """A stepped axis in the record's own calendar, such as business days."""
    index = data.samples.keys
    if not data.is_labelled or (
        getattr(index, "freq", None) is not None
        and index.dtype.kind == "M"
        and index.is_monotonic_increasing
    ):
        return Axis()
    axis = time_axis(data, of=of)
    origin = axis.clock.origin
    if axis.offsets is not None and origin is not None and origin.kind != "durations":
        # A daily record's hour may move, with summer time or an early close.
        days = axis.offsets * (axis.step / DAY)
        whole = np.rint(days)
        if abs(days - whole).max() < _OWN_CELL and np.diff(whole).min() == 1:
            cells = _working_days(whole.astype(int), origin.stamps[0])
            axis = axis._replace(offsets=cells.astype(float), has_nyquist=True)
    return stepped(axis, of)
