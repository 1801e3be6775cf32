"""Statistics by position in the recording, which keep the order of the sounds that a mixture's statistics lose."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from voxshift.compute.arrays import Array, blocks, put
from voxshift.compute.shares import Dense
from voxshift.data import Features
from voxshift.gmm.aligner import Aligned, Aligner
from voxshift.gmm.full import with_ones

_BLOCK = 8192


@dataclass(frozen=True)
class TimeSlices(Aligner):
    """Each speech frame is shared between the two nearest of some evenly spaced points in its recording."""

    count: int
    dimension: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.count, self.dimension

    def aligned(self, features: Features) -> Iterator[Aligned]:
        places = np.concatenate([np.linspace(0, self.count - 1, length) for length in features.lengths])
        for rows in blocks(len(places), _BLOCK):
            weights = np.maximum(1 - np.abs(places[rows, None] - np.arange(self.count)), 0).astype(np.float32)
            yield Aligned(rows, Dense(put(weights)), with_ones(put(features.frames[rows])), None)

    def centred(self, counts: Array, sums: Array) -> Array:
        return sums
