"""xarray's labelled arrays: which axis is time, and what its times are."""

from __future__ import annotations

from typing import Any

import numpy as np

from .arrays import Array, as_numbers, unit_of, unwrapped
from .dates import is_date, is_like_a_time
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


def _seems_uneven_time(values: Array) -> bool:
    """Whether a coordinate that says nothing of time would still be misread as sample order."""
    if values.dtype.kind not in "fiu":
        return values.size > 0 and is_like_a_time(values.flat[0])
    steps = np.diff(values.astype(float))
    return len(steps) > 1 and 0 < steps.min() < 0.9 * steps.max()


def axis_labels(cube: Any, dim: Any) -> Labels:
    index = cube.indexes.get(dim)
    kind = None if index is None else index.dtype.kind
    if (
        kind == "f"
        or getattr(index, "nlevels", 1) > 1
        or (kind in ("M", "m", "O") and _plainness(cube[dim]))
    ):
        return Labels(index)
    others = [each for key, each in cube.coords.items() if key != dim and dim in each.dims]
    # A coordinate of several axes, such as a forecast's valid time, yields to any of one.
    level = max(
        ((each.ndim == 1, _plainness(each)) for each in others if _plainness(each)), default=None
    )
    rivals = [each for each in others if (each.ndim == 1, _plainness(each)) == level]
    if len(rivals) == 1 == rivals[0].ndim:
        return Labels(index, rivals[0].data)
    if index is None:
        rivals += [each for each in others if each.ndim == 1 and _seems_uneven_time(each.values)]
    names = sorted({str(each.name) for each in rivals})
    doubt = f"has no one time coordinate among {names}; swap_dims to one of them, or drop them"
    return Labels(index, doubt=doubt if names else "")


def read_cube(cube: Any, name: str) -> Held:
    values, precision = as_numbers(unwrapped(cube.data, name), name)
    # These attributes remain only on a netCDF variable that was not decoded.
    for mark in cube.attrs.keys() & {"_FillValue", "missing_value"}:
        values = np.where(
            np.isin(values, np.asarray(cube.attrs[mark], np.result_type(cube.dtype, "f2"))),
            np.nan,
            values,
        )
    labels = tuple(axis_labels(cube, dim) for dim in cube.dims)
    timed: dict[str, int] = {}
    for coordinate in (each for each in cube.coords.values() if each.ndim == 1):
        if coordinate.name in coordinate.dims or _plainness(coordinate) == _NAMED_TIME:
            timed[coordinate.dims[0]] = max(
                _plainness(coordinate), timed.get(coordinate.dims[0], 0)
            )
    levels = [_NAMED_TIME if str(dim).lower() == "time" else timed.get(dim, 0) for dim in cube.dims]
    axes = [axis for axis, level in enumerate(levels) if level and level == max(levels)]
    if not axes:  # an axis of names holds no samples
        rest = [
            i for i, each in enumerate(labels) if each.keys is None or each.keys.dtype.kind != "O"
        ]
        axes = rest if len(rest) == 1 else []
    hinted = tuple(axis for axis, each in enumerate(labels) if each.times is not None)
    return Held(values, precision, unit_of(cube.data), labels, tuple(axes), cube.dims, hinted)
