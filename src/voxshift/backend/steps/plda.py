"""Gaussian PLDA."""

from dataclasses import dataclass, replace

from voxshift.backend.pool import speaker_scatter
from voxshift.backend.shrinkage import intensities
from voxshift.backend.state import State
from voxshift.backend.step import Phase, Step
from voxshift.data.settings import Count, Positive
from voxshift.scoring.plda_training import train_plda
from voxshift.transforms.shrinkage import Shrinkage


@dataclass(frozen=True)
class TrainPlda(Step):
    """Two-covariance PLDA or, with a rank, GPLDA with that many eigenvoices and a full residual covariance.

    The equations are in `scoring.plda` and `scoring.plda_training`.
    """

    name = "plda"
    phase = Phase.SCORER
    needs_labels = ("speaker",)

    rank: Positive | None = None
    iterations: Count = 5
    within_shrinkage: Shrinkage = "auto"
    between_shrinkage: Shrinkage = "auto"
    rescale: bool = True  # Kaldi's length normalisation in the model's own metric

    def fit(self, state: State) -> State:
        pool = state.pool(self.data)
        scatter, chosen = speaker_scatter(pool), intensities(pool, self.within_shrinkage, self.between_shrinkage)
        model = train_plda(scatter, chosen.within, chosen.between, self.iterations, self.rank)
        note = f"PLDA from {scatter.speakers:,.0f} speakers, with {chosen}"
        return state.scored_by(replace(model, rescale=self.rescale)).noting(note)
