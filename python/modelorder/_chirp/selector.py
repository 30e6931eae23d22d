"""The `chirp` call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._input.arrays import Array
from .._input.batch import screen_series, series
from .._input.options import interval, number, trend_degree
from .._input.time import stepped, time_axis
from .._native import core
from .._result.problem import common_options
from .._result.selection import Selection, select
from ..criteria import Criterion
from .model import Setup
from .problem import ChirpProblem

_LONGEST = 2**24


def _bounds(bounds: Any, step: float) -> Array:
    if bounds is None:
        return np.empty((0, 2))
    if not np.iterable(bounds) or any(np.isscalar(pair) for pair in bounds):
        raise TypeError(
            f"bounds={bounds!r} must hold a (low, high), or None, for each phase coefficient in "
            "turn."
        )
    limits = np.array(
        [(np.nan, np.nan) if pair is None else interval("bounds", pair) for pair in bounds]
    ).reshape(-1, 2)
    limits[np.isinf(limits).all(1)] = np.nan
    limits *= step ** np.arange(1.0, len(limits) + 1)[:, None]
    if (abs(limits) > 1e6).any():
        raise ValueError(
            f"bounds={bounds!r} reaches far beyond the sampling rate; use finite ends, or None for "
            "no bound."
        )
    return limits


def chirp(
    y: ArrayLike,
    *,
    criterion: Criterion = "auto",
    fs: float | None = None,
    t0: float | None = None,
    bounds: Sequence[tuple[float, float] | None] | None = None,
    trend: int | str | None = "auto",
    min_order: int = 0,
    max_order: int | None = None,
    axis: int | str | None = None,
    workers: int = 1,
    on_invalid: str = "raise",
    progress: bool = False,
) -> Selection:
    """Choose the degree of one component's phase, by maximum likelihood.

    Order 0 is noise, 1 a tone, 2 a linear sweep and 3 a cubic phase. The search covers every
    distinct waveform in a short record, all sweeps that stay in band in a longer one, and in a
    long one grids a central window and grows it.

    Parameters
    ----------
    y : array_like, shape (..., N)
        Real or complex samples on an even grid. NaN and masked entries are gaps.
    criterion : str or callable
        ``"auto"`` takes white noise for a signal at most 1% of the time, whatever was searched, and
        allows for coloured noise.
        ``"map"`` is eq. 61 of Djuric (1998), ``"aic"`` eq. 58 and ``"mdl"`` eq. 59.
    fs : float, optional
        The sampling rate.
    t0 : float, optional
        The first sample's time, in samples, or seconds with `fs`. By default time is centred, or
        is that of a float index.
    bounds : sequence of (low, high) or None, optional
        The range to search for each phase coefficient in turn, in radians and the same time.
    trend : "auto", None or int
        The degree of a polynomial trend. ``"auto"`` is a constant for real data, and none for
        complex.
    min_order, max_order : int
        Bounds on the degree: by default 3, at most 8. Degrees above 3 are refined from the one
        below.
    axis, workers, on_invalid, progress
        For batches, as in `sinusoids`. Workers also share the grid of a single record.

    Returns
    -------
    Selection
        Its model is a `ChirpModel`.

    Examples
    --------
    >>> mo.chirp(mo.simulate.chirp(256, order=2, snr_db=-3, rng=0)).order
    2
    """
    common = common_options(min_order, max_order, workers, on_invalid, progress)
    data = series(y, axis, longest=_LONGEST)
    times = stepped(time_axis(data, fs=fs))
    grid = times.spread(data.values)
    n_steps, parts = grid.shape[1], 1 + (grid.dtype.kind == "c")
    if n_steps > _LONGEST:
        raise ValueError(
            f"y spans {n_steps} steps, over the limit of {_LONGEST}; split or decimate it."
        )
    layout, n_samples = screen_series(data._replace(values=grid), 8 // parts, on_invalid)
    degree = trend_degree(trend, n_samples - 4)
    degree = 1 - parts if degree is None else degree
    if t0 is None and times.is_given and times.clock.origin is None:
        t0 = times.start
    middle = 0.0 if t0 is None else number("t0", t0) + times.step * (n_steps - 1) / 2
    setup = Setup(
        times,
        n_steps,
        data.values.shape[1],
        middle,
        degree,
        _bounds(bounds, times.step),
    )
    limit = min(core.HIGHEST_PHASE_DEGREE, parts * (n_samples - degree - 1) - 3, n_samples - 2)
    return select(
        ChirpProblem(
            common,
            layout,
            {"y": grid, "precision": data.precision[:, None]},
            limit,
            f"{n_samples} samples",
            setup,
        ),
        criterion,
    )
