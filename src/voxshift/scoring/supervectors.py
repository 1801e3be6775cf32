"""Scorers of MAP-adapted supervectors. Their vectors are Baum-Welch statistics: counts n and whitened offsets f."""

from dataclasses import dataclass

import numpy as np

from voxshift.compute.arrays import Floats, Integers
from voxshift.data import Stats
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
