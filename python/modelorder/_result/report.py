"""What is said of a selection: in one line, at length, and as a data frame."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._input.options import listed, optional
from .candidates import Candidates
from .model import Model
from .problem import Problem
from .text import Table

# Candidates shown on either side of the answer.
_NEARBY = 2
_PLAUSIBLE = 0.9


def is_single(problem: Problem[Any], chosen: Candidates) -> bool:
    return not problem.layout.shape and len(chosen.best) == 1


def answer(chosen: Candidates) -> Any:
    """The label of a single problem's best candidate."""
    return chosen.labels[chosen.best].item()


def _probability(chosen: Candidates, sign: str) -> str:
    return "" if chosen.is_test else f", probability{sign}{chosen.probabilities().max():.2f}"


def one_line(problem: Problem[Any], chosen: Candidates) -> str:
    if is_single(problem, chosen):
        what = "order" if chosen.names is None else "best"
        middle = f"{what}={answer(chosen)!r}{_probability(chosen, '=')}"
    else:
        extent = f"{chosen.order.min()}..{chosen.order.max()}" if len(chosen.best) else None
        middle = f"shape={problem.layout.shape}, orders={extent}"
    return f"Selection({problem.family}, {middle}, criterion={chosen.criterion!r})"


def _criteria_table(problem: Problem[Any], chosen: Candidates) -> Table:
    shown = abs(np.arange(len(chosen.orders)) - chosen.best[0]) <= _NEARBY
    if not chosen.is_test:
        leaders = np.argsort(chosen.scores[0], kind="stable")[:2]
        shown[leaders] |= np.isfinite(chosen.scores[0, leaders])
    # Named candidates have no neighbours.
    labels = chosen.orders[shown] if chosen.names is None else chosen.names
    verdicts = problem.side_by_side(chosen)
    columns = [
        [
            f"{x:{'.3g' if each.is_test else '.1f'}}" if np.isfinite(x) else "-"
            for x in each.excess(labels)
        ]
        if each.criterion == chosen.criterion or not each.is_test
        else [""] * len(labels)  # a test's statistic is not in nats
        for each in verdicts
    ]
    rows = [[str(label), *cells] for label, *cells in zip(labels, *columns, strict=True)]
    rows.append(["choice", *(str(answer(each)) for each in verdicts)])
    return Table(["order", *(each.criterion for each in verdicts)], rows)


def report(
    problem: Problem[Any], chosen: Candidates, model: Callable[[], Model]
) -> list[str | Table]:
    family, shape, rule = problem.family, problem.layout.shape, f"(criterion {chosen.criterion})"
    if not is_single(problem, chosen):
        places, counts = np.unique(chosen.best, return_counts=True)
        rows = [
            [str(label), str(n)] for label, n in zip(chosen.labels[places], counts, strict=True)
        ]
        if skipped := math.prod(shape) - counts.sum():
            rows.append(["skipped", str(skipped)])
        return [f"{family}: a batch of shape {shape} {rule}", Table(["order", "rows"], rows)]
    best = f"order {answer(chosen)}" if chosen.names is None else repr(answer(chosen))
    parts: list[str | Table] = [f"{family}: {best}{_probability(chosen, ' ')} {rule}"]
    if chosen.is_test:
        scale = "The test's statistic, and other criteria in nats over their best:"
    else:
        scale, (orders,) = "Nats over the best:", chosen.plausible(_PLAUSIBLE)
        if len(orders) > 1:
            labels = [
                x
                for x, order in zip(chosen.labels, chosen.orders.tolist(), strict=True)
                if order in orders
            ]
            parts.append(f"Plausible at {_PLAUSIBLE:.0%}: {listed(labels, 12)}.")
    return [*parts, *model()._parts(), scale, _criteria_table(problem, chosen)]


def scores_frame(problem: Problem[Any], chosen: Candidates) -> Any:
    pandas, layout = optional("pandas", "pandas"), problem.layout
    if is_single(problem, chosen):
        columns = {
            each.criterion: each.scores_of(chosen.labels) for each in problem.side_by_side(chosen)
        }
        columns |= {} if chosen.is_test else {"probability": chosen.probabilities()[0]}
        return pandas.DataFrame(
            columns, pandas.Index(chosen.labels.tolist(), name="order", tupleize_cols=False)
        )
    frame = pandas.DataFrame({"order": chosen.order})
    if chosen.names is not None:
        frame["best"] = chosen.names[chosen.best]
    if not chosen.is_test:
        frame["probability"] = chosen.probabilities().max(1)
    if layout.valid is not None:
        frame["order"] = pandas.array(chosen.order)  # integers that may be missing
        frame = frame.set_axis(np.flatnonzero(layout.valid)).reindex(range(len(layout.valid)))
    if layout.labels is not None:
        return frame.set_axis(layout.labels)
    is_flat = len(layout.shape) < 2
    return (
        frame
        if is_flat
        else frame.set_axis(pandas.MultiIndex.from_product(map(range, layout.shape)))
    )
