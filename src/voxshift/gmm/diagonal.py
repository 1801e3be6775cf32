"""The diagonal-covariance Gaussian mixture.

A frame's log-likelihoods are linear in [1, x, x^2], and its EM statistics are posterior-weighted sums of the same
vector. So an E-step is two matrix products with an exponential between them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from voxshift.compute.arrays import (
    Array,
    Floats,
    blocks,
    exponentiate_columns,
    get,
    largest_places,
    namespace,
    per_device,
    put,
)
from voxshift.compute.em import Sums, add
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

    @property
    def block(self) -> int:
        """How many frames to align at a time."""
        return max(_BLOCK_VALUES // max(len(self.weights), 128), 512)

    @per_device
    def _coefficients(self) -> Array:
        spread = np.log(2 * np.pi * self.variances) + self.means**2 / self.variances
        constants = np.log(self.weights) - spread.sum(axis=1) / 2
        table = np.column_stack([constants, self.means / self.variances, -0.5 / self.variances])
        return put(table.astype(np.float32))

    def best(self, frames: Array, count: int) -> Array:
        """The `count` likeliest Gaussians of each frame: (T, count)."""
        return largest_places(_terms(frames) @ self._coefficients().T, count)

    def aligned(self, features: Features) -> Iterator[Aligned]:
        """The posteriors' normaliser is folded into the terms, which are fewer than the weights."""
        frames = put(features.frames)
        for rows in blocks(len(features.frames), self.block):
            terms = _terms(frames[rows])
            weights = self._coefficients() @ terms.T
            sums, log_likelihoods = exponentiate_columns(weights)
            terms *= (1 / sums)[:, None]
            yield Aligned(rows, weights, terms, log_likelihoods)

    def centred(self, counts: Array, sums: Array) -> Array:
        offsets = counts[:, :, None] * put(-self.means.astype(np.float32))
        offsets += sums
        offsets *= put((self.variances**-0.5).astype(np.float32))
        return offsets

    def statistics(self, frames: Floats) -> MixtureSums:
        def of_block(block: Aligned) -> MixtureSums:
            assert block.log_likelihoods is not None
            return MixtureSums(float(block.log_likelihoods.sum()), len(block.terms), get(block.weights @ block.terms))

        return add(map(of_block, self.aligned(Features(frames, np.array([len(frames)])))))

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
