"""Score normalisation."""

from dataclasses import dataclass, replace
from typing import Annotated

from annotated_types import Interval

from voxshift.backend.state import ADAPT, State
from voxshift.backend.step import Phase, Step
from voxshift.data.settings import Pools
from voxshift.errors import VoxshiftError
from voxshift.scoring.normalisation import Kind, ScoreNorm

SMALLEST_COHORT = 10
CohortSize = Annotated[int, Interval(ge=SMALLEST_COHORT, le=20_000)]


@dataclass(frozen=True)
class NormaliseScores(Step):
    """Z-, T-, ZT- or S-norm with `data` as the cohort; adaptive with `top`. See `scoring.normalisation`.

    The model file keeps the cohort's vectors, shuffled and without ids.
    """

    name = "score-norm"
    phase = Phase.NORMALISE

    data: Pools = (ADAPT,)
    kind: Kind = "s"
    top: CohortSize | None = None
    size: CohortSize = 3000  # a larger pool is sampled

    def fit(self, state: State) -> State:
        pool = state.pool(self.data).embeddings
        if len(pool) < SMALLEST_COHORT:
            raise VoxshiftError(f"a cohort needs at least {SMALLEST_COHORT} recordings, not {len(pool)}")
        cohort = pool.vectors[state.rng().permutation(len(pool))[: self.size]]
        return replace(state, backend=replace(state.backend, norm=ScoreNorm(self.kind, cohort, self.top)))
