"""The fitted lines, in the caller's units."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike

from .._input.arrays import Array, frozen
from .._input.time import Axis
from .._result.model import SeriesModel, squared
from .relations import label_relations


@dataclass(frozen=True, eq=False, repr=False)
class SinusoidModel(SeriesModel):
    """Lines ``a exp(-d s) cos(2 pi f s + phase)`` with ``s = t - epoch``, strongest first.

    For complex data a line is ``a exp(-d s + i (2 pi f s + phase))`` with signed f. Errors are
    standard errors under the noise model chosen. Lines outside `band` or `dynamic_range` are not
    listed, but are part of `fitted`.

    Attributes
    ----------
    frequencies, frequency_errors : ndarray, shape (order,)
        Cycles per unit of time.
    amplitudes, amplitude_errors, phases, phase_errors : ndarray, shape (order,)
        At `epoch`; phases in radians.
    initial_amplitudes : ndarray, shape (order,)
        At the first sample, which says more about a line that has died by mid-record.
    dampings, damping_errors : ndarray, shape (order,)
        Nepers per unit of time; zero without ``damped=True``.
    snr : ndarray, shape (order,)
        Each line's energy over the noise density at its frequency, in dB.
    names : tuple or None
        With known frequencies, each line's name, or else its frequency as given.
    epoch : float or date
        The middle of the record.
    trend : numpy.polynomial.Polynomial
        The trend, as a function of time in numbers.
    offset : float or complex
        The trend's mean over the record.
    noise : {"white", "colored"}
    noise_variance : float
        The mean square of the residuals, outliers aside.
    wild_samples : ndarray of int
        The positions of the samples that were set aside.

    Examples
    --------
    >>> n = np.arange(400)
    >>> noise = 0.05 * np.random.default_rng(0).normal(size=400)
    >>> y = np.cos(0.3 * n) + 0.3 * np.cos(0.6 * n) + noise
    >>> mo.sinusoids(y).model.relations
    ('f1', '2 f1')
    """

    frequencies: Array
    frequency_errors: Array
    amplitudes: Array
    amplitude_errors: Array
    initial_amplitudes: Array
    phases: Array
    phase_errors: Array
    dampings: Array
    damping_errors: Array
    snr: Array
    names: tuple[Any, ...] | None
    epoch: Any
    trend: Polynomial
    offset: Any
    noise: str
    noise_variance: float
    wild_samples: Array
    _y: Array
    _axis: Axis
    _tones: Array  # as fitted: each row is an amplitude at `_origin`, and a rate of change
    _origin: float

    @property
    def damping_ratios(self) -> Array:
        """Each damping over the line's undamped angular frequency."""
        return self.dampings / self._natural_frequencies

    @property
    def damping_ratio_errors(self) -> Array:
        """Standard errors of `damping_ratios`."""
        omega, omega_errors = 2 * np.pi * self.frequencies, 2 * np.pi * self.frequency_errors
        spread = np.hypot(omega * self.damping_errors, self.dampings * omega_errors)
        return np.asarray(abs(omega) * spread / self._natural_frequencies**3)

    @property
    def _natural_frequencies(self) -> Array:
        return np.maximum(np.hypot(self.dampings, 2 * np.pi * self.frequencies), 1e-100)

    @cached_property
    def relations(self) -> tuple[str, ...]:
        """Each line as an independent frequency, ``"f1"``, or a sum such as ``"2 f1 - f2"``."""
        resolution = 1 / float(np.ptp(self.trend.domain.real))
        return label_relations(self.frequencies, self.frequency_errors, resolution)

    @property
    def n_independent(self) -> int:
        """The number of lines that are not harmonics or sums of others."""
        return sum(" " not in label and "-" not in label for label in self.relations)

    @cached_property
    def fitted(self) -> Array:
        """The model at each sample."""
        return frozen(self.predict(self._axis.times(len(self._y))))

    def predict(self, t: ArrayLike) -> Array:
        """The trend and every fitted tone at times `t`, given as the record's own were."""
        times = self._axis.clock.numbers(t)
        total = np.zeros(times.shape, complex) + self.trend(times).astype(complex)
        elapsed = times - self._origin
        for amplitude, rate in self._tones:
            total += amplitude * np.exp(rate * elapsed)
        return total if self._y.dtype.kind == "c" else total.real.copy()

    def _columns(self) -> dict[str, Sequence[Any] | Array]:
        unit = "" if self._axis.clock.unit is None else f" (1/{self._axis.clock.unit})"
        columns: dict[str, Sequence[Any] | Array] = {
            "line": self.relations if self.names is None else self.names,
            f"frequency{unit}": self.frequencies,
            f"frequency{unit} error": self.frequency_errors,
            "amplitude": self.amplitudes,
            "amplitude error": self.amplitude_errors,
            "phase (rad)": self.phases,
            "phase (rad) error": self.phase_errors,
        }
        if self.damping_errors.any():
            columns |= {
                "initial amplitude": self.initial_amplitudes,
                f"damping{unit}": self.dampings,
                f"damping{unit} error": self.damping_errors,
            }
        return columns | {"snr (dB)": self.snr.round(1)}

    def _notes(self) -> list[str]:
        notes = [
            f"Trend of degree {self.trend.degree()}; {self.noise} noise of variance "
            f"{self.noise_variance:.3g}."
        ]
        if self.names is None and self.n_independent < len(self.frequencies):
            plural = "y" if self.n_independent == 1 else "ies"
            notes.append(
                f"{self.n_independent} independent frequenc{plural}, {len(self.frequencies)} lines."
            )
        return notes


