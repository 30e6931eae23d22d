"""Turns times as the user holds them into numbers, in the same way for a fit and a prediction."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .arrays import EPSILON, Array, converted, unit_of
from .containers import read, read_dates, read_real
from .dates import DAY, GREGORIAN_YEAR, JULIAN_YEAR, Dates

SECONDS = {
    "ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0, "D": DAY,
    "W": 7 * DAY, "Y": JULIAN_YEAR,
}  # fmt: skip
# The same day of each month strays from even steps over a range of less than this many months.
_MONTH_SLACK = 0.25
# No zone's summer time moves its clocks by more.
_SUMMER_TIME = 7200.0


class Months(NamedTuple):
    """Counts months so that each of a monthly record's dates is a whole number.

    Between those dates the count is linear. A month that the record lacks is given the date that
    is usual in it: `shift` seconds after the start of the month, or of the next if `lead` is 1.
    """

    origin: Dates
    counts: Array
    seconds: Array
    lead: int
    shift: float

    def knots(self, near: Array) -> tuple[Array, Array]:
        """The months around these rough counts, and the seconds to the date of each."""
        counts = np.unique(np.floor(np.append(near[np.isfinite(near)], 0)).astype(int))
        counts = np.unique(counts[:, None] + np.arange(-1, 3))
        own = np.searchsorted(self.counts, counts).clip(max=len(self.counts) - 1)
        usual = self.origin.month_starts(counts + self.lead) + self.shift
        return counts, np.where(self.counts[own] == counts, self.seconds[own], usual)


def _find_months(origin: Dates, seconds: Array) -> Months | None:
    months = seconds / (origin.year / 12)
    if origin.kind in ("durations", "astropy times") or months.max() < 0.5:
        return None
    if np.ptp(months - np.rint(months)) >= _MONTH_SLACK:
        return None
    # Bursts a month apart, and steps of exactly thirty days, are not months.
    seconds = np.unique(seconds)
    steps = np.diff(seconds)
    if steps.min() < 25 * DAY or not (steps % steps.min()).any():
        return None
    counts = np.rint(seconds / (origin.year / 12)).astype(int)
    shifts = [seconds - origin.month_starts(counts + lead) for lead in (0, 1)]
    lead = int(np.ptp(shifts[1]) < np.ptp(shifts[0]))
    return Months(origin, counts, seconds, lead, float(np.median(shifts[lead])))


class Clock(NamedTuple):
    origin: Dates | None = None  # time 0, if times are dates or durations
    unit: Any = None  # then a key of SECONDS; otherwise that of a quantity, or None
    wall: bool = False  # days are counted on the zone's own clocks, which summer time shifts
    months: Months | None = None

    @property
    def _year(self) -> float:
        assert self.origin is not None
        return JULIAN_YEAR if self.origin.year == GREGORIAN_YEAR else self.origin.year

    @property
    def unit_seconds(self) -> float:
        return self._year if self.unit == "Y" else SECONDS[self.unit]

    def from_seconds(self, seconds: Array) -> Array:
        if self.months is not None:
            counts, dates = self.months.knots(seconds / (self.months.origin.year / 12))
            seconds = np.interp(seconds, dates, counts) * (self._year / 12)
        return np.asarray(seconds / self.unit_seconds)

    def numbers(self, times: Any, name: str = "t") -> Array:
        """Plain numbers are taken to be on this clock already."""
        dates, origin = read_dates(times, name), self.origin
        if dates is None:
            held = read_real(times, name)
            if held.unit is None or (self.unit is not None and origin is None):
                return held.in_unit(self.unit, name)
            if origin is not None:
                return converted(held.values, held.unit, "s", name) / self.unit_seconds
            kind = f"numbers with the unit '{held.unit}'"
        elif origin is not None and dates.kind == origin.kind:
            return self.from_seconds(
                (dates.on_wall(origin.zone) if self.wall else dates).since(origin)
            )
        else:
            kind = dates.kind
        own = "plain numbers" if self.unit is None else "quantities" if not origin else origin.kind
        raise TypeError(f"{name} holds {kind}, but the record had {own}; pass the same kind.")

    def time(self, value: float) -> Any:
        """The inverse of `numbers`, for one time."""
        if self.origin is None:
            return value
        seconds = value * self.unit_seconds
        if self.months is not None:
            count = np.array([seconds / (self._year / 12)])
            seconds = np.interp(count, *self.months.knots(count))[0]
        return self.origin.later(seconds, self.wall)

    def rates(self, values: Any, name: str) -> Array:
        """Frequencies per unit of this clock."""
        held = read(values, name)
        if held.unit is None:
            return held.values
        if self.unit is None:
            raise ValueError(
                f"{name} has the unit '{held.unit}', but the times have none; give t or fs a unit "
                "too, or pass plain numbers."
            )
        if self.origin is None:
            return converted(held.values, held.unit, self.unit**-1, name)
        return converted(held.values, held.unit, "1/s", name) * self.unit_seconds


def _dated(dates: Dates, unit: str) -> tuple[Array, Clock]:
    origin, wall = dates.origin(), False
    seconds = dates.since(origin)
    if np.isnan(seconds).all():
        return seconds, Clock(origin, unit)
    if dates.zone is not None and not ((seconds + _SUMMER_TIME) % DAY > 2 * _SUMMER_TIME).any():
        local = dates.on_wall(dates.zone)
        on_wall = local.since(local.origin())
        if wall := not (on_wall % DAY > 0).any():
            origin, seconds = local.origin(), on_wall
    clock = Clock(origin, unit, wall, _find_months(origin, seconds[np.isfinite(seconds)]))
    return clock.from_seconds(seconds), clock


def read_clock(times: Any, time_unit: str | None, name: str) -> tuple[Array, Clock, float]:
    """A record's times as numbers, the clock that gives them, and their precision."""
    if dates := read_dates(times, name):
        return *_dated(dates, time_unit or "s"), EPSILON
    held = read_real(times, name)
    if time_unit is None or held.unit is None:
        return held.values, Clock(unit=held.unit), np.max(held.precision)
    spelt = {"m": "min", "D": "day", "W": "week", "Y": "year"}.get(time_unit, time_unit)
    values = converted(held.values, held.unit, spelt, name)
    return values, Clock(unit=unit_of((1 * held.unit).to(spelt))), held.precision
