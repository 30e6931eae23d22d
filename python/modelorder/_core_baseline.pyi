"""The compiled core. Every instruction set's build has this interface."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ._input.arrays import Array

# The number of workers, and what to tell of the rows done.
_Run: TypeAlias = tuple[int, Callable[[int], Any] | None]
_Rows: TypeAlias = dict[str, Any]

HIGHEST_DEGREE: int
HIGHEST_PHASE_DEGREE: int
MOST_LAGGED: int
MOST_TONES: int

def chirp(
    y: Array,
    max_degree: int,
    trend_degree: int,
    bounds: Array,
    shift: float,
    precision: Array,
    run: _Run,
    /,
) -> _Rows: ...
def chirp_plan(n_samples: int, is_real: bool, degree: int, /) -> tuple[bool, int]: ...
def polynomial(
    x: Array,
    y: Array,
    sigma: Array | None,
    min_degree: int,
    max_degree: int,
    extend: bool,
    white_prior: float,
    precision: Array,
    run: _Run,
    /,
) -> _Rows: ...
def polynomial_fit(
    x: Array, y: Array, sigma: Array | None, degree: int, correlation: float, run: _Run, /
) -> _Rows: ...
def regression(
    columns: Array,
    y: Array,
    sigma: Array | None,
    intercept: bool,
    column_precision: Array,
    precision: Array,
    ends: Sequence[int],
    run: _Run,
    /,
) -> _Rows: ...
def regression_fit(
    columns: Array,
    y: Array,
    sigma: Array | None,
    intercept: bool,
    precision: Array,
    correlation: float,
    run: _Run,
    /,
) -> _Rows: ...
def autoregression(
    y: Array,
    method: int,
    degrees: tuple[int, int],
    min_lag: int,
    max_lag: int,
    flexible: bool,
    reach: int,
    tame: bool,
    precision: Array,
    run: _Run,
    /,
) -> _Rows: ...
def autoregression_fit(y: Array, lags: int, method: int, degree: int, run: _Run, /) -> _Rows: ...
def summarise_tables(
    values: Array,
    n_rows: Array | None,
    units: Array | None,
    center: bool,
    precision: Array,
    standardise: bool,
    complete: bool,
    run: _Run,
    /,
) -> _Rows: ...
def scatters(values: Array, center: bool, run: _Run, /) -> _Rows: ...
def count_sources(
    values: Array,
    n_rows: Array | None,
    units: Array | None,
    center: bool,
    precision: Array,
    choice: int,
    run: _Run,
    /,
) -> _Rows: ...
def byy(
    summary: _Rows, parts: int, count: int, priors: int, form: int, by_gradient: bool, run: _Run, /
) -> Array: ...
def factor_paths(covariances: Array, max_order: int, per_channel: bool, run: _Run, /) -> _Rows: ...
def complete_table(values: Array, center: bool, run: _Run, /) -> Array: ...
def noise_percentiles(
    parts: int, freedom: int, dimension: int, seed: int, run: _Run, /
) -> Array: ...
def bound_trace(summary: _Rows, parts: int, order: int, tolerance: float, /) -> Array: ...
def harmony_at(
    summary: _Rows, priors: int, form: int, u: Array, w: Array, powers: Array, noise: float, /
) -> tuple[Any, ...]: ...
def find_sinusoids(y: Array, setup: object, look_ahead: int, run: _Run, /) -> _Rows: ...
def fit_sinusoid_orders(
    y: Array, setup: object, penalty: Array, patience: int, run: _Run, /
) -> _Rows: ...
def refit_sinusoids(
    y: Array, setup: object, tones: Array, n_outside: int, extra: int, published: bool, run: _Run, /
) -> _Rows: ...
def log_likelihoods(summary: _Rows, parts: int, count: int, run: _Run, /) -> Array: ...
def parameter_counts(summary: _Rows, parts: int, count: int, run: _Run, /) -> Array: ...
def wishart_evidence(summary: _Rows, parts: int, count: int, run: _Run, /) -> Array: ...
def minka(summary: _Rows, parts: int, count: int, run: _Run, /) -> Array: ...
def variational_bayes(summary: _Rows, parts: int, count: int, run: _Run, /) -> Array: ...
def tracy_widom(summary: _Rows, parts: int, count: int, run: _Run, /) -> Array: ...
def gavish_donoho(summary: _Rows, parts: int, count: int, run: _Run, /) -> Array: ...
def eigenvalue_ratios(summary: _Rows, parts: int, count: int, run: _Run, /) -> Array: ...
