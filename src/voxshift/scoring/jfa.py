"""Joint factor analysis (Kenny, Ouellet, Dehak, Gupta and Dumouchel, 2008), in the UBM's whitened coordinates.

A recording's means are the UBM's plus V y + D z + U x. y and z belong to the speaker, x to the recording, and all are
standard normal. Enrolment finds their joint posterior mean. The score is linear (Glembek and others, 2009): the
speaker's offset V y + D z times the test's statistics less their channel part, for a frame on average.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from voxshift.compute.arrays import Floats, Integers, blocks, group_sums
from voxshift.compute.parallel import each
from voxshift.data import Stats
from voxshift.gmm.factors import FactorModel
from voxshift.scoring.scorer import Scorer
from voxshift.scoring.supervectors import per_frame

_BLOCK = 128


def summed(stats: Stats, owners: Integers) -> Stats:
    count = int(owners.max()) + 1
    return Stats(group_sums(stats.counts, owners, count), group_sums(stats.offsets, owners, count))


def by_owner(owners: Integers) -> list[tuple[Integers, Integers]]:
    """Blocks of whole owners, in order: their rows, and each row's owner counted from the block's first."""
    order = np.argsort(owners, kind="stable")
    order = order[owners[order] >= 0]
    edges = np.unique(np.searchsorted(owners[order], owners[order[::_BLOCK]]))
    return [(rows, np.unique(owners[rows], return_inverse=True)[1]) for rows in np.split(order, edges[1:])]


@dataclass(frozen=True, eq=False)
class Jfa(Scorer):
    voices: FactorModel  # V
    residual: Floats  # (C, F): the diagonal of D
    channels: FactorModel | None = None  # U
    stacked: tuple[tuple[str, int], ...] = ()  # the name and rank of each part of U
    sweeps: int = 1  # of Gauss-Seidel at enrolment; 0 solves exactly

    def stats(self, vectors: Floats) -> Stats:
        return Stats.of_vectors(vectors, len(self.residual))

    @cached_property
    def _both(self) -> FactorModel:
        assert self.channels is not None
        return FactorModel(np.concatenate([self.channels.loadings, self.voices.loadings], axis=2))

    def without_channel(self, stats: Stats, speaker: Floats | None = None) -> Stats:
        """The statistics less U x, with x estimated around the speaker's offsets.

        If those are unknown, x is estimated together with a y of the recording's own. Estimating it around the UBM, as
        is usual, lets U take much of a short recording's speaker as well.
        """
        if self.channels is None:
            return stats
        if speaker is None:
            return stats.less(self.channels.shifts(self._both.factors(stats)[:, : self.channels.rank]))
        return stats.less(self.channels.shifts(self.channels.factors(stats.less(speaker))))

    def gauss_seidel(self, stats: Stats, owners: Integers, sweeps: int) -> tuple[Floats, Floats]:
        """V y and D z of each owner (S, C, F). A sweep solves for x, y and z in turn, each given the others."""
        rest: Floats = np.zeros((int(owners.max()) + 1, *self.residual.shape), np.float32)
        voice = rest
        for sweep in range(sweeps):
            clean = summed(self.without_channel(stats, (voice + rest)[owners] if sweep else None), owners)
            voice = self.voices.shifts(self.voices.factors(clean.less(rest) if sweep else clean))
            rest = clean.less(voice).offsets / (clean.counts[:, :, None] + self.residual**-2)
        return voice, rest

    def exact(self, stats: Stats) -> Floats:
        """V y + D z of one speaker. z is eliminated, which leaves one system in y and every recording's x."""
        voices = self.voices.loadings.reshape(-1, self.voices.rank)
        channels = self.channels.loadings.reshape(-1, self.channels.rank) if self.channels else voices[:, :0]
        counts, offsets = np.repeat(stats.counts, self.residual.shape[1], axis=1), stats.supervectors
        variance = 1 / (counts.sum(axis=0) + self.residual.ravel() ** -2)  # of D z, given the rest
        coupled = np.hstack([counts.sum(axis=0)[:, None] * voices, *(own[:, None] * channels for own in counts)])
        precision = np.eye(coupled.shape[1]) - (coupled.T * variance) @ coupled
        precision[: self.voices.rank] += voices.T @ coupled
        for index, own in enumerate(counts):
            part = slice(
                self.voices.rank + index * channels.shape[1], self.voices.rank + (index + 1) * channels.shape[1]
            )
            precision[part, part] += (channels.T * own) @ channels
            precision[part, : self.voices.rank] = precision[: self.voices.rank, part].T
        linear = np.concatenate([offsets.sum(axis=0) @ voices, *(offsets @ channels)])
        factors = np.linalg.solve(precision, linear - (variance * offsets.sum(axis=0)) @ coupled).astype(np.float32)
        return np.asarray(voices @ factors[: self.voices.rank] + variance * (offsets.sum(axis=0) - coupled @ factors))

    def enrol(self, vectors: Floats, owners: Integers | None = None) -> Floats:
        def of_block(block: tuple[Integers, Integers]) -> Floats:
            stats, own = self.stats(vectors[block[0]]), block[1]
            if not self.sweeps:
                return np.array([self.exact(stats.take(own == owner)) for owner in range(int(own.max()) + 1)])
            return np.add(*self.gauss_seidel(stats, own, self.sweeps)).reshape(-1, self.residual.size)

        return np.concatenate(list(each(of_block, by_owner(np.arange(len(vectors)) if owners is None else owners))))

    def test(self, vectors: Floats) -> Floats:
        def of_block(rows: slice) -> Floats:
            stats = self.stats(vectors[rows])
            return per_frame(self.without_channel(stats).supervectors, stats)

        return np.concatenate(list(each(of_block, blocks(len(vectors), _BLOCK))))

    def subspaces(self) -> dict[str, tuple[Floats, Floats]]:
        """Each stacked part of U as its singular values and orthonormal basis (C F, rank)."""
        if self.channels is None:
            return {}
        edges = np.cumsum([rank for _, rank in self.stacked])[:-1]
        parts = np.split(self.channels.loadings.reshape(-1, self.channels.rank), edges, axis=1)
        decomposed = [np.linalg.svd(part, full_matrices=False) for part in parts]
        return {name: (own.S, own.U) for (name, _), own in zip(self.stacked, decomposed, strict=True)}
