"""The result that every selector returns."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._input.arrays import Array, frozen
from .._input.batch import Layout
from .._input.options import number
from ..criteria import Criterion
from .candidates import Candidates
from .plot import plot_selection
from .problem import Doubt, Problem
from .report import one_line, report, scores_frame
from .text import Table, as_html, as_text


class ModelOrderWarning(UserWarning):
    """An answer deserves doubt. `Selection.diagnostics` holds the reasons.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", mo.ModelOrderWarning)
    ...     found = mo.sinusoids(mo.simulate.sinusoids(256, order=3, rng=0), max_order=1)
    >>> found.diagnostics[0].code
    'at_max_order'
    """


class Diagnostic(NamedTuple):
    """One reason for doubt: a `code` for programs, and a `message` that names the remedy."""

    code: str
    message: str

    def __str__(self) -> str:
        return self.message


class Selection:
    """An order, with the evidence for it and the fitted model.

    It is frozen and picklable, and does not change when the caller's input does. For a batch,
    `order`, `scores` and `probabilities` have the batch's leading axes, and ``found[i]`` is one
    `Selection`; a DataFrame's series can be taken by name too.

    Examples
    --------
    >>> found = mo.autoregression(mo.simulate.autoregression(500, order=2, rng=0))
    >>> found.order, found.using("bic").order, len(found.at(5).coefficients)
    (2, 2, 5)
    """

    _problem: Problem[Any]
    _chosen: Candidates

    def __init__(self, problem: Problem[Any], chosen: Candidates) -> None:
        self.__dict__.update(_problem=problem, _chosen=chosen)

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"a Selection is frozen, so {name} cannot be set.")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a Selection is frozen, so {name} cannot be deleted.")

    def __reduce__(self) -> tuple[Any, ...]:
        return Selection, (self._problem, self._chosen)

    @property
    def criterion(self) -> str:
        """The rule that gave the answer."""
        return self._chosen.criterion

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the batch; ``()`` for a single problem."""
        return self._problem.layout.shape

    @property
    def order(self) -> Any:
        """The answer: an int, or for a batch an array, masked where a row was skipped."""
        layout = self._problem.layout
        if not layout.shape:
            return self._chosen.order.item() if len(self._chosen.best) else np.ma.masked
        order = self._spread(self._chosen.order, -1)
        if layout.valid is None:
            return order
        return np.ma.masked_array(order, ~layout.valid.reshape(layout.shape))

    @property
    def best(self) -> Any:
        """The name of the chosen candidate in `compare`; elsewhere the same as `order`."""
        chosen = self._chosen
        if chosen.names is None or self.order is np.ma.masked:
            return self.order
        return self._spread(chosen.names[chosen.best], None)[()]

    @cached_property
    def candidates(self) -> Array:
        """The orders tried, shape (K,)."""
        return frozen(self._chosen.orders)

    @cached_property
    def scores(self) -> Array:
        """Nats on the scale of ``-ln L``, shape (..., K); for a test, its statistic."""
        return self._spread(self._chosen.scores, np.inf)

    @cached_property
    def probabilities(self) -> Array | None:
        """Each candidate's posterior weight, shape (..., K); None under a test or threshold."""
        return None if self._chosen.is_test else self._spread(self._chosen.probabilities(), np.nan)

    def plausible(self, level: float = 0.9) -> Any:
        """The fewest orders that hold this much probability, as a sorted tuple.

        For a batch, an array of such tuples; a row that was skipped has None. In `compare` they
        are positions, as `order` is.

        Examples
        --------
        >>> found = mo.polynomial(*mo.simulate.polynomial(50, order=1, snr_db=10, rng=1))
        >>> found.plausible(0.8), found.plausible(0.95)
        ((1,), (1, 2))
        """
        if not 0 < number("level", level) <= 1:
            raise ValueError(f"level={level} must be above 0 and at most 1, such as 0.9.")
        if self._chosen.is_test:
            raise ValueError(
                f"criterion={self.criterion!r} is a test, and gives no probabilities; use 'auto'."
            )
        return self._spread(np.fromiter(self._chosen.plausible(level), object), None)[()]

    @cached_property
    def model(self) -> Any:
        """The fit at `order`."""
        self._need_one("model")
        return self._problem.model(self.criterion, self.order)

    @cached_property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """What deserves doubt. Each entry has a `code`, and a `message` that names the remedy."""
        return _diagnose(self._problem, self._chosen)

    def at(self, order: int) -> Any:
        """The fit at another order, which need not be among `candidates`."""
        self._need_one("at")
        order = self._problem.checked_order(order)
        model = self.model if order == self.order else self._problem.model(self.criterion, order)
        return model._as_asked()

    def using(self, criterion: Criterion) -> Selection:
        """What the same call gives under another criterion, reusing the work done."""
        return select(self._problem, criterion)

    def to_frame(self) -> Any:
        """The scores as a pandas DataFrame, beside those of the criteria that need no more work.

        For a batch, the order and its probability under a row for each problem.
        """
        return scores_frame(self._problem, self._chosen)

    def plot(self, ax: Any = None) -> Any:
        """Draw the criterion against order, and the fit as its field expects to see it.

        Parameters
        ----------
        ax : Matplotlib axes, or a pair of them, optional
            One gets the criterion; a pair gets the criterion and the fit. By default a new figure
            gets both. A batch is drawn as a histogram of its orders.

        Returns
        -------
        The axes drawn on.
        """
        return plot_selection(self._problem, self._chosen, lambda: self.model, ax)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("this Selection is a single problem, not a batch.")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Selection]:
        return (self._take(i) for i in range(len(self)))

    def __getitem__(self, key: Any) -> Selection:
        len(self)
        labels = self._problem.layout.labels
        if labels is not None and isinstance(key, str):
            key = _position(labels, key)
        return self._take(key)

    def _take(self, key: Any) -> Selection:
        layout = self._problem.layout
        places = self._places[key]
        rows = places.ravel()
        labels = layout.labels[rows] if layout.labels is not None and places.ndim == 1 else None
        valid = None if layout.valid is None else layout.valid[rows]
        if layout.valid is not None:
            rows = self._analysed_rows[rows[valid]]
        problem = self._problem.take(rows, Layout(places.shape, labels, valid))
        return Selection(problem, self._chosen.take(rows))

    @cached_property
    def _places(self) -> Array:
        return np.arange(np.prod(self.shape)).reshape(self.shape)

    @cached_property
    def _analysed_rows(self) -> Array:
        return np.cumsum(np.asarray(self._problem.layout.valid)) - 1

    def _need_one(self, member: str) -> None:
        if self.shape:
            raise TypeError(f"a batch has a fit for each row; use found[i].{member}.")
        if self.order is np.ma.masked:
            raise ValueError(
                'this row could not be analysed; call with on_invalid="raise" to see why.'
            )

    def _spread(self, values: Array, fill: Any) -> Array:
        """Puts a value for each row analysed into the shape of the caller's batch."""
        valid = self._problem.layout.valid
        if valid is not None:
            values, analysed = np.full((len(valid), *values.shape[1:]), fill, values.dtype), values
            values[valid] = analysed
        return frozen(values.reshape(self.shape + values.shape[1:]))

    def __repr__(self) -> str:
        return one_line(self._problem, self._chosen)

    def _report(self) -> list[str | Table]:
        doubts = [f"Doubt ({doubt.code}): {doubt.message}" for doubt in self.diagnostics]
        return [*report(self._problem, self._chosen, lambda: self.model), *doubts]

    def __str__(self) -> str:
        return as_text(self._report())

    def _repr_html_(self) -> str:
        return as_html(self._report())


