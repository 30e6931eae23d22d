"""The `rank` call: from a table, a covariance or an accumulator to one problem."""

from __future__ import annotations

from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from .._input.arrays import EPSILON, HOLDS_INFINITY, Array, is_sparse
from .._input.batch import Data, Layout, screen, tables, without_durations
from .._input.labels import column_names
from .._input.options import choice, flag, integer
from .._native import core
from .._result.problem import Common, Rows, common_options
from .._result.selection import Selection, select
from ..criteria import Criterion, is_default
from .accumulator import MOST_COLUMNS, Covariance
from .problem import RankProblem, Setup, as_covariances
from .smoothing import averaged
from .sparse import SparseProblem, opened, sparse_rows

FEWEST_ROWS = 3
# Under a named criterion, tall tables of more bytes than this are kept as their covariance alone.
_LARGEST_COPY = 2**22
NOISES = ("auto", "white", "diagonal")
_SOLVERS = ("auto", "eigen", "em", "gradient")


class Source(NamedTuple):
    """`rows` is the data of a `RankProblem`."""

    rows: Rows
    layout: Layout
    n_samples: int
    columns: Any
    summary: Rows | None = None


def centring(center: Any, is_complex: bool) -> bool:
    if isinstance(center, str):
        choice("center", center, ("auto",))
        return not is_complex
    return flag("center", center)


def _from_table(data: Data, center: bool, common: Common, may_drop_rows: bool) -> Source:
    values, layout = data.values, data.layout
    (n_samples, n), rows = values.shape[1:], {"values": values, "precision": data.precision[None]}
    if (
        may_drop_rows
        and values.nbytes > _LARGEST_COPY
        and n_samples >= 4 * n
        and common.on_invalid == "raise"
    ):
        summary = core.summarise_tables(
            center=center, standardise=False, complete=False, workers=common.workers, **rows
        )
        if summary["is_complete"].all():
            return Source(
                as_covariances(summary, rows["precision"]), layout, n_samples, data.columns, summary
            )
    rows["values"] = values.copy("K")
    if n_samples < FEWEST_ROWS or common.on_invalid == "mask" or not np.isfinite(values).all():
        counts = np.isfinite(values).any(2).sum(1)
        faults = {
            HOLDS_INFINITY: np.isinf(values).any((1, 2)),
            f"has fewer than {FEWEST_ROWS} usable rows; pass more, "
            "a row for each observation": counts < FEWEST_ROWS,
        }
        layout = screen(layout, faults, common.on_invalid, "X")
        n_samples = int(counts.max(initial=FEWEST_ROWS))
    if values.shape[1] == n:
        rows["looks_like_covariance"] = _is_hermitian(values, data.precision) & (
            values.diagonal(0, 1, 2).real > 0
        ).all(1)
    return Source(rows, layout, n_samples, data.columns)


def _is_hermitian(matrices: Array, precision: Array) -> Array:
    with np.errstate(all="ignore"):
        sizes = np.sqrt(abs(matrices.diagonal(0, 1, 2)))
        slack = max(np.sqrt(precision.max()), 1e-6) * sizes[:, :, None] * sizes[:, None, :]
        return np.asarray((abs(matrices - matrices.conj().swapaxes(1, 2)) <= slack).all((1, 2)))


def _from_covariance(data: Data, n_samples: Any, on_invalid: str) -> Source:
    if n_samples is None:
        raise ValueError(
            "cov needs n_samples, the number of rows behind it; without that, noise cannot be "
            "told from signal."
        )
    if isinstance(n_samples, float) and n_samples.is_integer():
        n_samples = int(n_samples)
    count, matrices = integer("n_samples", n_samples, FEWEST_ROWS), data.values
    if matrices.shape[1] != matrices.shape[2] or matrices.shape[1] > MOST_COLUMNS or count > 10**15:
        raise ValueError(
            f"cov has shape {matrices.shape[1:]} and n_samples={count}; pass a square matrix of at "
            f"most {MOST_COLUMNS} columns, from at most 1e15 rows."
        )
    finite = np.isfinite(matrices).all((1, 2))
    matrices = np.where(finite.reshape(-1, 1, 1), matrices, 0)
    sizes = np.sqrt(abs(matrices.diagonal(0, 1, 2))) + 1e-150
    with np.errstate(over="ignore", invalid="ignore"):
        correlations = np.nan_to_num(
            matrices / sizes[:, :, None] / sizes[:, None, :], posinf=2, neginf=-2
        )
    least = np.linalg.eigvalsh(correlations)[:, 0]
    faults = {
        "holds missing or infinite values; pass a finite covariance, or the table itself": ~finite,
        "is not symmetric (or Hermitian); pass a covariance, or pass a table as X": ~_is_hermitian(
            matrices, data.precision
        ),
        "has a negative eigenvalue, so it is no covariance; if it came from pairs of columns with "
        "gaps, pass the table itself": least < -np.sqrt(data.precision.max()),
    }
    rows = {
        "values": matrices / 2 + matrices.conj().swapaxes(1, 2) / 2,
        "n_rows": np.full(len(matrices), float(count)),
        "unit": np.ones(len(matrices)),
        "mean": np.zeros(matrices.shape[:2], matrices.dtype),
    }
    # Sums that were made in single precision err by more than their last digit, and show it.
    rms = np.sqrt(np.mean(abs(correlations) ** 2, (1, 2)) + 1e-300)
    shown = -least / (np.sqrt(matrices.shape[1]) * rms)
    rows["precision"] = np.maximum(data.precision, shown[:, None])
    layout = screen(data.layout, faults, on_invalid, "cov")
    return Source(rows, layout, count, data.columns)


