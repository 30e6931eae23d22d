"""Polynomial phases."""

from __future__ import annotations

from typing import Any

import numpy as np

import modelorder as mo

from ..kinds import Rng, Trial, between, counts, kinds_of
from .noises import red

kind = kinds_of("chirp", 48, 200, 1000)


def sweep(rng: Rng, n: int, least: float) -> tuple[int, Any]:
    """In noise of unit variance, with from `least` to ten times that in energy."""
    order, snr_db = int(rng.integers(1, 4)), 10 * np.log10(between(rng, least, 10 * least) / n)
    return order, mo.simulate.chirp(n, order=order, snr_db=snr_db, rng=rng)


def is_doubted(y: Any) -> bool:
    return any(doubt.code == "structure_left" for doubt in mo.chirp(y).diagnostics)


@kind
def no_sweep(rng: Rng, n: int) -> Trial:
    return counts(
        0, mo.chirp, mo.simulate.chirp(n, order=0, is_complex=rng.random() < 0.5, rng=rng)
    )


@kind
def a_faint_sweep(rng: Rng, n: int) -> Trial:
    order, y = sweep(rng, n, 20)
    return counts(order, mo.chirp, y)


@kind
def no_sweep_in_red_noise(rng: Rng, n: int) -> Trial:
    return counts(0, mo.chirp, red(rng, n))


@kind
def a_sweep_in_red_noise(rng: Rng, n: int) -> Trial:
    order, y = sweep(rng, n, 300)
    return counts(order, mo.chirp, y + red(rng, n) + 1j * red(rng, n))


@kind
def one_sweep_is_not_doubted(rng: Rng, n: int) -> Trial:
    y = sweep(rng, n, 300)[1]
    return lambda: float(not is_doubted(y))


@kind
def a_second_sweep_is_doubted(rng: Rng, n: int) -> Trial:
    second = mo.simulate.chirp(n, order=int(rng.integers(1, 3)), snr_db=60, rng=rng) / 1000
    y = sweep(rng, n, 3000)[1] + between(rng, 2, 6) * n**-0.25 * second
    return lambda: float(is_doubted(y))
