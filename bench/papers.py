"""Regenerates the tables and figures of both papers, with the default rule beside theirs."""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
from timing import duration, table_head, table_row

import modelorder as mo
from modelorder import reference, simulate
from modelorder.criteria import BYY
from modelorder.sklearn import SubspaceClassifier

DJURIC = ("aic", "mdl", "map", "auto")
TU_XU = ("dnll", "aic", "bic", "caic", "hqc", "minka", "vb", "byy-o", "byy-p", "byy-ph")
GRID = {
    "n_samples": [25, 50, 75, 100, 200, 400, 800],
    "gamma": [1.2, 1.5, 2, 2.5, 3, 3.5, 4, 8, 16],
}
CANDIDATES = {"min_order": 1, "max_order": 9, "center": False}

# As printed: Djuric's counts per 1000 from degree 2 (polynomials) or 1 (chirps), and Tu and Xu's
# accuracies. Table III's 706 is a misprint of 760.
PRINTED_COUNTS = {
    "I": {"aic": (66, 718, 142, 74), "mdl": (185, 749, 53, 13), "map": (997, 3, 0, 0)},
    "II": {"aic": (0, 764, 135, 101), "mdl": (0, 929, 48, 23), "map": (2, 998, 0, 0)},
    "III": {"aic": (706, 130, 110), "mdl": (907, 63, 30), "map": (1000, 0, 0)},
    "IV": {"aic": (0, 802, 198), "mdl": (0, 904, 96), "map": (0, 1000, 0)},
}
PRINTED_ACCURACIES = {
    "aic": (56.5, 88.9, 96.6),
    "bic": (56.5, 87.7, 96.6),
    "hqc": (56.5, 88.5, 96.6),
    "caic": (48.3, 87.6, 96.6),
    "dnll": (79.2, 86.5, 91.3),
    "vb": (87.0, 93.9, 96.2),
    "byy-ph": (88.6, 94.2, 96.3),
}


def cubic(snr_db: float, trials: int, rng: np.random.Generator) -> tuple[None, Any]:
    """Eq. 68 and 69: the SNR is the energy that the cubic term adds to the lower ones."""
    powers = np.arange(50.0)[:, None] ** np.arange(4)
    added = np.linalg.norm(
        powers[:, 3] - powers[:, :3] @ np.linalg.lstsq(powers[:, :3], powers[:, 3], rcond=None)[0]
    )
    return None, powers @ [1, 4.5, -0.2, 10 ** (snr_db / 20) / added] + rng.standard_normal(
        (trials, 50)
    )


def sweep(alpha: float, trials: int, rng: np.random.Generator) -> Any:
    return simulate.chirp(31, snr_db=12, coefficients=[0.2 * np.pi, alpha], trials=trials, rng=rng)


def factors(n_samples: int, gamma: float, trials: int, rng: Any, n_channels: int = 15) -> Any:
    return simulate.rank(
        n_samples, n_channels, snr_db=10 * np.log10(gamma - 1), trials=trials, rng=rng
    )


def save(study: mo.Study, path: Path) -> None:
    np.ravel(study.plot())[0].figure.savefig(path, dpi=70)


def djuric(folder: Path) -> None:
    polynomials = mo.study(
        mo.polynomial,
        cubic,
        {"snr_db": range(31)},
        criteria=DJURIC,
        trials=1000,
        truth=3,
        options={"min_order": -1, "max_order": 5},
    )
    save(polynomials, folder / "djuric.png")
    chirps = mo.study(
        mo.chirp,
        sweep,
        {"alpha": [0, 0.15]},
        criteria=DJURIC,
        trials=1000,
        truth=lambda alpha: 1 + (alpha > 0),
        workers=-1,
    )
    table_head("table", "degrees", *DJURIC)
    for name, study, cell, degrees in (
        ("I", polynomials, 9, [2, 3, 4, 5]),
        ("II", polynomials, 19, [2, 3, 4, 5]),
        ("III", chirps, 0, [1, 2, 3]),
        ("IV", chirps, 1, [1, 2, 3]),
    ):
        counts = study.counts[:, cell, np.array(degrees) - study.orders[0]]
        for label, rows in (
            (f"{name}, paper", [*PRINTED_COUNTS[name].values(), []]),
            (f"{name}, ours", counts),
        ):
            table_row(label, *("/".join(map(str, row)) for row in (degrees, *rows)))


