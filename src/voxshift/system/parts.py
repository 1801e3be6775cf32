"""The parts that a system is made of."""

from dataclasses import dataclass

from voxshift.backend.fitted import Backend
from voxshift.backend.state import State
from voxshift.extract.ivector import IvectorExtractor
from voxshift.features import FeatureSettings


@dataclass(frozen=True, eq=False)
class FrontEnd:
    """From audio to vectors. A system with several front ends puts their vectors side by side."""

    features: FeatureSettings
    extractor: IvectorExtractor


@dataclass(frozen=True, eq=False)
class Branch:
    """A back end, and the columns of the system's vectors that it reads."""

    name: str  # the label value that it serves, in a system that is split by a label
    columns: tuple[int, int]
    backend: Backend
    notes: tuple[str, ...]
    base: State  # as it was before the first step that uses in-domain data: `adapt` continues from here
