"""SciPy's sparse tables. A large one is known through its leading spectrum alone."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._input.arrays import as_numbers
from .._input.options import integer
from .._native import core
from .._result.problem import Doubt, Rows, first_row
from .accumulator import MOST_COLUMNS, Covariance
from .model import RankModel, build_factors
from .moments import Moments
from .problem import RankProblem

# Cells. A table of no more is cheaper as an array, and a longer one is summed so many at a time.
_SMALL = 2**20
_MOST_SHORTER, _MOST_LONGER = 10**5, 10**8
# Components beyond the count that `denoise` keeps. Each costs Lanczos steps.
_MOST_MINOR = 16


def opened(X: Any, axis: Any, needs_whole_spectrum: bool) -> Any:
    """A small table as an array, and a large one as compressed rows or as their `Covariance`."""
    if X.ndim != 2:
        raise ValueError(f"X is sparse, of shape {X.shape}; pass one table.")
    if axis is not None and integer("axis", axis, -2) > 1:
        raise ValueError(f"axis={axis} is out of range for X, which has 2 axes.")
    X = X.T if axis in (1, -1) else X
    rows, n = X.shape
    if rows * n <= _SMALL or min(rows, n) < 3:
        return X.toarray()
    if min(rows, n) > _MOST_SHORTER or max(rows, n) > _MOST_LONGER:
        raise ValueError(
            f"X has shape {X.shape}, and the limits on a sparse table's sides are {_MOST_SHORTER} "
            f"and {_MOST_LONGER}; pass fewer rows or columns."
        )
    X = X.tocsr(copy=True)
    X.sum_duplicates()
    if not np.isfinite(X.data).all():
        raise ValueError("X is sparse, and holds NaN or infinity; drop those cells, or fill them.")
    if not needs_whole_spectrum and X.dtype.kind != "c":
        return X
    if n > min(rows, MOST_COLUMNS):
        raise ValueError(
            f"X is sparse, of shape {X.shape}, so only real data under criterion='auto' can do "
            "without its whole spectrum; pass X.toarray() for anything else."
        )
    step = max(_SMALL // n, n)
    return sum(Covariance(X[first : first + step].toarray()) for first in range(0, rows, step))


def sparse_rows(X: Any) -> Rows:
    """The data of a `SparseProblem`."""
    cells = as_numbers(X.data, "X")[0]
    unit = abs(cells).max(initial=np.finfo(float).tiny)
    parts = {"starts": X.indptr.astype(np.intp), "columns": X.indices.astype(np.intp)}
    return {name: part[None] for name, part in parts.items()} | {
        "cells": cells[None] / unit,
        "unit": np.array([unit]),
    }


class SparseProblem(RankProblem):
    def _table(self) -> dict[str, Any]:
        return first_row(self.data) | {
            "n_columns": len(self.setup.names),
            "center": self.setup.center,
        }

    def _answer(self) -> Rows:
        return self.cached(
            "auto",
            core.select_sparse_rank,
            noise=self.setup.noise,
            with_features=False,
            **self._table(),
        )

    def _summary(self, standardise: bool = False) -> Rows:
        raise ValueError(
            "only the leading spectrum of this sparse table was found; call rank on the table "
            "itself for another criterion."
        )

    def companions(self) -> tuple[str, ...]:
        return ()

    def _default_doubts(self, fits: Rows) -> Iterator[Doubt]:
        yield Doubt(
            "spectrum_cut_short",
            ~fits["is_whole"],
            lambda _: (
                "This sparse table has more strong components than its leading spectrum holds, so "
                "the count may be too low; pass X.toarray(), or fewer columns."
            ),
        )

    def model(self, criterion: str, order: int) -> RankModel:
        answer, setup = first_row(self._answer()), self.setup
        deviations, ones = answer["deviations"], np.ones(setup.n_samples)
        weights = answer["weights"] if len(answer["weights"]) else ones
        shrunk = max(order, min(answer["n_detectable"], order + _MOST_MINOR))

        def leading(weights: Any, scales: Any, count: int) -> dict[str, Any]:
            return first_row(
                self.run(
                    core.sparse_axes,
                    weights=weights,
                    scales=scales,
                    count=max(count, 1),
                    **self._table(),
                )
            )

        scaled = leading(weights, 1 / np.where(deviations > 0, deviations, 1), shrunk)
        plain = leading(ones, np.ones(len(deviations)), order)["values"][: max(order, 1)]
        freedom, unit = int(np.count_nonzero(weights)) - setup.center, self.data["unit"][0]
        values = scaled["values"] / freedom
        root = np.sqrt(values[: len(scaled["axes"]), None]) * scaled["axes"] * deviations
        if order > len(root):
            raise ValueError(f"order={order} is too large for this data; use at most {len(root)}.")
        whole = values, plain / (len(ones) - setup.center), scaled["energies"] / freedom
        moments = Moments(root, True, unit, unit * scaled["mean"], freedom, whole)
        return build_factors(moments, deviations, order, self._described(answer), shrunk)
