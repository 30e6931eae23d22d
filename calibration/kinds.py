"""A kind of data is a simulator that draws its own parameters, and tries a rule on the draw."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

Rng = np.random.Generator
# Runs the default rule on one draw, and says how right it was, from 0 to 1.
Trial = Callable[[], float]
Simulator = Callable[[Rng, int], Trial]


class Kind(NamedTuple):
    family: str
    name: str
    lengths: tuple[int, ...]
    simulate: Simulator


KINDS: list[Kind] = []


def kinds_of(family: str, *lengths: int) -> Callable[[Simulator], Simulator]:
    """A decorator that lists simulators under a family, to be run at these numbers of samples."""

    def register(simulate: Simulator) -> Simulator:
        KINDS.append(Kind(family, simulate.__name__.replace("_", " "), lengths, simulate))
        return simulate

    return register


@dataclass(frozen=True)
class Count:
    """The trial of giving exactly the true order. `told` is what a rival would need to be told."""

    truth: int
    select: Callable[..., Any]
    told: dict[str, Any]
    rivals_cap: int | None = None

    def __call__(self) -> float:
        return float(self.select().order == self.truth)

    def by(self, rival: str, **options: Any) -> float:
        found = self.select(criterion=rival, max_order=self.rivals_cap, **options)
        return float(found.order == self.truth)


def counts(truth: int, selector: Any, *data: Any, told: Any = None, **options: Any) -> Count:
    return Count(truth, partial(selector, *data, **options), told or {})


def between(rng: Rng, low: float, high: float, size: Any = None) -> Any:
    """Uniform in the logarithm."""
    return np.exp(rng.uniform(np.log(low), np.log(high), size))