def _from_accumulator(total: Covariance, center: bool) -> Source:
    if total.n_samples < FEWEST_ROWS:
        raise ValueError(
            f"X is a Covariance of {total.n_samples} rows; update it with at least {FEWEST_ROWS}."
        )
    matrix, unit = total._scaled(center)
    rows = {
        "values": matrix[None],
        "n_rows": np.array([float(total.n_samples)]),
        "unit": np.array([unit]),
        "mean": total.mean[None] * center,
    }
    # Its sums are in double precision, so the rows' own rounding enters only squared. They were
    # rounded at the size of their mean.
    spreads = np.sqrt(matrix.diagonal().real)
    offsets = abs(total.mean / unit) / np.where(spreads > 0, spreads, np.inf)
    rows["precision"] = np.clip(
        (total._precision * np.maximum(offsets[None], 1)) ** 2, EPSILON, 1e-7
    )
    return Source(rows, Layout(), total.n_samples, total.columns)


def _smoothed(
    source: Source, center: bool, smoothing: Any, forward_backward: bool, common: Common
) -> Source:
    rows, valid = source.rows, source.layout.valid
    n = rows["values"].shape[2]
    length = n if smoothing is None else integer("smoothing", smoothing, 2)
    if length > n or n > MOST_COLUMNS:
        raise ValueError(
            f"smoothing={smoothing} is the length of a subarray of these {n} sensors; use at most "
            f"{min(n, MOST_COLUMNS)}."
        )
    if "n_rows" not in rows:
        table = (
            rows["values"] if valid is None else np.where(valid[:, None, None], rows["values"], 0)
        )
        sums = core.scatter_tables(
            values=table, center=center, by_rows=False, workers=common.workers
        )
        sums["covariance"] = sums["sum"] / (sums["n_rows"] - center)[:, None, None]
        rows = as_covariances(sums, rows["precision"])
    dead = rows["values"].diagonal(0, 1, 2).real <= 0
    fault = (
        f"has a dead sensor, number {dead.argmax() % n}, so it is no uniform array; "
        "pass the longest run of live ones"
    )
    layout = screen(source.layout, {fault: np.asarray(dead.any(1))}, common.on_invalid, "X")
    matrices, worth = averaged(rows["values"], rows["n_rows"] - center, length, forward_backward)
    rows = rows | {"values": matrices, "n_rows": worth + center, "mean": rows["mean"][:, :length]}
    rows["precision"] = rows["precision"].max(1, keepdims=True)
    return Source(rows, layout, int(worth.max()) + center, source.columns if length == n else None)


