"""Probabilistic spherical discriminant analysis."""

from dataclasses import dataclass, replace

import numpy as np

from voxshift.backend.pool import VectorPool, speaker_scatter
from voxshift.backend.state import State
from voxshift.backend.step import Phase, Step
from voxshift.compute.em import run_em
from voxshift.data.settings import Positive
from voxshift.errors import VoxshiftError
from voxshift.scoring.cosine import Cosine
from voxshift.scoring.psda import FEWEST_DIMENSIONS, Psda


@dataclass(frozen=True)
class TrainPsda(Step):
    """A likelihood ratio for the directions of vectors, with two concentrations and a mean. See `scoring.psda`."""

    name = "psda"
    phase = Phase.SCORER
    needs_labels = ("speaker",)

    iterations: Positive = 20

    def fit(self, state: State) -> State:
        data = state.pool(self.data).embeddings
        if data.dimension < FEWEST_DIMENSIONS:
            raise VoxshiftError(f"it needs vectors of at least {FEWEST_DIMENSIONS} dimensions")
        scatter = speaker_scatter(VectorPool(replace(data, vectors=Cosine().test(data.vectors))))
        start = Psda(np.zeros(data.dimension), float(data.dimension))
        return state.scored_by(run_em(start, [scatter], self.iterations)[0])
