"""Estimating PLDA: a closed form, refined by EM.

Write x = mean + V y + noise, with y ~ N(0, I) of the eigenvoice rank R; R = D is the two-covariance model. In the
diagonal coordinates V is diag(sqrt(psi)), so a speaker with n recordings and mean u has

    cov[y] = 1 / (1 + n psi),    E[y] = n sqrt(psi) u cov[y].

The M-step is V = C A^-1 and within = (S - V C') / N, with A = sum n E[yy'], C = sum n u E[y]' and S the scatter of
all N vectors. Minimum divergence gives between = V mean(E[yy']) V'. The mean stays at that of the speakers' means.
"""

from dataclasses import dataclass, replace

import numpy as np

from voxshift.compute.arrays import Floats, Integers
from voxshift.compute.em import Sums, run_em
from voxshift.data.scatter import SpeakerScatter
from voxshift.scoring.plda import Plda
from voxshift.transforms.shrinkage import shrink

_LEAST_PSI = 1e-3  # EM cannot leave zero


@dataclass
class PldaSums(Sums):
    speakers: float
    spread: Floats  # (R, R) sum of E[yy']
    weighted: Floats  # A
    cross: Floats  # C, in the vectors' own coordinates
    scatter: Floats  # S


@dataclass(frozen=True, eq=False)
class PldaData:
    """What no iteration changes. Speakers with equally many recordings form a group, and share cov[y]."""

    rows: Floats  # (S, D): each speaker's mean less the model's, times the root of the recordings that it stands for
    groups: Integers  # (S,)
    counts: Floats  # (G, 1) recordings of each speaker of a group
    speakers: Floats  # (G,)
    scatter: Floats  # S

    @classmethod
    def of(cls, data: SpeakerScatter, mean: Floats, precision: type = np.float64) -> "PldaData":
        """`precision` is that of the products over speakers."""
        counts, groups = np.unique(data.counts, return_inverse=True)
        rows = (data.means - mean) * np.sqrt(data.weights * data.counts)[:, None]
        speakers = np.bincount(groups, data.weights).astype(float)
        return cls(rows.astype(precision), groups, counts[:, None], speakers, data.residual + rows.T @ rows)


@dataclass(frozen=True, eq=False)
class PldaEstimator:
    model: Plda
    rank: int

    def statistics(self, data: PldaData) -> PldaSums:
        basis, psi, precision = self.model.basis, self.model.psi[: self.rank], data.rows.dtype
        variances, recordings = 1 / (1 + data.counts * psi), data.speakers * data.counts[:, 0]
        projected = data.rows @ basis[:, : self.rank].astype(precision)
        gains = (data.counts * np.sqrt(psi) * variances).astype(precision)
        factors = projected * gains[data.groups]  # E[y], times the roots
        plain = factors * (data.counts**-0.5).astype(precision)[data.groups]
        log_likelihood = (
            recordings.sum() * (2 * np.linalg.slogdet(basis)[1] - len(basis) * np.log(2 * np.pi))
            - np.sum((data.scatter @ basis) * basis)
            + data.speakers @ np.log(variances).sum(axis=1)
            + np.einsum("sr,sr->r", projected, factors) @ np.sqrt(psi)
        ) / 2
        spread = plain.T @ plain + np.diag(data.speakers @ variances)
        weighted, cross = factors.T @ factors + np.diag(recordings @ variances), data.rows.T @ factors
        return PldaSums(log_likelihood, recordings.sum(), data.speakers.sum(), spread, weighted, cross, data.scatter)

    def update(self, total: PldaSums) -> "PldaEstimator":
        loadings = np.linalg.solve(total.weighted, total.cross.T).T
        within = (total.scatter - loadings @ total.cross.T) / total.count
        between = loadings @ total.spread @ loadings.T / total.speakers
        return replace(self, model=self.model.with_covariances(between, (within + within.T) / 2).of_rank(self.rank))


def moment_estimate(data: SpeakerScatter, within_shrinkage: float) -> Plda:
    """The closed form, which is the maximum-likelihood model if all speakers have equally many recordings."""
    model = Plda.of(data.mean, data.between, shrink(data.within, within_shrinkage))
    return replace(model, psi=np.maximum(model.psi - 1 / data.typical_count, _LEAST_PSI))


def train_plda(
    data: SpeakerScatter, within_shrinkage: float, between_shrinkage: float, iterations: int, rank: int | None = None
) -> Plda:
    """PLDA with shrunk covariances. With a rank, only that many eigenvoices are trained and kept."""
    rank = min(rank or data.means.shape[1], data.means.shape[1])
    floor = min(within_shrinkage, 1e-3)
    model = moment_estimate(data, floor).of_rank(rank)
    floored = replace(data, residual=shrink(data.residual, floor))
    # within = S - V C' loses as many digits as speakers outweigh sessions, and shrinkage forgives the rest.
    safe = floor >= 1e-3 and model.psi[0] < 1000 and len(data.counts) > 1000
    shard = PldaData.of(floored, model.mean, np.float32 if safe else np.float64)
    model = run_em(PldaEstimator(model, rank), [shard], iterations)[0].model
    return shrunk(model, within_shrinkage, between_shrinkage).of_rank(rank)


def shrunk(model: Plda, within: float, between: float) -> Plda:
    return model.with_covariances(shrink(model.between, between), shrink(model.within, within))
