"""Times every job beside its fastest peer, on one thread. Prints a Markdown table and draws it."""

import argparse

import numpy as np
from jobs import FAMILIES
from timing import duration, interleaved, peak_megabytes, prepare, table_head, table_row, with_model

import modelorder as mo


def draw(results: list[tuple[str, float, float]], path: str) -> None:
    from matplotlib.figure import Figure

    names, ratios, bare = map(np.array, zip(*results[::-1], strict=True))
    figure = Figure((8, 0.2 * len(names) + 1), layout="constrained")
    ax = figure.subplots()
    ax.barh(names, ratios - 1, left=1, color=np.where(ratios >= 1, "C0", "C1"), label="with .model")
    ax.plot(bare, names, "k|", label="order alone")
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
    prepare()
    rng = np.random.default_rng(arguments.seed)
    mo.show_config()
    table_head(
        "job",
        "with .model",
        "peak MB",
        "right",
        "fastest peer",
        "its time",
        "speed-up",
        "order alone",
    )
    results = []
    for family in FAMILIES:
        if family.__name__ not in (arguments.families or [family.__name__]):
            continue
        for job in family(rng):
            whole = with_model(job.ours)
            ours, bare, *theirs = interleaved([whole, job.ours, *job.peers.values()])
            peer, ratios = (
                list(job.peers)[np.argmin(theirs)],
                (min(theirs) / ours, min(theirs) / bare),
            )
            right, memory = np.mean(job.ours().order == job.truth), peak_megabytes(whole)
            cells = duration(ours), f"{memory:.0f}", f"{right:.0%}", peer, duration(min(theirs))
            table_row(job.name, *cells, *(f"{ratio:.3g}" for ratio in ratios))
            results.append((job.name, *ratios))
    draw(results, arguments.figure)


if __name__ == "__main__":
    main()
