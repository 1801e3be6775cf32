"""What collects Baum-Welch statistics: any source of frame posteriors, with a Gaussian for each class."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from voxshift.compute.arrays import Array, get, put
from voxshift.compute.shares import Shares
from voxshift.data import Features, Stats


@dataclass(frozen=True)
class Aligned:
    """A block of frames."""

    rows: slice
    posteriors: Shares  # (T, C)
    terms: Array  # (T, 1 + F or more): [1, x, ...]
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
        (classes, dimension), owners = self.shape, np.repeat(np.arange(len(features)), features.lengths)
        sums = put(np.zeros((len(features), classes, 1 + dimension), np.float32))
        for block in self.aligned(features):
            block.posteriors.add_to(sums, block.terms[:, : 1 + dimension], owners[block.rows])
        return self.finished(sums)

    def finished(self, sums: Array) -> Stats:
        """Statistics from sums of posterior * [1, x]."""
        return Stats(get(sums[:, :, 0]).copy(), get(self.centred(sums[:, :, 0], sums[:, :, 1:])))
