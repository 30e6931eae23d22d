"""What all fitted models share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._input.arrays import Array, frozen
from .._input.options import optional
from .text import Table, as_text, component_table


class Model(ABC):
    """A frozen fit, made of read-only arrays. Subclasses are frozen dataclasses."""

    def __post_init__(self) -> None:
        for value in self.__dict__.values():
            if isinstance(value, np.ndarray):
                frozen(value)

    @abstractmethod
    def _columns(self) -> dict[str, Sequence[Any] | Array]:
        """The components as a table."""

    def _notes(self) -> list[str]:
        """Sentences about the fit as a whole."""
        return []

    def _as_asked(self) -> Model:
        """This fit, had its order been asked for and not chosen."""
        return self

    def _parts(self) -> list[str | Table]:
        return [component_table(self._columns()), *self._notes()]

    def to_frame(self) -> Any:
        """The components as a pandas DataFrame."""
        return optional("pandas", "pandas").DataFrame(self._columns())

    def __repr__(self) -> str:
        return as_text([type(self).__name__, *self._parts()])


class SeriesModel(Model):
    """A fit to samples. Arrays follow the caller's own order, and residuals are NaN at gaps."""

    _y: Array

    @property
    @abstractmethod
    def fitted(self) -> Array:
        """The model at each sample."""

    @cached_property
    def residuals(self) -> Array:
        """The data less `fitted`."""
        return frozen(self._y - self.fitted)


class Trend(NamedTuple):
    """A polynomial in time as the core returns it; for several series, a column for each."""

    powers: Array  # of (t - middle) / half_span, ascending
    middle: float
    half_span: float

    def __call__(self, t: Any) -> Array:
        v = (np.asarray(t) - self.middle) / self.half_span
        terms = np.vander(v.ravel(), len(self.powers), increasing=True)
        return np.asarray(terms @ self.powers).reshape(v.shape + self.powers.shape[1:])


def squared(deviation: Any) -> float:
    """A variance, which may be beyond the range of floats when the data is near its ends."""
    return float(deviation) * float(deviation)
