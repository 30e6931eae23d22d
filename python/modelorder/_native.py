"""Loads the build of the C++ core that suits this processor."""

from __future__ import annotations

import os
from importlib import import_module
from typing import TYPE_CHECKING


def runnable_builds() -> list[str]:
    """The instruction sets that were built and that run here, fastest last."""
    return str(import_module("._cpu", __package__).runnable).split()


def _choose_build() -> str:
    runnable = runnable_builds()
    wanted = os.environ.get("MODELORDER_ISA") or (runnable[-1] if runnable else "baseline")
    if wanted not in runnable:
        raise ImportError(
            f"the {wanted!r} build of modelorder is missing or cannot run on this processor; "
            f"set MODELORDER_ISA to one of {runnable}, or install it again on this machine."
        )
    return wanted


instruction_set = _choose_build()

if TYPE_CHECKING:
    from . import _core_baseline as core
else:
    core = import_module(f"._core_{instruction_set}", __package__)

__all__ = ["core", "instruction_set", "runnable_builds"]
