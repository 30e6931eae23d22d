"""Times every job beside its fastest peer, on one thread. Prints a Markdown table and draws it."""

import argparse
import warnings

import numpy as np
from jobs import FAMILIES
from threadpoolctl import threadpool_limits
from timing import duration, interleaved, peak_megabytes, table_head, table_row

import modelorder as mo


def draw(results: list[tuple[str, float, float]], path: str) -> None:
    from matplotlib.figure import Figure

    names, ratios, targets = map(np.array, zip(*results[::-1], strict=True))
    figure = Figure((8, 0.2 * len(names) + 1), layout="constrained")
    ax = figure.subplots()
    ax.barh(names, ratios - 1, left=1, color=np.where(ratios >= targets, "C0", "C1"))
    ax.plot(targets, names, "k|", label="target")
    ax.set(xscale="log", xlabel="times faster than the fastest peer", ymargin=0.01)
    ax.tick_params(axis="y", labelsize="small")
    ax.legend()
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "families", nargs="*", help=", ".join(family.__name__ for family in FAMILIES)
    )
    parser.add_argument("--seed", type=int, help="for the sizes and the data; fresh by default")
    parser.add_argument("--figure", default="speed.png")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    rng = np.random.default_rng(arguments.seed)
    mo.show_config()
    table_head("job", "time", "peak MB", "right", "fastest peer", "its time", "speed-up", "target")
    results = []
    for family in FAMILIES:
        for job in (
            family(rng) if family.__name__ in (arguments.families or [family.__name__]) else ()
        ):
            ours, *theirs = interleaved([job.ours, *job.peers.values()])
            peer, ratio = list(job.peers)[np.argmin(theirs)], min(theirs) / ours
            right = f"{np.mean(job.ours().order == job.truth):.0%}"
            target = f"{job.target:.2g}{'' if ratio >= job.target else ', missed'}"
            table_row(
                job.name,
                duration(ours),
                f"{peak_megabytes(job.ours):.0f}",
                right,
                peer,
                duration(min(theirs)),
                f"{ratio:.3g}",
                target,
            )
            results.append((job.name, ratio, job.target))
    draw(results, arguments.figure)


if __name__ == "__main__":
    main()
