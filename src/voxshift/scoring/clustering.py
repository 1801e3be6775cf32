"""Agglomerative clustering of speakers.

Raw scores have no fixed scale in a new domain, so each is standardised by how its two recordings score against the
rest. Clusters merge by average linkage while their mean score is a number of those deviations above strangers'.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from voxshift.compute.arrays import Floats, Integers
from voxshift.compute.linalg import leading_axes
from voxshift.compute.parallel import each
from voxshift.scoring.normalisation import ScoreNorm
from voxshift.scoring.scorer import Scorer

_BLOCK = 3500  # recordings that are clustered together; time and memory grow with its square
_COHORT = 1000
_USUAL_NEAREST = 2.7  # the score of a recording's nearest neighbour, among a few dozen speakers on a hard channel


class View(NamedTuple):
    scorer: Scorer
    vectors: Floats  # of the recordings, as the scorer takes them
    weight: float = 1.0


def cluster(
    views: Sequence[View], levels: Sequence[float], rng: np.random.Generator, *, relative: bool = False
) -> Integers:
    """A cluster from 0 for each recording, at each stopping level: (levels, N). The views' scores are averaged.

    Where speakers are many and easy to tell apart, fixed levels merge several. Nearest neighbours then score high, and
    `relative` levels rise with them, to at most double.

    A large set is first halved along its principal axis, again and again, which keeps most of a speaker together and
    makes the cost linear.
    """
    count = len(views[0].vectors)
    cohort = rng.permutation(count)[:_COHORT]
    norms = [ScoreNorm("s", view.vectors[cohort]) for view in views]

    def standardised(view: View, norm: ScoreNorm, rows: Integers) -> Floats:
        scorer, vectors, index = view.scorer, view.vectors[rows], np.arange(len(rows))
        enrolled, tests = scorer.enrol(vectors), scorer.test(vectors)
        return norm.statistics(scorer, enrolled, tests).apply(scorer.matrix(enrolled, tests), index[:, None], index)

    def of_block(rows: Integers) -> Integers:
        from scipy.cluster.hierarchy import fcluster, linkage
        from scipy.spatial.distance import squareform

        if len(rows) < 3:
            return np.tile(np.arange(len(rows)), (len(levels), 1))
        scores = np.zeros((len(rows), len(rows)))
        for view, norm in zip(views, norms, strict=True):
            scores += view.weight / sum(own.weight for own in views) * standardised(view, norm, rows)
        similarities = squareform(scores + scores.T, checks=False) / 2
        top, scale = similarities.max(), 1.0
        if relative:
            np.fill_diagonal(scores, -np.inf)
            scale = float(np.clip(np.median(scores.max(axis=1)) / _USUAL_NEAREST, 1, 2))
        tree = linkage(top - similarities, "average")
        return np.array([fcluster(tree, top - scale * level, "distance") - 1 for level in levels])

    parts, found = _halved(views[0].vectors, np.arange(count), rng), np.zeros((len(levels), count), np.int64)
    used = np.zeros((len(levels), 1), np.int64)
    for rows, own in zip(parts, each(of_block, parts, "Clustering" if len(parts) > 1 else ""), strict=True):
        found[:, rows] = used + own
        used += own.max(axis=1, keepdims=True) + 1
    return found


def _halved(vectors: Floats, rows: Integers, rng: np.random.Generator) -> list[Integers]:
    if len(rows) <= _BLOCK:
        return [rows]
    sample = vectors[rows[:: len(rows) // _BLOCK]]
    sample = sample - sample.mean(axis=0)
    _, axis = leading_axes(lambda basis: sample.T @ (sample @ basis), sample.shape[1], 1, 20, rng)
    order = rows[np.argsort(vectors[rows] @ axis[:, 0])]
    return [part for half in np.array_split(order, 2) for part in _halved(vectors, np.sort(half), rng)]
