"""The maps that run on embeddings at test time."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from voxshift.compute.arrays import Floats, blocks
from voxshift.data.scatter import Moments

_BLOCK = 8192


@dataclass(frozen=True, eq=False)
class Affine:
    """x @ matrix + offset."""

    matrix: Floats  # (D, K)
    offset: Floats  # (K,)

    @classmethod
    def shift(cls, offset: Floats) -> "Affine":
        return cls(np.eye(len(offset)), offset)

    @classmethod
    def between(cls, source: Floats, matrix: Floats, target: Floats | float = 0.0) -> "Affine":
        """(x - source) @ matrix + target."""
        return cls(matrix, target - source @ matrix)

    def __call__(self, vectors: Floats) -> Floats:
        return vectors @ self.matrix + self.offset

    def then(self, other: "Affine") -> "Affine":
        return Affine(self.matrix @ other.matrix, other(self.offset))

    def as_affine(self, moments: Moments) -> "Affine":
        return self


@dataclass(frozen=True)
class LengthNorm:
    """Scales each vector to length sqrt(D) (Garcia-Romero and Espy-Wilson, 2011). A zero vector stays zero."""

    def __call__(self, vectors: Floats) -> Floats:
        lengths = np.sqrt(np.vecdot(vectors, vectors) / vectors.shape[-1])
        return np.asarray(vectors / np.maximum(lengths, 1e-30)[..., None])

    def as_affine(self, moments: Moments) -> Affine:
        """The uniform scaling that best stands in for it when only the vectors' moments are known."""
        size = len(moments.mean)
        return Affine(np.eye(size) * np.sqrt(size / np.trace(moments.around(np.zeros(size)))), np.zeros(size))


Transform: TypeAlias = Affine | LengthNorm


@dataclass(frozen=True, eq=False)
class Chain:
    """Transforms in the order in which they run. Neighbouring affine maps are merged."""

    transforms: tuple[Transform, ...] = ()

    def __call__(self, vectors: Floats, precision: type | None = None) -> Floats:
        """The transformed vectors, computed in float64 and returned in `precision`, or else in the input's."""
        if not self.transforms:
            return vectors
        result = np.empty((len(vectors), self._run(vectors[:0]).shape[1]), precision or vectors.dtype)
        for rows in blocks(len(vectors), _BLOCK):
            result[rows] = self._run(vectors[rows])
        return result

    def _run(self, vectors: Floats) -> Floats:
        vectors = vectors.astype(np.float64, copy=False)
        for transform in self.transforms:
            vectors = transform(vectors)
        return vectors

    def then(self, *following: Transform) -> "Chain":
        merged = list(self.transforms)
        for transform in following:
            if merged and isinstance(last := merged[-1], Affine) and isinstance(transform, Affine):
                merged[-1] = last.then(transform)
            else:
                merged.append(transform)
        return Chain(tuple(merged))
