"""Kaldi's unsupervised adaptation of PLDA."""

from dataclasses import dataclass

from voxshift.backend.state import ADAPT, State
from voxshift.backend.step import Phase, Step
from voxshift.compute.linalg import excess
from voxshift.data.settings import Pools, Scale
from voxshift.transforms.shrinkage import Shrinkage, regularised


@dataclass(frozen=True)
class KaldiAdaptation(Step):
    """Shares out the in-domain variance that the model does not explain, as `ivector-adapt-plda` does.

    With d the difference of the means, C = in-domain covariance + mean_scale d d'. The excess of C over the model's
    total covariance is added to its two covariances, and the mean is replaced. The defaults are Kaldi's.
    """

    name = "kaldi-adapt"
    phase = Phase.REFINE

    data: Pools = (ADAPT,)
    within_scale: Scale = 0.3
    between_scale: Scale = 0.7
    mean_scale: Scale = 1.0
    shrinkage: Shrinkage = 0.0

    def fit(self, state: State) -> State:
        model, moments = state.plda, state.pool(self.data).moments
        drift = moments.around(model.mean) - moments.covariance
        extra = excess(regularised(moments, self.shrinkage) + self.mean_scale * drift, model.total)
        between, within = model.between + self.between_scale * extra, model.within + self.within_scale * extra
        return state.scored_by(model.with_covariances(between, within, moments.mean))
