"""Agglomerative clustering of speakers.

Raw scores have no fixed scale in a new domain, so each is standardised by how its two recordings score against the
rest. Clusters merge by average linkage while their mean score is a number of those deviations above strangers'.
"""

from collections.abc import Sequence

import numpy as np

from voxshift.compute.arrays import Floats, Integers
from voxshift.compute.parallel import each
from voxshift.scoring.normalisation import ScoreNorm
from voxshift.scoring.scorer import Scorer

_BLOCK = 3500  # recordings that are clustered together; time and memory grow with its square
_COHORT = 1000


def cluster(scorer: Scorer, vectors: Floats, levels: Sequence[float], rng: np.random.Generator) -> Integers:
    """A cluster from 0 for each vector, at each stopping level: (levels, N).

    A large set is first halved along its principal axis, again and again, which keeps most of a speaker together and
    makes the cost linear.
    """
    norm = ScoreNorm("s", vectors[rng.permutation(len(vectors))[:_COHORT]])

    def of_block(rows: Integers) -> Integers:
        from scipy.cluster.hierarchy import fcluster, linkage
        from scipy.spatial.distance import squareform

        if len(rows) < 3:
            return np.tile(np.arange(len(rows)), (len(levels), 1))
        own = vectors[rows].astype(np.float64)
        enrolled, tests, index = scorer.enrol(own), scorer.test(own), np.arange(len(rows))
        scores = norm.statistics(scorer, enrolled, tests).apply(scorer.matrix(enrolled, tests), index[:, None], index)
        similarities = squareform(scores, checks=False)
        top = similarities.max()
        tree = linkage(top - similarities, "average")
        return np.array([fcluster(tree, top - level, "distance") - 1 for level in levels])

    parts, found = _halved(vectors, np.arange(len(vectors))), np.zeros((len(levels), len(vectors)), np.int64)
    used = np.zeros((len(levels), 1), np.int64)
    for rows, own in zip(parts, each(of_block, parts, "Clustering" if len(parts) > 1 else ""), strict=True):
        found[:, rows] = used + own
        used += own.max(axis=1, keepdims=True) + 1
    return found


def _halved(vectors: Floats, rows: Integers) -> list[Integers]:
    if len(rows) <= _BLOCK:
        return [rows]
    sample = vectors[rows[:: len(rows) // _BLOCK]]
    sample = sample - sample.mean(axis=0)
    order = rows[np.argsort(vectors[rows] @ np.linalg.eigh(sample.T @ sample)[1][:, -1])]
    return [part for half in np.array_split(order, 2) for part in _halved(vectors, np.sort(half))]
