"""The `sinusoids` call: its options, checked and put into the core's units."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._input.arrays import Array
from .._input.batch import deviations, screen, screen_series, series
from .._input.containers import real
from .._input.options import HIGHEST_TREND, NOISES, choice, flag, interval, number, trend_degree
from .._input.time import Axis, time_axis
from .._native import core
from .._result.problem import common_options
from .._result.selection import Selection, select
from ..criteria import Criterion
from .nuisance import read_nuisance
from .problem import Options, Setup, SinusoidProblem

_FEWEST_SAMPLES = 4
# Cycles in the record at the highest frequency searched. The periodogram's memory follows it.
_MOST_CYCLES = 2**24


def sinusoids(
    y: ArrayLike,
    *,
    criterion: Criterion = "auto",
    fs: float | None = None,
    t: ArrayLike | None = None,
    time_unit: str | None = None,
    sigma: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    covariates: ArrayLike | None = None,
    band: tuple[float, float] | None = None,
    frequencies: ArrayLike | Mapping[Any, float] | None = None,
    damped: bool = False,
    trend: int | str | None = "auto",
    noise: str = "auto",
    dynamic_range: float | None = None,
    min_order: int = 0,
    max_order: int | None = None,
    axis: int | str | None = None,
    workers: int = 1,
    on_invalid: str = "raise",
    progress: bool = False,
) -> Selection:
    """Count the sinusoids in a record, and fit them.

    Parameters
    ----------
    y : array_like, shape (..., N)
        Real or complex samples. NaN and masked entries are gaps; nothing is interpolated. A
        datetime or float index is the time axis.
    criterion : str or callable
        ``"auto"`` chooses the tones, the trend and the noise together. ``"map"`` is eq. 55 of
        Djuric (1998), ``"map-hessian"`` eq. 14 and ``"map-integrated"`` eq. 54; ``"aic"``,
        ``"aicc"``, ``"bic"``, ``"caic"`` and ``"hqc"`` are as published.
    fs : float, optional
        The sampling rate. Without it or times, frequencies are in cycles per sample.
    t : array_like, shape (N,), optional
        Times, as numbers, quantities or dates, in any order and perhaps repeated.
    time_unit : {"ns", "us", "ms", "s", "min", "h", "D", "W", "Y"}, optional
        With dates or quantities, frequencies are in cycles per this unit. By default that is a
        second, or the quantity's own.
    sigma : array_like, shape (N,) or that of `y`, optional
        Each sample's standard deviation, up to a common factor. ``"auto"`` adds extra scatter to
        it where the data show some.
    groups : array_like, shape (N,), optional
        Each sample's instrument or filter. Each group has an offset and a noise level of its own.
    covariates : array_like, shape (N,) or (N, K), optional
        Columns that are fitted beside the trend, such as a temperature or an activity index.
    band : (low, high), optional
        Only lines in this band are counted. Required for times that lie on no grid.
    frequencies : sequence, or mapping from name to frequency, optional
        Known frequencies. ``"auto"`` picks those present; other criteria take them as nested.
    damped : bool
        Whether each line has a decay rate of its own.
    trend : "auto", None or int
        The degree of a polynomial trend. ``"auto"`` is a constant under a named criterion.
    noise : {"auto", "white", "colored"}
        ``"auto"`` is white under a named criterion.
    dynamic_range : float, optional
        Lines more than this many dB below the strongest are not counted.
    min_order, max_order : int
        Bounds on the count. By default ``"auto"`` goes as far as the data needs, up to 1000;
        ``"aic"``, ``"aicc"``, ``"hqc"`` and your own go to 20. The rest go five past their best,
        and MAP up to 64 while the peaks left could still beat it, until the tones have half as
        many parameters as the record has numbers.
    axis, workers, on_invalid, progress
        For batches: the time axis, the threads (-1 for all cores), whether to ``"raise"`` for or
        ``"mask"`` a row that cannot be analysed, and whether to show a progress bar. For a
        single record the bar counts the lines found so far.

    Returns
    -------
    Selection
        Its model is a `SinusoidModel`.

    Examples
    --------
    >>> t = np.arange(1000) / 1000
    >>> y = 2 * np.cos(2 * np.pi * 50 * t) + np.sin(2 * np.pi * 120 * t)
    >>> found = mo.sinusoids(y + np.random.default_rng(0).standard_normal(1000), fs=1000)
    >>> found.order, found.model.frequencies.round()
    (2, array([ 50., 120.]))
    """
    common = common_options(min_order, max_order, workers, on_invalid, progress)
    data = series(y, axis, t, 2 * _MOST_CYCLES)
    nuisance = read_nuisance(groups, covariates, data, trend is not None)
    if nuisance is not None:
        data.values[:, nuisance.is_missing] = np.nan
    data, weights = deviations(sigma, data, on_invalid)
    times = time_axis(data, t, fs, time_unit)
    rows = {"y": times.sorted(data.values), "precision": data.precision[:, None]}
    if weights is not None:
        rows["sigma"] = times.sorted(weights)
    if times.order is not None:
        rows["as_given"] = data.values
    n_nuisance = 0 if nuisance is None else nuisance.columns.shape[1]
    layout, n_samples = screen_series(
        data._replace(values=rows["y"]), _FEWEST_SAMPLES + 2 * n_nuisance, on_invalid
    )
    if times.offsets is not None and (np.diff(times.offsets) == 0).any():
        timed = np.where(np.isnan(rows["y"]), np.nan, times.offsets)
        at_once = np.fmax.reduce(timed, 1) == np.fmin.reduce(timed, 1)
        layout = screen(
            layout,
            {"has all its samples at one time; pass a longer record": at_once},
            on_invalid,
            "y",
        )

    is_complex = data.values.dtype.kind == "c"
    known, names = _known_frequencies(frequencies, times, is_complex)
    limits = _band(band, known, times, is_complex)
    span = rows["y"].shape[1] - 1 if times.offsets is None else float(times.offsets[-1])
    _check_volume(span, limits, known, times)
    degree = trend_degree(trend, n_samples - n_nuisance - 2)
    decibels = (
        np.inf if dynamic_range is None else number("dynamic_range", dynamic_range, positive=True)
    )
    keep = None if known is None else (known >= limits[0]) & (known <= limits[1])
    lowest = 0 if degree is None else degree
    options = Options(
        t=times.offsets,
        on_grid=times.on_grid,
        epoch=span / 2,
        damped=flag("damped", damped),
        min_degree=lowest,
        max_degree=HIGHEST_TREND if degree is None else degree,
        noise=choice("noise", noise, NOISES),
        known=known,
        low=limits[0],
        high=limits[1],
        faintest=10 ** (-decibels / 20),
        min_order=common.min_order,
        max_order=core.MOST_TONES if common.max_order is None else common.max_order,
        **({} if nuisance is None else nuisance.sorted(times)),
    )
    spare = (1 + is_complex) * (n_samples - n_nuisance - lowest - 1) - 1
    per_tone = int(
        core.describe_tone(known=known is not None, damped=options.damped)["n_parameters"]
    )
    limit = min(spare // per_tone, core.MOST_TONES)
    size = f"{n_samples} samples"
    if keep is not None and keep.sum() <= limit:
        limit, size = int(keep.sum()), f"{keep.sum()} frequencies"
    return select(
        SinusoidProblem(common, layout, rows, limit, size, Setup(options, times, names, nuisance)),
        criterion,
    )


def _known_frequencies(
    frequencies: Any, times: Axis, is_complex: bool
) -> tuple[Array | None, list[Any]]:
    if frequencies is None:
        return None, []
    names = list(frequencies.keys()) if hasattr(frequencies, "keys") else []
    given = [value for _, value in frequencies.items()] if names else frequencies
    values = np.atleast_1d(real(times.clock.rates(given, "frequencies"), "frequencies"))
    if values.ndim != 1 or not 0 < len(values) <= core.MOST_TONES or np.isnan(values).any():
        raise ValueError(
            f"frequencies must be a flat list of 1 to {core.MOST_TONES} numbers, or a mapping from "
            "name to number."
        )
    if not is_complex and (values <= 0).any():
        raise ValueError("frequencies must be positive for real data; the trend covers zero.")
    if len(np.unique(values)) < len(values):
        raise ValueError("frequencies holds a value twice; remove the repeat.")
    if times.on_grid and abs(values).max() * times.step > 0.5 + 1e-9:
        raise ValueError(
            f"frequencies reaches {abs(values).max():g}, above the Nyquist frequency "
            f"{0.5 / times.step:g}; "
            "give fs, t or time_unit so that the units agree."
        )
    cycles = values * times.step
    if times.on_grid:  # a tone at the Nyquist frequency has one column, and one beside it two
        cycles[cycles > 0.5 - 1e-9] = 0.5
    return cycles, names or values.tolist()


def _band(band: Any, known: Array | None, times: Axis, is_complex: bool) -> tuple[float, float]:
    """The band in cycles per step."""
    if band is None:
        if times.on_grid or known is not None:
            return -np.inf, np.inf
        if times.has_nyquist:
            return -0.5, 0.5
        raise ValueError(
            "the times of y lie on no grid, so they have no Nyquist limit; pass "
            "band=(0, highest) with the highest frequency of interest."
        )
    low, high = (end * times.step for end in interval("band", times.clock.rates(band, "band")))
    lowest, highest = (-0.5, 0.5) if times.on_grid else (-np.inf, np.inf)
    if low >= highest or high <= (lowest if is_complex else 0):
        raise ValueError(
            f"band={band!r} holds no frequency of this record, which runs from "
            f"{lowest / times.step if is_complex else 0:g} to {highest / times.step:g}; check its "
            "units."
        )
    low = low if is_complex else max(low, 0.0)
    if known is not None and not ((known >= low) & (known <= high)).any():
        raise ValueError(f"band={band!r} holds none of the frequencies; widen it.")
    return low, high


def _check_volume(span: float, band: tuple[float, float], known: Array | None, times: Axis) -> None:
    if times.on_grid:
        if span > 2 * _MOST_CYCLES:
            raise ValueError(
                f"y spans {span + 1:.0f} steps, over the limit of {2 * _MOST_CYCLES}; split or "
                "decimate it."
            )
    elif (
        max(0.5, max(-band[0], band[1]) if known is None else abs(known).max()) * span
        > _MOST_CYCLES / 2
    ):
        raise ValueError(
            f"{'band' if known is None else 'frequencies'} reaches over {_MOST_CYCLES // 2} cycles "
            "in the record, "
            f"the limit; stay below {_MOST_CYCLES / 2 / span / times.step:.3g}, or split the "
            "record."
        )
