"""Noise, a tone, a linear sweep or a cubic one?"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import comb
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike

from ._input.arrays import Array, frozen
from ._input.batch import Layout, screen_series, series
from ._input.containers import read_dates
from ._input.options import interval, number, trend_degree
from ._input.time import Axis, stepped, time_axis
from ._model import SeriesModel, squared
from ._native import core
from ._problem import Common, Doubt, Outcome, Problem, Rows, common_options, series_evidence
from ._selection import Selection, select
from .criteria import Criterion, Evidence

_CUBIC = 3
_HIGHEST_TREND = 8
_LONGEST = 2**24


class Setup(NamedTuple):
    axis: Axis
    n_steps: int
    n_given: int
    middle: float  # the time of mid-record
    degree: int  # of the trend
    bounds: Array  # in radians per power of a step

    def steps(self, times: Array) -> Array:
        """Steps from mid-record, which is the core's time."""
        return (times - self.middle) / self.axis.step


@dataclass(frozen=True, eq=False, repr=False)
class ChirpModel(SeriesModel):
    """``amplitude * exp(i (phase + c[0] t + c[1] t**2 + ...))``, or its real part, plus the trend.

    Time t is in seconds with `fs` or a time index, and otherwise in samples; see `t0`. Of the
    phases that give the same samples, this is the slowest sweep, unless `bounds` were given.

    Attributes
    ----------
    phase_coefficients, phase_coefficient_errors : ndarray, shape (order,)
        c, in radians, ascending from the linear term.
    amplitude, amplitude_error, phase, phase_error : float
    explained : float
        The share of the energy, once the trend is removed, that the chirp accounts for.
    offset : float or complex
        The trend at mid-record.
    noise_variance : float

    Examples
    --------
    >>> t = np.arange(200) / 1000
    >>> model = mo.chirp(np.exp(2j * np.pi * (50 * t + 400 * t**2)), fs=1000, t0=0).model
    >>> model.instantaneous_frequency([0, 0.1]).round(6)
    array([ 50., 130.])
    """

    phase_coefficients: Array
    phase_coefficient_errors: Array
    amplitude: float
    amplitude_error: float
    phase: float
    phase_error: float
    explained: float
    offset: Any
    noise_variance: float
    _centred: Array  # the phase from its constant up, in steps from mid-record
    _trend: Array
    _setup: Setup
    _y: Array

    @cached_property
    def times(self) -> Array:
        """The time t of each sample."""
        setup = self._setup
        grid = setup.middle + setup.axis.step * (np.arange(setup.n_steps) - (setup.n_steps - 1) / 2)
        return frozen(setup.axis.gathered(grid, setup.n_given))

    @cached_property
    def fitted(self) -> Array:
        """The model at each sample."""
        return frozen(self.predict(self.times))

    def _steps(self, t: ArrayLike) -> Array:
        setup, values = self._setup, self._setup.axis.clock.numbers(t)
        if read_dates(t, "t"):  # dates count from the record's first sample
            return (values - setup.axis.start) / setup.axis.step - (setup.n_steps - 1) / 2
        return setup.steps(values)

    def predict(self, t: ArrayLike) -> Array:
        """The model at times `t`."""
        steps = self._steps(t)
        values = self.amplitude * np.exp(1j * polyval(steps, self._centred))
        values = values + polyval(2 * steps / self._setup.n_steps, np.r_[self._trend, 0])
        return np.asarray(values if self._y.dtype.kind == "c" else values.real)

    def instantaneous_frequency(self, t: ArrayLike) -> Array:
        """The phase's rate of change at times `t`, in cycles per unit of time: Hz with `fs`."""
        rates = np.r_[self._centred[1:] * np.arange(1, len(self._centred)), 0]
        return np.asarray(polyval(self._steps(t), rates) / (2 * np.pi * self._setup.axis.step))

    def _columns(self) -> dict[str, Sequence[Any] | Array]:
        return {
            "power": np.arange(1, len(self.phase_coefficients) + 1),
            "coefficient (rad)": self.phase_coefficients,
            "coefficient (rad) error": self.phase_coefficient_errors,
        }

    def _notes(self) -> list[str]:
        return [f"Amplitude {self.amplitude:.4g}; explains {self.explained:.1%} of the energy."]


