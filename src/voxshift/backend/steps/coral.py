"""Recolouring the training set to look in-domain: CORAL, CORAL++ and the feature-distribution adaptor."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from voxshift.backend.state import ADAPT, State
from voxshift.backend.step import Step
from voxshift.compute.arrays import Floats
from voxshift.compute.linalg import eigen, power, rebuild
from voxshift.data.settings import Pools, Scale, Share
from voxshift.transforms.chain import Affine
from voxshift.transforms.shrinkage import Shrinkage, regularised


def colouring(source: Floats, target: Floats) -> Floats:
    """A = target^(1/2) source^(-1/2), so that A source A' = target."""
    return power(target, 0.5) @ power(source, -0.5)


@dataclass(frozen=True)
class _Recolour(Step):
    """Moves the training pool by x <- A (x - its mean) + the in-domain mean."""

    needs_train = True

    data: Pools = (ADAPT,)
    shrinkage: Shrinkage = "auto"

    @abstractmethod
    def matrix(self, source: Floats, target: Floats) -> Floats: ...

    def fit(self, state: State) -> State:
        source, target = state.pool().moments, state.pool(self.data).moments
        matrix = self.matrix(regularised(source, self.shrinkage), regularised(target, self.shrinkage))
        return state.moved(Affine.between(source.mean, matrix.T, target.mean)).aligned_with(self.data)


@dataclass(frozen=True)
class Coral(_Recolour):
    """Gives the training set the in-domain mean and covariance (Sun, Feng and Saenko, 2016)."""

    name = "coral"

    weight: Share = 1.0  # of the in-domain covariance in the goal; the rest is the training set's own

    def matrix(self, source: Floats, target: Floats) -> Floats:
        return colouring(source, self.weight * target + (1 - self.weight) * source)


@dataclass(frozen=True)
class CoralPlusPlus(_Recolour):
    """CORAL toward a spectrum in which only the strong in-domain directions stand out (Li, Zhang and Chen, 2022).

    The in-domain eigenvalues become z-scores, floored at `floor`, and `ridge` I is added to both covariances. Z-scores
    have no unit, so here both covariances first get mean variance 1, and the result gets the in-domain scale back.
    This follows a summary of the paper, not the paper itself.
    """

    name = "coral++"

    floor: Scale = 0.5
    ridge: Scale = 0.1

    def matrix(self, source: Floats, target: Floats) -> Floats:
        values, vectors = eigen(target)
        scores = np.maximum((values - values.mean()) / max(values.std(), 1e-9 * values[0]), self.floor)
        ridge, level = max(self.ridge, 1e-9) * np.eye(len(source)), np.trace(source) / len(source)
        matrix = colouring(source / level + ridge, rebuild(scores, vectors) + ridge)
        return np.asarray(matrix * np.sqrt(np.trace(target) / np.trace(matrix @ source @ matrix.T)))


@dataclass(frozen=True)
class FeatureDistribution(_Recolour):
    """Stretches the training set only where in-domain variance is higher (Bousquet and Rouvier, 2019).

    With C_o^(-1/2) C_i C_o^(-1/2) = P E P', A = C_o^(1/2) P max(E, I)^(1/2) P' C_o^(-1/2). This follows a summary of
    the paper, not the paper itself.
    """

    name = "fda"

    def matrix(self, source: Floats, target: Floats) -> Floats:
        whitener = power(source, -0.5)
        ratios, directions = eigen(whitener @ target @ whitener)
        return power(source, 0.5) @ rebuild(np.sqrt(np.maximum(ratios, 1)), directions) @ whitener
