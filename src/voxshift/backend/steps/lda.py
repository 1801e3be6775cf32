"""Linear discriminant analysis."""

from dataclasses import dataclass

from voxshift.backend.pool import speaker_scatter
from voxshift.backend.shrinkage import intensities
from voxshift.backend.state import State
from voxshift.backend.step import Step
from voxshift.compute.linalg import diagonalise
from voxshift.data.settings import Positive
from voxshift.transforms.chain import Affine
from voxshift.transforms.shrinkage import Shrinkage, shrink


@dataclass(frozen=True)
class Lda(Step):
    """Centres, and keeps the directions with the highest ratio of between- to within-speaker variance.

    S speakers span S - 1 directions, so no more are kept. The shrunk within-speaker covariance becomes the identity.
    """

    name = "lda"
    needs_labels = ("speaker",)

    dimension: Positive = 150
    shrinkage: Shrinkage = "auto"

    def fit(self, state: State) -> State:
        pool = state.pool(self.data)
        scatter, chosen = speaker_scatter(pool), intensities(pool, self.shrinkage, between=0.0)
        _, basis = diagonalise(scatter.between, shrink(scatter.within, chosen.within))
        kept = basis[:, : min(self.dimension, round(scatter.speakers) - 1)]
        note = f"LDA to {kept.shape[1]} dimensions, with shrinkage {chosen.within:.2g} ({chosen.basis})"
        return state.extended(Affine.between(pool.moments.mean, kept)).noting(note)
