"""Removing a mean."""

from dataclasses import dataclass, replace

import numpy as np

from voxshift.backend.state import ADAPT, State
from voxshift.backend.step import Phase, Step
from voxshift.data.settings import Pools, Share
from voxshift.transforms.chain import Affine, Chain


@dataclass(frozen=True)
class Centre(Step):
    """Subtracts the mean of `data` from all vectors."""

    name = "centre"

    def fit(self, state: State) -> State:
        return state.extended(Affine.shift(-state.pool(self.data).moments.mean))


@dataclass(frozen=True)
class Recentre(Step):
    """Shifts test vectors, before every other step, so that the in-domain mean lands on the training mean.

    Each domain is then centred on its own mean, and nothing that was fitted on the training set has to be refitted.
    """

    name = "recentre"
    phase = Phase.ANY

    data: Pools = (ADAPT,)
    share: Share = 1.0  # of the difference between the means

    def fit(self, state: State) -> State:
        step = self.share * (state.inputs(self.data).vectors.mean(axis=0, dtype=np.float64) - state.origin)
        chain = Chain((Affine.shift(-step),)).then(*state.backend.chain.transforms)
        return replace(state, origin=state.origin + step, backend=replace(state.backend, chain=chain))
