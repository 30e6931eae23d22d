"""Arguments pair up by position. Where their labels say otherwise, they are matched or refused."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from .arrays import Array
from .containers import read, read_dates, same_keys
from .dates import Dates
from .held import Labels, places_of
from .options import listed


def _only_counts(keys: Any) -> bool:
    """Whether these are the labels that a frame gets when it is given none."""
    values = np.asarray(None if isinstance(keys, Dates) else keys)
    return values.dtype.kind in "iu" and bool((values == np.arange(len(values))).all())


def _agree(ours: Labels, theirs: Labels) -> bool:
    if (
        ours.times is theirs.times is None
        and hasattr(ours.keys, "nlevels")
        and ours.keys.equals(theirs.keys)
    ):
        return True
    mine, other = ([x for x in (each.keys, each.times) if x is not None] for each in (ours, theirs))
    dated = [
        [dates for x in each if (dates := read_dates(x, "an index"))] for each in (mine, other)
    ]
    if all(dated):
        return all(same_keys(*pair) for pair in product(*dated))
    if any(same_keys(*pair) for pair in product(mine, other)):
        return True
    if all(map(_only_counts, mine)) or all(map(_only_counts, other)):
        # A default index is no label, unless the other is a shuffle of it.
        return ours.keys is None or theirs.keys is None or set(ours.keys) != set(theirs.keys)
    return False


def check_rows(name: str, labels: Labels, of_y: Labels) -> None:
    """Refuses rows whose labels differ from those of y, which has as many."""
    if not _agree(labels, of_y):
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
    if (
        held.dims
        and held.sample_axes == (values.ndim - 1,)
        and values.ndim > 1
        and (values.shape[-2] == len(names) or held.dims[-1] == "time")
    ):
        return values.swapaxes(-1, -2)
    keys = held.labels[-1].keys
    is_row = values.ndim > 1 or (keys is not None and any(key in names for key in keys[:1]))
    if keys is None or not is_row or _only_counts(keys) or _only_counts(names):
        return values
    if list(keys[: len(names)]) == list(names):
        return values
    lacking = listed([repr(key) for key in names if key not in set(keys)])
    raise ValueError(
        f"{name} lacks the columns [{lacking}], or repeats one; rename them, or pass "
        f"{name}.to_numpy() to take them by position."
    )
