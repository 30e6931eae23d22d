"""Arguments pair up by position. Where their labels say otherwise, they are matched or refused."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from .arrays import Array
from .containers import read, read_dates, same_keys
from .held import Labels, places_of
from .options import listed


def _only_counts(keys: Any) -> bool:
    """Whether these are the labels that a frame gets when it is given none."""
    values = np.asarray(keys)
    return values.dtype.kind in "iu" and bool((values == np.arange(len(values))).all())


def _disagree(ours: Any, theirs: Any) -> bool:
    if ours is None or theirs is None or (hasattr(ours, "nlevels") and ours.equals(theirs)):
        return False
    mine, other = read_dates(ours, "an index"), read_dates(theirs, "an index")
    if mine or other:
        return bool(mine and other) and not same_keys(mine, other)
    if np.ndim(ours) > 1 or np.ndim(theirs) > 1 or same_keys(ours, theirs):
        return False
    return not (_only_counts(ours) or _only_counts(theirs)) or set(ours) == set(theirs)


def check_rows(name: str, labels: Labels, of_y: Labels) -> None:
    """Refuses rows whose labels differ from those of y, which has as many."""
    if any(_disagree(ours, theirs) for ours, theirs in product(labels, of_y)):
        raise ValueError(
            f"the rows of {name} are labelled otherwise than those of y; align them, as with "
            f"{name}.reindex(y.index), or pass {name}.to_numpy() to pair them by position."
        )


def column_names(keys: Any, count: int) -> Sequence[Any]:
    """The labels of a table's columns, or their positions."""
    return range(count) if keys is None else tuple(keys.tolist())


def matched_columns(table: Any, name: str, names: Sequence[Any], unit: Any) -> Array:
    """New rows for a fitted model, with the columns that it was fitted to and in their unit."""
    held = read(table, name, names)
    values = held.in_unit(unit, name)
    if values.ndim == 0 or not held.labels:
        return values
    # A labelled array may hold its columns along any axis, and a series may be one row.
    for axis in reversed(range(values.ndim)):
        if axis == values.ndim - 1 or (held.dims and not _only_counts(names)):
            places = places_of(names, held.labels[axis].keys)
            if places is not None and (values.ndim > 1 or not _only_counts(names)):
                values = np.moveaxis(values, axis, -1)
                return values if places == list(range(values.shape[-1])) else values[..., places]
    keys = held.labels[-1].keys
    is_row = values.ndim > 1 or (keys is not None and any(key in names for key in keys[:1]))
    if keys is None or not is_row or _only_counts(keys) or _only_counts(names):
        return values
    if list(keys[: len(names)]) == list(names):
        return values
    raise ValueError(
        f"{name} lacks the columns [{listed([repr(key) for key in names if key not in keys])}], or "
        f"repeats one; rename them, or pass {name}.to_numpy() to take them by position."
    )
