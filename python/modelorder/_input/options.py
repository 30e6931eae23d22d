"""Checks of the options that selectors take. Each failure names the argument and the remedy."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from importlib import import_module
from numbers import Real
from typing import Any

import numpy as np

HIGHEST_TREND = 8
NOISES = ("auto", "white", "colored")


def integer(name: str, value: Any, least: int) -> int:
    if type(value) is not int and not isinstance(value, np.integer):
        raise TypeError(f"{name}={value!r} must be a whole number, such as {max(least, 1)}.")
    if value < least:
        raise ValueError(f"{name}={value} is too small; use at least {least}.")
    return int(value)


def number(name: str, value: Any, *, positive: bool = False) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name}={value!r} must be a real number.")
    result = float(value)
    if not math.isfinite(result) or (positive and result <= 0):
        raise ValueError(f"{name}={value!r} must be a finite{', positive' * positive} number.")
    return result


def flag(name: str, value: Any) -> bool:
    if value is not True and value is not False and not isinstance(value, np.bool_):
        raise TypeError(f"{name}={value!r} must be True or False.")
    return bool(value)


def choice(name: str, value: Any, allowed: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(
            f"{name}={value!r} is not known; use one of {', '.join(map(repr, allowed))}."
        )
    return value


def interval(name: str, value: Any) -> tuple[float, float]:
    try:
        low, high = (float(end) for end in value)
    except (TypeError, ValueError):
        raise TypeError(f"{name}={value!r} must be a pair of numbers, (low, high).") from None
    if not low < high:
        raise ValueError(f"{name}={value!r} is empty; give (low, high) with low below high.")
    return low, high


def trend_degree(trend: Any, highest: int) -> int | None:
    """The degree asked for, -1 for no trend, or None to leave the choice to the criterion."""
    if trend is None:
        return -1
    if isinstance(trend, str):
        if trend == "auto":
            return None
        raise ValueError(f"trend={trend!r} is not known; use 'auto', None or a degree such as 1.")
    if integer("trend", trend, 0) > (highest := min(highest, HIGHEST_TREND)):
        raise ValueError(f"trend={trend} is too high for this record; use at most {highest}.")
    return int(trend)


def available_cores() -> int:
    """The cores that this process may use, capped by OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores or 1, int(cap)) if cap.isdigit() and int(cap) else cores or 1


def threads(workers: Any) -> int:
    if integer("workers", workers, -1) == 0:
        raise ValueError(
            "workers=0 leaves nobody to work; use a positive number, or -1 for all cores."
        )
    return available_cores() if workers == -1 else min(int(workers), 1024)


def optional(module: str, extra: str) -> Any:
    """Imports an optional package, or names the extra that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"this needs {module.partition('.')[0]}; install it, or modelorder with its "
            f'"{extra}" extra: modelorder[{extra}].'
        ) from error


def listed(values: Any, most: int = 8) -> str:
    """The first few values, for a message."""
    rest = f" and {len(values) - most} more" if len(values) > most else ""
    return (
        ", ".join(
            f"{value:.6g}" if isinstance(value, float) else str(value) for value in values[:most]
        )
        + rest
    )
