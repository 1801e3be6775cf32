"""Training joint factor analysis, one matrix at a time: V, then U, then D. The model is in `scoring.jfa`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from voxshift.backend.pool import VectorPool
from voxshift.backend.state import State
from voxshift.backend.step import Phase, Step
from voxshift.compute.arrays import Floats, Integers, blocks
from voxshift.compute.em import Sums, run_em
from voxshift.compute.linalg import eigen
from voxshift.compute.parallel import each
from voxshift.data import Stats
from voxshift.data.labels import encode
from voxshift.data.settings import Count, Positive, Relevance, Scale
from voxshift.errors import VoxshiftError
from voxshift.gmm.factors import FactorModel, principal_start
from voxshift.scoring.jfa import Jfa, by_owner, summed

_SHARD = 256


@dataclass(frozen=True)
class TrainJfa(Step):
    """Eigenvoices, by EM with minimum divergence on each speaker's summed statistics. D starts as relevance MAP."""

    name = "jfa"
    phase = Phase.SCORER
    reads = "statistics"
    needs_labels = ("speaker",)

    rank: Positive = 300  # at most one for every two speakers
    iterations: Positive = 5
    relevance: Relevance = 16.0
    enrolment: Literal["gauss-seidel", "exact"] = "gauss-seidel"
    sweeps: Positive = 1

    def fit(self, state: State) -> State:
        pool = VectorPool(state.pool(self.data).embeddings)
        vectors = pool.embeddings.vectors
        parts = each(
            lambda own: summed(Stats.of_vectors(vectors[own[0]], state.gaussians), own[1]), by_owner(pool.speakers)
        )
        speakers = Stats.join(list(parts))
        rank = max(1, min(self.rank, len(speakers) // 2))
        voices = _trained(speakers, rank, self.iterations, state.rng(), "Training eigenvoices")
        residual = np.full(speakers.offsets.shape[1:], self.relevance**-0.5, np.float32)
        model = Jfa(voices, residual, sweeps=self.sweeps * (self.enrolment != "exact"))
        return state.scored_by(model).noting(f"{rank} eigenvoices from {len(speakers):,} speakers")


@dataclass(frozen=True)
class _RefineJfa(Step):
    phase = Phase.REFINE
    follows = ("jfa",)
    reads = "statistics"

    iterations: Positive = 3

    def model(self, state: State) -> Jfa:
        assert isinstance(state.backend.scorer, Jfa)
        return state.backend.scorer


@dataclass(frozen=True)
class Eigenchannels(_RefineJfa):
    """Trains eigenchannels, and stacks them beside those that the model has.

    They model what is left of each recording around its speaker's offset, which is estimated from all of `data`.
    `stacked` trains a subspace for each value of the label `condition`; `pooled` trains one, of the same total rank,
    on all. `reduce` then keeps the strongest directions of the whole stack, by SVD. Only speakers with several
    recordings count, so unlabelled data adds nothing.
    """

    name = "eigenchannels"

    condition: str = "channel"
    rank: Positive | None = None  # for each condition; by default its recordings / 400, and at least 3
    ranks: Mapping[str, Count] = field(default_factory=dict)  # for the conditions that differ from it
    combine: Literal["stacked", "pooled"] = "stacked"
    reduce: Positive | None = None

    def fit(self, state: State) -> State:
        model, pool = self.model(state), VectorPool(state.pool(self.data).embeddings)
        sizes = np.append(np.bincount(pool.speakers[pool.speakers >= 0]), 0)
        speakers = np.where(sizes[pool.speakers] > 1, pool.speakers, -1)
        if np.count_nonzero(speakers >= 0) < 3:
            return state.noting(f"no eigenchannels from {' or '.join(self.data)}: they need speaker labels")

        def around_speaker(block: tuple[Integers, Integers]) -> Stats:
            stats = model.stats(pool.embeddings.vectors[block[0]])
            return stats.less(np.add(*model.gauss_seidel(stats, block[1], 1))[block[1]])

        owned = by_owner(speakers)
        sessions = Stats.join(list(each(around_speaker, owned)))
        labels = pool.embeddings.label(self.condition)[np.concatenate([rows for rows, _ in owned])]
        codes, names = encode(np.where(labels == "", self.data[0], labels))
        groups = {
            name: (codes == code, self.ranks.get(name, self.rank or max(3, round(np.sum(codes == code) / 400))))
            for code, name in enumerate(names)
        }
        groups = {name: (rows, min(rank, rows.sum() // 3)) for name, (rows, rank) in groups.items()}
        groups = {name: own for name, own in groups.items() if own[1]}
        if groups and self.combine == "pooled":
            groups = {
                "pooled": (np.any([rows for rows, _ in groups.values()], axis=0), sum(r for _, r in groups.values()))
            }
        parts, stacked = [model.channels.loadings] if model.channels else [], list(model.stacked)
        for name, (rows, rank) in groups.items():
            parts.append(
                _trained(sessions.take(rows), rank, self.iterations, state.rng(), "Training eigenchannels").loadings
            )
            stacked.append((name if name not in dict(stacked) else f"{name} ({self.data[0]})", int(rank)))
        if not parts:
            raise VoxshiftError("no condition has both a rank and three recordings")
        loadings = np.concatenate(parts, axis=2)
        if self.reduce and self.reduce < loadings.shape[2]:
            flat = loadings.reshape(-1, loadings.shape[2]).astype(float)
            loadings, stacked = loadings @ eigen(flat.T @ flat)[1][:, : self.reduce], [("reduced", self.reduce)]
        model = replace(model, channels=FactorModel(loadings.astype(np.float32)), stacked=tuple(stacked))
        return state.scored_by(model).noting("eigenchannels: " + ", ".join(f"{rank} {name}" for name, rank in stacked))


@dataclass(frozen=True)
class TrainResidual(_RefineJfa):
    """Trains the diagonal matrix D by EM with minimum divergence, on what V and U leave of each speaker.

    Speakers that V was trained on leave too little, so give it others where there are enough. `prior` is the weight, in
    speakers, of the present D, which keeps it from vanishing.
    """

    name = "jfa-residual"
    needs_labels = ("speaker",)

    prior: Scale = 200.0

    def fit(self, state: State) -> State:
        model, pool = self.model(state), VectorPool(state.pool(self.data).embeddings)

        def left(block: tuple[Integers, Integers]) -> Stats:
            stats, owners = model.stats(pool.embeddings.vectors[block[0]]), block[1]
            voice, rest = model.gauss_seidel(stats, owners, 1)
            return summed(model.without_channel(stats, (voice + rest)[owners]), owners).less(voice)

        shards = list(each(left, by_owner(pool.speakers)))
        found, speakers = run_em(Diagonal(model.residual), shards, self.iterations)[0].loadings, sum(map(len, shards))
        squares = (speakers * found**2 + self.prior * model.residual**2) / (speakers + self.prior)
        return state.scored_by(replace(model, residual=np.sqrt(np.maximum(squares, 1e-8)).astype(np.float32)))


def _trained(stats: Stats, rank: int, iterations: int, rng: np.random.Generator, label: str) -> FactorModel:
    shards = [stats.take(rows) for rows in blocks(len(stats), min(_SHARD, -(-len(stats) // 2)))]
    return run_em(principal_start(shards, rank, rng), shards, iterations, label)[0]


@dataclass
class DiagonalSums(Sums):
    spread: Floats  # sum of E[z^2]
    weighted: Floats  # sum of n E[z^2]
    cross: Floats  # sum of f E[z]


@dataclass(frozen=True, eq=False)
class Diagonal:
    """Factor analysis with one factor for each coordinate."""

    loadings: Floats

    def statistics(self, stats: Stats) -> DiagonalSums:
        counts = stats.counts[:, :, None]
        variances = 1 / (1 + counts * self.loadings**2)
        means = variances * self.loadings * stats.offsets
        squares, cross = variances + means**2, (stats.offsets * means).sum(axis=0)
        fit = (np.sum(cross * self.loadings, dtype=float) + np.log(variances).sum(dtype=float)) / 2
        return DiagonalSums(fit, len(stats), squares.sum(axis=0), (counts * squares).sum(axis=0), cross)

    def update(self, total: DiagonalSums) -> "Diagonal":
        found = total.cross / np.maximum(total.weighted, 1e-6) * np.sqrt(total.spread / total.count)
        return Diagonal(found.astype(np.float32))
