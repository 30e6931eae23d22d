"""Frames and series of every make, through Narwhals. This is imported only when it is needed."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timezone
from importlib import import_module
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dependencies import is_pandas_dataframe, is_pandas_index, is_pandas_series

from .arrays import as_numbers, unwrapped
from .dates import Dates, from_array, from_stamps
from .held import Held, Labels, places_of


def _opened(values: Any) -> Any:
    """A frame or series in memory, as Narwhals' own; None for anything else."""
    if is_pandas_dataframe(values):  # whose columns, unlike Narwhals', may share a name
        values = values.set_axis(range(values.shape[1]), axis=1)
    elif hasattr(type(values), "__arrow_c_array__") and not hasattr(type(values), "columns"):
        values = import_module("pyarrow").chunked_array([values])
    opened = nw.from_native(values, allow_series=True, pass_through=True)
    if isinstance(opened, nw.LazyFrame):
        return opened.collect()
    if isinstance(opened, nw.DataFrame | nw.Series):
        return opened
    is_arrow = hasattr(type(values), "__arrow_c_stream__")
    return nw.from_arrow(values, backend="pyarrow") if is_arrow else None


def _pandas_dates(values: Any, name: str) -> Dates | None:
    import pandas as pd

    if isinstance(values.dtype, pd.PeriodDtype):
        return from_stamps(pd.PeriodIndex(values).asfreq("us", "start").asi8.view("M8[us]"))
    if values.dtype.kind != "M":
        return from_array(values.to_numpy(), name)
    index = values if isinstance(values, pd.DatetimeIndex) else pd.DatetimeIndex(values)
    in_utc = index.tz_convert(None) if index.tz else index
    return from_stamps(in_utc.to_numpy(), index.tz, index if index.tz else None)


def _column_dates(column: Any, name: str) -> Dates | None:
    if column.implementation.is_pandas():
        return _pandas_dates(column.to_native(), name)
    if getattr(column.dtype, "time_zone", None):
        zone = column.drop_nulls().item(0).tzinfo if column.count() else timezone.utc
        return from_stamps(column.to_numpy(), zone)
    return from_array(column.to_numpy(), name)


def frame_dates(values: Any, name: str) -> Dates | None:
    """The dates in an index, a series or a frame of one column; or else in some other array."""
    if is_pandas_index(values) or is_pandas_series(values):
        return _pandas_dates(values, name)
    opened = _opened(values)
    if isinstance(opened, nw.DataFrame):
        return _column_dates(opened[:, 0], name) if opened.shape[1] == 1 else None
    return (
        from_array(unwrapped(values, name), name) if opened is None else _column_dates(opened, name)
    )


def _date_columns(columns: dict[int, Any], name: str) -> dict[int, Dates]:
    found = {
        j: _column_dates(each, name) for j, each in columns.items() if not each.dtype.is_numeric()
    }
    return {j: dates for j, dates in found.items() if dates}


def _by_columns(frame: Any, names: Any, name: str, wanted: Sequence[Any] | None) -> Held:
    index, every = nw.maybe_get_index(frame), list(frame.iter_columns())
    columns = {j: every[j] for j in (wanted and places_of(wanted, names)) or range(len(names))}
    timed, numbers = _date_columns(columns, name), {}
    if len(timed) > 1 or (timed and index is not None and frame_dates(index, name)):
        raise ValueError(
            f"{name} has more than one time axis, among its index and the columns "
            f"{names[list(timed)].tolist()}; drop all but one."
        )
    for j in (j for j in columns if j not in timed):
        values, called = columns[j].to_numpy(), f"column {names[j]!r} of {name}"
        if values.ndim > 1:
            raise TypeError(f"{called} holds arrays; pass that column by itself.")
        if str(names[j]).startswith("__index_level_"):
            raise ValueError(f"{called} is a stored pandas index; drop it, or pass a pandas frame.")
        numbers[j] = as_numbers(values, called)
    labels = Labels(index, next(iter(timed.values()), None)), Labels(names[list(numbers)])
    if not numbers:
        return Held(np.empty((len(frame), 0)), labels=labels)
    arrays, precisions = zip(*numbers.values(), strict=True)
    precision = precisions[0] if len(set(precisions)) == 1 else np.array(precisions)
    return Held(
        np.array(arrays).T,
        precision,
        None,
        labels,
        (0,),
        time_column=names[min(timed)] if timed else None,
    )


def _is_one_block(frame: Any) -> bool:
    types = set(frame.dtypes.to_numpy())
    return len(types) == 1 and isinstance(only := types.pop(), np.dtype) and only.kind in "biufc"


def read_frame(values: Any, name: str, wanted: Sequence[Any] | None) -> Held | None:
    """None if this is no frame or series."""
    # Where pandas holds one array already, wrapping it would cost as much as most analyses.
    if is_pandas_series(values) or (is_pandas_dataframe(values) and _is_one_block(values)):
        labels = tuple(map(Labels, values.axes))
        return Held(*as_numbers(values.to_numpy(), name), None, labels, (0,))
    opened = _opened(values)
    if isinstance(opened, nw.DataFrame):
        names = (
            values.columns if is_pandas_dataframe(values) else np.fromiter(opened.columns, object)
        )
        return _by_columns(opened, names, name, wanted)
    if opened is None:
        return None
    held = Held(*as_numbers(opened.to_numpy(), name))
    return (
        held
        if held.values.ndim > 1
        else held._replace(labels=(Labels(nw.maybe_get_index(opened)),))
    )


def row_labels(values: Any) -> Labels:
    """Of a series or frame whose values may be anything."""
    if is_pandas_series(values) or (is_pandas_dataframe(values) and _is_one_block(values)):
        return Labels(values.index)
    if not isinstance(frame := _opened(values), nw.DataFrame):
        return Labels()
    timed = _date_columns(dict(enumerate(frame.iter_columns())), "x")
    # A frame's only column is its content, and no label.
    is_label = len(timed) == 1 < frame.shape[1]
    return Labels(nw.maybe_get_index(frame), timed.popitem()[1] if is_label else None)
