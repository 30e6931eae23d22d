"""One criterion's verdict: the candidates, their scores, and the best in each row of a batch."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._input.arrays import Array


class Candidates(NamedTuple):
    criterion: str
    orders: Array  # (K,): what each counts. Integers, or objects such as (p, d, q); they may repeat
    scores: Array  # (rows, K)
    best: Array  # (rows,): the column chosen
    names: Array | None = None  # (K,), where an order does not say which candidate it is
    is_test: bool = False  # the scores are a statistic, not nats

    @property
    def order(self) -> Array:
        return np.asarray(self.orders[self.best])

    @property
    def labels(self) -> Array:
        return self.orders if self.names is None else self.names

    def take(self, rows: Any) -> Candidates:
        return self._replace(scores=self.scores[rows], best=self.best[rows])

    def probabilities(self) -> Array:
        least = self.scores.min(1, keepdims=True)
        excess = np.zeros(self.scores.shape)
        weights = np.exp(np.subtract(least, self.scores, out=excess, where=self.scores > least))
        return np.asarray(weights / weights.sum(1, keepdims=True))

    def plausible(self, level: float) -> list[tuple[Any, ...]]:
        """For each row, the fewest orders that hold this much probability, sorted."""
        orders, places = np.unique(self.orders, return_inverse=True)
        weights = np.zeros((len(self.scores), len(orders)))
        np.add.at(weights.T, places, self.probabilities().T)
        likeliest = np.argsort(-weights, axis=1, kind="stable")
        rest = np.take_along_axis(weights, likeliest[:, ::-1], 1).cumsum(1)
        counts = 1 + (rest[:, :-1] > 1 - level).sum(1)
        return [
            tuple(orders[np.sort(row[:n])].tolist())
            for row, n in zip(likeliest, counts, strict=True)
        ]

    def scores_of(self, labels: Array) -> Array:
        """A single problem's scores for these labels; NaN where one was not a candidate."""
        own = dict(zip(self.labels.tolist(), self.scores[0], strict=True))
        return np.array([own.get(label, np.nan) for label in labels.tolist()])

    def excess(self, labels: Array) -> Array:
        """Those scores over the least, or a test's statistic as it is."""
        least = 0 if self.is_test else np.nan_to_num(self.scores.min(), posinf=0)
        return np.asarray(self.scores_of(labels) - least)