def build_lines(
    fit: dict[str, Any], y: Array, axis: Axis, epoch: float, names: list[Any]
) -> SinusoidModel:
    """Converts one row of the core's result, whose times are in steps of `axis`."""

    def rates_of(lines: Array) -> Array:
        return np.asarray(2j * np.pi * lines["frequency"] - lines["damping"])

    step, lines = axis.step, fit["lines"][: fit["order"]]
    tones, initial = fit["tones"][np.isfinite(fit["tones"]["frequency"])], lines["amplitude"]
    elapsed = rates_of(lines) * (epoch - fit["origin"])
    amplitudes = abs(initial) * np.exp(elapsed.real)
    powers = fit["trend"][np.isfinite(fit["trend"])]
    powers = powers if y.dtype.kind == "c" else powers.real
    domain = axis.start + step * (fit["middle"] + np.array([-1, 1]) * fit["half_span"])
    outliers = fit["outliers"][fit["outliers"] >= 0]
    return SinusoidModel(
        frequencies=lines["frequency"] / step,
        frequency_errors=lines["frequency_error"] / step,
        amplitudes=amplitudes,
        amplitude_errors=amplitudes * lines["amplitude_error"],
        initial_amplitudes=abs(initial),
        phases=np.angle(initial * np.exp(1j * elapsed.imag)),
        phase_errors=lines["phase_error"].copy(),
        dampings=lines["damping"] / step,
        damping_errors=lines["damping_error"] / step,
        snr=10 * np.log10(np.maximum(lines["snr"], 1e-30)),
        names=tuple(names[int(i)] for i in lines["known"]) if names else None,
        epoch=axis.clock.time(axis.start + step * epoch),
        trend=Polynomial(powers if len(powers) else [0.0], domain=domain, symbol="t"),
        offset=(powers[::2] / np.arange(1, len(powers) + 1, 2)).sum().item(),
        noise="colored" if fit["noise_parameters"] else "white",
        noise_variance=squared(fit["noise_deviation"]),
        wild_samples=outliers if axis.order is None else np.sort(axis.order[outliers]),
        _y=y,
        _axis=axis,
        _tones=np.column_stack([tones["amplitude"], rates_of(tones) / step]),
        _origin=axis.start + step * float(fit["origin"]),
    )
