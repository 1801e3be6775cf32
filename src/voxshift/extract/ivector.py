"""The i-vector (Dehak, Kenny, Dehak, Dumouchel and Ouellet, 2011): one set of factors for each recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Interval

from voxshift.compute.arrays import Floats
from voxshift.compute.em import run_em
from voxshift.data import Stats
from voxshift.data.settings import Pools, Positive
from voxshift.extract.factors import FactorModel, principal_start
from voxshift.gmm.diagonal import DiagonalGmm


@dataclass(frozen=True)
class IvectorSettings:
    """The `[extractor]` table of a recipe."""

    rank: Annotated[int, Interval(ge=1, le=2000)] = 200
    iterations: Positive = 3
    data: Pools = ("train",)


@dataclass(frozen=True, eq=False)
class IvectorExtractor:
    ubm: DiagonalGmm
    variability: FactorModel

    @property
    def dimension(self) -> int:
        return self.variability.rank

    def embed(self, stats: Stats) -> Floats:
        return self.variability.factors(stats)


def train_ivectors(
    ubm: DiagonalGmm, shards: Sequence[Stats], settings: IvectorSettings, rng: np.random.Generator
) -> IvectorExtractor:
    start = principal_start(shards, settings.rank, rng)
    return IvectorExtractor(ubm, run_em(start, shards, settings.iterations, "Training the extractor")[0])
