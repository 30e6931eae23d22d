"""Time axes: sampling rates, explicit times, dates and pandas indexes, and the grid they lie on."""

from __future__ import annotations

import datetime
from typing import Any, NamedTuple

import numpy as np

from ._input import Array, Data, check_alignment, check_length, is_a, real
from ._options import choice, number

_DAY = 86400.0
_SECONDS = {
    "ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0, "D": _DAY,
    "W": 7 * _DAY, "Y": 365.25 * _DAY,
}  # fmt: skip
_MEAN_MONTH = 365.2425 / 12 * _DAY
# The same day of each month strays from even steps over a range of less than this.
_MONTH_SLACK = 0.25
# In steps. Times this near a grid are on it; those merely near it still have its Nyquist limit.
_ON_GRID, _NEAR_GRID = 1e-3, 0.05
_LEAST_FILLED, _BURSTS = 0.01, 1e-4


class Clock(NamedTuple):
    """Turns times as the user holds them into numbers."""

    origin: Any = None  # the date or duration that is time 0; None if times are numbers already
    unit: str = "s"
    zone: Any = None
    wall: bool = False  # days are counted on the zone's own clock, which summer time shifts
    monthly: bool = False

    def numbers(self, times: Any, name: str = "t") -> Array:
        stamps = _stamps(times, self.zone if self.wall else None)
        if stamps is None:
            return real(times, name)
        if self.origin is None or stamps.dtype.kind != self.origin.dtype.kind:
            raise TypeError(f"{name} must be the same kind of time as the record's own.")
        seconds = (stamps - self.origin) / np.timedelta64(1, "s")
        if not self.monthly:
            return np.asarray(seconds / _SECONDS[self.unit])
        months = seconds / _MEAN_MONTH
        if _are_whole(months[np.isfinite(months)]):
            months = np.rint(months)
        return np.asarray(months * (_SECONDS["Y"] / 12 / _SECONDS[self.unit]))

    def time(self, value: float) -> Any:
        """The inverse of `numbers`, for one time."""
        if self.origin is None:
            return value
        seconds = value * _SECONDS[self.unit]
        fine = "ns" if np.datetime_data(self.origin.dtype)[0] == "ns" else "us"
        stamp = self.origin + np.timedelta64(round(seconds / _SECONDS[fine]), fine)  # type: ignore[call-overload]
        if self.zone is None:
            return stamp
        import pandas as pd  # a zone came from pandas

        if self.wall:
            return pd.Timestamp(stamp).tz_localize(
                self.zone, ambiguous=True, nonexistent="shift_forward"
            )
        return pd.Timestamp(stamp, tz="UTC").tz_convert(self.zone)


class Axis(NamedTuple):
    """Sample `order[i]` lies at time ``start + step * offsets[i]``."""

    start: float = 0.0
    step: float = 1.0
    offsets: Array | None = None  # ascending; None is 0, 1, 2, ...
    order: Array | None = None  # None if the samples came sorted, each with a time
    on_grid: bool = True  # the offsets are whole numbers
    has_nyquist: bool = True  # or nearly so
    clock: Clock = Clock()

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


def _are_whole(months: Array) -> bool:
    strays = np.append(months - np.rint(months), 0)
    return bool(np.ptp(strays) < _MONTH_SLACK)


def _zone(times: Any) -> Any:
    return getattr(getattr(times, "dtype", times), "tz", None)


def _stamps(times: Any, wall_zone: Any = None) -> Array | None:
    """The times as NumPy dates or durations, or None if they are something else."""
    if hasattr(getattr(times, "dtype", None), "freq") or is_a(times, "pandas", "Period"):
        times = getattr(times, "dt", times).to_timestamp()
    if _zone(times) is not None:
        zoned = getattr(times, "dt", times).tz_convert(wall_zone or "UTC")
        times = getattr(zoned, "dt", zoned).tz_localize(None)
    values = np.asarray(times)
    if values.dtype.kind == "O" and values.size:
        if isinstance(values.flat[0], datetime.date):
            utc = [
                item.astimezone(wall_zone or datetime.timezone.utc).replace(tzinfo=None)
                if getattr(item, "tzinfo", None)
                else item
                for item in values.flat
            ]
            values = np.array(utc, "datetime64[us]").reshape(values.shape)
        elif isinstance(values.flat[0], datetime.timedelta):
            values = values.astype("timedelta64[us]")
    if values.dtype.kind not in "mM":
        return None
    coarse = np.datetime_data(values.dtype)[0] in ("Y", "M")
    return values.astype(f"{values.dtype.kind}8[s]") if coarse else values


def _clock(times: Any, unit: str) -> Clock:
    stamps, zone = _stamps(times), _zone(times)
    if stamps is None or np.isnat(stamps).all():
        return Clock()
    wall = False
    if zone is not None:
        local = _stamps(times, zone)
        assert local is not None
        known = local[~np.isnat(local)]
        wall = not ((known - known[0]) % np.timedelta64(1, "D")).any()
        stamps = local if wall else stamps
    stamps = stamps[~np.isnat(stamps)]
    origin = stamps.min() if stamps.dtype.kind == "M" else np.timedelta64(0, "s")
    seconds = (stamps - origin) / np.timedelta64(1, "s")
    months = seconds / _MEAN_MONTH
    monthly = months.max() > 0.5 and _are_whole(months)
    if monthly:  # bursts a month apart, and steps of exactly thirty days, are not months
        steps = np.diff(np.unique(seconds))
        monthly = steps.min() > 27 * _DAY and steps.min() != steps.max()
    return Clock(origin, unit, zone, wall, bool(monthly))


