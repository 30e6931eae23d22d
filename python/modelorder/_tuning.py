"""Lets `calibration/` try other values of the fitted constants, and switch steps of a rule off."""

from __future__ import annotations

from contextvars import ContextVar
from typing import NamedTuple

# From the name of a constant to its value, or of a step to 0. The core is handed these too.
overrides: ContextVar[dict[str, float] | None] = ContextVar("overrides", default=None)


class Fitted(NamedTuple):
    """A constant that ``python -m calibration fit`` regenerates, and finds by its declaration."""

    name: str
    fitted: float

    @property
    def value(self) -> float:
        return (overrides.get() or {}).get(self.name, self.fitted)
