"""Spatial smoothing and forward-backward averaging, which let coherent sources be counted."""

from __future__ import annotations

import numpy as np

from .._input.arrays import Array
from .._tuning import Fitted

# Overlapping subarrays share their noise, so each after the first is worth this share of the
# snapshots.
_OVERLAP_WORTH = Fitted("array.overlap_worth", 0.75)


def averaged(
    covariances: Array, n_samples: Array, length: int, forward_backward: bool
) -> tuple[Array, Array]:
    """The covariances of a uniform line array, averaged, and the snapshots that they are worth."""
    shifts = covariances.shape[1] - length + 1
    mean = (
        np.asarray(sum(covariances[:, i : i + length, i : i + length] for i in range(shifts)))
        / shifts
    )
    if forward_backward:
        mean = (mean + mean[:, ::-1, ::-1].conj()) / 2
    return mean, np.floor(
        n_samples * (1 + _OVERLAP_WORTH.value * (shifts - 1)) * (1 + forward_backward)
    )


def as_real(covariances: Array) -> Array:
    """A real matrix with the eigenvalues of a forward-backward average, and their real law."""
    return np.asarray(covariances.real - covariances.imag[:, ::-1])
