"""Estimating PLDA: a closed form, refined by EM.

Write x = mean + V y + noise, with y ~ N(0, I) of the eigenvoice rank R; R = D is the two-covariance model. In the
diagonal coordinates V is diag(sqrt(psi)), so a speaker with n recordings and mean u has

    cov[y] = 1 / (1 + n psi),    E[y] = n sqrt(psi) u cov[y].

The M-step is V = C A^-1 and within = (S - V C') / N, with A = sum n E[yy'], C = sum n u E[y]' and S the scatter of
all N vectors. Minimum divergence gives between = V mean(E[yy']) V'. The mean stays at that of the speakers' means.
"""

from dataclasses import dataclass, replace

import numpy as np

from voxshift.compute.arrays import Floats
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
class PldaEstimator:
    model: Plda
    rank: int
    precision: type = np.float64  # of the products over speakers

    def statistics(self, data: SpeakerScatter) -> PldaSums:
        basis, psi, counts = self.model.basis, self.model.psi[: self.rank], data.counts[:, None]
        roots = np.sqrt(data.weights * data.counts)[:, None]
        variances, rows = 1 / (1 + counts * psi), (data.means - self.model.mean) * roots
        means: Floats = rows.astype(self.precision, copy=False)
        projected = means @ basis[:, : self.rank].astype(self.precision)
        factors = projected * (counts * np.sqrt(psi) * variances).astype(self.precision)  # E[y], times the roots
        plain = factors * (counts**-0.5).astype(self.precision)
        scatter = data.residual + data.speakers_around(self.model.mean)
        log_likelihood = (
            2 * data.recordings * np.linalg.slogdet(basis)[1]
            - np.sum((scatter @ basis) * basis)
            + data.weights @ np.log(variances).sum(axis=1)
            + np.einsum("sr,sr->r", projected, factors) @ np.sqrt(psi)
            - data.recordings * len(basis) * np.log(2 * np.pi)
        ) / 2
        spread = plain.T @ plain + np.diag(data.weights @ variances)
        weighted = factors.T @ factors + np.diag((data.weights * data.counts) @ variances)
        return PldaSums(log_likelihood, data.recordings, data.speakers, spread, weighted, means.T @ factors, scatter)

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
    model = run_em(PldaEstimator(model, rank, np.float32 if safe else np.float64), [floored], iterations)[0].model
    return shrunk(model, within_shrinkage, between_shrinkage).of_rank(rank)


def shrunk(model: Plda, within: float, between: float) -> Plda:
    return model.with_covariances(shrink(model.between, between), shrink(model.within, within))
