"""Heavy-tailed PLDA (Brummer, Silnova, Burget and Stafylakis, 2018).

Each recording's noise has its own scale, with a gamma prior of `freedom` degrees. The D - R directions that hold no
speaker information reveal that scale: in the diagonal coordinates u of the Gaussian model,

    b = (freedom + D - R) / (freedom + |u[R:]|^2),    a = b sqrt(psi) u[:R].

A speaker's a and b are sums over its recordings, l(a, b) = sum(a^2 / (1 + b psi) - log(1 + b psi)) / 2, and the
log-likelihood ratio is l(both) - l(enrolment) - l(test). A noisy recording thus counts as a fraction of one.
"""

from dataclasses import dataclass, replace

import numpy as np

from voxshift.compute.arrays import Array, Floats, Integers, group_sums, namespace
from voxshift.compute.em import run_em
from voxshift.data.scatter import SpeakerScatter
from voxshift.scoring.plda import Plda
from voxshift.scoring.plda_training import PldaData, PldaEstimator, moment_estimate, shrunk
from voxshift.scoring.scorer import Scorer, pooled
from voxshift.transforms.shrinkage import shrink


@dataclass(frozen=True, eq=False)
class HeavyTailedPlda(Scorer):
    gaussian: Plda
    rank: int
    freedom: float

    def evidence(self, vectors: Floats) -> Floats:
        """[b, a] of each vector."""
        coordinates = (vectors - self.gaussian.mean) @ self.gaussian.basis
        voice, rest = coordinates[:, : self.rank], coordinates[:, self.rank :]
        scales = (self.freedom + rest.shape[1]) / (self.freedom + np.vecdot(rest, rest))
        return np.column_stack([scales, scales[:, None] * voice * np.sqrt(self.gaussian.psi[: self.rank])])

    def enrol(self, vectors: Floats, owners: Integers | None = None) -> Floats:
        sums, _ = pooled(self.evidence(vectors), owners)
        precisions = 1 + sums[:, :1] * self.gaussian.psi[: self.rank]
        return np.column_stack([sums, np.sum(sums[:, 1:] ** 2 / precisions - np.log(precisions), axis=1) / 2])

    def test(self, vectors: Floats) -> Floats:
        return self.enrol(vectors)

    def compare(self, enrolled: Array, tests: Array) -> Array:
        def both(column: int) -> Array:
            return enrolled[..., :, None, column] + tests[..., None, :, column]

        xp, scales, scores = namespace(enrolled), both(0), -both(-1)
        for index, psi in enumerate(self.gaussian.psi[: self.rank].tolist()):
            precision = 1 + psi * scales
            scores += (both(1 + index) ** 2 / precision - xp.log(precision)) / 2
        return scores


def train_heavy_tailed(
    vectors: Floats, speakers: Integers, rank: int, freedom: float, iterations: int, within: float, between: float
) -> HeavyTailedPlda:
    """Variational training: Gaussian EM in which each recording is weighted by its b. The last two are shrinkages."""
    vectors, speakers, floor = vectors[speakers >= 0].astype(np.float64), speakers[speakers >= 0], min(within, 1e-3)
    model = moment_estimate(SpeakerScatter.of(vectors, speakers), floor).of_rank(rank)
    for _ in range(iterations):
        scales = HeavyTailedPlda(shrunk(model, within, 0), rank, freedom).evidence(vectors)[:, :1]
        scales /= scales.mean()
        counts = np.bincount(speakers, scales[:, 0]).astype(float)
        means = group_sums(vectors * scales, speakers, len(counts)) / counts[:, None]
        residuals = (vectors - means[speakers]) * np.sqrt(scales)
        data = SpeakerScatter(means, counts, np.ones(len(counts)), shrink(residuals.T @ residuals, floor))
        model = run_em(PldaEstimator(replace(model, mean=data.mean), rank), [PldaData.of(data, data.mean)], 1)[0].model
    return HeavyTailedPlda(shrunk(model, within, between).of_rank(rank), rank, freedom)