def _position(labels: Any, key: str) -> Any:
    if hasattr(labels, "get_loc"):
        return labels.get_loc(key)
    return {label: place for place, label in enumerate(labels)}[key]


def _describe(doubt: Doubt, layout: Layout) -> Diagnostic:
    row = int(doubt.rows.argmax())
    message = doubt.describe(row)
    if layout.shape:
        place = row if layout.valid is None else int(np.flatnonzero(layout.valid)[row])
        message = (
            f"In {doubt.rows.sum()} of {len(doubt.rows)} rows, "
            f"first at {layout.name(place)}: {message}"
        )
    return Diagnostic(doubt.code, message)


def _diagnose(problem: Problem[Any], chosen: Candidates) -> tuple[Diagnostic, ...]:
    doubts = problem.doubts(chosen) if len(chosen.best) else ()
    return tuple([_describe(doubt, problem.layout) for doubt in doubts if doubt.rows.any()])


_quiet = ContextVar("quiet", default=False)


@contextmanager
def quietly() -> Iterator[None]:
    """Selectors raise no warning in this thread. The warnings module's own filters are global."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


def select(problem: Problem[Any], criterion: Criterion) -> Selection:
    """Applies the criterion, and warns the selector's caller once if there are doubts."""
    chosen = problem.candidates(criterion)
    found = Selection(problem, chosen)
    if _quiet.get():
        return found
    diagnostics = found.__dict__["diagnostics"] = _diagnose(problem, chosen)
    if diagnostics:
        warnings.warn(" ".join(map(str, diagnostics)), ModelOrderWarning, stacklevel=3)
    return found
