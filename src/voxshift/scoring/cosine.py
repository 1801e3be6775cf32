"""Cosine scoring."""

import math
from dataclasses import dataclass

from voxshift.compute.arrays import Floats, Integers
from voxshift.scoring.scorer import Scorer, pooled
from voxshift.transforms.chain import LengthNorm


@dataclass(frozen=True)
class Cosine(Scorer):
    """The cosine between a test vector and the mean direction of a model's vectors."""

    def enrol(self, vectors: Floats, owners: Integers | None = None) -> Floats:
        return self.test(pooled(self.test(vectors), owners)[0])

    def test(self, vectors: Floats) -> Floats:
        return LengthNorm()(vectors) / math.sqrt(vectors.shape[1])
