"""Finds the fitted constants and the steps of the rules where the source declares them."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
SOURCES = sorted([*ROOT.glob("cpp/modelorder/**/*.?pp"), *ROOT.glob("python/modelorder/**/*.py")])
_FITTED = re.compile(r'(Fitted(?: k\w+\{|\()"([\w.]+)", )([-+\d.e]+)')
_STEP = re.compile(r'Step k\w+\{"([\w.]+)"')


class Constant(NamedTuple):
    value: float
    path: Path


def constants() -> dict[str, Constant]:
    return {
        name: Constant(float(value), path)
        for path in SOURCES
        for _, name, value in _FITTED.findall(path.read_text("utf-8"))
    }


def steps() -> list[str]:
    return [name for path in SOURCES for name in _STEP.findall(path.read_text("utf-8"))]


def rewrite(path: Path, name: str, value: float) -> None:
    def declaration(found: re.Match[str]) -> str:
        return f"{found[1]}{value:g}" if found[2] == name else found[0]

    path.write_text(_FITTED.sub(declaration, path.read_text("utf-8")), "utf-8")
