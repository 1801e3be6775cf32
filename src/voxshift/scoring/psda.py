"""Probabilistic spherical discriminant analysis (Brummer and others, 2022).

On the unit sphere, a speaker is z ~ vMF(mean, between) and a recording is vMF(z, within). With c the logarithm of the
von Mises-Fisher normaliser, p = between * mean, and e and t the sums of the enrolment and test vectors times `within`,

    LLR = c(|p + e|) + c(|p + t|) - c(|p + e + t|) - c(|p|).
"""

import math
from dataclasses import dataclass

import numpy as np

from voxshift.compute.arrays import Array, Floats, Integers, namespace
from voxshift.compute.em import Sums
from voxshift.data.scatter import SpeakerScatter
from voxshift.scoring.cosine import Cosine
from voxshift.scoring.scorer import Scorer, pooled

FEWEST_DIMENSIONS = 8


def log_normaliser(concentration: Array, dimension: int) -> Array:
    """log(k^v / I_v(k)), with v = D/2 - 1, by Debye's uniform expansion. Its error is under 3e-4 from D = 8."""
    xp, order = namespace(concentration), dimension / 2 - 1
    radius = xp.sqrt(order**2 + concentration**2)
    q = (order / radius) ** 2
    third = (30375 + q * (-369603 + q * (765765 - 425425 * q))) / 414720
    series = ((3 - 5 * q) / 24 + ((81 + q * (-462 + 385 * q)) / 1152 + third / radius) / radius) / radius
    return order * xp.log(order + radius) - radius + xp.log(2 * math.pi * radius) / 2 - xp.log1p(series)


def _mean_length(concentration: Floats, dimension: int) -> Floats:
    """|E[x]| = I_(v+1) / I_v."""
    ratio = log_normaliser(concentration, dimension) - log_normaliser(concentration, dimension + 2)
    return np.asarray(concentration * np.exp(ratio))


def _concentration(mean_length: float, dimension: int) -> float:
    from scipy.optimize import brentq

    goal = min(max(mean_length, 1e-9), 1 - 1e-5)
    return math.exp(brentq(lambda log: _mean_length(np.exp([log]), dimension)[0] - goal, -30, 20))


@dataclass
class PsdaSums(Sums):
    speakers: float
    voices: Floats  # sum of E[z]
    agreement: float  # sum of x'E[z]


@dataclass(frozen=True, eq=False)
class Psda(Scorer):
    prior: Floats  # between * mean
    within: float

    def _log_normaliser(self, natural: Floats) -> Floats:
        return np.asarray(log_normaliser(np.linalg.norm(np.atleast_2d(natural), axis=1), len(self.prior)))

    def enrol(self, vectors: Floats, owners: Integers | None = None) -> Floats:
        natural = self.prior + self.within * pooled(Cosine().test(vectors), owners)[0]
        own = self._log_normaliser(natural) - self._log_normaliser(self.prior)
        return np.column_stack([2 * natural, np.vecdot(natural, natural), np.ones(len(natural)), own])

    def test(self, vectors: Floats) -> Floats:
        scaled = self.within * Cosine().test(vectors)
        own = self._log_normaliser(self.prior + scaled)
        return np.column_stack([scaled, np.ones(len(scaled)), np.vecdot(scaled, scaled), own])

    def compare(self, enrolled: Array, tests: Array) -> Array:
        lengths = namespace(enrolled).abs(enrolled[..., :-1] @ tests[..., :-1].mT) ** 0.5
        return enrolled[..., :, None, -1] + tests[..., None, :, -1] - log_normaliser(lengths, len(self.prior))

    def statistics(self, data: SpeakerScatter) -> PsdaSums:
        """`data` is the scatter of unit vectors."""
        sums = data.means * data.counts[:, None]
        natural = self.prior + self.within * sums
        lengths = np.maximum(np.linalg.norm(natural, axis=1), 1e-12)
        voices = natural * (_mean_length(lengths, len(self.prior)) / lengths)[:, None]
        fit = data.recordings * log_normaliser(np.array([self.within]), len(self.prior))[0]
        fit += np.sum(self._log_normaliser(self.prior) - self._log_normaliser(natural))
        return PsdaSums(fit, data.recordings, len(sums), voices.sum(axis=0), float(np.sum(sums * voices)))

    def update(self, total: PsdaSums) -> "Psda":
        size, length = len(self.prior), max(float(np.linalg.norm(total.voices)), 1e-12)
        between = _concentration(length / total.speakers, size)
        return Psda(between * total.voices / length, _concentration(total.agreement / total.count, size))
