"""Heavy-tailed PLDA."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Gt

from voxshift.backend.pool import VectorPool
from voxshift.backend.shrinkage import intensities
from voxshift.backend.state import State
from voxshift.backend.step import Phase, Step
from voxshift.data.settings import Positive
from voxshift.scoring.heavy_tailed import train_heavy_tailed
from voxshift.transforms.shrinkage import Shrinkage


@dataclass(frozen=True)
class TrainHeavyTailed(Step):
    """PLDA with Student's t noise, which takes the place of length normalisation. See `scoring.heavy_tailed`."""

    name = "ht-plda"
    phase = Phase.SCORER
    needs_labels = ("speaker",)

    rank: Positive | None = None  # at most, and by default, three quarters of the dimension
    freedom: Annotated[float, Gt(0)] = 2.0
    iterations: Positive = 10
    within_shrinkage: Shrinkage = "auto"
    between_shrinkage: Shrinkage = "auto"

    def fit(self, state: State) -> State:
        pool = VectorPool(state.pool(self.data).embeddings)
        chosen, most = (
            intensities(pool, self.within_shrinkage, self.between_shrinkage),
            pool.embeddings.dimension * 3 // 4,
        )
        rank = max(1, min(self.rank or most, most))
        model = train_heavy_tailed(
            pool.embeddings.vectors, pool.speakers, rank, self.freedom, self.iterations, chosen.within, chosen.between
        )
        return state.scored_by(model).noting(f"heavy-tailed PLDA of rank {rank}, with {chosen}")
