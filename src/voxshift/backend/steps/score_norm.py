"""Score normalisation."""

from dataclasses import dataclass, replace
from typing import Annotated

from annotated_types import Interval

from voxshift.backend.state import ADAPT, State
from voxshift.backend.step import Phase, Step
from voxshift.compute.arrays import Integers
from voxshift.data.settings import Pools, Scale
from voxshift.errors import VoxshiftError
from voxshift.scoring.normalisation import SMALLEST_COHORT, Kind, ScoreNorm

SMALLEST_SMOOTHED = 4
CohortSize = Annotated[int, Interval(ge=SMALLEST_COHORT, le=20_000)]


@dataclass(frozen=True)
class NormaliseScores(Step):
    """Z-, T-, ZT- or S-norm with `data` as the cohort; adaptive with `top`. See `scoring.normalisation`.

    The model file keeps the cohort's vectors, shuffled and without ids.
    """

    name = "score-norm"
    phase = Phase.NORMALISE
    reads = "either"

    data: Pools = (ADAPT,)
    kind: Kind = "s"
    top: CohortSize | None = None
    size: CohortSize = 3000  # a larger pool is sampled
    smoothing: Scale = 0.0  # keeps a small cohort from adding more noise than it removes

    def fit(self, state: State) -> State:
        vectors = state.pool(self.data).embeddings.vectors
        if self.smoothing and len(vectors) < SMALLEST_SMOOTHED:
            return state.noting("scores are not normalised: there are too few in-domain recordings")
        cohort = vectors[
            drawn_cohort(state, self.data, self.size, SMALLEST_SMOOTHED if self.smoothing else SMALLEST_COHORT)
        ]
        return replace(
            state, backend=replace(state.backend, norm=ScoreNorm(self.kind, cohort, self.top, self.smoothing))
        )


def drawn_cohort(state: State, data: Pools, size: int, least: int = SMALLEST_COHORT) -> Integers:
    """Random rows of the pools."""
    count = len(state.pool(data).embeddings)
    if count < least:
        raise VoxshiftError(f"a cohort needs at least {least} recordings, not {count}")
    return state.rng().permutation(count)[:size]