class ChirpProblem(Problem):
    family = "chirp"

    def __init__(
        self, common: Common, layout: Layout, data: Rows, limit: int, size: str, setup: Setup
    ) -> None:
        super().__init__(common, layout, data, limit, size)
        self.setup = setup

    def _fits(self, at_least: int = 0) -> Rows:
        setup, top = self.setup, max(self.highest(_CUBIC), at_least)
        shift = setup.middle / setup.axis.step
        return self.cached(
            top,
            core.chirp,
            self.data["y"],
            top,
            setup.degree,
            setup.bounds,
            shift,
            self.data["precision"],
        )

    def evidence(self, criterion: str) -> Evidence:
        return series_evidence(self._fits(), 0, self.data["y"].dtype.kind == "c")

    def own_outcome(self, criterion: str) -> Outcome:
        return self.decide(criterion, self._fits()["scores"])

    def doubts(self, outcome: Outcome) -> Iterator[Doubt]:
        fits, rows = self._fits(), np.arange(len(outcome.order))
        leftover, explained = (
            fits["leftover"][rows, outcome.order] > 0,
            fits["explained"][rows, outcome.order],
        )
        yield Doubt(
            "structure_left",
            leftover,
            lambda row: (
                f"One chirp of constant amplitude explains {explained[row]:.0%} of the energy, and "
                "what is "
                "left is not white noise; isolate one component, or a stretch of the record, or "
                "raise max_order."
            ),
        )
        if self.highest(_CUBIC) < _CUBIC:
            yield from self.cap_doubts(outcome, self.limit)

    def model(self, criterion: str, order: int) -> ChirpModel:
        fit = {
            key: values[0, order] for key, values in self._fits(order).items() if values.ndim > 1
        }
        setup, size = self.setup, order + 1
        centred = np.r_[np.angle(fit["amplitudes"]), fit["phases"][:order]]
        covariance = fit["covariances"].reshape(2 * (len(fit["phases"]) + 2,))[
            : size + 1, : size + 1
        ]
        scale, shift = 1 / setup.axis.step, setup.steps(np.float64(0))  # type: ignore[arg-type]
        in_time = np.array(
            [
                [comb(m, j) * scale**j * shift ** max(m - j, 0) for m in range(size)]
                for j in range(size)
            ]
        )
        coefficients = in_time @ centred
        errors = np.sqrt(abs(np.einsum("jm,mn,jn->j", in_time, covariance[1:, 1:], in_time)))
        y = setup.axis.gathered(self.data["y"][0], setup.n_given)
        trend = fit["trends"] if y.dtype.kind == "c" else fit["trends"].real
        return ChirpModel(
            phase_coefficients=coefficients[1:],
            phase_coefficient_errors=errors[1:],
            amplitude=float(abs(fit["amplitudes"])),
            amplitude_error=float(abs(fit["amplitudes"]) * np.sqrt(covariance[0, 0])),
            phase=float(np.angle(np.exp(1j * coefficients[0]))),
            phase_error=float(errors[0]),
            explained=float(fit["explained"]),
            offset=trend[:1].sum().item(),
            noise_variance=squared(fit["noise_deviations"]),
            _centred=centred,
            _trend=trend,
            _setup=setup,
            _y=y,
        )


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
        ``"auto"`` takes noise for a signal at most 1% of the time, whatever was searched.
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
    degree = trend_degree(trend, min(_HIGHEST_TREND, n_samples - 4))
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
            {"y": grid, "precision": data.precision},
            limit,
            f"{n_samples} samples",
            setup,
        ),
        criterion,
    )
