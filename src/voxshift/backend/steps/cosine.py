"""Cosine scoring."""

from dataclasses import dataclass

from voxshift.backend.state import State
from voxshift.backend.step import Phase, Step
from voxshift.scoring.cosine import Cosine


@dataclass(frozen=True)
class ScoreByCosine(Step):
    """Scores by the cosine, as does a recipe that names no scorer."""

    name = "cosine"
    phase = Phase.SCORER

    data: tuple[()] = ()

    def fit(self, state: State) -> State:
        return state.scored_by(Cosine())
