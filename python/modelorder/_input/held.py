"""What opening a container yields: numbers, with their unit and labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from .arrays import EPSILON, Array, converted


class Labels(NamedTuple):
    """Of one axis. Each is a pandas index, some other array, or None."""

    keys: Any = None
    times: Any = None  # a date column, or a time coordinate, that is not the index
    doubt: str = ""  # why the times cannot be told, for whoever needs them


class Held(NamedTuple):
    values: Array
    precision: Any = EPSILON  # a number; or, from a frame of several types, one for each column
    unit: Any = None
    labels: tuple[Labels, ...] = ()  # of each axis; empty for a bare array
    sample_axes: tuple[int, ...] = ()  # those that the container marks as running over samples
    dims: tuple[Any, ...] = ()
    hinted_axes: tuple[int, ...] = ()  # those with dates that may only describe them
    time_column: Any = None  # the name of a frame's

    def along(self, axis: int) -> Labels:
        return self.labels[axis] if self.labels else Labels()

    def in_unit(self, unit: Any, name: str) -> Array:
        """The values in this unit. If either has none, they are taken to be in it already."""
        if self.unit is None or unit is None or self.unit == unit:
            return self.values
        return converted(self.values, self.unit, unit, name)


def places_of(names: Sequence[Any], keys: Any) -> list[int] | None:
    """Where each name is among the labels; None if they do not all name one column each."""
    places = {} if keys is None else {key: j for j, key in enumerate(keys)}
    if keys is None or len(places) < len(keys) or not all(name in places for name in names):
        return None
    return [places[name] for name in names]
