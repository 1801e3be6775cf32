"""Interpolation with an in-domain PLDA."""

from dataclasses import dataclass

from voxshift.backend.pool import speaker_scatter
from voxshift.backend.shrinkage import intensities
from voxshift.backend.state import ADAPT, State
from voxshift.backend.step import Phase, Step
from voxshift.backend.steps.coral_plus import gain, recoloured
from voxshift.compute.arrays import Floats
from voxshift.data.settings import Pools, Share
from voxshift.scoring.plda_training import train_plda
from voxshift.transforms.shrinkage import Shrinkage


@dataclass(frozen=True)
class Interpolate(Step):
    """Phi <- weight * Phi_in + (1 - weight) * Phi_other, for the between and within covariances.

    Phi_in is from a PLDA of the labelled or clustered in-domain data. Phi_other is the model's own: the interpolated
    PLDA of Garcia-Romero and McCree (2014), or LIP. With `coral` it is first recoloured, which is CIP; with
    `regularised` it is raised to at least Phi_in in every direction, which gives LIP-reg and CIP-reg (Wang, Okabe,
    Lee and Koshinaka, 2020). `weight` is always the in-domain share. The mean is replaced.
    """

    name = "interpolate"
    phase = Phase.REFINE
    needs_labels = ("speaker",)

    data: Pools = (ADAPT,)
    weight: Share = 0.5
    coral: bool = False
    regularised: bool = False
    shrinkage: Shrinkage = "auto"  # of the in-domain model

    def fit(self, state: State) -> State:
        model, pool = state.plda, state.pool(self.data)
        chosen = intensities(pool, self.shrinkage, self.shrinkage)
        inside = train_plda(speaker_scatter(pool), chosen.within, chosen.between, iterations=5)
        between, within = (
            recoloured(model, pool.moments, self.shrinkage) if self.coral else (model.between, model.within)
        )
        between, within = self._blend(inside.between, between), self._blend(inside.within, within)
        return state.scored_by(model.with_covariances(between, within, pool.moments.mean))

    def _blend(self, inside: Floats, other: Floats) -> Floats:
        if self.regularised:
            other = other + gain(inside, other)
        return self.weight * inside + (1 - self.weight) * other
