"""A time-delay network. It is trained with PyTorch, but runs on the array layer, so scoring does not need PyTorch.

It reads the speech frames of the front end, so its context reaches across the pauses that were dropped.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from voxshift.compute.arrays import Array, Floats, Integers, blocks, get, namespace, per_device, put
from voxshift.compute.shares import softmax
from voxshift.data import Features
from voxshift.gmm.aligner import Aligned, Aligner, Posteriors
from voxshift.gmm.full import with_ones

DILATIONS = (2, 3, 3)  # each of the first layers sees frames t - d, t and t + d
REACH = sum(DILATIONS)
_BLOCK = 2048


def bottleneck(layers: Sequence[tuple[Array, Array]], frames: Array) -> Array:
    """(..., T + 2 REACH, F) to (..., T, B): the time-delay layers, then the linear bottleneck."""
    xp = namespace(frames)
    for step, (matrix, bias) in zip(DILATIONS, layers, strict=False):
        size = frames.shape[-2] - 2 * step
        spliced = xp.concat([frames[..., shift : shift + size, :] for shift in (0, step, 2 * step)], axis=-1)
        frames = _rectified(spliced @ matrix + bias)
    return frames @ layers[len(DILATIONS)][0] + layers[len(DILATIONS)][1]


def logits(layers: Sequence[tuple[Array, Array]], narrow: Array) -> Array:
    (widen, bias), (output, offset) = layers[-2:]
    return _rectified(narrow @ widen + bias) @ output + offset


def _rectified(values: Array) -> Array:
    return values * (values > 0)


def padded(features: Features) -> tuple[Floats, Integers]:
    """The frames with each recording's first and last repeated REACH times, and the output row of each real frame."""
    ends = np.cumsum(features.lengths)[features.lengths > 0]
    copies = np.ones(len(features.frames), np.int64)
    copies[ends - features.lengths[features.lengths > 0]] += REACH
    copies[ends - 1] += REACH
    owners = np.searchsorted(ends, np.arange(len(copies)), side="right")
    return np.repeat(features.frames, copies, axis=0), np.arange(len(copies)) + 2 * REACH * owners


@dataclass(frozen=True, eq=False)
class Tdnn(Posteriors):
    layers: tuple[tuple[Floats, Floats], ...]

    @per_device
    def _layers(self) -> list[tuple[Array, Array]]:
        return [(put(matrix), put(bias)) for matrix, bias in self.layers]

    def narrowed(self, features: Features) -> Features:
        """The bottleneck features."""
        frames, rows = padded(features)
        outputs = [np.empty((0, len(self.layers[len(DILATIONS)][1])), np.float32)]
        for own in blocks(len(frames) - 2 * REACH, _BLOCK):
            outputs.append(get(bottleneck(self._layers(), put(frames[own.start : own.stop + 2 * REACH]))))
        return replace(features, frames=np.concatenate(outputs)[rows])

    def aligned(self, features: Features) -> Iterator[Aligned]:
        narrow = self.narrowed(features).frames
        for rows in blocks(len(narrow), 4 * _BLOCK):
            posteriors, _ = softmax(logits(self._layers(), put(narrow[rows])))
            yield Aligned(rows, posteriors, with_ones(put(features.frames[rows])), None)


@dataclass(frozen=True, eq=False)
class OnBottleneck(Aligner):
    """A UBM of the network's bottleneck features."""

    network: Tdnn
    ubm: Aligner

    @property
    def shape(self) -> tuple[int, int]:
        return self.ubm.shape

    def aligned(self, features: Features) -> Iterator[Aligned]:
        return self.ubm.aligned(self.network.narrowed(features))

    def centred(self, counts: Array, sums: Array) -> Array:
        return self.ubm.centred(counts, sums)
