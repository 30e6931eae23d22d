"""What a family supplies, and the steps from its evidence to an order that all families share."""

from __future__ import annotations

import copy
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import fields
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from .._input.arrays import Array
from .._input.batch import Layout
from .._input.options import choice, flag, integer, optional, threads
from .._tuning import overrides
from ..criteria import BYY, FOR_SERIES, Evidence, known_name, score
from .candidates import Candidates

# Arrays whose first axis runs over the rows of the batch.
Rows = dict[str, Array]
# These may have one row, which then serves all.
_SHARED = ("sigma", "precision")
P = TypeVar("P", bound="Problem[Any]")
S = TypeVar("S")


# Called now and then by this thread's long calls, which it may abandon by raising.
watcher: ContextVar[Callable[[int], None] | None] = ContextVar("watcher", default=None)


class Common(NamedTuple):
    """The options that every selector takes, checked."""

    min_order: int = 0
    max_order: int | None = None
    workers: int = 1
    on_invalid: str = "raise"
    progress: bool = False


_DEFAULTS = Common()


def common_options(
    min_order: Any, max_order: Any, workers: Any, on_invalid: Any, progress: Any, lowest: int = 0
) -> Common:
    given = (min_order, max_order, workers, on_invalid, progress)
    if all(map(operator.is_, given, _DEFAULTS)):
        return _DEFAULTS
    low = integer("min_order", min_order, lowest)
    high = None if max_order is None else integer("max_order", max_order, lowest)
    if high is not None and high < low:
        raise ValueError(
            f"max_order={high} is below min_order={low}; raise one or lower the other."
        )
    mode = choice("on_invalid", on_invalid, ("raise", "mask"))
    return Common(low, high, threads(workers), mode, flag("progress", progress))


class Doubt(NamedTuple):
    code: str
    rows: Any  # a flag for each row: whether it is concerned
    describe: Callable[[int], str]


