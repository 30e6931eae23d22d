"""The one place where users' data becomes arrays of float64 or complex128, with NaN for gaps."""

from __future__ import annotations

import sys
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._options import choice, integer

Array = NDArray[Any]

_EPSILON = float(np.finfo(float).eps)
_REAL, _COMPLEX = np.dtype(float), np.dtype(complex)
# A 2-D array narrower than this, and taller than wide, probably has its series in columns.
_NARROW = 16
# Entries in any one array, and samples in any one series.
_LARGEST, _LONGEST = 2**31, 2**28


class Layout(NamedTuple):
    """How the rows that the core analyses map onto the caller's batch."""

    shape: tuple[int, ...] = ()
    labels: Any = None  # a pandas index that names the rows
    valid: Array | None = None  # under on_invalid="mask", which of them were analysed

    def name(self, position: int) -> str:
        if self.labels is not None:
            return repr(self.labels[position : position + 1].tolist()[0])
        place = tuple(int(i) for i in np.unravel_index(position, self.shape))
        return str(place[0] if len(place) == 1 else place)


class Data(NamedTuple):
    values: Array  # the batch is flattened into the first axis
    layout: Layout
    precision: float  # of the type that the data came in
    index: Any = None  # a pandas index along the samples
    columns: Any = None  # and one along a table's columns


def is_a(value: Any, package: str, name: str) -> bool:
    """Whether this is the named class of a package, which is not imported to find out."""
    return package in sys.modules and isinstance(value, getattr(sys.modules[package], name, ()))


def frozen(values: Array) -> Array:
    values.setflags(write=False)
    return values


def _from_objects(values: Array, name: str) -> Array:
    def convert(item: Any) -> Any:
        if item is None or item is np.ma.masked or type(item).__name__ == "NAType":
            return np.nan
        if not isinstance(item, Number | np.bool_):
            raise TypeError(f"{name} holds {item!r}, which is not a number; convert or remove it.")
        return item

    numbers = np.array([convert(item) for item in values.flat], complex).reshape(values.shape)
    return numbers if numbers.imag.any() else numbers.real


def _from_frame(frame: Any, name: str) -> tuple[Array, float]:
    values = frame.to_numpy()
    if values.dtype.kind in "fiuc" and frame._mgr.is_single_block:
        return numeric(values, name)
    columns = [numeric(column, f"column {label!r} of {name}") for label, column in frame.items()]
    if not columns:
        return np.empty(frame.shape), _EPSILON
    return np.array([column for column, _ in columns]).T, max(eps for _, eps in columns)


def numeric(values: Any, name: str) -> tuple[Array, float]:
    """The values, perhaps sharing the caller's memory, and the precision that they came in."""
    if type(values) is not np.ndarray:
        if is_a(values, "pandas", "DataFrame"):
            return _from_frame(values, name)
        if is_a(values, "pandas", "Series"):
            values = values.to_numpy()
        elif is_a(values, "scipy.sparse", "spmatrix") or is_a(values, "scipy.sparse", "sparray"):
            raise TypeError(f"{name} is sparse; pass {name}.toarray().")
        elif isinstance(values, list | tuple) and any(
            "Masked" in kind.__name__ for kind in set(map(type, values))
        ):
            values = np.ma.stack(values)
        if is_a(values, "numpy.ma", "MaskedArray"):
            data, precision = numeric(np.asarray(values.filled(0)), name)
            return np.where(np.ma.getmaskarray(values), np.nan, data), precision
        try:
            values = np.asarray(values)
        except ValueError:
            raise ValueError(f"{name} is ragged; pad its rows to one length with NaN.") from None
    if values.size > _LARGEST:
        raise ValueError(
            f"{name} has {values.size} entries, over the limit of {_LARGEST}; pass it in parts, or "
            "a table through mo.Covariance."
        )
    if values.flags.aligned and (
        values.dtype is _REAL
        or (values.dtype is _COMPLEX and not any(stride % 16 for stride in values.strides))
    ):
        return values, _EPSILON
    kind = values.dtype.kind
    if kind == "O":
        return _from_objects(values, name), _EPSILON
    if kind not in "biufc":
        held = {"U": "text", "S": "text", "T": "text", "M": "dates", "m": "durations"}
        raise TypeError(
            f"{name} holds {held.get(kind, values.dtype)}, not numbers; convert or remove it."
        )
    precision = max(float(np.finfo(values.dtype).eps), _EPSILON) if kind in "fc" else _EPSILON
    with np.errstate(over="ignore"):  # an extended value too large becomes infinite, and is refused
        return values.astype(complex if kind == "c" else float), precision


