"""What all fitted models share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ._input.arrays import Array, frozen
from ._input.options import optional


class Model(ABC):
    """A frozen fit, made of read-only arrays. Subclasses are frozen dataclasses."""

    def __post_init__(self) -> None:
        for value in self.__dict__.values():
            if isinstance(value, np.ndarray):
                frozen(value)

    @abstractmethod
    def _columns(self) -> dict[str, Sequence[Any] | Array]:
        """The components as a table. A column named "x error" holds the errors of column "x"."""

    def _notes(self) -> list[str]:
        """Sentences about the fit as a whole."""
        return []

    def to_frame(self) -> Any:
        """The components as a pandas DataFrame."""
        return optional("pandas", "pandas").DataFrame(self._columns())

    def __repr__(self) -> str:
        from ._format import model_text

        return model_text(self)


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


def squared(deviation: Any) -> float:
    """A variance, which may be beyond the range of floats when the data is near its ends."""
    return float(deviation) * float(deviation)
