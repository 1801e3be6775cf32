"""Language clustering."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from voxshift.backend.state import ADAPT, State
from voxshift.backend.step import Phase, Step
from voxshift.compute.arrays import Floats, Integers, group_sums
from voxshift.compute.linalg import eigen
from voxshift.data.labels import encode, strings
from voxshift.data.settings import Positive
from voxshift.transforms.chain import LengthNorm

_MOST_AHC_ROWS = 4000


@dataclass(frozen=True)
class ClusterLanguages(Step):
    """Gives a language to the rows that have none, by k-means (Shon and Ko, 2017).

    `start = "idvc"` begins from clusters in the subspace that an earlier `idvc` removed, or in the leading principal
    components if there was none. `start = "ahc"` begins from Ward's agglomerative clustering. Each gender's mean is
    removed first, since gender would otherwise be the first thing found. The clusters are whatever divides the data
    most, which is language only if language does.
    """

    name = "cluster-languages"
    phase = Phase.ANY
    gives_labels = ("language",)

    data: tuple[str] = (ADAPT,)
    count: Positive = 4
    start: Literal["idvc", "ahc"] = "idvc"

    def fit(self, state: State) -> State:
        from scipy.cluster.hierarchy import fcluster, linkage
        from sklearn.cluster import KMeans

        data = state.pool(self.data).embeddings
        genders = encode((own,) for own in data.label("gender"))[0]
        vectors, count = LengthNorm()(_centred(data.vectors, genders)), min(self.count, len(data))
        if self.start == "ahc":
            rows = state.rng().permutation(len(data))[:_MOST_AHC_ROWS]
            first = fcluster(linkage(vectors[rows], "ward"), count, "maxclust")
        else:
            rows = np.arange(len(data))
            if state.removed:
                coordinates = _centred(state.removed(state.inputs(self.data).vectors), genders)
            else:
                coordinates = vectors @ eigen(vectors.T @ vectors)[1][:, :count]
            first = KMeans(count, n_init=5, random_state=state.seed).fit_predict(coordinates)
        centres = _means(vectors[rows], np.unique(first, return_inverse=True)[1])
        found = KMeans(len(centres), init=centres, n_init=1).fit_predict(vectors)
        return state.labelling(self.data[0], "language", strings(f"cluster {own}" for own in found))


def _means(vectors: Floats, groups: Integers) -> Floats:
    counts = np.bincount(groups)
    return group_sums(vectors, groups, len(counts)) / counts[:, None]


def _centred(vectors: Floats, groups: Integers) -> Floats:
    return np.asarray(vectors - _means(vectors, groups)[groups])
