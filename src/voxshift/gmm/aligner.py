"""What collects Baum-Welch statistics: any source of frame posteriors, with a Gaussian for each class."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from voxshift.compute.arrays import Array, get, put
from voxshift.data import Features, Stats


@dataclass(frozen=True)
class Aligned:
    """A block of frames. weights @ terms is the sum of posterior * [1, x, ...]."""

    rows: slice
    weights: Array  # (C, T)
    terms: Array  # (T, 1 + F or more)
    log_likelihoods: Array | None  # (T,)


class Posteriors(ABC):
    @abstractmethod
    def aligned(self, features: Features) -> Iterator[Aligned]: ...


class Aligner(Posteriors):
    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """Classes, and the dimension of the frames that it describes."""

    @abstractmethod
    def centred(self, counts: Array, sums: Array) -> Array:
        """Sums of frames (N, C, F) as whitened offsets from the classes' means."""

    def collect(self, features: Features) -> Stats:
        """Blocks ignore the recordings' ends, so short recordings cost no more a frame."""
        (classes, dimension), ends = self.shape, np.cumsum(features.lengths)
        starts = ends - features.lengths
        sums = put(np.zeros((len(features), classes, 1 + dimension), np.float32))
        for block in self.aligned(features):
            first, stop = block.rows.start, block.rows.stop
            for index in range(np.searchsorted(ends, first, side="right"), np.searchsorted(starts, stop)):
                own = slice(max(starts[index] - first, 0), ends[index] - first)
                sums[index] += block.weights[:, own] @ block.terms[own, : 1 + dimension]
        return self.finished(sums)

    def finished(self, sums: Array) -> Stats:
        """Statistics from sums of posterior * [1, x]."""
        return Stats(get(sums[:, :, 0]).copy(), get(self.centred(sums[:, :, 0], sums[:, :, 1:])))
