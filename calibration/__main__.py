"""Scores the default rules on simulations, switches their steps off, and fits what they learn."""

from __future__ import annotations

import argparse
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from . import declared
from .grids import GRIDS, families_of
from .scoring import Difference, affected, as_good_as_best, beside, pooled, run, under
from .simulators import KINDS
from .tables import PRIOR, share_of, training

_BANDS = (0, 0.7, 0.9, 0.99, 1)
_RIVALS = {"rank": ("aic", "minka", "parallel"), "array": ("aic", "minka", "mdl")}


def row(*cells: Any) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def head(*cells: Any) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def percent(right: Any) -> str:
    return "" if np.isnan(right).all() else f"{100 * right.mean():.0f}"


def score(families: list[str], options: argparse.Namespace) -> bool:
    honesty = []
    for family in families:
        rivals = _RIVALS.get(family, ("aic", "bic", "map"))
        results = run([family], partial(beside, rivals), options.trials, options.seed)
        lengths = (f"N={n}" for n in next(iter(results)).lengths)
        head(f"{family}, % right", *lengths, *rivals, f"{rivals[-1]}, told")
        for kind, (_, own, *theirs) in results.items():
            row(kind.name, *map(percent, [*own, *theirs]))
        stated, right = pooled(results)[:2]
        bands = [(stated > low) & (stated <= high) for low, high in pairwise(_BANDS)]
        honesty.append([family, *(percent(right[band]) for band in bands)])
    head("% right, at a stated probability", *(f"{a} to {b}" for a, b in pairwise(_BANDS)))
    for cells in honesty:
        if any(cells[1:]):
            row(*cells)
    return True


def ablate(steps: list[str], options: argparse.Namespace) -> bool:
    head("step", "points that it buys", "most, on", "least, on")
    for step in steps:
        results = run(
            families_of(step), partial(under, [{}, {step: 0}]), options.trials, options.seed
        )
        gains = sorted((Difference.of(on - off), kind.name) for kind, (on, off) in results.items())
        on, off = pooled(results)
        row(step, Difference.of(on - off), *(f"{gains[i][1]}: {gains[i][0]}" for i in (-1, 0)))
    return True


def fit(names: list[str], options: argparse.Namespace) -> bool:
    """A value stays while it is as good as the best, so that chance does not change the answers."""
    head("constant", "in the source", "fitted", "as good as the best", "% right at each value")
    constants = declared.constants()
    values = {name: constant.value for name, constant in constants.items()}
    for name in names:
        grid, (present, path) = GRIDS[name], constants[name]
        settings = [values | {name: value} for value in grid]
        right = affected(
            run(families_of(name), partial(under, settings), options.trials, options.seed)
        )
        good = [grid[i] for i in as_good_as_best(right)]
        values[name] = present if present in good else good[0]
        shares = (f"{v:g}: {100 * each.mean():.1f}" for v, each in zip(grid, right, strict=True))
        span = "any" if len(good) == len(grid) else f"{min(good):g} to {max(good):g}"
        row(name, f"{present:g}", f"{values[name]:g}", span, ", ".join(shares))
        if options.write:
            declared.rewrite(path, name, values[name])
    return options.write or all(values[name] == constants[name].value for name in names)


def train(kinds: list[str], options: argparse.Namespace) -> bool:
    """Trains on the prior, less any kinds named, and scores fresh tables of each kind."""
    used = [name for name in PRIOR if name not in kinds] or list(PRIOR)
    examples = training.Examples.joined(
        training.simulated(used, options.tables, options.seed).values()
    )
    scorer = training.cautious(
        training.distilled(examples, options.seed), options.tables // 5, options.seed
    )
    fresh = training.simulated(PRIOR, options.tables // 10, options.seed, thin=False)
    head("kind", "% of the prior", "% right", "% in the 90% set", "its size")
    for name, own in (fresh | {"all": training.Examples.joined(fresh.values())}).items():
        right, inside, size = training.marks(scorer, own)
        share = f"{100 * share_of(name):.1f}" if name in used else "left out" * (name in PRIOR)
        row(
            name.replace("_", " "),
            share,
            f"{100 * right:.0f}",
            f"{100 * inside:.0f}",
            f"{size:.1f}",
        )
    if options.write:
        training.write(scorer)
    return True


def main() -> None:
    commands = {
        "score": (score, list(dict.fromkeys(kind.family for kind in KINDS))),
        "ablate": (ablate, declared.steps()),
        "fit": (fit, list(GRIDS)),
        "train": (train, list(PRIOR)),
    }
    parser = argparse.ArgumentParser("python -m calibration", description=__doc__)
    parser.add_argument("command", choices=commands)
    parser.add_argument(
        "names",
        nargs="*",
        help="families, steps, constants or kinds to leave out, or how they begin",
    )
    parser.add_argument("--trials", type=int, default=200, help="of each kind at each length")
    parser.add_argument("--tables", type=int, default=400_000, help="to train on")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--write", action="store_true", help="put fitted values in the source")
    options = parser.parse_args()
    command, known = commands[options.command]
    for start in options.names:
        if not any(name.startswith(start) for name in known):
            parser.error(f"nothing is called {start!r}; choose from {', '.join(known)}")
    names = [name for name in known if name.startswith(tuple(options.names) or "")]
    if not command(names, options):
        parser.exit(1, "A constant differs from its fit; pass --write, and install again.\n")


if __name__ == "__main__":
    main()
