"""Shrinkage of a covariance toward the multiple of the identity that has its trace."""

from typing import Literal, TypeAlias

import numpy as np

from voxshift.compute.arrays import Floats
from voxshift.data.scatter import Moments
from voxshift.data.settings import Share
from voxshift.errors import VoxshiftError

Shrinkage: TypeAlias = Share | Literal["auto"]

_LEAST = 1e-9  # even at intensity 0, the result can be inverted


def shrink(covariance: Floats, intensity: float) -> Floats:
    """(1 - intensity) covariance + intensity mean(variances) I."""
    level = float(np.trace(covariance)) / len(covariance)
    if not level > 0:
        raise VoxshiftError("the vectors do not vary, so no covariance can be estimated: are they copies of one?")
    intensity = max(intensity, _LEAST)
    return (1 - intensity) * covariance + intensity * level * np.eye(len(covariance))


def sampling_intensity(covariance: Floats, samples: float) -> float:
    """The intensity that offsets sampling noise: the oracle approximation of Chen, Wiesel, Eldar and Hero (2010).

    It is their equation 23 without the 2/D terms, as in scikit-learn.
    """
    squares, trace = float(np.sum(covariance**2)), float(np.trace(covariance))
    spread = (samples + 1) * (squares - trace**2 / len(covariance))
    return min(1.0, (squares + trace**2) / spread) if spread > 0 else 1.0


def regularised(moments: Moments, shrinkage: Shrinkage) -> Floats:
    """The shrunk covariance of unlabelled vectors."""
    auto = isinstance(shrinkage, str)
    return shrink(
        moments.covariance, sampling_intensity(moments.covariance, moments.count) if auto else float(shrinkage)
    )
