"""Arrays of any make as float64 or complex128, with NaN for gaps. Masks and units are kept."""

from __future__ import annotations

from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

EPSILON = float(np.finfo(float).eps)
_REAL, _COMPLEX = np.dtype(float), np.dtype(complex)
_MOST_ENTRIES = 2**31
HOLDS_INFINITY = "holds infinity; pass finite numbers, with NaN for missing ones"


def frozen(values: Array) -> Array:
    values.setflags(write=False)
    return values


def is_missing(item: Any) -> bool:
    """Whether one object marks a gap: None, NaN, NaT, a masked entry or pandas' NA."""
    return item is None or item is np.ma.masked or type(item).__name__ == "NAType" or item != item


def unit_of(values: Any) -> Any:
    """The unit of a quantity, as astropy and Pint hold one; otherwise None."""
    if not hasattr(type(values), "to"):
        return None
    return getattr(values, "unit" if hasattr(type(values), "unit") else "units", None)


def converted(values: Array, unit: Any, wanted: Any, name: str) -> Array:
    try:
        return unwrapped((values * unit).to(wanted), name)
    except (AttributeError, TypeError, ValueError):
        raise ValueError(f"{name} has the unit '{unit}'; pass it in units of '{wanted}'.") from None


def check_size(values: Any, name: str) -> None:
    if (size := getattr(values, "size", 0)) > _MOST_ENTRIES:
        raise ValueError(
            f"{name} has {size} entries, over the limit of {_MOST_ENTRIES}; pass it in parts, or "
            "a table through mo.Covariance."
        )


def unwrapped(values: Any, name: str) -> Array:
    """A plain array, of whatever type, in which each masked entry has become a gap."""
    if hasattr(type(values), "toarray"):
        raise TypeError(f"{name} is sparse; pass {name}.toarray().")
    if hasattr(type(values), "magnitude"):
        values = values.magnitude
    if hasattr(type(values), "__dask_graph__"):
        check_size(values, name)
        values = values.compute()
    try:
        # Unlike asarray, this keeps the mask that a netCDF variable has once it is read.
        held = np.asanyarray(values)
    except ValueError:
        raise ValueError(f"{name} is ragged; pad its rows to one length with NaN.") from None
    plain, mask = np.asarray(held), getattr(held, "mask", False)
    if plain is held or plain.dtype.names or not np.any(mask):
        return plain
    kind = plain.dtype.kind
    plain = plain.astype(plain.dtype if kind in "fcmM" else float if kind in "biu" else object)
    plain[np.broadcast_to(mask, plain.shape)] = None
    return plain


def is_sparse(X: Any) -> bool:
    return hasattr(type(X), "tocsr")


def _from_objects(values: Array, name: str) -> Array:
    def convert(item: Any) -> Any:
        if isinstance(item, Number | np.bool_) and not isinstance(item, np.timedelta64):
            return item
        if np.ndim(item) == 0 and is_missing(item):
            return np.nan
        raise TypeError(f"{name} holds {item!r}, which is not a number; convert or remove it.")

    numbers = np.array([convert(item) for item in values.flat], complex).reshape(values.shape)
    return numbers if numbers.imag.any() else numbers.real


def precision_of(dtype: np.dtype[Any]) -> float:
    """The relative rounding error that numbers of this type bring with them."""
    return max(float(np.finfo(dtype).eps), EPSILON) if dtype.kind in "fc" else EPSILON


def as_numbers(values: Array, name: str) -> tuple[Array, float]:
    """The values, perhaps in the same memory, and the precision that they came in."""
    check_size(values, name)
    if values.flags.aligned and (
        values.dtype is _REAL
        or (values.dtype is _COMPLEX and not any(stride % 16 for stride in values.strides))
    ):
        return values, EPSILON
    kind = values.dtype.kind
    if kind == "O":
        return _from_objects(values, name), EPSILON
    if kind == "V":
        raise TypeError(f"{name} holds records; pass one field, or a data frame of them.")
    if kind not in "biufc":
        held = {"M": "dates", "m": "durations"}.get(kind, "text")
        raise TypeError(f"{name} holds {held}, not numbers; convert or remove it.")
    with np.errstate(over="ignore"):  # an extended value too large becomes infinite, and is refused
        return values.astype(complex if kind == "c" else float), precision_of(values.dtype)
