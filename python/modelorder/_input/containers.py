"""Opens whatever holds the data, and finds its numbers or dates, its unit and its labels."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from numbers import Number
from typing import Any

import numpy as np

from .arrays import HOLDS_INFINITY, Array, as_numbers, unit_of, unwrapped
from .cubes import axis_labels, is_cube, read_cube
from .dates import Dates, from_array
from .held import Held, Labels

_SCALARS = (Number, np.generic, str, type(None))
_ARRAYS = (np.ndarray, list, tuple, deque, range, *_SCALARS)


@cache
def _frames() -> Any:
    return import_module(".frames", __package__)


def _may_be_frame(values: Any) -> bool:
    return not isinstance(values, _ARRAYS) and not is_cube(values)


def _in_memory(values: Any) -> Any:
    """A Dask frame or series as the pandas one that it stands for; a TimeDelta as a quantity."""
    if hasattr(type(values), "divisions"):
        return values.compute()
    is_duration = hasattr(type(values), "jd1") and hasattr(type(values), "to")
    return values.to("s") if is_duration else values


def read_dates(values: Any, name: str) -> Dates | None:
    """The dates or durations in any container, or None if it holds something else."""
    if isinstance(values, Dates):
        return values
    if isinstance(values, list | tuple) and values and hasattr(values[0], "jd1"):
        values = type(values[0])(values)
    values = _in_memory(values.data if is_cube(values) else values)
    if hasattr(type(values), "jd1"):
        return Dates(values.ravel(), "astropy times", values.shape)
    if _may_be_frame(values) and unit_of(values) is None:
        dates: Dates | None = _frames().frame_dates(values, name)
        return dates
    if isinstance(values, list | tuple) and values and unit_of(values[0]) is not None:
        return None
    return from_array(unwrapped(values, name), name)


def labels_of(values: Any) -> Labels:
    """The labels along the first axis, whatever the values are."""
    if is_cube(values) and values.ndim:
        return axis_labels(values, values.dims[0])
    return _frames().row_labels(_in_memory(values)) if _may_be_frame(values) else Labels()


def same_keys(ours: Any, theirs: Any) -> bool:
    if ours is theirs or ours is None or theirs is None:
        return ours is theirs
    mine, other = read_dates(ours, "an index"), read_dates(theirs, "an index")
    if mine and other and mine.kind == other.kind:
        origin = mine.origin()
        return np.array_equal(mine.since(origin), other.since(origin), equal_nan=True)
    return not (mine or other) and list(ours) == list(theirs)


def _is_plain(items: Sequence[Any]) -> bool:
    """Whether a nested list holds nothing that has a mask, a unit or labels."""
    kinds = {kind for kind in set(map(type, items)) if not issubclass(kind, _SCALARS)}
    return kinds <= {np.ndarray, list, tuple} and (
        kinds <= {np.ndarray} or all(_is_plain(x) for x in items if isinstance(x, list | tuple))
    )


def _common_labels(each: Sequence[Labels]) -> Labels:
    first = each[0]
    if all(hasattr(x.keys, "step") and x.times is None for x in each):
        return Labels()  # ranges only count
    if all(same_keys(x.keys, first.keys) and same_keys(x.times, first.times) for x in each):
        return first
    doubt = "holds items that are labelled differently; align them, or pass their bare values"
    return first._replace(doubt=doubt)


def _read_items(items: Sequence[Any], name: str) -> Held:
    parts = [read(item, name) for item in items]
    unit = next((part.unit for part in parts if part.unit is not None), None)
    try:
        arrays = [part.in_unit(unit, name) for part in parts]
    except ValueError:
        if parts[0].values.ndim == 0:
            raise
        arrays, unit = [part.values for part in parts], None  # each is a quantity of its own
    values = unwrapped(arrays, name)
    labels = [
        _common_labels(each)
        for each in zip(*(part.labels for part in parts if part.labels), strict=True)
    ]
    if labels and labels[-1].doubt and np.asarray(labels[-1].keys).dtype.kind == "O":
        raise ValueError(
            f"{name} {labels[-1].doubt}."
        )  # columns of other names, or in another order
    precision = max(np.max(part.precision) for part in parts)
    return Held(values, precision, unit, (Labels(), *labels) if labels else ())


def read(values: Any, name: str, columns: Sequence[Any] | None = None) -> Held:
    """Any container's numbers, perhaps in the caller's memory.

    If a frame has all of `columns`, its others need not hold numbers, and may be left out.
    """
    if type(values) is np.ndarray:
        return Held(*as_numbers(values, name))
    if is_cube(values):
        return read_cube(values, name)
    if isinstance(values, list | tuple | deque) and not _is_plain(values):
        return _read_items(values, name)
    values = _in_memory(values)
    held = _frames().read_frame(values, name, columns) if _may_be_frame(values) else None
    return held or Held(*as_numbers(unwrapped(values, name), name), unit_of(values))


def read_real(values: Any, name: str) -> Held:
    """Real values, finite or missing."""
    held = read(values, name)
    if held.values.dtype.kind == "c":
        raise TypeError(f"{name} is complex; pass real numbers.")
    if np.isinf(held.values).any():
        raise ValueError(f"{name} {HOLDS_INFINITY}.")
    return held


def real(values: Any, name: str) -> Array:
    """Real values where a unit would have no meaning."""
    held = read_real(values, name)
    if held.unit is not None and str(held.unit) not in ("", "dimensionless"):
        raise ValueError(f"{name} has the unit '{held.unit}'; pass plain numbers.")
    return held.values