def rank(
    X: ArrayLike | Covariance | None = None,
    *,
    criterion: Criterion = "auto",
    cov: ArrayLike | None = None,
    n_samples: int | None = None,
    center: bool | str = "auto",
    noise: str = "auto",
    forward_backward: bool = False,
    smoothing: int | None = None,
    solver: str = "auto",
    rng: Any = None,
    min_order: int = 0,
    max_order: int | None = None,
    axis: int | str | None = None,
    workers: int = 1,
    on_invalid: str = "raise",
    progress: bool = False,
) -> Selection:
    """Count the sources or factors that the columns of a table share.

    Parameters
    ----------
    X : array_like of shape (..., N, n), SciPy sparse table, or Covariance
        Real or complex; rows are observations. NaN and masked cells are missing. Constant, empty,
        repeated and dependent columns are set aside and named in the diagnostics.
    criterion : str, criteria.BYY or callable
        ``"auto"`` counts the components that stand apart from the background, allowing for unequal
        noise, for ratings, and for repeated, correlated or impulsive rows.
        From Tu and Xu (2010): ``"dnll"``, ``"aic"``,
        ``"bic"``, ``"caic"``, ``"hqc"``, ``"minka"``, ``"vb"``, ``"byy-o"``, ``"byy-p"`` and
        ``"byy-ph"``. Also ``"aicc"``, and the tests and thresholds ``"tracy-widom"``,
        ``"parallel"``, ``"ekc"``, ``"velicer"``, ``"onatski"``, ``"gavish-donoho"`` and
        ``"eigenvalue-ratio"``.
    cov, n_samples : array_like of shape (..., n, n), and int
        In place of `X`: a sample covariance and the number of rows behind it.
    center : bool or "auto"
        Whether the mean is removed, or with `cov` whether it was. ``"auto"`` is true for real data.
    noise : {"auto", "white", "diagonal"}
        ``"white"`` counts everything above a flat floor, as for compression; ``"diagonal"`` gives
        each column its own variance. ``"auto"`` is white under a named criterion.
    forward_backward : bool
    smoothing : int, optional
        For coherent sources on a uniform line array: average the covariance with its reverse, and
        over subarrays of this length.
    solver : {"auto", "eigen", "em", "gradient"}
        The papers' own iterations in place of the closed forms: ``"em"`` for the information
        criteria and ``"gradient"`` for BYY. They reach the same point, more slowly.
    rng : seed or numpy.random.Generator, optional
        For ``"parallel"``. By default its draws are the same every time.
    min_order, max_order : int
        Bounds on the count. Named criteria stop by default at min(n - 1, N/2), ``"minka"`` at
        n - 1, ``"eigenvalue-ratio"`` at half the eigenvalues, ``"onatski"`` there or at 20, and EM
        at 30.
    axis, workers, on_invalid, progress
        For batches, as in `sinusoids`; `axis` is that of the observations.

    Returns
    -------
    Selection
        Its model is a `RankModel`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 3)) @ rng.standard_normal((3, 12))
    >>> X += rng.standard_normal((200, 12))
    >>> mo.rank(X).order
    3
    """
    common = common_options(min_order, max_order, workers, on_invalid, progress)
    if (X is None) == (cov is None) or (cov is None and n_samples is not None):
        raise ValueError("pass either a table X, or cov with n_samples.")
    choice("noise", noise, NOISES)
    choice("solver", solver, _SOLVERS)
    is_array = flag("forward_backward", forward_backward) or smoothing is not None
    if is_sparse(X):
        X, axis = opened(X, axis, is_array or not is_default(criterion)), None
    if is_sparse(X):
        centred, quantity = centring(center, False), None
        source = Source(sparse_rows(table := cast(Any, X)), Layout(), table.shape[0], None)
    elif isinstance(X, Covariance):
        centred = centring(center, X._scatter.dtype.kind == "c")
        source, quantity = _from_accumulator(X, centred), X._quantity
    else:
        data = (
            tables(X, axis, "X", MOST_COLUMNS)
            if cov is None
            else tables(cov, None, "cov", MOST_COLUMNS)
        )
        centred = centring(center, data.values.dtype.kind == "c")
        unit = without_durations(data.held, "X").unit
        quantity = unit if cov is None or unit is None else unit**0.5
        if cov is None:
            source = _from_table(data, centred, common, not (is_default(criterion) or is_array))
        else:
            source = _from_covariance(data, n_samples, on_invalid)
    if is_array:
        if noise == "diagonal":
            raise ValueError(
                "noise='diagonal' does not apply once sensors are averaged; drop it, or smoothing "
                "and forward_backward."
            )
        source = _smoothed(source, centred, smoothing, forward_backward, common)

    n = table.shape[1] if is_sparse(X) else source.rows["values"].shape[2]
    seed = 0 if rng is None else int(np.random.default_rng(rng).integers(2**63))
    names = column_names(source.columns, n)
    setup = Setup(
        centred,
        noise,
        solver,
        seed,
        source.n_samples,
        names,
        is_array,
        forward_backward,
        source.summary is not None and noise != "white",
        quantity,
    )
    limit = min(n, source.n_samples - centred) - 1
    problem = (SparseProblem if is_sparse(X) else RankProblem)(
        common, source.layout, source.rows, limit, f"{source.n_samples} rows of {n} columns", setup
    )
    if source.summary is not None:
        problem.work["summary"] = source.summary
    return select(problem, criterion)
