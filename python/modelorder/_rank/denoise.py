"""The `denoise` call: a table, or a batch of patches, less its noise."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._input.arrays import HOLDS_INFINITY, Array
from .._input.batch import tables
from .._input.options import choice, threads
from .._native import core
from .accumulator import MOST_COLUMNS
from .selector import FEWEST_ROWS, NOISES, centring


def denoise(
    X: ArrayLike,
    *,
    noise: str = "white",
    center: bool | str = "auto",
    axis: int | str | None = None,
    workers: int = 1,
) -> Array:
    """Estimate the signal in a table, or in each of a batch, such as the patches of an image.

    Every component above the noise floor is kept, and shrunk by what the noise has added to it
    (Gavish and Donoho 2017). No model is built, so this is the fast way through many tables.

    Parameters
    ----------
    X : array_like, shape (..., N, n)
        Real or complex. NaN and masked cells are missing, and are filled in; a table that has
        no others stays NaN. Repeated rows, such as the zeros outside a mask, count once.
    noise : {"white", "diagonal", "auto"}
        Equal in all columns, as in an image; each column's own; or whichever the data favours.
    center, axis, workers
        As in `rank`.

    Returns
    -------
    ndarray of the shape of `X`
        Plain numbers, in the units of `X`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> clean = rng.standard_normal((50, 125, 3)) @ rng.standard_normal((50, 3, 60))
    >>> patches = clean + rng.standard_normal(clean.shape)
    >>> print(f"{(mo.denoise(patches) - clean).std():.2f}")
    0.28
    """
    data = tables(X, axis, "X", MOST_COLUMNS)
    values: Any = data.values
    if not np.isfinite(values).all() and np.isinf(values).any():
        raise ValueError(f"X {HOLDS_INFINITY}.")
    if values.shape[1] < FEWEST_ROWS:
        raise ValueError(f"X has {values.shape[1]} rows; pass at least {FEWEST_ROWS}.")
    signal = core.denoise_tables(
        values=values,
        precision=data.precision[None],
        center=centring(center, values.dtype.kind == "c"),
        noise=choice("noise", noise, NOISES),
        workers=threads(workers),
    )["signal"]
    return np.moveaxis(signal.reshape(data.layout.shape + values.shape[1:]), -2, data.axis)
