"""Shards of frame-level data: the features of some recordings, and their Baum-Welch statistics."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxshift.compute.arrays import Floats, Integers, Mask


@dataclass(frozen=True, eq=False)
class Features:
    """The speech frames of several recordings, one after another."""

    frames: Floats  # (T, F) float32
    lengths: Integers  # (N,) frames of each recording

    def __len__(self) -> int:
        return len(self.lengths)

    @classmethod
    def join(cls, parts: Sequence["Features"]) -> "Features":
        return cls(np.concatenate([part.frames for part in parts]), np.concatenate([part.lengths for part in parts]))

    def take(self, chosen: Mask) -> "Features":
        return self if chosen.all() else Features(self.frames[np.repeat(chosen, self.lengths)], self.lengths[chosen])


@dataclass(frozen=True, eq=False)
class Stats:
    """Baum-Welch statistics, centred on the UBM's means and scaled by its standard deviations."""

    counts: Floats  # (N, C) float32: sum_t posterior
    offsets: Floats  # (N, C, F) float32: sum_t posterior * (frame - mean) / deviation

    def __len__(self) -> int:
        return len(self.counts)

    @classmethod
    def join(cls, parts: Sequence["Stats"]) -> "Stats":
        return cls(np.concatenate([part.counts for part in parts]), np.concatenate([part.offsets for part in parts]))

    def take(self, chosen: Mask) -> "Stats":
        return self if chosen.all() else Stats(self.counts[chosen], self.offsets[chosen])
