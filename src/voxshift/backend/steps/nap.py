"""GMM supervectors with nuisance attribute projection."""

from dataclasses import dataclass, replace

import numpy as np

from voxshift.backend.pool import VectorPool
from voxshift.backend.state import State
from voxshift.backend.step import Phase, Step
from voxshift.compute.arrays import Floats, blocks, group_sums
from voxshift.compute.linalg import leading_axes
from voxshift.data.settings import Count, Relevance
from voxshift.scoring.supervectors import GmmNap

_PASSES = 4


@dataclass(frozen=True)
class ScoreByKernel(Step):
    """Scores MAP supervectors by the geometric-mean kernel. See `scoring.supervectors`."""

    name = "gmm-kernel"
    phase = Phase.SCORER
    reads = "statistics"

    data: tuple[()] = ()
    relevance: Relevance = 4.0
    cosine: bool = True

    def fit(self, state: State) -> State:
        nothing = np.empty((len(state.origin) - state.gaussians, 0), np.float32)
        return state.scored_by(GmmNap(state.gaussians, self.relevance, self.cosine, nothing))


@dataclass(frozen=True)
class Nap(Step):
    """Projects leading directions of variation out of the supervectors (Aronowitz and Barkan, 2013).

    Within-speaker directions are plain NAP. Adding between-speaker ones is two-wire NAP. Directions of the total
    covariance are the common speaker subspace, which needs no labels; without labels, only those are removed. Each
    set is found in what the earlier ones left, by subspace iteration, so no supervector-sized square matrix is formed.
    """

    name = "nap"
    phase = Phase.REFINE
    follows = ("gmm-kernel",)
    reads = "statistics"

    within: Count = 50
    between: Count = 0
    total: Count = 0

    def fit(self, state: State) -> State:
        model, pool, rng = state.backend.scorer, VectorPool(state.pool(self.data).embeddings), state.rng()
        assert isinstance(model, GmmNap)
        vectors, speakers = pool.embeddings.vectors, pool.speakers
        rows = np.concatenate([model.supervectors(vectors[some]) for some in blocks(len(vectors), 512)])
        known, removed = speakers >= 0, [model.nuisance]

        def remove(centred: Floats, rank: int, freedom: int) -> None:
            if (rank := min(rank, freedom // 2)) > 0:
                for axes in removed[1:]:
                    centred = centred - centred @ axes @ axes.T
                _, axes = leading_axes(lambda basis: centred.T @ (centred @ basis), rows.shape[1], rank, _PASSES, rng)
                removed.append(axes.astype(np.float32))

        if known.any():
            counts = np.bincount(speakers[known])
            means = group_sums(rows[known], speakers[known], len(counts)) / counts[:, None].astype(np.float32)
            remove(rows[known] - means[speakers[known]], self.within, int(counts.sum()) - len(counts))
            remove(means - means.mean(axis=0), self.between, len(counts) - 1)
        remove(rows - rows.mean(axis=0), self.total, len(rows) - 1)
        nuisance = np.linalg.qr(np.hstack(removed))[0]
        note = (
            f"NAP removed {nuisance.shape[1] - model.nuisance.shape[1]} directions found in {' and '.join(self.data)}"
        )
        return state.scored_by(replace(model, nuisance=nuisance)).noting(note)
