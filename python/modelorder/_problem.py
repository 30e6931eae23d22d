"""What a family supplies, and the steps from its evidence to an order that all families share."""

from __future__ import annotations

import copy
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import fields
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from ._input.arrays import Array
from ._input.batch import Layout
from ._input.options import choice, flag, integer, optional, threads
from .criteria import BYY, FOR_SERIES, Evidence, known_name, score

# Arrays whose first axis runs over the rows of the batch.
Rows = dict[str, Array]
# These may have one row, which then serves all.
_SHARED = ("sigma", "precision")
P = TypeVar("P", bound="Problem")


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


class Outcome(NamedTuple):
    """One criterion's verdict on every row."""

    criterion: str
    first: int  # the order that the first column scores
    scores: Array
    order: Array
    is_test: bool = False  # the scores are a statistic, not nats

    def take(self, rows: Any) -> Outcome:
        return self._replace(scores=self.scores[rows], order=self.order[rows])


class Doubt(NamedTuple):
    code: str
    rows: Any  # a flag for each row: whether it is concerned
    describe: Callable[[int], str]


class Problem(ABC):
    """The data of one call, with the work done on it so far.

    A family subclasses this. Whatever differs between rows lives in `data` and `work`, so that a
    row can be taken out of a batch; `model` and `fits` are called only on such single rows.
    """

    family: ClassVar[str]
    criteria: ClassVar[tuple[str, ...]] = FOR_SERIES
    # Criteria that the family scores itself. The rest are generic penalties on its evidence.
    own_criteria: ClassVar[tuple[str, ...]] = ("auto",)

    def __init__(self, common: Common, layout: Layout, data: Rows, limit: int, size: str) -> None:
        """`limit` is the highest order possible for data that `size` describes."""
        if max(common.min_order, common.max_order or 0) > limit:
            name = "min_order" if common.max_order is None else "max_order"
            raise ValueError(
                f"{name}={getattr(common, name)} is too large for {size}; use at most {limit}."
            )
        self.common, self.layout, self.limit = common, layout, limit
        self.data = data if layout.valid is None else _taken(data, layout.valid)
        self.work: dict[Any, Rows] = {}

    @abstractmethod
    def evidence(self, criterion: str) -> Evidence:
        """The evidence on each order that this generic criterion is to weigh."""

    @abstractmethod
    def own_outcome(self, criterion: Any) -> Outcome:
        """The verdict of one of `own_criteria`."""

    @abstractmethod
    def model(self, criterion: str, order: int) -> Any:
        """The fit at an order, made as this criterion makes it."""

    def doubts(self, outcome: Outcome) -> Iterable[Doubt]:
        return self.cap_doubts(outcome, self.limit)

    def companions(self, criterion: str) -> tuple[str, ...]:
        """The criteria to show beside this one. None of them may need a search."""
        return tuple(name for name in ("auto", "aic", "bic", "hqc", "map") if name in self.criteria)

    def cap_doubts(self, outcome: Outcome, limit: Any) -> Iterable[Doubt]:
        last = outcome.first + outcome.scores.shape[1] - 1
        if last > outcome.first and last in outcome.order:
            yield Doubt(
                "at_max_order",
                (outcome.order == last) & (last < limit),
                lambda _: (
                    f"The order chosen, {last}, is the highest tried, so the true one may be "
                    "higher; "
                    + (
                        "raise max_order."
                        if outcome.criterion == "auto"
                        else "raise max_order, or use criterion='auto'."
                    )
                ),
            )

    def highest(self, default: int) -> int:
        """The last order to try, given the family's own cap."""
        if self.common.max_order is not None:
            return self.common.max_order
        return max(self.common.min_order, min(default, self.limit))

    def cached(self, key: Any, function: Callable[..., Rows], *arguments: Any) -> Rows:
        """Calls the core once for this key, adding the threads and the progress bar."""
        if key not in self.work:
            self.work[key] = self.run(function, *arguments)
        return self.work[key]

    def run(self, function: Callable[..., Rows], *arguments: Any) -> Rows:
        if not self.common.progress:
            return function(*arguments, (self.common.workers, watcher.get()))
        total = max(map(len, self.data.values()))
        with optional("tqdm.auto", "progress").tqdm(total=total, desc=self.family) as bar:
            rows = function(
                *arguments, (self.common.workers, lambda done: bar.update(min(done, total) - bar.n))
            )
            bar.update(total - bar.n)
        return rows

    def decide(self, criterion: str, scores: Array, first: int = 0) -> Outcome:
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
        order = scores.argmin(1)
        return Outcome(criterion, first, scores, order + first if first else order)

    def outcome(self, criterion: Any) -> Outcome:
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
            return Outcome(name, self.common.min_order, np.empty((0, 1)), np.empty(0, int))
        if name in self.own_criteria or isinstance(criterion, BYY):
            return self.own_outcome(criterion if isinstance(criterion, BYY) else name)
        evidence = self.evidence(name)
        if own and not self.layout.shape:
            scores = score(criterion, single_evidence(evidence))[None]
        else:
            scores = score(criterion if own else name, evidence)
        if own and (scores == np.inf).all() and len(evidence.orders) > 1:
            raise ValueError(f"criterion {name} gave no finite score; return one for some order.")
        first = int(evidence.orders[0])
        skipped = int(
            name == "dnll" and scores.shape[1] > 1
        )  # it has no score for the lowest order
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


def single_evidence(evidence: Evidence) -> Evidence:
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
