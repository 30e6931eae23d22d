"""Dates and durations of any make, and the seconds between them."""

from __future__ import annotations

import datetime
import re
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from .arrays import Array, is_missing, unwrapped

DAY = 86400.0
GREGORIAN_YEAR, JULIAN_YEAR = 365.2425 * DAY, 365.25 * DAY
_MODEL_YEARS = {
    "noleap": 365 * DAY, "all_leap": 366 * DAY, "360_day": 360 * DAY, "julian": JULIAN_YEAR
}  # fmt: skip
_TICKS = {"ms": 10**3, "us": 10**6, "ns": 10**9, "ps": 10**12, "fs": 10**15, "as": 10**18}
_ATTOSECONDS = _TICKS["as"]
_LIKE_A_TIME = (
    r"(?i)^[-+.\s]*\d|\bq[1-4]\b|\b(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?"
    r"|aug(ust)?|sept?(ember)?|oct(ober)?|nov(ember)?|dec(ember)?)[\W_]*\d"
)
_ISO = r"(\d{4}-\d\d(?:-\d\d(?:[T ]\d\d(?::\d\d){0,2}(?:\.\d+)?)?)?) ?(Z|[+-]\d\d(?::?\d\d)?)?"


def _split(stamps: Array) -> tuple[Array, Any]:
    """Whole seconds and attoseconds, whose differences neither overflow nor round."""
    unit, count = np.datetime_data(stamps.dtype)
    if unit not in _TICKS:
        return stamps.astype(f"{stamps.dtype.kind}8[s]").view(np.int64), 0
    ticks = (stamps if count == 1 else stamps.astype(f"{stamps.dtype.kind}8[{unit}]")).view("i8")
    whole = ticks // _TICKS[unit]
    return whole, (ticks - whole * _TICKS[unit]) * (_ATTOSECONDS // _TICKS[unit])


def _seconds_between(origin: Array, stamps: Array) -> Array:
    (first, first_part), (whole, part) = _split(origin), _split(stamps)
    # A small step across the end of a second must not be the difference of two large ones.
    carry = (part - first_part + _ATTOSECONDS // 2) // _ATTOSECONDS
    seconds = (whole - first + carry) + (part - first_part - carry * _ATTOSECONDS) / _ATTOSECONDS
    return np.where(np.isnat(stamps), np.nan, seconds)


class Dates(NamedTuple):
    """A flat array of NumPy dates or durations; of cftime dates; or an astropy Time."""

    stamps: Any  # in UTC, if they have a zone
    kind: str  # dates of different kinds cannot be compared
    shape: tuple[int, ...]
    zone: Any = None
    index: Any = None  # the same in pandas, which then does the work on zones

    @property
    def is_numpy(self) -> bool:
        return isinstance(self.stamps, np.ndarray) and self.stamps.dtype.kind != "O"

    @property
    def year(self) -> float:
        """The calendar's mean year, in seconds."""
        return _MODEL_YEARS.get(self.kind.partition(" ")[0], GREGORIAN_YEAR)

    def origin(self) -> Dates:
        """What the others are counted from: the earliest date, or a duration of zero."""
        if self.kind == "durations":
            first = np.zeros(1, self.stamps.dtype)
        elif self.is_numpy:
            first = np.fmin.reduce(self.stamps, keepdims=True)
        elif isinstance(self.stamps, np.ndarray):
            first = np.array([min(filter(None, self.stamps))])
        else:
            first = self.stamps.min().reshape(1)
        return self._replace(
            stamps=first, shape=(1,), index=None if self.index is None else self.index[:0]
        )

    def since(self, origin: Dates) -> Array:
        """Seconds; NaN where a date is missing."""
        if self.is_numpy:
            seconds = _seconds_between(origin.stamps, self.stamps)
        elif isinstance(self.stamps, np.ndarray):
            first = origin.stamps[0]
            seconds = np.array([(x - first).total_seconds() if x else np.nan for x in self.stamps])
        else:
            seconds = unwrapped((self.stamps - origin.stamps).sec, "t")
        return seconds.reshape(self.shape)

    def on_wall(self, zone: Any) -> Dates:
        """As the clocks of a zone show them."""
        if self.index is not None:
            return self._replace(stamps=self.index.tz_convert(zone).tz_localize(None).to_numpy())
        shifts = [
            instant and instant.replace(tzinfo=datetime.timezone.utc).astimezone(zone).utcoffset()
            for instant in self.stamps.astype("M8[s]").tolist()
        ]
        return self._replace(stamps=self.stamps + np.array(shifts, "m8[s]"))

    def later(self, seconds: float, on_wall: bool) -> Any:
        """The date so long after this origin, of the type that it came in."""
        first = self.stamps[0]
        if self.kind == "astropy times":
            return first + seconds * import_module("astropy.units").s
        if not self.is_numpy:
            return first + datetime.timedelta(seconds=seconds)
        # Microseconds reach 290 000 years.
        if abs(_split(self.stamps)[0][0]) + abs(seconds) > 9e12:
            return first + np.timedelta64(round(seconds), "s")
        unit = np.datetime_data(first.dtype)[0]
        unit = unit if _TICKS.get(unit, 0) > _TICKS["us"] else "us"
        stamp = first + np.array(round(seconds * _TICKS[unit]), f"m8[{unit}]")
        if self.zone is None:
            return stamp
        if self.index is not None:
            index = type(self.index)([stamp])
            if on_wall:
                return index.tz_localize(self.zone, True, "shift_forward")[0]
            return index.tz_localize("UTC").tz_convert(self.zone)[0]
        naive = stamp.astype("M8[us]").item()
        if on_wall and hasattr(self.zone, "localize"):  # pytz, whose zones each hold one offset
            return self.zone.localize(naive)
        return naive.replace(tzinfo=self.zone if on_wall else datetime.timezone.utc).astimezone(
            self.zone
        )

    def month_starts(self, counts: Array) -> Array:
        """Seconds from this origin to the start of each month, where its own is month 0."""
        if self.is_numpy:
            return _seconds_between(
                self.stamps, self.stamps.astype("M8[M]") + counts.astype("m8[M]")
            )
        # Every calendar repeats in 2000 years, and some have no year 0 to step back into.
        first = self.stamps[0].replace(year=self.stamps[0].year + 2000)
        midnight = first.replace(day=1, hour=0, minute=0, second=0, microsecond=0)
        months = (divmod(first.month - 1 + int(count), 12) for count in counts)
        starts = [midnight.replace(year=first.year + y, month=m + 1) for y, m in months]
        return np.array([(start - first).total_seconds() for start in starts])


def from_stamps(stamps: Array, zone: Any = None, index: Any = None) -> Dates:
    """From NumPy dates or durations."""
    if np.datetime_data(stamps.dtype)[0] in ("Y", "M"):  # which NumPy cannot add to seconds
        stamps = stamps.astype(f"{stamps.dtype.kind}8[s]")
    kind = "dates with a time zone" if zone else "dates with no time zone"
    kind = "durations" if stamps.dtype.kind == "m" else kind
    return Dates(stamps.ravel(), kind, stamps.shape, zone, index)


def is_date(item: Any) -> bool:
    """Whether one object is a date or a duration. Text is one only in the ISO form."""
    if isinstance(item, str):
        return bool(re.fullmatch(_ISO, item.strip()))
    kinds = datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64
    return isinstance(item, kinds) or hasattr(item, "calendar") or hasattr(item, "asfreq")


def is_like_a_time(item: Any) -> bool:
    """Whether this is text that seems to hold a date or a number, and not a name."""
    return isinstance(item, str) and bool(re.search(_LIKE_A_TIME, item))


def _stamp(item: Any) -> tuple[Any, Any]:
    """One date in NumPy's form and in UTC, and its zone."""
    if isinstance(item, str):
        if not (match := re.fullmatch(_ISO, item.strip())):
            raise ValueError(item)
        # NumPy would take nine decimals for nanoseconds, whose range is too short for some years.
        text = match[1] if 1678 <= int(match[1][:4]) <= 2261 else match[1][:26]
        if not match[2]:
            return np.datetime64(text), None
        digits = match[2].strip("Z+-").replace(":", "").ljust(4, "0")
        shift = np.timedelta64(60 * int(digits[:2]) + int(digits[2:]), "m")
        return np.datetime64(text) + (shift if "-" in match[2] else -shift), datetime.timezone.utc
    zone = getattr(item, "tzinfo", None)
    if hasattr(item, "asfreq"):
        return np.datetime64(item.asfreq("us", "start").ordinal, "us"), None
    if hasattr(item, "to_numpy"):
        return item.to_numpy(), zone
    if isinstance(item, datetime.timedelta | np.timedelta64):
        return np.timedelta64(item), None
    return np.datetime64(item.replace(tzinfo=None) - item.utcoffset() if zone else item), zone


def from_array(values: Array, name: str) -> Dates | None:
    """The dates in a plain array, or None if it holds something else."""
    if values.dtype.kind in "mM":
        return from_stamps(values)
    if values.dtype.kind not in "OSTU":
        return None
    items = (values.astype(str) if values.dtype.kind == "S" else values).ravel().tolist()
    places = [i for i, item in enumerate(items) if not (is_missing(item) or item == "")]
    if not places or not is_date(first := items[places[0]]):
        return None
    if hasattr(first, "calendar"):
        stamps = np.full(len(items), None)
        stamps[places] = values.ravel()[places]
        return Dates(stamps, f"{first.calendar} calendar dates", values.shape)
    try:
        each, zones = zip(*(_stamp(items[i]) for i in places), strict=True)
    except (ValueError, TypeError) as error:
        raise ValueError(
            f"{name} holds dates and something else ({error}); convert it with pandas.to_datetime."
        ) from None
    if any(zones) != all(zones) or len({stamp.dtype.kind for stamp in each}) > 1:
        raise ValueError(
            f"{name} mixes kinds of time; give every date a time zone or none, and no durations."
        )
    known = np.array(each)
    if (abs(_split(known)[0] - np.array(each, f"{known.dtype.kind}8[s]").view("i8")) > 1).any():
        known = np.array(each, f"{known.dtype.kind}8[us]")  # nanoseconds reach only 292 years
    stamps = np.full(len(items), "NaT", known.dtype)
    stamps[places] = known
    return from_stamps(stamps.reshape(values.shape), zones[0])
