"""Polynomials and regressions, which share a rule."""

from __future__ import annotations

from typing import Any

import numpy as np

import modelorder as mo

from ..kinds import Rng, Trial, between, counts, kinds_of
from .noises import red

polynomial = kinds_of("polynomial", 20, 100, 500)
regression = kinds_of("regression", 20, 100, 500)


def terms(rng: Rng, design: Any, used: Any, least: float = 2) -> Any:
    """Each column used adds from `least` to ten times that many standard errors to those before."""
    sizes = rng.choice([-1, 1], len(used)) * between(rng, least, 10 * least, len(used))
    return np.linalg.qr(np.c_[np.ones(len(design)), design])[0][:, 1:][:, used] @ sizes


def curve(rng: Rng, n: int, degree: int, step: int = 1, least: float = 2) -> tuple[Any, Any]:
    x = np.linspace(-1, 1, n) if rng.random() < 0.5 else np.sort(rng.uniform(-1, 1, n))
    design = np.polynomial.legendre.legvander(x, degree)[:, 1:]
    return x, terms(rng, design, np.arange(degree - 1, -1, -step), least)


@polynomial
def a_constant(rng: Rng, n: int) -> Trial:
    return counts(0, mo.polynomial, None, rng.standard_normal(n))


@polynomial
def a_constant_in_red_noise(rng: Rng, n: int) -> Trial:
    return counts(0, mo.polynomial, None, red(rng, n), told={"noise": "colored"})


@polynomial
def every_power(rng: Rng, n: int) -> Trial:
    x, y = curve(rng, n, degree := int(rng.integers(1, 7)))
    return counts(degree, mo.polynomial, x, y + rng.standard_normal(n))


@polynomial
def odd_or_even_powers(rng: Rng, n: int) -> Trial:
    x, y = curve(rng, n, degree := int(rng.integers(2, 7)), 2)
    return counts(degree, mo.polynomial, x, y + rng.standard_normal(n))


@polynomial
def one_weak_power(rng: Rng, n: int) -> Trial:
    x, y = curve(rng, n, degree := int(rng.integers(1, 4)), 3, 1)
    return counts(degree, mo.polynomial, x, y + rng.standard_normal(n))


@polynomial
def powers_in_red_noise(rng: Rng, n: int) -> Trial:
    x, y = curve(rng, n, degree := int(rng.integers(1, 5)), least=10)
    return counts(degree, mo.polynomial, x, y + red(rng, n), told={"noise": "colored"})


@polynomial
def a_high_degree(rng: Rng, n: int) -> Trial:
    x, y = curve(rng, n, degree := int(rng.integers(7, min(n // 2, 20))), least=10)
    return counts(degree, mo.polynomial, x, y + rng.standard_normal(n))


def columns(rng: Rng, n: int) -> tuple[Any, int]:
    """A design with a common factor, and how many of its columns are to count."""
    width = int(rng.integers(3, min(n // 2, 20)))
    design = rng.standard_normal((n, width)) + rng.uniform(0, 2) * rng.standard_normal((n, 1))
    return design, int(rng.integers(1, width))


@regression
def no_columns(rng: Rng, n: int) -> Trial:
    return counts(0, mo.regression, columns(rng, n)[0], rng.standard_normal(n))


@regression
def leading_columns(rng: Rng, n: int) -> Trial:
    H, order = columns(rng, n)
    return counts(order, mo.regression, H, terms(rng, H, range(order)) + rng.standard_normal(n))


@regression
def useless_columns_between(rng: Rng, n: int) -> Trial:
    H, order = columns(rng, n)
    used = np.flatnonzero(np.r_[rng.random(order - 1) < 0.6, True])
    return counts(order, mo.regression, H, terms(rng, H, used) + rng.standard_normal(n))


@regression
def slow_columns(rng: Rng, n: int) -> Trial:
    H, order = columns(rng, n)
    H = H.cumsum(0)
    return counts(order, mo.regression, H, terms(rng, H, range(order)) + rng.standard_normal(n))


@regression
def slow_columns_in_red_noise(rng: Rng, n: int) -> Trial:
    H, order = columns(rng, n)
    H = H.cumsum(0)
    return counts(order, mo.regression, H, terms(rng, H, range(order), 10) + red(rng, n))