def _index_times(index: Any, name: str) -> Any:
    """The index if it holds times, or None if it only orders the samples."""
    if index is None or is_a(index, "pandas", "RangeIndex") or index.nlevels > 1:
        return None
    if index.dtype.kind in "iu":
        steps = np.diff(np.asarray(index, float))
        if len(steps) and (steps[0] == 0 or (steps != steps[0]).any()):
            raise ValueError(
                f"the integer index of {name} is not evenly spaced, so samples were either lost or "
                "filtered out. If it counts samples, pass "
                f"{name}.set_axis({name}.index.astype(float)) to "
                f"keep the gaps; if it means nothing, pass {name}.to_numpy()."
            )
        return None
    return index if index.dtype.kind == "f" or _stamps(index) is not None else None


def read_times(
    data: Data, times: Any, time_unit: Any, name: str, of: str = "y"
) -> tuple[Array | None, Clock]:
    """Each sample's time as a number, from `times` or else the index; None if there is neither."""
    unit = "s" if time_unit is None else choice("time_unit", time_unit, list(_SECONDS))
    if times is None:
        times, name = _index_times(data.index, of), f"the index of {of}"
    if times is None:
        values, clock = None, Clock()
    else:
        check_alignment(name, times, data)
        clock = _clock(times, unit)
        values = clock.numbers(times, name)
        if values.ndim != 1 and values.shape[1:] != (1,):
            raise ValueError(f"{name} has shape {values.shape}; pass one value for each sample.")
        check_length(name, len(values), data)
        values = values.flatten()
    if unit != "s" and clock.origin is None:
        raise ValueError(
            f"time_unit={unit!r} applies to dates and durations; omit it, or convert the times "
            "with pandas.to_datetime."
        )
    return values, clock


def _find_grid(offsets: Array) -> tuple[float, Array, float]:
    """The likeliest step, each time's cell, and the farthest that a time lies from its cell."""
    steps = np.diff(offsets)
    least = steps[steps > 0].min()
    # A grid that is nearly empty is chance, unless most neighbours are a single step apart.
    if (
        least * len(offsets)
        < (_LEAST_FILLED if np.median(steps) > 1.5 * least else _BURSTS) * offsets[-1]
    ):
        return 1.0, offsets, np.inf
    guess = steps[(steps > 0) & (steps < 1.5 * least)].mean()
    cells = np.zeros(len(offsets))
    np.cumsum(np.rint(steps / guess), out=cells[1:])
    step = offsets[-1] / cells[-1]
    return float(step), cells, float(abs(offsets / step - cells).max())


def time_axis(
    data: Data, t: Any = None, fs: Any = None, time_unit: Any = None, of: str = "y"
) -> Axis:
    if t is None and data.index is None and time_unit is None:
        times, clock = None, Clock()
    else:
        times, clock = read_times(data, t, time_unit, "t", of)
    if times is None:
        return Axis() if fs is None else Axis(step=1 / number("fs", fs, positive=True))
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
    if stray < _ON_GRID:
        complete = cells[-1] == len(cells) - 1 and bool((cells[1:] > cells[:-1]).all())
        return Axis(start, step, None if complete else cells, order, clock=clock)
    if stray >= _NEAR_GRID:
        step = float(offsets[-1]) / (len(offsets) - 1)
    return Axis(start, step, offsets / step, order, False, stray < _NEAR_GRID, clock)


def stepped_axis(data: Data, fs: Any = None, of: str = "y") -> Axis:
    """The axis of a family that counts steps: every time is a distinct cell of a grid."""
    axis = time_axis(data, fs=fs, of=of)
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


def lag_axis(data: Data, of: str = "y") -> Axis:
    """Like `stepped_axis`, but in steps of the index's own calendar, such as business days."""
    if data.index is None:
        return Axis()
    if (
        getattr(data.index, "freq", None) is not None
        and data.index.dtype.kind == "M"
        and data.index.is_monotonic_increasing
    ):
        return Axis()
    axis = stepped_axis(data, of=of)
    origin = axis.clock.origin
    if (
        axis.offsets is None
        or origin is None
        or origin.dtype.kind != "M"
        or abs(axis.step - _DAY) > 1
    ):
        return axis
    days = origin.astype("datetime64[D]") + axis.offsets.astype(int).astype("timedelta64[D]")
    if not np.is_busday(days).all():
        return axis
    return axis._replace(offsets=np.busday_count(days[0], days).astype(float))


def on_grid(axis: Axis, rows: Array) -> Array:
    """The samples, along the second axis, sorted into their cells with NaN in the empty ones."""
    rows = axis.sorted(rows)
    if axis.offsets is None:
        return rows
    grid = np.full((len(rows), int(axis.offsets[-1]) + 1, *rows.shape[2:]), np.nan, rows.dtype)
    grid[:, axis.offsets.astype(int)] = rows
    return grid


def off_grid(axis: Axis, values: Array, n_samples: int) -> Array:
    """The inverse of `on_grid`, for one series."""
    return axis.unsorted(
        values if axis.offsets is None else values[axis.offsets.astype(int)], n_samples
    )
