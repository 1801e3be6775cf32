"""Scorers of MAP-adapted supervectors. Their vectors are Baum-Welch statistics: counts n and whitened offsets f."""

from dataclasses import dataclass

import numpy as np

from voxshift.compute.arrays import Array, Floats, Integers, namespace
from voxshift.data import Stats
from voxshift.scoring.cosine import Cosine
from voxshift.scoring.scorer import Scorer, pooled


def adapted_means(stats: Stats, relevance: float) -> Floats:
    """The MAP offsets of the means from the UBM's, f / (n + relevance): (N, C, F)."""
    return np.asarray(stats.offsets / (stats.counts[:, :, None] + relevance))


def per_frame(rows: Floats, stats: Stats) -> Floats:
    return np.asarray(rows / np.maximum(stats.counts.sum(axis=1, keepdims=True), 1e-6))


@dataclass(frozen=True)
class GmmMap(Scorer):
    """The GMM-UBM log-likelihood ratio of Reynolds, Quatieri and Dunn (2000), for a frame on average.

    Test frames keep the alignment that the UBM gave them, which makes the ratio sum_c (m_c' f_c - n_c |m_c|^2 / 2) for
    adapted means m: a lower bound on the one that realigns them, and a product of the two sides.
    """

    gaussians: int
    relevance: float

    def enrol(self, vectors: Floats, owners: Integers | None = None) -> Floats:
        means = adapted_means(Stats.of_vectors(pooled(vectors, owners)[0], self.gaussians), self.relevance)
        return Stats(-np.vecdot(means, means) / 2, means).vectors

    def test(self, vectors: Floats) -> Floats:
        stats = Stats.of_vectors(vectors, self.gaussians)
        return per_frame(stats.vectors, stats)


@dataclass(frozen=True, eq=False)
class GmmNap(Scorer):
    """The geometric-mean kernel, sum_c sqrt(w_c w'_c) m_c' m'_c, after nuisance directions are projected out.

    m are a recording's whitened MAP offsets and w its own mixture weights (Aronowitz and Barkan, 2013, equation 1).
    Several recordings enrol by the mean of their supervectors.
    """

    gaussians: int
    relevance: float
    cosine: bool  # scale supervectors to length 1, which the paper does not
    nuisance: Floats  # (C F, K), orthonormal

    def enrol(self, vectors: Floats, owners: Integers | None = None) -> Floats:
        sums, counts = pooled(self.test(vectors), owners)
        return self._scaled((sums / counts).astype(np.float32))

    def test(self, vectors: Floats) -> Floats:
        return self._scaled(self.supervectors(vectors))

    def supervectors(self, vectors: Floats) -> Floats:
        stats = Stats.of_vectors(vectors, self.gaussians)
        rows = adapted_means(stats, self.relevance)
        rows *= np.sqrt(per_frame(stats.counts, stats))[:, :, None]
        rows = rows.reshape(len(stats), len(self.nuisance))
        rows -= rows @ self.nuisance @ self.nuisance.T
        return rows

    def _scaled(self, rows: Floats) -> Floats:
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12) if self.cosine else rows


@dataclass(frozen=True)
class PhraseCheck(Scorer):
    """How much less alike two recordings' courses in time are than repetitions of one phrase; never above 0.

    It takes the statistics of time slices, and measures the cosine between their means. Since it is capped, fusing it
    penalises a wrong phrase and leaves trials of the right one as they are.
    """

    tells_speakers = False

    gaussians: int
    usual: float  # the cosine from which the phrase counts as the same

    def enrol(self, vectors: Floats, owners: Integers | None = None) -> Floats:
        return self.test(pooled(vectors, owners)[0])

    def test(self, vectors: Floats) -> Floats:
        means = adapted_means(Stats.of_vectors(vectors, self.gaussians), 1e-3)
        return Cosine().test((means - means.mean(axis=1, keepdims=True)).reshape(len(means), -1))

    def compare(self, enrolled: Array, tests: Array) -> Array:
        return namespace(enrolled).clip(super().compare(enrolled, tests) - self.usual, None, 0)
