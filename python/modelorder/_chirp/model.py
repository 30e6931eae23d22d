"""The fitted sweep, in the caller's units."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike

from .._input.arrays import Array, frozen
from .._input.containers import read_dates
from .._input.time import Axis
from .._result.model import SeriesModel, Trend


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
    _trend: Trend  # in steps from the first cell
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
        values = values + self._trend(steps + (self._setup.n_steps - 1) / 2)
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
