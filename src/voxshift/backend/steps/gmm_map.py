"""The GMM-UBM baseline."""

from dataclasses import dataclass

from voxshift.backend.state import State
from voxshift.backend.step import Phase, Step
from voxshift.data.settings import Relevance
from voxshift.scoring.supervectors import GmmMap


@dataclass(frozen=True)
class ScoreByMap(Step):
    """Relevance MAP adaptation of the UBM's means, with no channel compensation. See `scoring.supervectors`."""

    name = "map"
    phase = Phase.SCORER
    reads = "statistics"

    data: tuple[()] = ()
    relevance: Relevance = 16.0

    def fit(self, state: State) -> State:
        return state.scored_by(GmmMap(state.gaussians, self.relevance))
