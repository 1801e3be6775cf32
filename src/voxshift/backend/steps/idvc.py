"""Inter-dataset variability compensation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from voxshift.backend.pool import Pool, VectorPool
from voxshift.backend.state import ADAPT, TRAIN, State
from voxshift.backend.step import Step
from voxshift.compute.arrays import Floats
from voxshift.compute.linalg import complement, eigen, power
from voxshift.data.labels import encode
from voxshift.data.scatter import Moments
from voxshift.data.settings import Count, Pools
from voxshift.errors import VoxshiftError
from voxshift.transforms.chain import Affine
from voxshift.transforms.shrinkage import regularised

_SMALLEST_SUBSET = 10


@dataclass(frozen=True)
class Idvc(Step):
    """Removes the directions in which homogeneous subsets of the data differ (Aronowitz, 2014).

    Each pool of `data` is divided by the labels in `by`. The mean subspace is the principal directions of the
    subsets' means, of which K subsets have K - 1. For the within- and between-speaker subspaces, the subsets'
    covariances are whitened by their average, and the leading eigenvectors of their mean square are mapped back.
    If any subset lacks speaker labels, total covariances stand in for both. The union is projected out, so the vectors
    get shorter. The covariance part follows a summary of the paper, not the paper itself.
    """

    name = "idvc"

    data: Pools = (TRAIN, ADAPT)
    by: tuple[str, ...] = ()
    mean_rank: Count | None = None  # by default, all there are
    within_rank: Count = 0
    between_rank: Count = 0

    def fit(self, state: State) -> State:
        subsets = [subset for pool in state.pools(self.data) for subset in self._divided(pool)]
        if len(subsets) < 2:
            return state.noting(f"{self.name} removed nothing: the data makes only one subset")
        means = np.array([subset.moments.mean for subset in subsets])
        _, spread, axes = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)
        directions = [axes[spread > 1e-8 * spread[0]][: self.mean_rank].T]
        if all(subset.scatter.freedom and subset.scatter.speakers > 1 for subset in subsets):
            scatters = [subset.scatter for subset in subsets]
            directions.append(_unsteady([Moments(s.freedom, s.mean, s.within) for s in scatters], self.within_rank))
            directions.append(_unsteady([Moments(s.speakers, s.mean, s.between) for s in scatters], self.between_rank))
        else:
            directions.append(_unsteady([subset.moments for subset in subsets], self.within_rank + self.between_rank))
        unwanted = np.hstack(directions)
        kept = complement(unwanted)
        if not kept.size:
            raise VoxshiftError("it would remove every direction: lower its ranks")
        note = f"{self.name} removed {len(kept) - kept.shape[1]} directions in which {len(subsets)} subsets differ"
        if unwanted.size:
            state = replace(state, removed=state.backend.chain.then(Affine(unwanted, np.zeros(unwanted.shape[1]))))
        return state.extended(Affine(kept, np.zeros(kept.shape[1]))).noting(note)

    def _divided(self, pool: Pool) -> list[Pool]:
        if not self.by:
            return [pool]
        codes, _ = encode(zip(*(pool.embeddings.label(label) for label in self.by), strict=True))
        large = np.flatnonzero(np.bincount(codes) >= _SMALLEST_SUBSET)
        return [VectorPool(pool.embeddings.take(codes == code)) for code in large]


def _unsteady(subsets: Sequence[Moments], rank: int) -> Floats:
    """Unit directions (D, rank) in which the subsets' covariances differ most."""
    if not rank:
        return np.empty((len(subsets[0].mean), 0))
    covariances = np.array([regularised(subset, "auto") for subset in subsets])
    whitener = power(covariances.mean(axis=0), -0.5)
    whitened = whitener @ covariances @ whitener
    directions = np.linalg.solve(whitener, eigen((whitened @ whitened).mean(axis=0))[1][:, :rank])
    return np.asarray(directions / np.linalg.norm(directions, axis=0))
