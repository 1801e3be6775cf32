"""Length normalisation."""

from dataclasses import dataclass

from voxshift.backend.state import State
from voxshift.backend.step import Step
from voxshift.transforms.chain import LengthNorm


@dataclass(frozen=True)
class NormaliseLength(Step):
    """Scales every vector to one length, which makes them more Gaussian (Garcia-Romero and Espy-Wilson, 2011)."""

    name = "length-norm"

    data: tuple[()] = ()

    def fit(self, state: State) -> State:
        return state.extended(LengthNorm())
