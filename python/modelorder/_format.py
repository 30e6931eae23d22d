"""Selections and models as text, HTML and data frames."""

from __future__ import annotations

import math
from contextlib import suppress
from html import escape
from typing import Any, NamedTuple

import numpy as np

from ._input.arrays import Array
from ._model import Model
from ._problem import Outcome
from ._selection import Selection

_MOST_ROWS = 20
# Candidates shown on either side of the answer.
_NEARBY = 2


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def _number(value: Any, error: float | None = None) -> str:
    if not isinstance(value, float | complex | np.inexact):
        return str(value)
    size = math.hypot(value.real, value.imag)
    if error is None or not 0 < error < math.inf or not 0 < size < math.inf:
        return f"{value:.6g}"
    digits = math.floor(math.log10(size)) - math.floor(math.log10(error)) + 2
    return f"{value:#.{min(max(digits, 2), 12)}g}".rstrip(".") + f" ± {error:.2g}"


def _model_table(model: Model) -> Table:
    columns = model._columns()
    header = [name for name in columns if not name.endswith(" error")]
    count = len(columns[header[0]])
    rows = [
        [
            _number(
                columns[name][i],
                columns[f"{name} error"][i] if f"{name} error" in columns else None,
            )
            for name in header
        ]
        for i in range(min(count, _MOST_ROWS))
    ]
    if count > _MOST_ROWS:
        rows.append([f"({count - _MOST_ROWS} more)"] + [""] * (len(header) - 1))
    return Table(header, rows)


def side_by_side(found: Selection) -> list[Outcome]:
    """The selection's own outcome, then those of the criteria that need no search."""
    outcomes = [found._outcome]
    for name in found._problem.companions(found.criterion):
        # A companion may not allow the call's options, such as its max_order.
        with suppress(ValueError):
            outcomes += [found._problem.outcome(name)] if name != found.criterion else []
    return outcomes


def scores_at(outcome: Outcome, orders: Array) -> Array:
    """A single problem's scores at these orders; NaN where one was not a candidate."""
    places, scores = orders - outcome.first, outcome.scores[0]
    return np.where(
        (places >= 0) & (places < len(scores)), scores[np.clip(places, 0, len(scores) - 1)], np.nan
    )


def excess(outcome: Outcome, orders: Array) -> Array:
    """Scores over the least, or a test's statistic as it is."""
    least = 0 if outcome.is_test else np.nan_to_num(outcome.scores.min(), posinf=0)
    return np.asarray(scores_at(outcome, orders) - least)


def order_labels(found: Selection, orders: Array) -> list[Any]:
    names = getattr(found._problem, "candidate_names", None)
    return [int(order) if names is None else names[order] for order in orders]


def _criteria_table(found: Selection) -> Table:
    outcomes, orders = side_by_side(found), found.candidates
    if found._problem.family != "compare":
        orders = orders[abs(orders - found.order) <= _NEARBY]
    columns = [
        [f"{value:.1f}" if np.isfinite(value) else "-" for value in excess(outcome, orders)]
        for outcome in outcomes
    ]
    rows = [
        [str(label), *cells]
        for label, *cells in zip(order_labels(found, orders), *columns, strict=True)
    ]
    rows.append(["choice", *(str(order_labels(found, outcome.order)[0]) for outcome in outcomes)])
    return Table(["order", *(outcome.criterion for outcome in outcomes)], rows)


def _probability(found: Selection) -> float | None:
    weights = found.probabilities
    return None if weights is None else float(weights[found.order - found.candidates[0]])


def is_single(found: Selection) -> bool:
    return not found.shape and found.order is not np.ma.masked


def one_line(found: Selection) -> str:
    if not is_single(found):
        orders = found._outcome.order
        extent = f"{orders.min()}..{orders.max()}" if len(orders) else None
        answer = f"shape={found.shape}, orders={extent}"
    else:
        answer = (
            f"best={found.best!r}" if found._problem.family == "compare" else f"order={found.order}"
        )
        answer += "" if (weight := _probability(found)) is None else f", probability={weight:.2f}"
    return f"Selection({found._problem.family}, {answer}, criterion={found.criterion!r})"


def _report(found: Selection) -> list[str | Table]:
    family = found._problem.family
    if is_single(found):
        answer = repr(found.best) if family == "compare" else f"order {found.order}"
        sure = "" if (weight := _probability(found)) is None else f", probability {weight:.2f}"
        scale = (
            "The test's statistic, and other criteria in nats over their best:"
            if found._outcome.is_test
            else "Nats over the best:"
        )
        parts: list[str | Table] = [f"{family}: {answer}{sure} (criterion {found.criterion})"]
        parts += [_model_table(found.model), *found.model._notes(), scale, _criteria_table(found)]
    else:
        orders, counts = np.unique(found._outcome.order, return_counts=True)
        rows = [
            [str(label), str(count)]
            for label, count in zip(order_labels(found, orders), counts, strict=True)
        ]
        skipped = math.prod(found.shape) - counts.sum()
        parts = [f"{family}: a batch of shape {found.shape} (criterion {found.criterion})"]
        parts.append(Table(["order", "rows"], rows + [["skipped", str(skipped)]] * bool(skipped)))
    return parts + [f"Doubt ({doubt.code}): {doubt.message}" for doubt in found.diagnostics]


def _text(parts: list[str | Table]) -> str:
    lines = []
    for part in parts:
        if isinstance(part, str):
            lines.append(part)
        elif part.rows:
            widths = [max(map(len, column)) for column in zip(part.header, *part.rows, strict=True)]
            lines += [
                "  " + "  ".join(map(str.rjust, row, widths)).rstrip()
                for row in (part.header, *part.rows)
            ]
    return "\n".join(lines)


def as_text(found: Selection) -> str:
    return _text(_report(found))


def model_text(model: Model) -> str:
    return _text([type(model).__name__, _model_table(model), *model._notes()])


def as_html(found: Selection) -> str:
    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    title, *parts = _report(found)
    html = [f"<p><strong>{escape(str(title))}</strong></p>"]
    for part in parts:
        if isinstance(part, str):
            html.append(f"<p>{escape(part)}</p>")
        elif part.rows:
            html.append(
                "<table>"
                + row(part.header, "th")
                + "".join(row(cells, "td") for cells in part.rows)
                + "</table>"
            )
    # The classes keep a notebook from reading dollar signs in users' labels as mathematics.
    return '<div class="tex2jax_ignore mathjax_ignore">' + "".join(html) + "</div>"


def to_frame(found: Selection, pandas: Any) -> Any:
    layout, weights = found._problem.layout, found.probabilities
    if is_single(found):
        columns = {
            outcome.criterion: scores_at(outcome, found.candidates)
            for outcome in side_by_side(found)
        }
        index = pandas.Index(
            order_labels(found, found.candidates), name="order", tupleize_cols=False
        )
        return pandas.DataFrame(
            columns | ({} if weights is None else {"probability": weights}), index
        )
    orders = np.ma.asarray(found.order).ravel()
    frame = pandas.DataFrame(
        {"order": orders.data if layout.valid is None else pandas.array(orders.tolist(), "Int64")}
    )
    if found._problem.family == "compare":
        frame["best"] = np.ravel(found.best)
    if weights is not None:
        frame["probability"] = weights.max(-1).ravel()
    if layout.labels is not None:
        return frame.set_axis(layout.labels)
    return (
        frame.set_axis(pandas.MultiIndex.from_product(map(range, found.shape)))
        if len(found.shape) > 1
        else frame
    )
