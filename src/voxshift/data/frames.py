"""Shards of frame-level data: the features of some recordings, and their Baum-Welch statistics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from voxshift.compute.arrays import Floats, Integers, Mask


@dataclass(frozen=True, eq=False)
class Features:
    """The speech frames of several recordings, one after another."""

    frames: Floats  # (T, F) float32
    lengths: Integers  # (N,) frames of each recording
    times: Integers | None = None  # (T,) each frame's place in its recording, before pauses were dropped
    classes: Integers | None = None  # (T, K) the likeliest classes of each frame, if the user gave them
    shares: Floats | None = None  # (T, K) their posteriors

    def __len__(self) -> int:
        return len(self.lengths)

    @classmethod
    def join(cls, parts: Sequence["Features"]) -> "Features":
        given = [name for name in cls.__dataclass_fields__ if getattr(parts[0], name) is not None]
        return (
            parts[0] if len(parts) == 1 else cls(**{n: np.concatenate([getattr(p, n) for p in parts]) for n in given})
        )

    def take(self, chosen: Mask) -> "Features":
        """The chosen recordings."""
        return self if chosen.all() else self._with(np.repeat(chosen, self.lengths), self.lengths[chosen])

    def thinned(self, chosen: Mask) -> "Features":
        """The chosen frames."""
        return self._with(
            chosen, np.bincount(np.repeat(np.arange(len(self)), self.lengths)[chosen], minlength=len(self))
        )

    def recordings(self) -> list["Features"]:
        ends = np.cumsum(self.lengths)
        return [
            self._with(slice(end - size, end), np.array([size])) for end, size in zip(ends, self.lengths, strict=True)
        ]

    def _with(self, frames: Mask | slice, lengths: Integers) -> "Features":
        own = {name: getattr(self, name) for name in ("frames", "times", "classes", "shares")}
        return replace(
            self, lengths=lengths, **{name: array[frames] for name, array in own.items() if array is not None}
        )


@dataclass(frozen=True, eq=False)
class Stats:
    """Baum-Welch statistics, centred on the UBM's means and whitened by its covariances."""

    counts: Floats  # (N, C) float32: sum_t posterior
    offsets: Floats  # (N, C, F) float32: sum_t posterior * (frame - mean) / deviation

    def __len__(self) -> int:
        return len(self.counts)

    @classmethod
    def join(cls, parts: Sequence["Stats"]) -> "Stats":
        return cls(np.concatenate([part.counts for part in parts]), np.concatenate([part.offsets for part in parts]))

    @classmethod
    def of_vectors(cls, vectors: Floats, gaussians: int) -> "Stats":
        """The inverse of `vectors`."""
        vectors = vectors.astype(np.float32, copy=False)
        shape = len(vectors), gaussians, vectors.shape[1] // gaussians - 1
        return cls(vectors[:, :gaussians], vectors[:, gaussians:].reshape(shape))

    @property
    def vectors(self) -> Floats:
        """One row a recording, so that statistics can go wherever embeddings do."""
        return np.hstack([self.counts, self.supervectors])

    @property
    def supervectors(self) -> Floats:
        return self.offsets.reshape(len(self), self.offsets.shape[1] * self.offsets.shape[2])

    def take(self, rows: Mask | Integers | slice) -> "Stats":
        whole = isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all()
        return self if whole else Stats(self.counts[rows], self.offsets[rows])

    def less(self, shifts: Floats) -> "Stats":
        """The statistics centred on means that are moved by `shifts` (N, C, F)."""
        return Stats(self.counts, self.offsets - self.counts[:, :, None] * shifts)
