"""What deserves doubt in an answer of `rank`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._input.arrays import Array
from .._input.options import listed
from .._result.problem import Doubt, Rows

# Up to this rank, one column more than there are sources is no coincidence.
_FEW_COLUMNS = 4


def _named(names: Sequence[Any], columns: Array) -> str:
    return listed([repr(names[j]) for j in columns if j >= 0])


def of_columns(fits: Rows, names: Sequence[Any]) -> Iterator[Doubt]:
    if fits["set_aside"].size:
        yield Doubt(
            "columns_set_aside",
            fits["set_aside"][:, 0] >= 0,
            lambda row: (
                "Columns that are empty, constant or determined by others were set aside "
                f"(column {_named(names, fits['set_aside'][row])}); drop them to silence this."
            ),
        )
    if (exact := fits["exact_rank"]).max() >= _FEW_COLUMNS:
        yield Doubt(
            "one_relation",
            (exact >= _FEW_COLUMNS) & (exact == fits["dimension"] - 1),
            lambda _: (
                "One exact relation ties the columns, so the table was taken to have no "
                "noise; if a column was computed from the others, drop it."
            ),
        )


def of_loud_columns(fits: Rows, names: Sequence[Any]) -> Iterator[Doubt]:
    """Columns in their own units are no cause for doubt. A few loud ones among equals are."""
    extra = fits["count_if_equal"] - fits["n_detectable"]
    if extra.max() > 0:
        deviations = fits["deviations"]
        loud = deviations**2 > 2 * np.median(deviations, axis=1, keepdims=True) ** 2
        yield Doubt(
            "single_column_variance",
            (extra > 0) & (extra <= loud.sum(1)) & (loud.sum(1) <= max(loud.shape[1] / 4, 1)),
            lambda row: (
                f"Variance in column {_named(names, np.flatnonzero(loud[row]))} alone was taken "
                "for that column's noise; pass noise='white' to count it."
            ),
        )


def remarks_on(answer: dict[str, Any]) -> list[str]:
    """What the default rule did to one table before it counted."""
    is_weighted = (answer["weights"][answer["weights"] > 0] != 1).any()
    missing = answer.get("missing", 0)
    done = {
        f"drew the missing {100 * missing:.2g}% of the cells from the factors": missing,
        f"left out {answer['n_repeated']} repeated rows": answer["n_repeated"],
        f"took {answer['n_ordinal']} columns as ordinal": answer["n_ordinal"],
        f"filtered out a correlation of {answer['correlation']:.2f} between rows": answer[
            "correlation"
        ],
        "reweighted rows of uneven size": is_weighted,
    }
    steps = [text for text, is_done in done.items() if is_done]
    return [f"The rule {'; '.join(steps)}."] if steps else []
