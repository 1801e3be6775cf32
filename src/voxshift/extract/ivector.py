"""The i-vector (Dehak, Kenny, Dehak, Dumouchel and Ouellet, 2011): one set of factors for each recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

from voxshift.compute.arrays import Floats
from voxshift.compute.em import Checkpoint, no_checkpoint, run_em
from voxshift.data import Stats
from voxshift.data.settings import Pools, Positive
from voxshift.gmm.aligner import Aligner
from voxshift.gmm.factors import FactorModel, principal_start


@dataclass(frozen=True)
class ExtractorSettings:
    """The `[extractor]` table of a recipe."""

    # "statistics" passes them on, for MAP, JFA and NAP. "pretrained" takes the vectors of --extractor or --embeddings.
    kind: Literal["ivector", "statistics", "pretrained"] = "ivector"
    rank: Annotated[int, Interval(ge=1, le=2000)] = 200
    iterations: Positive = 3
    convention: Literal["wespeaker", "3d-speaker", "waveform"] | None = None  # of an ONNX network that does not say
    rate: Positive | None = None  # of such a network; by default 16000
    data: Pools = ("train",)
    enough: Positive | None = None  # recordings from which the first pool of `data` is used alone


@dataclass(frozen=True, eq=False)
class IvectorExtractor:
    ubm: Aligner
    variability: FactorModel

    @property
    def dimension(self) -> int:
        return self.variability.rank

    def embed(self, stats: Stats) -> Floats:
        return self.variability.factors(stats)


def train_ivectors(
    ubm: Aligner,
    shards: Sequence[Stats],
    settings: ExtractorSettings,
    rng: np.random.Generator,
    checkpoint: Checkpoint = no_checkpoint,
) -> IvectorExtractor:
    def start() -> FactorModel:  # not kept in a variable, which would hold it through all iterations
        model: FactorModel = checkpoint("start", lambda: principal_start(shards, settings.rank, rng))
        return model

    return IvectorExtractor(ubm, run_em(start(), shards, settings.iterations, "Training the extractor", checkpoint)[0])
