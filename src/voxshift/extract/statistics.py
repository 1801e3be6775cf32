"""The statistics themselves as a recording's vector, for the scorers that work on them: MAP, JFA and NAP."""

from dataclasses import dataclass

from voxshift.compute.arrays import Floats
from voxshift.data import Stats
from voxshift.gmm.aligner import Aligner


@dataclass(frozen=True, eq=False)
class StatisticsExtractor:
    ubm: Aligner

    @property
    def dimension(self) -> int:
        return self.ubm.shape[0] * (1 + self.ubm.shape[1])

    def embed(self, stats: Stats) -> Floats:
        return stats.vectors
