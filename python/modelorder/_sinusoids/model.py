"""The fitted lines, in the caller's units."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike

from .._input.arrays import Array, frozen
from .._input.time import Axis
from .._result.model import SeriesModel, squared
from .._result.text import Table, component_table
from .nuisance import Nuisance
from .relations import label_relations
from .waves import Waves, rates_of

# Of e. A decay that starts after the epoch, traced back to it, stays a finite number.
_HIGHEST_POWER = 300
_MOST_RESONANCES = 5  # that are printed


class Resonances(NamedTuple):
    """Peaks of the noise's spectrum, strongest first. They are random, so they are not counted."""

    frequencies: Array
    widths: Array  # full, at half power
    shares: Array  # of the variance about the trend


@dataclass(frozen=True, eq=False, repr=False)
class SinusoidModel(SeriesModel):
    """Lines ``a exp(-d s) cos(2 pi f s + phase)`` with ``s = t - epoch``, strongest first.

    For complex data a line is ``a exp(-d s + i (2 pi f s + phase))`` with signed f. Errors are
    standard errors under the noise model chosen. Lines outside `band` or `dynamic_range` are not
    listed, but are part of `fitted`.

    A line that wanders, swells, switches on or decays unevenly is one line, marked in `shaped`. Its
    frequency, phase and damping are means, weighted by its power. Without ``damped=True`` its
    amplitude is the rms while it is on.

    Attributes
    ----------
    frequencies, frequency_errors : ndarray, shape (order,)
        Cycles per unit of time.
    amplitudes, amplitude_errors, phases, phase_errors : ndarray, shape (order,)
        At `epoch`; phases in radians.
    initial_amplitudes, initial_amplitude_errors, initial_phases, initial_phase_errors : ndarray
        At `onset`, which says more about a line that has died by mid-record.
    dampings, damping_errors : ndarray, shape (order,)
        Nepers per unit of time; zero without ``damped=True``.
    snr : ndarray, shape (order,)
        Each line's energy over the noise density at its frequency, in dB.
    shaped : ndarray of bool, shape (order,)
    names : tuple or None
        With known frequencies, each line's name, or else its frequency as given.
    epoch : float or date
        The middle of the record.
    onset : float or date
        When the decays start: at the first sample, unless they start later.
    explained : float
        The share of the variance about the trend that lies in lines, listed or not.
    resonances : Resonances
        The `frequencies`, `widths` (full, at half power) and `shares` of that variance of the
        noise's peaks. The rest of the noise is the background, which has none.
    trend : numpy.polynomial.Polynomial
        The trend, as a function of time in numbers.
    offset : float or complex
        The trend's mean over the record.
    group_offsets : dict
        With `groups`, each one's offset from the trend, which is that of the first.
    covariate_coefficients : dict
        With `covariates`, each one's coefficient, by name or position.
    scatter : dict or float
        The deviation that the white noise has beyond any `sigma`: for each of the `groups`, or else
        for all. A group with no usable sample has NaN here and for its offset.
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
    initial_amplitude_errors: Array
    initial_phases: Array
    initial_phase_errors: Array
    phases: Array
    phase_errors: Array
    dampings: Array
    damping_errors: Array
    snr: Array
    shaped: Array
    names: tuple[Any, ...] | None
    epoch: Any
    onset: Any
    explained: float
    resonances: Resonances
    trend: Polynomial
    offset: Any
    group_offsets: dict[Any, Any]
    covariate_coefficients: dict[Any, Any]
    scatter: Any
    noise: str
    noise_variance: float
    wild_samples: Array
    _y: Array
    _axis: Axis
    _waves: Waves
    _nuisance: Array  # its part of each sample

    @property
    def widths(self) -> Array:
        """Each decaying line's full width at half power, in cycles per unit of time."""
        return self.dampings / np.pi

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
        return frozen(self.predict(self._axis.times(len(self._y))) + self._nuisance)

    def predict(self, t: ArrayLike) -> Array:
        """The trend and every fitted tone at times `t`, given as the record's own were.

        It is for the first of any groups, with any covariates at their means. Beyond the record a
        shaped line goes on from its end, at its mean frequency and damping.
        """
        times = self._axis.clock.numbers(t)
        return np.asarray(self._lines_at(times) + self.trend(times))

    def _lines_at(self, times: Array) -> Array:
        total = self._waves((times - self._axis.start) / self._axis.step)
        return total if self._y.dtype.kind == "c" else total.real

    @property
    def _per_time(self) -> str:
        return "" if self._axis.clock.unit is None else f" (1/{self._axis.clock.unit})"

    def _columns(self) -> dict[str, Sequence[Any] | Array]:
        unit = self._per_time

        def measured(name: str, values: Array, errors: Array) -> dict[str, Array]:
            return {name: values, f"{name} error": errors}

        columns: dict[str, Sequence[Any] | Array] = {
            "line": self.relations if self.names is None else self.names,
            **measured(f"frequency{unit}", self.frequencies, self.frequency_errors),
        }
        if self.damping_errors.any():
            columns |= measured(
                "initial amplitude", self.initial_amplitudes, self.initial_amplitude_errors
            )
            columns |= measured(
                "initial phase (rad)", self.initial_phases, self.initial_phase_errors
            )
            columns |= measured(f"width{unit}", self.widths, self.damping_errors / np.pi)
            columns |= measured(f"damping{unit}", self.dampings, self.damping_errors)
        columns |= measured("amplitude", self.amplitudes, self.amplitude_errors)
        columns |= measured("phase (rad)", self.phases, self.phase_errors)
        return columns | {"snr (dB)": self.snr.round(1)}

    def _parts(self) -> list[str | Table]:
        # At mid-record a decay has little left to print.
        hidden = ("amplitude", "phase", "damping") if self.damping_errors.any() else ()
        columns = {k: v for k, v in self._columns().items() if not k.startswith(hidden)}
        strongest = Resonances(*(part[:_MOST_RESONANCES] for part in self.resonances))
        peaks = {
            f"resonance{self._per_time}": strongest.frequencies,
            f"width{self._per_time}": [f"{width:.3g}" for width in strongest.widths],
            "share": [_percent(share) for share in strongest.shares],
        }
        more = len(self.resonances.shares) - len(strongest.shares)
        rest = [f"  ({more} weaker resonances)"] if more else []
        return [component_table(columns), component_table(peaks), *rest, *self._notes()]

    def _notes(self) -> list[str]:
        peaks = self.resonances.shares.sum()
        notes = [
            f"Trend of degree {self.trend.degree()}; {self.noise} noise of variance "
            f"{self.noise_variance:.3g}.",
            f"Of the variance, {_percent(self.explained)} is in lines, {_percent(peaks)} in "
            f"resonances and {_percent(max(1 - self.explained - peaks, 0))} in the background.",
        ]
        if self._waves.starts_late:
            notes.append(f"The decays start at {self.onset}.")
        if self.names is None and self.n_independent < len(self.frequencies):
            plural = "y" if self.n_independent == 1 else "ies"
            notes.append(
                f"{self.n_independent} independent frequenc{plural}, {len(self.frequencies)} lines."
            )
        return notes


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%" if share >= 1e-5 or share == 0 else "under 0.001%"


