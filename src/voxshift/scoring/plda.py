"""Gaussian PLDA, stored diagonalised.

A speaker's mean is drawn from N(mean, between), and its recordings from N(speaker's mean, within). In the coordinates
u = (x - mean) @ basis, within is the identity and between is diag(psi). After n recordings with mean e, the same
speaker's next one is N(g e, 1 + g / n) in each coordinate, with g = n psi / (1 + n psi), and a stranger's is
N(0, 1 + psi). The log ratio of the two densities at a test vector t is linear in [t, t^2, 1], so scoring is a product.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from voxshift.compute.arrays import Floats, Integers
from voxshift.compute.linalg import diagonalise, eigen, rebuild
from voxshift.scoring.scorer import Scorer, pooled

_CONDITIONS = 3
_SPEAKER_SHARE = 0.75  # between- over within-speaker variance, above which an axis tells of the voice too


@dataclass(frozen=True, eq=False)
class Plda(Scorer):
    mean: Floats  # (D,)
    basis: Floats  # (D, D)
    psi: Floats  # (D,) largest first; zero beyond the eigenvoice rank
    rescale: bool = False  # first scale u to the length that the model expects of it, as Kaldi does

    @classmethod
    def of(cls, mean: Floats, between: Floats, within: Floats, *, rescale: bool = False) -> "Plda":
        psi, basis = diagonalise(between, within)
        return cls(mean, basis, np.maximum(psi, 0), rescale)

    @cached_property
    def axes(self) -> Floats:
        """The inverse map: x = mean + u @ axes.T."""
        return np.linalg.inv(self.basis).T

    @property
    def within(self) -> Floats:
        return self.axes @ self.axes.T

    @property
    def between(self) -> Floats:
        return rebuild(self.psi, self.axes)

    @property
    def total(self) -> Floats:
        return rebuild(1 + self.psi, self.axes)

    def with_covariances(self, between: Floats, within: Floats, mean: Floats | None = None) -> "Plda":
        return Plda.of(self.mean if mean is None else mean, between, within, rescale=self.rescale)

    def of_rank(self, rank: int) -> "Plda":
        """The model with only its `rank` strongest eigenvoices."""
        return replace(self, psi=np.where(np.arange(len(self.psi)) < rank, self.psi, 0))

    def _coordinates(self, means: Floats, counts: Floats | float) -> tuple[Floats, Floats]:
        """u and psi, in the directions where speakers differ: the others cancel from the ratio."""
        coordinates, rank = (means - self.mean) @ self.basis, max(np.count_nonzero(self.psi), 1)
        if self.rescale:
            squares = np.mean(coordinates**2 / (self.psi + 1 / counts), axis=1, keepdims=True)
            coordinates /= np.sqrt(np.maximum(squares, 1e-30))
        return coordinates[:, :rank], self.psi[:rank]

    def enrol(self, vectors: Floats, owners: Integers | None = None) -> Floats:
        sums, counts = pooled(vectors, owners)
        coordinates, psi = self._coordinates(sums / counts, counts)
        distinct, which = np.unique(counts[:, 0], return_inverse=True)
        gain = distinct[:, None] * psi / (1 + distinct[:, None] * psi)
        variance = 1 + gain / distinct[:, None]
        expected = gain[which] * coordinates
        linear = expected / variance[which]
        constant = np.log((1 + psi) / variance).sum(axis=1)[which] - np.vecdot(expected, linear)
        return np.column_stack([linear, (1 / (1 + psi) - 1 / variance)[which] / 2, constant / 2])

    def test(self, vectors: Floats) -> Floats:
        coordinates, _ = self._coordinates(vectors, 1.0)
        return np.column_stack([coordinates, coordinates**2, np.ones(len(vectors))])

    def conditions(self, vectors: Floats) -> Floats:
        """Coordinates on the few axes along which one speaker's recordings differ most: channel, or words."""
        return np.asarray((vectors - self.mean) @ self._nuisance)

    @cached_property
    def _nuisance(self) -> Floats:
        """The leading axes of `within`, scaled by their lead over the rest, so that a tie gives no arbitrary axis."""
        variances, axes = eigen(self.within)
        lead = (variances[:_CONDITIONS] - variances[: _CONDITIONS + 1][-1]) / variances[0]
        axes = axes[:, :_CONDITIONS]
        voiced = np.diag(axes.T @ self.between @ axes) > _SPEAKER_SHARE * variances[:_CONDITIONS]
        return np.asarray(axes * np.sqrt(np.where(voiced | (lead < 1e-6), 0, lead)))

    def sample(self, counts: Integers, rng: np.random.Generator) -> tuple[Floats, Integers]:
        """Vectors of new speakers with these numbers of recordings, and each vector's speaker."""
        speakers = np.repeat(np.arange(len(counts)), counts)
        voices = rng.standard_normal((len(counts), len(self.psi))) * np.sqrt(self.psi)
        return self.mean + (voices[speakers] + rng.standard_normal(voices[speakers].shape)) @ self.axes.T, speakers
