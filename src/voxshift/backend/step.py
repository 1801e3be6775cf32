"""The contract of a back-end step."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar, Literal

from voxshift.backend.state import TRAIN, State
from voxshift.data.settings import Pools


class Phase(IntEnum):
    """A recipe's steps come in this order, since each phase is fitted to the output of those before it."""

    ANY = 0
    VECTORS = 1
    SCORER = 2
    REFINE = 3
    NORMALISE = 4
    CALIBRATE = 5


@dataclass(frozen=True)
class Step(ABC):
    """A method with its settings, which are its fields. The class variables let a recipe be checked before it runs."""

    name: ClassVar[str]
    phase: ClassVar[Phase] = Phase.VECTORS
    follows: ClassVar[tuple[str, ...]] = (
        "plda",
        "auto-scorer",
    )  # the scorers that a step of the phase REFINE can work on
    reads: ClassVar[Literal["vectors", "statistics", "either"]] = "vectors"
    optional: ClassVar[bool] = False  # passed over if its data is absent
    needs_train: ClassVar[bool] = False  # uses the training pool besides its `data`
    needs_labels: ClassVar[tuple[str, ...]] = ()  # in its `data`
    gives_labels: ClassVar[tuple[str, ...]] = ()  # to its `data`

    data: Pools = (TRAIN,)

    @abstractmethod
    def fit(self, state: State) -> State:
        """A new state. The old one is left as it was."""
