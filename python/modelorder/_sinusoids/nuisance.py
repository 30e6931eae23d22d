"""Groups and covariates, as the columns that every fit holds beside its trend."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._input.arrays import Array, is_missing
from .._input.batch import Data, check_design, check_samples, read_design
from .._input.containers import labels_of
from .._input.labels import column_names
from .._input.time import Axis

# Every step of a fit takes time by the square of their number.
_MOST_COLUMNS = 64


class Nuisance(NamedTuple):
    """In the caller's order of samples. NaN marks what is missing."""

    columns: Array  # an indicator for each group that has an offset, and then the covariates
    codes: Array | None  # of each sample's group
    labels: tuple[Any, ...]  # of the groups
    names: tuple[Any, ...]  # of the covariates
    scales: Array  # that they were divided by

    @property
    def is_missing(self) -> Array:
        missing = np.isnan(self.columns).any(1)
        return np.asarray(missing if self.codes is None else missing | np.isnan(self.codes))

    def sorted(self, axis: Axis) -> dict[str, Any]:
        """What the core takes."""
        codes = None if self.codes is None else np.nan_to_num(axis.sorted(self.codes[None])[0])
        return {"groups": codes, "nuisance": axis.sorted(self.columns.T).T}

    def split(self, coefficients: Array, present: Array) -> tuple[Any, Array, Array]:
        """The first present group's offset, the others' from it, and the covariates' parts."""
        count = len(coefficients) - len(self.names)
        offsets = np.pad(coefficients[:count], (len(self.labels) - count, 0))
        first = offsets[present][0] if count < len(self.labels) else 0
        return first, np.where(present, offsets - first, np.nan), coefficients[count:] / self.scales


def _codes(groups: Any, data: Data) -> tuple[Array, tuple[Any, ...]]:
    """Numbers the labels in the order in which they first appear."""
    given = groups.to_numpy() if hasattr(groups, "to_numpy") else groups
    values: Array = np.ma.asarray(given, object)
    if values.ndim == 0 or values.shape[1:] not in ((), (1,)):
        raise ValueError(f"groups has shape {values.shape}; pass one label for each sample.")
    check_samples("groups", len(values), labels_of(groups), data)
    places: dict[Any, int] = {}
    codes = [
        np.nan if is_missing(label) else places.setdefault(label, len(places))
        for label in values.ravel().tolist()
    ]
    return np.array(codes, float), tuple(places)


def _covariates(covariates: Any, data: Data, centred: bool) -> tuple[Array, tuple[Any, ...], Array]:
    design = read_design(covariates, "covariates")
    check_design("covariates", design, data)
    if design.values.dtype.kind == "c":
        raise TypeError("covariates is complex; pass its real and imaginary parts as columns.")
    columns = np.ma.masked_invalid(design.values.astype(float))
    columns = columns - centred * columns.mean(0)
    scales = np.ma.masked_equal(abs(columns).max(0), 0).filled(1)
    names = tuple(column_names(design.columns, columns.shape[1]))
    return (columns / scales).filled(np.nan), names, scales


def read_nuisance(groups: Any, covariates: Any, data: Data, has_constant: bool) -> Nuisance | None:
    if groups is None and covariates is None:
        return None
    codes, labels = (None, ()) if groups is None else _codes(groups, data)
    columns, names, scales = np.empty((data.values.shape[1], 0)), (), np.empty(0)
    if covariates is not None:
        columns, names, scales = _covariates(covariates, data, has_constant)
    if len(labels) + len(names) > _MOST_COLUMNS:
        raise ValueError(
            f"there are {len(labels)} groups and {len(names)} covariates, and the limit is "
            f"{_MOST_COLUMNS} in all; pass fewer."
        )
    if codes is not None:
        # The trend's constant is the first group's offset.
        indicators = codes[:, None] == np.arange(has_constant, len(labels))
        columns = np.c_[indicators, columns]
    return Nuisance(columns, codes, labels, names, scales)
