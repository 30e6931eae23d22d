"""What a study found: rates, indifference curves, and the data that a criterion needs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .._input.arrays import Array, frozen
from .._input.options import choice, number, optional
from .plot import plot_study


class Indifference(NamedTuple):
    """Points of equal success: at each value of `x`, the `y` that reaches it, or NaN if none does.

    `trade` is the slope between neighbouring points: the `y` that one more unit of `x` is worth.
    """

    x: Array
    y: Array
    trade: Array


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The orders that each criterion chose in each cell of a grid.

    Arrays have the shape (criteria, *grid), with the grid's axes in the order given.

    Attributes
    ----------
    criteria : tuple of str
    grid : dict from parameter to its values
    truth : ndarray, shape (*grid)
    chosen : ndarray, shape (criteria, *grid, trials)

    Examples
    --------
    >>> grid = {"n_samples": [25, 50, 100, 200, 400, 800], "order": 3, "snr_db": 3}
    >>> result = mo.study(mo.rank, mo.simulate.rank, grid)
    >>> round(result.samples_needed(0.95, "auto"))
    100
    """

    criteria: tuple[str, ...]
    grid: dict[str, list[Any]]
    truth: Array
    chosen: Array

    def __post_init__(self) -> None:
        frozen(self.truth)
        frozen(self.chosen)

    @property
    def trials(self) -> int:
        """The number of trials in each cell."""
        return int(self.chosen.shape[-1])

    @cached_property
    def right(self) -> Array:
        """The share of trials that found the true order."""
        return frozen((self.chosen == self.truth[..., None]).mean(-1))

    @cached_property
    def over(self) -> Array:
        """The share that overestimated it."""
        return frozen((self.chosen > self.truth[..., None]).mean(-1))

    @cached_property
    def under(self) -> Array:
        """The share that underestimated it."""
        return frozen((self.chosen < self.truth[..., None]).mean(-1))

    @cached_property
    def orders(self) -> Array:
        """The orders that `counts` runs over."""
        return frozen(np.arange(min(self.chosen.min(), 0), self.chosen.max() + 1))

    @cached_property
    def counts(self) -> Array:
        """The trials that chose each of `orders`, shape (criteria, *grid, orders)."""
        return frozen(np.stack([(self.chosen == order).sum(-1) for order in self.orders], -1))

    def interval(self, rate: str = "right", level: float = 0.95) -> tuple[Array, Array]:
        """Wilson's confidence interval for `right`, `over` or `under`, as (low, high)."""
        from statistics import NormalDist

        share = getattr(self, choice("rate", rate, ("right", "over", "under")))
        z2 = NormalDist().inv_cdf((1 + _share(level)) / 2) ** 2 / self.trials
        middle, half = (
            (share + z2 / 2) / (1 + z2),
            np.sqrt(z2 * (share * (1 - share) + z2 / 4)) / (1 + z2),
        )
        return np.clip(middle - half, 0, share), np.clip(middle + half, share, 1)

    @property
    def best(self) -> Array:
        """Whether each criterion alone does best in each cell: the stars of the maps."""
        leads = self.right == self.right.max(0)
        return np.asarray(leads & (leads.sum(0) == 1))

    def regions(self, low: float = 0.2, high: float = 0.8) -> Array:
        """Each cell as ``"good"``, ``"bad"`` or ``"diverse"``, shape (*grid).

        Three quarters of the criteria reach `high` in a good cell, and stay below `low` in a bad
        one. In a diverse one, the choice of criterion matters.
        """
        good, bad = (self.right >= high).mean(0) >= 0.75, (self.right < low).mean(0) >= 0.75
        return np.where(good, "good", np.where(bad, "bad", "diverse"))

    def samples_needed(
        self, level: float = 0.95, criterion: str | None = None, *, along: str = "n_samples"
    ) -> Any:
        """The value of the parameter `along` from which success stays at `level` or above.

        It is interpolated between the grid's values, on a log scale if they are positive. It is
        the least of them if that suffices, and infinite if the greatest does not. The result has
        the shape of the grid's other axes, after one for the criteria unless one is named.
        """
        axis = 1 + list(self.grid).index(choice("along", along, list(self.grid)))
        values = np.array(self.grid[along], float)
        rates = np.moveaxis(self.right, axis, -1)[..., np.argsort(values)]
        rates = rates if criterion is None else rates[self._place(criterion)]
        values, short = np.sort(values), rates < _share(level)
        scale = np.log(values) if values[0] > 0 else values
        last = len(values) - 1 - short[..., ::-1].argmax(-1)
        following = np.minimum(last + 1, len(values) - 1)
        below, above = (
            np.take_along_axis(rates, place[..., None], -1)[..., 0] for place in (last, following)
        )
        crossing = scale[last] + (scale[following] - scale[last]) * (level - below) / np.where(
            above > below, above - below, 1
        )
        needed = np.where(short[..., -1], np.inf, np.exp(crossing) if values[0] > 0 else crossing)
        return np.where(short.any(-1), needed, values[0])[()]

    def indifference(self, criterion: str, level: float = 0.8) -> Indifference:
        """The curve of equal success on a grid of two axes: the second against the first."""
        if len(self.grid) != 2:
            raise ValueError(
                f"an indifference curve needs a grid of two axes; this one has {len(self.grid)}."
            )
        first, second = self.grid
        x, y = (
            np.array(self.grid[first], float),
            self.samples_needed(level, criterion, along=second),
        )
        y = np.where(np.isinf(y), np.nan, y)
        return Indifference(x, y, -np.diff(y) / np.diff(x))

    def _place(self, criterion: str) -> int:
        names = [name.lower() for name in self.criteria]
        return names.index(choice("criterion", str(criterion).lower(), names))

    def to_frame(self) -> Any:
        """A DataFrame of the rates and their intervals, a row for each criterion and cell."""
        frame = optional("pandas", "pandas").DataFrame(
            product(self.criteria, *self.grid.values()), columns=["criterion", *self.grid]
        )
        for rate in ("right", "over", "under"):
            frame[rate] = getattr(self, rate).ravel()
            frame[f"{rate}_low"], frame[f"{rate}_high"] = (
                end.ravel() for end in self.interval(rate)
            )
        return frame

    def plot(self, ax: Any = None) -> Any:
        """Draw a grid of one axis as curves, or one of two as a contour map for each criterion.

        The maps have equally spaced axes, a star where that criterion alone is best, and a last
        panel for `regions`. `ax` is three axes for curves, or one more than the criteria for maps.
        """
        return plot_study(self, ax)

    def __repr__(self) -> str:
        rates = ", ".join(
            f"{name} {rate.mean():.1%}"
            for name, rate in zip(self.criteria, self.right, strict=True)
        )
        return f"Study({self.truth.size} cells of {self.trials} trials; right: {rates})"


def _share(level: float) -> float:
    if not 0 < number("level", level) < 1:
        raise ValueError(f"level={level} must lie between 0 and 1, such as 0.95.")
    return level