def real(values: Any, name: str) -> Array:
    """Real values, finite or missing."""
    result = numeric(values, name)[0]
    if result.dtype.kind == "c":
        raise TypeError(f"{name} is complex; pass real numbers.")
    if np.isinf(result).any():
        raise ValueError(f"{name} holds infinity; pass finite numbers, with NaN for missing ones.")
    return result


def _axis_number(source: Any, axis: Any, n_axes: int, name: str) -> int | None:
    """The axis asked for, or the one that a labelled array marks as time."""
    if is_a(source, "xarray", "DataArray"):
        if isinstance(axis, str):
            return int(source.dims.index(choice("axis", axis, source.dims)))
        if axis is None:
            timed = (
                i
                for i, dim in enumerate(source.dims)
                if dim == "time" or source[dim].dtype.kind in "mM"
            )
            return next(timed, None)
    if axis is None:
        return 0 if is_a(source, "pandas", "DataFrame") else None
    if integer("axis", axis, -n_axes) >= n_axes:
        raise ValueError(f"axis={axis} is out of range for {name}, which has {n_axes} axes.")
    return int(axis) % n_axes


def _labels(source: Any, axis: int) -> Any:
    if is_a(source, "xarray", "DataArray"):
        return source.indexes.get(source.dims[axis])
    if is_a(source, "pandas", "Series") or is_a(source, "pandas", "DataFrame"):
        return source.axes[axis]
    return None


def _guess_axis(shape: tuple[int, ...], length: int | None, name: str) -> int:
    if length is not None and length != shape[-1] and shape.count(length) == 1:
        return shape.index(length)
    if len(shape) == 2 and length != shape[1] < min(shape[0], _NARROW):
        if shape[1] > 1:
            raise ValueError(
                f"{name} has shape {shape}, which could be {shape[1]} series or {shape[0]}; pass "
                "axis=0 if each column is a series, or axis=-1 if each row is."
            )
        return 0
    return len(shape) - 1


def series(y: Any, axis: Any, length: int | None = None, longest: int = _LONGEST) -> Data:
    """A private copy of one series or a batch, as (rows, samples).

    `length` is that of another argument along the samples, which may settle the axis.
    """
    name = "y"
    if max(getattr(y, "shape", None) or (0,)) > longest:
        raise ValueError(
            f"y has shape {y.shape}, and the limit is {longest} samples; split or decimate it."
        )
    values, precision = numeric(y, name)
    if values.ndim == 0 or values.size == 0:
        raise ValueError(
            f"{name} has shape {values.shape}; pass a series of samples, or a batch of them."
        )
    if type(y) is np.ndarray and values.ndim == 1 and axis is None:
        return Data(values[None].copy(), Layout(), precision)
    along = _axis_number(y, axis, values.ndim, name)
    if along is None:
        along = _guess_axis(values.shape, length, name)
    shape = values.shape[:along] + values.shape[along + 1 :]
    if axis is None and values.ndim == 2 and along == 0 and shape == (1,):
        shape = ()
    rows = np.array(values if values.ndim == 1 else np.moveaxis(values, along, -1), order="C")
    layout = Layout(shape, _labels(y, 1 - along) if len(shape) == 1 else None)
    return Data(rows.reshape(-1, values.shape[along]), layout, precision, _labels(y, along))


