"""The diagonal-covariance Gaussian mixture.

A frame's log-likelihoods are linear in [1, x, x^2], and its EM statistics are posterior-weighted sums of the same
vector. So an E-step is two matrix products with a softmax between them, after which the second is sparse.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from voxshift.compute.arrays import Array, Floats, blocks, for_device, get, namespace, per_device, put
from voxshift.compute.em import Sums
from voxshift.compute.shares import likeliest, softmax
from voxshift.data import Features
from voxshift.gmm.aligner import Aligned, Aligner

_BLOCK_VALUES = 1 << 18  # posteriors of one block, which should stay in the cache
_VARIANCE_FLOOR = 1e-3  # relative to the variance of all frames
_FEWEST_FRAMES = 3  # a Gaussian with less keeps its parameters


@dataclass
class MixtureSums(Sums):
    moments: Floats  # (C, 1 + 2F): sums of posterior * [1, x, x^2]


@dataclass(frozen=True, eq=False)
class DiagonalGmm(Aligner):
    weights: Floats  # (C,)
    means: Floats  # (C, F)
    variances: Floats  # (C, F)

    @property
    def shape(self) -> tuple[int, int]:
        return self.means.shape[0], self.means.shape[1]

    def _blocks(self, frames: Array) -> list[slice]:
        return blocks(len(frames), for_device(max(_BLOCK_VALUES // max(len(self.weights), 128), 512)))

    @per_device
    def _coefficients(self) -> Array:
        spread = np.log(2 * np.pi * self.variances) + self.means**2 / self.variances
        constants = np.log(self.weights) - spread.sum(axis=1) / 2
        table = np.column_stack([constants, self.means / self.variances, -0.5 / self.variances])
        return put(np.ascontiguousarray(table.T, np.float32))

    def best(self, frames: Array, count: int, job: int = 0) -> Array:
        """The `count` likeliest Gaussians of each frame: (T, count). `job` is the frames of all such calls."""
        parts = (_terms(frames[rows]) @ self._coefficients() for rows in self._blocks(frames))
        return namespace(frames).concat([likeliest(logs, count, job) for logs in parts])

    def aligned(self, features: Features) -> Iterator[Aligned]:
        frames = put(features.frames)
        for rows in self._blocks(frames):
            terms = _terms(frames[rows])
            posteriors, log_likelihoods = softmax(terms @ self._coefficients(), len(frames))
            yield Aligned(rows, posteriors, terms, log_likelihoods)

    def centred(self, counts: Array, sums: Array) -> Array:
        offsets = counts[:, :, None] * put(-self.means.astype(np.float32))
        offsets += sums
        offsets *= put((self.variances**-0.5).astype(np.float32))
        return offsets

    def statistics(self, frames: Floats) -> MixtureSums:
        moments, fit = put(np.zeros((1, len(self.weights), 1 + 2 * frames.shape[1]), np.float32)), 0.0
        for block in self.aligned(Features(frames, np.array([len(frames)]))):
            assert block.log_likelihoods is not None
            block.posteriors.add_to(moments, block.terms, np.zeros(len(block.terms), np.int64))
            fit += float(block.log_likelihoods.sum())
        return MixtureSums(fit, len(frames), get(moments)[0].astype(np.float64))

    def update(self, total: MixtureSums) -> "DiagonalGmm":
        counts, (first, second) = total.moments[:, :1], np.split(total.moments[:, 1:], 2, axis=1)
        overall = second.sum(axis=0) / total.count - (first.sum(axis=0) / total.count) ** 2
        fed, safe = counts >= _FEWEST_FRAMES, np.maximum(counts, _FEWEST_FRAMES)
        means = np.where(fed, first / safe, self.means)
        variances = np.where(fed, second / safe - means**2, self.variances)
        floor = np.maximum(_VARIANCE_FLOOR * overall, 1e-8)
        return DiagonalGmm(safe[:, 0] / safe.sum(), means, np.maximum(variances, floor))

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        drawn = rng.choice(len(self.weights), count, p=self.weights)
        noise = rng.standard_normal((count, self.means.shape[1]))
        return np.asarray(self.means[drawn] + noise * np.sqrt(self.variances[drawn]), np.float32)


def _terms(frames: Array) -> Array:
    xp = namespace(frames)
    return xp.concat([xp.ones_like(frames[:, :1]), frames, frames * frames], axis=1)
