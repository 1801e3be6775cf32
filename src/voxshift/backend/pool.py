"""A set of embeddings that steps learn from: either the vectors, or what a model file keeps of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from voxshift.compute.arrays import Floats, Integers
from voxshift.data import Embeddings
from voxshift.data.labels import encode
from voxshift.data.scatter import Moments, SpeakerScatter
from voxshift.errors import VoxshiftError
from voxshift.transforms.chain import Chain, Transform

_SMALLEST_GROUP = 5


@dataclass(frozen=True, eq=False)
class VectorPool:
    embeddings: Embeddings

    @cached_property
    def moments(self) -> Moments:
        return Moments.of(self.embeddings.vectors)

    @cached_property
    def speakers(self) -> Integers:
        """A code for each row, -1 where its speaker is unknown."""
        return encode(self.embeddings.label("speaker"))[0]

    @cached_property
    def scatter(self) -> SpeakerScatter:
        return SpeakerScatter.of(self.embeddings.vectors, self.speakers)

    @cached_property
    def gender_means(self) -> Mapping[str, Floats]:
        codes, names = encode(self.embeddings.label("gender"))
        large = np.flatnonzero(np.bincount(codes[codes >= 0], minlength=1) >= _SMALLEST_GROUP)
        return {names[code]: self.embeddings.vectors[codes == code].mean(axis=0, dtype=float) for code in large}

    def mapped(self, transform: Transform | Chain) -> "VectorPool":
        chain = transform if isinstance(transform, Chain) else Chain((transform,))
        return VectorPool(replace(self.embeddings, vectors=chain(self.embeddings.vectors)))

    def stored(self) -> "StoredPool":
        return StoredPool(self.moments, self.scatter.anonymous() if self.scatter.freedom else None, self.gender_means)


@dataclass(frozen=True, eq=False)
class StoredPool:
    """Affine maps move it exactly as they would its vectors. Length normalisation becomes a uniform scaling."""

    moments: Moments
    speaker_scatter: SpeakerScatter | None
    gender_means: Mapping[str, Floats]

    @property
    def embeddings(self) -> Embeddings:
        raise VoxshiftError("it needs the training vectors, which a model does not keep: use `train --adapt`")

    @property
    def scatter(self) -> SpeakerScatter:
        nobody = np.empty((0, len(self.moments.mean)))
        return self.speaker_scatter or SpeakerScatter.of(nobody, np.empty(0, dtype=int))

    def mapped(self, transform: Transform) -> "StoredPool":
        affine, scatter = transform.as_affine(self.moments), self.speaker_scatter
        return StoredPool(
            self.moments.mapped(affine.matrix, affine.offset),
            scatter and scatter.mapped(affine.matrix, affine.offset),
            {name: affine(mean) for name, mean in self.gender_means.items()},
        )

    def stored(self) -> "StoredPool":
        return self


Pool = VectorPool | StoredPool


def join_pools(pools: Sequence[Pool]) -> Pool:
    """One pool of all. Speakers of different pools are different people, even under one name."""
    if len(pools) == 1:
        return pools[0]
    if any(isinstance(pool, StoredPool) for pool in pools):
        return StoredPool(Moments.join([p.moments for p in pools]), SpeakerScatter.join([p.scatter for p in pools]), {})
    parts = []
    for index, pool in enumerate(pools):
        names = pool.embeddings.label("speaker")
        parts.append(pool.embeddings.labelled({"speaker": np.where(names == "", names, f"{index}:" + names)}))
    return VectorPool(Embeddings.join(parts))


def speaker_scatter(pool: Pool) -> SpeakerScatter:
    """The pool's scatter, if it can tell speakers from sessions."""
    if pool.scatter.speakers < 1.5:
        raise VoxshiftError("it needs `speaker` labels for at least two speakers")
    if pool.scatter.freedom < 1e-6:
        raise VoxshiftError("it needs speakers with two or more recordings, and every speaker here has one")
    return pool.scatter