def tables(x: Any, axis: Any, name: str, widest: int) -> Data:
    """One table or a batch, as (tables, observations, columns). May share the caller's memory."""
    shape = getattr(x, "shape", ())
    if len(shape) > 1 and min(shape[-2:]) > widest:
        raise ValueError(
            f"{name} has shape {shape}, and the limit on its shorter side is {widest}; pass fewer "
            "rows or columns."
        )
    values, precision = numeric(x, name)
    if values.ndim < 2 or values.size == 0:
        raise ValueError(
            f"{name} has shape {values.shape}; pass a table with a row for each observation and a "
            "column for each channel, or a batch of such tables."
        )
    if type(x) is np.ndarray and values.ndim == 2 and axis is None:
        return Data(values[None], Layout(), precision)
    last = values.ndim - 1
    along = _axis_number(x, axis, values.ndim, name)
    along = last - 1 if along is None else along
    if along != last - 1:
        values = np.moveaxis(values, along, -2)
    index, columns = _labels(x, along), _labels(x, last - (along == last))
    return Data(
        values.reshape(-1, *values.shape[-2:]), Layout(values.shape[:-2]), precision, index, columns
    )


def check_alignment(name: str, values: Any, data: Data) -> None:
    """Arguments pair up by position. Refuses labels that say they should pair otherwise."""
    if data.index is None or not hasattr(values, "iloc") or values.index.equals(data.index):
        return
    if len(values) == len(data.index) and values.index.isin(data.index).all():
        raise ValueError(
            f"{name} has the index of y in another order; pass {name}.reindex(y.index)."
        )


def check_length(name: str, length: int, data: Data) -> None:
    if length != data.values.shape[1]:
        raise ValueError(
            f"{name} has length {length}, but y has {data.values.shape[1]} samples; pass one entry "
            "for each sample, and name the axis of the samples with axis=."
        )


def deviations(sigma: Any, y: Any, axis: Any, data: Data) -> Array | None:
    """`sigma` as (1 or rows, samples). A sample whose sigma is missing becomes missing."""
    if sigma is None:
        return None
    check_alignment("sigma", sigma, data)
    values = real(sigma, "sigma")
    if values.ndim > 1:
        if values.shape != np.shape(y):
            raise ValueError(
                f"sigma has shape {values.shape}; pass one value a sample, or the shape of y."
            )
        values = _arranged_like(values, y, axis, data)
    else:
        values = np.full(data.values.shape[1], values) if values.ndim == 0 else values.copy()
        check_length("sigma", len(values), data)
        values = values[None]
    if np.isnan(values).any():
        data.values[np.broadcast_to(np.isnan(values), data.values.shape)] = np.nan
    if (values <= 0).any() and ((values <= 0) & ~np.isnan(data.values)).any():
        raise ValueError("sigma must be positive; mark a sample to leave out with NaN.")
    return values


def _arranged_like(values: Array, y: Any, axis: Any, data: Data) -> Array:
    along = _axis_number(y, axis, values.ndim, "y")
    if along is None:
        along = _guess_axis(values.shape, data.values.shape[1], "y")
    return np.array(np.moveaxis(values, along, -1), order="C").reshape(data.values.shape)


def screen(layout: Layout, faults: dict[str, Array], on_invalid: str, name: str) -> Layout:
    """Refuses or masks the rows that cannot be analysed. `faults` maps a reason to its rows."""
    valid = (
        np.ones(int(np.prod(layout.shape)), bool) if layout.valid is None else layout.valid.copy()
    )
    analysed = np.flatnonzero(valid)
    for reason, rows in faults.items():
        if on_invalid == "raise" and rows.any():
            if not layout.shape:
                raise ValueError(f"{name} {reason}.")
            raise ValueError(
                f"entry {layout.name(int(rows.argmax()))} of the batch {name} {reason}; or pass "
                'on_invalid="mask" to skip those that cannot be analysed.'
            )
        valid[analysed[rows]] = False
    return layout._replace(valid=valid) if on_invalid == "mask" else layout


HOLDS_INFINITY = "holds infinity; pass finite numbers, with NaN for missing ones"


def screen_series(data: Data, least: int, on_invalid: str) -> tuple[Layout, int]:
    """Screens for infinity and too few samples. Also returns the most that a row has."""
    values = data.values
    if on_invalid == "raise" and values.shape[1] >= least and np.isfinite(values).all():
        return data.layout, values.shape[1]
    counts = np.isfinite(values).sum(1)
    faults = {
        HOLDS_INFINITY: np.isinf(values).any(1),
        f"has fewer than {least} usable samples; pass a longer record": counts < least,
    }
    layout = screen(data.layout, faults, on_invalid, "y")
    return layout, int(counts.max(initial=least))
