"""CORAL+."""

from dataclasses import dataclass

from voxshift.backend.state import ADAPT, State
from voxshift.backend.step import Phase, Step
from voxshift.backend.steps.coral import colouring
from voxshift.compute.arrays import Floats
from voxshift.compute.linalg import excess
from voxshift.data.scatter import Moments
from voxshift.data.settings import Pools, Share
from voxshift.scoring.plda import Plda
from voxshift.transforms.shrinkage import Shrinkage, regularised, shrink


def recoloured(model: Plda, target: Moments, shrinkage: Shrinkage) -> tuple[Floats, Floats]:
    """The model's between and within covariances after CORAL toward the target."""
    matrix = colouring(model.total, regularised(target, shrinkage))
    return matrix @ model.between @ matrix.T, matrix @ model.within @ matrix.T


def gain(matrix: Floats, reference: Floats) -> Floats:
    """`excess`, also over a reference of low rank."""
    return excess(matrix, shrink(reference, 0))


@dataclass(frozen=True)
class CoralPlus(Step):
    """Adds to each covariance a share of the variance that CORAL would add (Lee, Wang and Koshinaka, 2019).

    Phi <- Phi + weight * excess(A Phi A' over Phi), where A recolours the model's total covariance into the in-domain
    one. No variance is ever removed. The mean is replaced.
    """

    name = "coral+"
    phase = Phase.REFINE

    data: Pools = (ADAPT,)
    between_weight: Share = 0.8
    within_weight: Share = 0.8
    shrinkage: Shrinkage = "auto"

    def fit(self, state: State) -> State:
        model, target = state.plda, state.pool(self.data).moments
        between, within = recoloured(model, target, self.shrinkage)
        between = model.between + self.between_weight * gain(between, model.between)
        within = model.within + self.within_weight * gain(within, model.within)
        return state.scored_by(model.with_covariances(between, within, target.mean))
