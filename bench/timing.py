"""Timing and memory measurements that the benchmarks share."""

import os
import re
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import modelorder as mo

# Where these are set, OpenBLAS runs an older processor's kernels, which would slow the peers.
_SLOW_BLAS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def prepare() -> None:
    """Gives BLAS one thread and its own choice of kernels, which may restart the script."""
    if os.environ.keys() & _SLOW_BLAS:
        kept = {name: value for name, value in os.environ.items() if name not in _SLOW_BLAS}
        os.execve(sys.executable, sys.orig_argv, kept)
    warnings.simplefilter("ignore")
    threadpool_limits(1)


def with_model(call: Callable[..., mo.Selection]) -> Callable[..., Any]:
    """The call, followed by the fit of its one problem or of each in its batch."""

    def fitted(**options: Any) -> Any:
        found = call(**options)
        return [row.model for row in found] if found.shape else found.model

    return fitted


def interleaved(calls: Sequence[Callable[[], Any]], seconds: float = 1.0) -> list[float]:
    """Each call's median time. They take turns, so that a drift in the machine's speed cancels."""

    def timed(call: Callable[[], Any], count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        return (time.perf_counter() - start) / count

    first = [min(timed(call, 1), timed(call, 1)) for call in calls]
    counts = [max(int(0.01 / each), 1) for each in first]
    rounds = int(np.clip(seconds / np.dot(first, counts), 3, 15))
    times = [
        [timed(call, count) for call, count in zip(calls, counts, strict=True)]
        for _ in range(rounds)
    ]
    return list(np.median(times, axis=0))


def peak_megabytes(call: Callable[[], Any]) -> float:
    """How far the call raises this process's resident memory, on Linux with glibc."""
    import ctypes

    def status(field: str) -> float:
        return (
            int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
        )

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    call()
    return status("VmHWM") - before


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def table_row(*cells: Any) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table_head(*cells: str) -> None:
    print()
    table_row(*cells)
    table_row(*["---"] * len(cells))