def tu_xu(folder: Path) -> None:
    def run(criteria: Any, **fixed: int) -> mo.Study:
        return mo.study(
            mo.rank, factors, GRID | fixed, criteria=criteria, truth=5, options=CANDIDATES
        )

    study = run([*TU_XU, "auto"])
    save(study, folder / "tu_xu.png")
    # Stars go to the best of the paper's own ten.
    stars = mo.Study(TU_XU, study.grid, study.truth, study.chosen[:-1]).best
    table_head(
        "criterion",
        "% right",
        "at N <= 75",
        "cells at 80% or more",
        "at 40 to 80%",
        "under 40%",
        "stars at gamma 1.5, 2",
        "stars at N <= 75",
    )
    for name, right, own in zip(study.criteria, 100 * study.right, [*stars, None], strict=True):
        bands = np.histogram(right, [0, 40, 80, 101])[0][::-1]
        starred = ("", "") if own is None else (own[:, 1:3].sum(), own[:3].sum())
        table_row(name, f"{right.mean():.1f}", f"{right[:3].mean():.1f}", *bands, *starred)

    readings = [
        BYY(variant, form)
        for form in ("literal", "nearest", "repaired")
        for variant in ("o", "p", "ph")
    ]
    table_head("reading", "% right, 15 channels", "30 channels")
    rates = [run(readings, n_channels=n).right.mean((1, 2)) for n in (15, 30)]
    for reading, *pair in zip(readings, *rates, strict=True):
        table_row(reading, *(f"{100 * rate:.1f}" for rate in pair))


def grid_speed() -> None:
    """The reference does one set of each cell, and its time is scaled up to the hundred."""
    batches = [factors(n, gamma, 100, 0) for n in GRID["n_samples"] for gamma in GRID["gamma"]]
    start = time.perf_counter()
    for batch in batches:
        found = mo.rank(batch, criterion=TU_XU[0], **CANDIDATES)
        for criterion in TU_XU[1:]:
            found.using(criterion)
    middle = time.perf_counter()
    for batch in batches:
        for criterion in TU_XU:
            reference.rank_scores(batch[0], criterion, 9, center=False)
    ours, theirs = middle - start, 100 * (time.perf_counter() - middle)
    print(f"\nThe grid takes {duration(ours)}, {theirs / ours:.0f} times less than in NumPy.")


def pendigits(path: Path, runs: int = 20) -> None:
    data = np.genfromtxt(path, delimiter=",")
    data = data[np.isfinite(data).all(1)]
    X, digits, rng = data[:, :-1], data[:, -1], np.random.default_rng(0)

    def training_rows(size: int) -> Any:
        rows = [rng.permutation(np.flatnonzero(digits == digit))[:size] for digit in range(10)]
        return np.isin(np.arange(len(X)), rows)

    sizes = (16, 30, 100)
    splits = [[training_rows(size) for _ in range(runs)] for size in sizes]
    table_head("criterion", *(f"N = {size}: ours (paper)" for size in sizes))
    for name in (*PRINTED_ACCURACIES, "auto"):
        model = SubspaceClassifier(name, max_components=None if name == "auto" else 14)
        cells = []
        for i, group in enumerate(splits):
            scores = [
                model.fit(X[train], digits[train]).score(X[~train], digits[~train])
                for train in group
            ]
            printed = f" ({PRINTED_ACCURACIES[name][i]})" if name != "auto" else ""
            cells.append(f"{100 * np.mean(scores):.1f}{printed}")
        table_row(name, *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figures", type=Path, default=Path(), help="the folder to draw in")
    parser.add_argument("--pendigits", type=Path, help="a CSV file of both parts, the digit last")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    djuric(arguments.figures)
    tu_xu(arguments.figures)
    grid_speed()
    if arguments.pendigits:
        pendigits(arguments.pendigits)


if __name__ == "__main__":
    main()
