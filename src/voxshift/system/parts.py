"""The parts that a system is made of."""

from dataclasses import dataclass
from typing import TypeAlias

from voxshift.backend.fitted import Backend
from voxshift.backend.state import State
from voxshift.extract.ivector import IvectorExtractor
from voxshift.extract.statistics import StatisticsExtractor
from voxshift.features import FeatureSettings
from voxshift.system.pretrained import Pretrained


@dataclass(frozen=True, eq=False)
class FrontEnd:
    """From audio, through features and their statistics, to vectors."""

    features: FeatureSettings
    extractor: IvectorExtractor | StatisticsExtractor

    @property
    def dimension(self) -> int:
        return self.extractor.dimension


@dataclass(frozen=True)
class Given:
    """Vectors that the user supplies, beside those that the system makes from the audio."""

    dimension: int
    fingerprint: str


Front: TypeAlias = FrontEnd | Pretrained | Given  # a system with several puts their vectors side by side


@dataclass(frozen=True, eq=False)
class Branch:
    """A back end, and the columns of the system's vectors that it reads."""

    name: str  # of its subsystem, or the label value that it serves in a system that is split by a label
    columns: tuple[int, int]
    backend: Backend
    notes: tuple[str, ...]
    base: State  # as it was before the first step that uses in-domain data: `adapt` continues from here
