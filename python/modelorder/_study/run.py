"""Runs a generator over a grid, and counts what each criterion chooses."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from .._input.arrays import Array
from .._input.options import flag, integer, optional, threads
from .._result.problem import watcher
from .._result.selection import Selection, quietly
from ..criteria import Criterion, is_default
from .result import Study

if TYPE_CHECKING:
    from concurrent.futures import Executor

# Trials in one task. Each task has a seed of its own, so this must not depend on who runs it.
_TASK_TRIALS = 250


def _accepts(function: Callable[..., Any], name: str) -> bool:
    from inspect import signature

    return name in signature(function).parameters


def _run_task(
    selector: Callable[..., Selection],
    generator: Callable[..., Any],
    criteria: Sequence[Criterion],
    options: dict[str, Any],
    watch: Callable[[int], None] | None,
    cell: dict[str, Any],
    trials: int,
    seed: np.random.SeedSequence,
) -> tuple[list[str], Array]:
    """The criteria's names, and the order that each chooses in each trial."""
    rng = np.random.default_rng(seed)
    batched = _accepts(generator, "trials")
    draws = (
        [generator(**cell, trials=trials, rng=rng)]
        if batched
        else (generator(**cell, rng=rng) for _ in range(trials))
    )
    orders = []
    for done, data in enumerate(draws):
        if watch is not None:
            watch(done)
            watcher.set(watch)  # the thread is the study's own
        arguments = data if isinstance(data, tuple) else (data,)
        of_series = batched and np.ndim(arguments[-1]) == 2 and _accepts(selector, "axis")
        with quietly():
            first = selector(
                *arguments, **({"axis": -1} if of_series else {}) | options, criterion=criteria[0]
            )
            found = [first, *(first.using(criterion) for criterion in criteria[1:])]
        orders.append(np.array([np.ravel(each.order) for each in found]))
    return [each.criterion for each in found], np.hstack(orders)


@contextmanager
def _thread_pool(count: int) -> Iterator[tuple[Executor, Callable[[int], None]]]:
    """Threads, and a function that ends the task that calls it once the study has been left.

    Only the main thread sees Ctrl-C, and it does not wait for the others to notice.
    """
    from concurrent.futures import CancelledError, ThreadPoolExecutor

    pool, left = ThreadPoolExecutor(count), False

    def watch(done: int) -> None:
        if left:
            raise CancelledError

    try:
        yield pool, watch
    finally:
        left = True
        pool.shutdown(wait=False, cancel_futures=True)


def study(
    selector: Callable[..., Selection],
    generator: Callable[..., Any],
    grid: Mapping[str, Any],
    *,
    criteria: Sequence[Criterion] = ("auto", "aic", "bic"),
    trials: int = 100,
    truth: int | Callable[..., int] | None = None,
    options: Mapping[str, Any] | None = None,
    rng: Any = 0,
    workers: int = 1,
    executor: Executor | None = None,
    progress: bool = False,
) -> Study:
    """Measure how often each criterion finds the true order, over a grid of conditions.

    This is the method of Tu and Xu (2010). The criteria see the same data and share their fits.

    Parameters
    ----------
    selector : callable
        Such as `rank`.
    generator : callable
        One from `simulate`, or your own ``generator(**parameters, rng=rng)``, which returns the
        selector's data: one array, or a tuple of its positional arguments. If it also takes
        ``trials``, it must return that many as a batch, which is faster.
    grid : mapping from parameter to values
        The generator's parameters. A list or array is an axis of the grid; anything else, a tuple
        included, is held fixed.
    criteria : sequence
    trials : int
        For each cell of the grid.
    truth : int or callable, optional
        The true order, or a function of the parameters that gives it. By default,
        ``grid["order"]``.
    options : mapping, optional
        Passed to the selector, such as ``{"max_order": 9}``.
    rng : seed or numpy.random.Generator
        The result depends on this, and not on `workers` or `executor`.
    workers : int
        Threads; -1 for all cores.
    executor : concurrent.futures.Executor, optional
        Runs the tasks instead: a process pool, say, or Dask's ``client.get_executor()``.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    Study

    Examples
    --------
    >>> grid = {"n_samples": [50, 200, 800], "snr_db": [0, 6], "order": 5}
    >>> result = mo.study(mo.rank, mo.simulate.rank, grid, criteria=["auto", "bic"], trials=50)
    >>> result.right.shape
    (2, 3, 2)
    """
    if not isinstance(grid, Mapping):
        raise TypeError(
            f"grid={grid!r} must be a mapping from the generator's parameters to their values."
        )
    axes = {
        name: list(values)
        for name, values in grid.items()
        if isinstance(values, list | range) or (np.ndim(values) and not isinstance(values, tuple))
    }
    criteria = (
        [criteria] if isinstance(criteria, str) or not np.iterable(criteria) else list(criteria)
    )  # type: ignore[list-item]
    if not criteria or not all(axes.values()):
        raise ValueError("criteria and each axis of grid need at least one entry.")
    if truth is None and "order" not in grid:
        raise ValueError("the true order is unknown; pass truth, or put 'order' in grid.")
    cells = [
        dict(grid) | dict(zip(axes, values, strict=True)) for values in product(*axes.values())
    ]
    truths = [
        integer(
            "truth",
            cell["order"] if truth is None else truth(**cell) if callable(truth) else truth,
            -1,
        )
        for cell in cells
    ]
    sizes = np.diff([*range(0, integer("trials", trials, 1), _TASK_TRIALS), trials]).tolist()
    tasks = [(cell, size) for cell in cells for size in sizes]
    seeds = np.random.SeedSequence(
        np.random.default_rng(rng).integers(2**63, size=2).tolist()
    ).spawn(len(tasks))
    # The default rule goes first, as it alone needs the data to have been kept whole.
    turn = sorted(range(len(criteria)), key=lambda i: not is_default(criteria[i]))

    with ExitStack() as stack:
        watch = None
        if executor is None and threads(workers) > 1:
            executor, watch = stack.enter_context(_thread_pool(threads(workers)))
        ordered = [criteria[i] for i in turn]
        run = partial(_run_task, selector, generator, ordered, dict(options or {}), watch)
        results = (map if executor is None else executor.map)(run, *zip(*tasks, strict=True), seeds)
        if flag("progress", progress):
            results = stack.enter_context(
                optional("tqdm.auto", "progress").tqdm(results, total=len(tasks), desc="study")
            )
        names, orders = zip(*results, strict=True)

    shape, back = tuple(map(len, axes.values())), np.argsort(turn)
    chosen = np.hstack(orders)[back].reshape(len(criteria), *shape, trials)
    return Study(tuple(names[0][i] for i in back), axes, np.reshape(truths, shape), chosen)
