"""xarray's labelled arrays: which axis is time, and what its times are."""

from __future__ import annotations

from typing import Any

import numpy as np

from .arrays import as_numbers, unit_of, unwrapped
from .dates import is_date
from .held import Held, Labels

# How plainly a coordinate is time.
_NOT_TIME, _DURATIONS, _DATES, _NAMED_TIME = range(4)


def is_cube(values: Any) -> bool:
    return hasattr(type(values), "get_axis_num") and hasattr(type(values), "coords")


def _plainness(coordinate: Any) -> int:
    if str(coordinate.name).lower() == "time":
        return _NAMED_TIME
    if coordinate.dtype.kind in "OUT":
        return _DATES if coordinate.size and is_date(coordinate.values.flat[0]) else _NOT_TIME
    return {"M": _DATES, "m": _DURATIONS}.get(coordinate.dtype.kind, _NOT_TIME)


def axis_labels(cube: Any, dim: Any) -> tuple[Labels, int]:
    """The labels along one dimension, and how plainly it is time."""
    index = cube.indexes.get(dim)
    timed = {key: level for key, each in cube.coords.items() if (level := _plainness(each))}
    # A coordinate of several axes, such as a forecast's valid time, yields to any of one.
    simple = {key: level for key, level in timed.items() if cube[key].ndim == 1}
    own = {key: level for key, level in (simple or timed).items() if dim in cube[key].dims}
    level = _NAMED_TIME if str(dim).lower() == "time" else max(own.values(), default=_NOT_TIME)
    is_plain = index is not None and (index.dtype.kind not in "iu" or len(own) == 1)
    if not own or (dim in own and is_plain) or getattr(index, "nlevels", 1) > 1:
        return Labels(index), level
    own.pop(dim, None)
    rivals = [cube[key].data for key in own if own[key] == max(own.values())]
    # Rivals that are equally likely stay together, as a table that no selector takes for times.
    return Labels(index, rivals[0] if len(rivals) == 1 else np.empty((0, len(rivals)))), level


def read_cube(cube: Any, name: str) -> Held:
    values, precision = as_numbers(unwrapped(cube.data, name), name)
    # These attributes remain only on a netCDF variable that was not decoded.
    for mark in cube.attrs.keys() & {"_FillValue", "missing_value"}:
        values = np.where(np.isin(values, np.asarray(cube.attrs[mark], cube.dtype)), np.nan, values)
    found = [axis_labels(cube, dim) for dim in cube.dims]
    labels, levels = tuple(each for each, _ in found), [level for _, level in found]
    axes = [axis for axis, level in enumerate(levels) if level and level == max(levels)]
    if not axes:  # an axis of names holds no samples
        rest = [i for i, (keys, _) in enumerate(labels) if keys is None or keys.dtype.kind != "O"]
        axes = rest if len(rest) == 1 else []
    return Held(values, precision, unit_of(cube.data), labels, tuple(axes), cube.dims)