class Problem(ABC, Generic[S]):
    """The data of one call, with the work done on it so far.

    A family subclasses this. Whatever differs between rows lives in `data` and `work`, so that a
    row can be taken out of a batch; `model` is called only on such single rows. All else that the
    family needs is its `setup`.
    """

    family: ClassVar[str]
    draw: ClassVar[Any]  # a static method that draws a model on Matplotlib axes
    component: ClassVar[str | None] = None  # what the core counts as it goes, if it does
    criteria: ClassVar[tuple[str, ...]] = FOR_SERIES
    # Criteria that the family scores itself. The rest are generic penalties on its evidence.
    own_criteria: ClassVar[tuple[str, ...]] = ("auto",)

    def __init__(
        self, common: Common, layout: Layout, data: Rows, limit: int, size: str, setup: S
    ) -> None:
        """`limit` is the highest order possible for data that `size` describes."""
        if max(common.min_order, common.max_order or 0) > limit:
            name = "min_order" if common.max_order is None else "max_order"
            raise ValueError(
                f"{name}={getattr(common, name)} is too large for {size}; use at most {limit}."
            )
        self.common, self.layout, self.limit, self.setup = common, layout, limit, setup
        self.data = data if layout.valid is None else _taken(data, layout.valid)
        self.work: dict[Any, Rows] = {}

    @abstractmethod
    def evidence(self, criterion: str) -> Evidence:
        """The evidence on each order that this generic criterion is to weigh."""

    @abstractmethod
    def own_candidates(self, criterion: Any) -> Candidates:
        """The verdict of one of `own_criteria`."""

    @abstractmethod
    def model(self, criterion: str, order: Any) -> Any:
        """The fit at an order, made as this criterion makes it."""

    def doubts(self, chosen: Candidates) -> Iterable[Doubt]:
        return self.cap_doubts(chosen, self.limit)

    def companions(self) -> tuple[str, ...]:
        """The criteria to show beside the chosen one. None of them may need a search."""
        return tuple(name for name in ("auto", "aic", "bic", "hqc", "map") if name in self.criteria)

    def side_by_side(self, chosen: Candidates) -> list[Candidates]:
        """One verdict, and then those of its companions."""
        verdicts = [chosen]
        for name in self.companions():
            # A companion may not allow the call's options, such as its max_order.
            with suppress(ValueError):
                verdicts += [self.candidates(name)] if name != chosen.criterion else []
        return verdicts

    def cap_doubts(self, chosen: Candidates, limit: Any) -> Iterable[Doubt]:
        """Doubts a choice of the last candidate, unless the data allows no more than that."""
        last = len(chosen.orders) - 1
        if last and last in chosen.best.tolist():
            order, other = (
                chosen.orders[last],
                ", or use criterion='auto'" * (chosen.criterion != "auto"),
            )
            yield Doubt(
                "at_max_order",
                (chosen.best == last) & (order < limit),
                lambda _: (
                    f"The order chosen, {order}, is the highest tried, so the true one may be "
                    f"higher; raise max_order{other}."
                ),
            )

    def checked_order(self, order: Any) -> Any:
        """An order that the user wants a fit at."""
        if integer("order", order, min(self.common.min_order, 0)) > self.limit:
            raise ValueError(f"order={order} is too large for this data; use at most {self.limit}.")
        return int(order)

    def highest(self, default: int) -> int:
        """The last order to try, given the family's own cap."""
        if self.common.max_order is not None:
            return self.common.max_order
        return max(self.common.min_order, min(default, self.limit))

    def cached(self, key: Any, function: Callable[..., Rows], /, **arguments: Any) -> Rows:
        """Calls the core once for this key."""
        if key not in self.work:
            self.work[key] = self.run(function, **arguments)
        return self.work[key]

    def run(self, function: Callable[..., Rows], /, **arguments: Any) -> Rows:
        """Adds the threads, and the progress bar or whoever else is watching."""
        arguments["workers"], arguments["overrides"] = self.common.workers, overrides.get()
        if not self.common.progress:
            return function(**arguments, poll=watcher.get())
        total = max(map(len, self.data.values()))
        # Within one problem the core counts the components found, which have no known end.
        counts = total == 1 and self.component is not None
        style = {"unit": f" {self.component}"} if counts else {"total": total}
        with optional("tqdm.auto", "progress").tqdm(desc=self.family, **style) as bar:
            rows = function(
                **arguments,
                poll=lambda done: bar.update((done if counts else min(done, total)) - bar.n),
            )
            bar.update((int(np.max(rows.get("order", bar.n))) if counts else total) - bar.n)
        return rows

    def decide(self, criterion: str, scores: Array, first: int = 0) -> Candidates:
        """The least score wins, among the orders allowed. The first column is order `first`."""
        low, high = self.common.min_order, self.common.max_order
        if low > first or high is not None:
            # A fit that is exact ends the candidates, perhaps below the lowest allowed.
            if (short := low + 1 - first - scores.shape[1]) > 0:
                scores = np.pad(scores, ((0, 0), (0, short)), constant_values=np.inf)
            scores, first = (
                scores[:, max(low - first, 0) : None if high is None else high - first + 1],
                max(low, first),
            )
        return Candidates(
            criterion, np.arange(first, first + scores.shape[1]), scores, scores.argmin(1)
        )

    def candidates(self, criterion: Any) -> Candidates:
        own = callable(criterion)
        if own:
            name = str(getattr(criterion, "__name__", type(criterion).__name__))
            name = f"{name} (yours)" if name in self.criteria else name
        elif isinstance(criterion, BYY):
            known_name(f"byy-{criterion.variant}", self.criteria)
            name = str(criterion)
        else:
            name = known_name(criterion, self.criteria)
        if 0 in self.layout.shape or not (self.layout.valid is None or self.layout.valid.any()):
            return Candidates(
                name, np.array([self.common.min_order]), np.empty((0, 1)), np.empty(0, int)
            )
        if name in self.own_criteria or isinstance(criterion, BYY):
            return self.own_candidates(criterion if isinstance(criterion, BYY) else name)
        evidence = self.evidence(name)
        if own and not self.layout.shape:
            scores = score(criterion, _single_evidence(evidence))[None]
        else:
            scores = score(criterion if own else name, evidence)
        if own and (scores == np.inf).all() and len(evidence.orders) > 1:
            raise ValueError(f"criterion {name} gave no finite score; return one for some order.")
        first = int(evidence.orders[0])
        skipped = int(name == "dnll" and scores.shape[1] > 1)  # it cannot score the lowest order
        return self.decide(name, scores[:, skipped:], first + skipped)

    def take(self: P, rows: Any, layout: Layout) -> P:
        part = copy.copy(self)
        part.layout, part.common = layout, self.common._replace(progress=False)
        part.data = _taken(self.data, rows)
        part.work = {key: _taken(done, rows) for key, done in self.work.copy().items()}
        return part


def _taken(arrays: Rows, rows: Any) -> Rows:
    return {
        name: values if name in _SHARED and len(values) == 1 else values[rows]
        for name, values in arrays.items()
    }


def first_row(rows: Rows) -> dict[str, Any]:
    return {name: values[0] for name, values in rows.items()}


def _single_evidence(evidence: Evidence) -> Evidence:
    """The evidence on a batch of one, without the batch's axis."""
    parts = {field.name: getattr(evidence, field.name) for field in fields(evidence)}
    for name, value in parts.items():
        if isinstance(value, np.ndarray):
            counts = name in ("n_samples", "n_scalars")
            parts[name] = int(value.item()) if counts else value.reshape(-1).copy()
    return Evidence(**parts)


def series_evidence(fits: Rows, first: int, is_complex: bool) -> Evidence:
    """The evidence in what a series family's core returns."""
    n_samples = fits["n_samples"][:, None]
    return Evidence(
        np.arange(first, first + fits["log_likelihood"].shape[1]),
        fits["log_likelihood"],
        fits["n_parameters"],
        n_samples,
        fits["map_penalty"],
        fits["log_determinant"],
        n_samples * (1 + is_complex),
    )
