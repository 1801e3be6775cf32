"""Speaker clustering."""

from dataclasses import dataclass

import numpy as np

from voxshift.backend.state import ADAPT, State
from voxshift.backend.step import Phase, Step
from voxshift.compute.arrays import Floats, Integers, group_sums
from voxshift.scoring.clustering import View, cluster
from voxshift.scoring.cosine import Cosine

_LEVELS = tuple(np.arange(0.5, 4.01, 0.25).tolist())
_MOST_ROWS = 3000  # on which the silhouette is measured


@dataclass(frozen=True)
class ClusterSpeakers(Step):
    """Gives a speaker to the rows that have none, by agglomerative clustering (Garcia-Romero and others, 2014).

    It uses the scorer so far; see `scoring.clustering`. Unless `level` is set, the stopping point is the one whose
    clusters have the highest mean silhouette. The labels are marked as the model's guesses.
    """

    name = "cluster"
    phase = Phase.ANY
    gives_labels = ("speaker",)

    data: tuple[str] = (ADAPT,)
    level: float | None = None  # in standard deviations above strangers' scores

    def fit(self, state: State) -> State:
        data = state.pool(self.data).embeddings
        vectors = data.vectors[data.label("speaker") == ""]
        if not len(vectors):
            return state
        levels = _LEVELS if self.level is None else (self.level,)
        cuts = cluster([View(state.backend.scorer, vectors)], levels, state.rng())
        directions = Cosine().test(vectors - vectors.mean(axis=0))
        best = int(np.argmax([silhouette(directions, own) for own in cuts]))
        note = (
            f"{len(vectors):,} unlabelled recordings make {cuts[best].max() + 1:,} clusters at level {levels[best]:g}"
        )
        return state.with_clusters(self.data[0], cuts[best]).noting(note)


def silhouette(directions: Floats, clusters: Integers) -> float:
    """The mean silhouette of unit vectors under the cosine distance. A vector on its own counts as zero."""
    sizes = np.bincount(clusters)
    if len(sizes) < 2:
        return -1.0
    rows = np.arange(len(clusters))[:: -(-len(clusters) // _MOST_ROWS)]
    distances = 1 - directions[rows] @ (group_sums(directions, clusters, len(sizes)) / sizes[:, None]).T
    own, size = (np.arange(len(rows)), clusters[rows]), sizes[clusters[rows]]
    inside = distances[own] * size / np.maximum(size - 1, 1)
    distances[own] = np.inf
    outside = distances.min(axis=1)
    return float(np.mean((size > 1) * (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-12)))