def build_lines(
    fit: dict[str, Any],
    y: Array,
    axis: Axis,
    epoch: float,
    names: list[Any],
    extra: Nuisance | None,
) -> SinusoidModel:
    """Converts one row of the core's result, whose times are in steps of `axis`."""

    def unpadded(name: str) -> Array:
        values = fit[name][np.isfinite(fit[name])]
        return np.asarray(values if y.dtype.kind == "c" else values.real)

    step, lines, origin = axis.step, fit["lines"][: fit["order"]], float(fit["origin"])
    initial, elapsed = lines["amplitude"], rates_of(lines) * (epoch - origin)
    amplitudes = abs(initial) * np.exp(np.minimum(elapsed.real, _HIGHEST_POWER))
    powers, peaks = unpadded("trend"), fit["resonances"]
    peaks = peaks[np.isfinite(peaks["frequency"])]
    domain = axis.start + step * (fit["middle"] + np.array([-1, 1]) * fit["half_span"])
    outliers, scatter = fit["outliers"][fit["outliers"] >= 0], fit["scatter"]
    offsets, coefficients, part = {}, {}, np.zeros(())
    if extra is not None:
        scatter = np.r_[scatter, np.full(len(extra.labels), np.nan)][: max(len(extra.labels), 1)]
        present = np.isfinite(scatter[: len(extra.labels)])
        first, of_groups, of_covariates = extra.split(unpadded("nuisance"), present)
        powers[:1] += first
        offsets = dict(zip(extra.labels, of_groups.tolist(), strict=True))
        coefficients = dict(zip(extra.names, of_covariates.tolist(), strict=True))
        part = extra.columns @ unpadded("nuisance") - first
    return SinusoidModel(
        frequencies=lines["frequency"] / step,
        frequency_errors=lines["frequency_error"] / step,
        amplitudes=amplitudes,
        amplitude_errors=amplitudes * lines["amplitude_error"],
        initial_amplitudes=abs(initial),
        initial_amplitude_errors=abs(initial) * lines["initial_amplitude_error"],
        initial_phases=np.angle(initial),
        initial_phase_errors=lines["initial_phase_error"].copy(),
        phases=np.angle(initial * np.exp(1j * elapsed.imag)),
        phase_errors=lines["phase_error"].copy(),
        dampings=lines["damping"] / step,
        damping_errors=lines["damping_error"] / step,
        snr=10 * np.log10(np.maximum(lines["snr"], 1e-30)),
        shaped=lines["n_terms"] > 0,
        names=tuple(names[i] if i >= 0 else None for i in lines["known"]) if names else None,
        epoch=axis.clock.time(axis.start + step * epoch),
        onset=axis.clock.time(axis.start + step * origin),
        explained=float(fit["explained"]),
        resonances=Resonances(
            *map(frozen, (peaks["frequency"] / step, peaks["width"] / step, peaks["share"].copy()))
        ),
        trend=Polynomial(powers if len(powers) else [0.0], domain=domain, symbol="t"),
        offset=(powers[::2] / np.arange(1, len(powers) + 1, 2)).sum().item(),
        group_offsets=offsets,
        covariate_coefficients=coefficients,
        scatter=dict(zip(offsets, scatter.tolist(), strict=True)) if offsets else float(scatter[0]),
        noise="colored" if fit["is_coloured"] else "white",
        noise_variance=squared(fit["noise_deviation"]),
        wild_samples=outliers if axis.order is None else np.sort(axis.order[outliers]),
        _y=y,
        _axis=axis,
        _waves=Waves(fit["lines"], fit["terms"], origin, bool(fit["starts_late"])),
        _nuisance=part,
    )
