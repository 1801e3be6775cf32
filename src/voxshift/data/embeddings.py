"""One vector for each recording."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from voxshift.compute.arrays import Floats, Integers, Mask
from voxshift.data.labels import Labels, Strings, column, join_labels, positions, require_unique, strings
from voxshift.data.segments import Segments
from voxshift.errors import VoxshiftError, listing

MAX_DIMENSION = 8192  # a back end holds square matrices of this size


@dataclass(frozen=True, eq=False)
class Embeddings:
    """Vectors with their ids and labels. Build them from your own arrays with `Embeddings.of`."""

    ids: Strings
    vectors: Floats  # (N, D)
    labels: Labels = field(default_factory=dict)
    fingerprint: str = ""  # of the extractor that made them; empty if it was not ours
    source: str = "the embeddings"  # for messages

    def __len__(self) -> int:
        return len(self.ids)

    @classmethod
    def of(
        cls,
        vectors: ArrayLike,
        ids: Iterable[Any] | None = None,
        labels: Mapping[str, Iterable[Any]] | None = None,
        *,
        source: str = "the embeddings",
    ) -> "Embeddings":
        """Embeddings from an (N, D) array, such as `of(x, labels={"speaker": y})`. Ids default to row numbers."""
        array = np.asarray(vectors)
        if array.ndim != 2 or array.dtype.kind not in "fiu" or not array.size:
            raise VoxshiftError(f"{source}: expected one row of numbers a recording, not {array.dtype} {array.shape}")
        if array.shape[1] > MAX_DIMENSION:
            raise VoxshiftError(f"{source}: {array.shape[1]:,} dimensions is over the limit of {MAX_DIMENSION:,}")
        names = strings(range(len(array)) if ids is None else ids)
        columns = {name: strings(values) for name, values in (labels or {}).items()}
        for name, values in {"ids": names, **columns}.items():
            if len(values) != len(array):
                raise VoxshiftError(f"{source}: {len(array):,} vectors but {len(values):,} values of '{name}'")
        require_unique(names, source)
        return cls(names, array.astype(np.result_type(array, np.float32), copy=False), columns, source=source)

    @classmethod
    def join(cls, parts: Sequence["Embeddings"]) -> "Embeddings":
        """Parts of one set, which one extractor must have made."""
        first = parts[0]
        for part in parts[1:]:
            if part.dimension != first.dimension:
                raise VoxshiftError(
                    f"{part.source} has {part.dimension} dimensions, but {first.source} has {first.dimension}"
                )
            if part.fingerprint != first.fingerprint:
                raise VoxshiftError(f"{part.source} and {first.source} come from different extractors")
        if len(parts) == 1:
            return first
        return cls(
            np.concatenate([part.ids for part in parts]),
            np.concatenate([part.vectors for part in parts]),
            join_labels([(part.labels, len(part)) for part in parts]),
            first.fingerprint,
            " + ".join(part.source for part in parts),
        )

    @property
    def dimension(self) -> int:
        return int(self.vectors.shape[1])

    def label(self, name: str) -> Strings:
        return column(self.labels, name, len(self))

    def take(self, rows: Integers | Mask | slice) -> "Embeddings":
        labels = {name: values[rows] for name, values in self.labels.items()}
        return replace(self, ids=self.ids[rows], vectors=self.vectors[rows], labels=labels)

    def columns(self, start: int, stop: int) -> "Embeddings":
        return replace(self, vectors=self.vectors[:, start:stop])

    def labelled(self, labels: Labels) -> "Embeddings":
        return replace(self, labels={**self.labels, **labels})

    def look_up(self, segments: Segments) -> "Embeddings":
        """The vectors of these segments, with the segments' labels."""
        rows = positions(segments.ids, self.ids, f"{self.source} has no vector for these ids of {segments.source}")
        return self.take(rows).labelled(segments.labels)

    def checked(self) -> "Embeddings":
        """These embeddings, once it is certain that each is a usable vector."""
        for fault, usable in (
            ("NaN or infinite values in", np.isfinite(self.vectors).all(axis=1)),
            ("only zeros, as a failed extraction leaves, in", self.vectors.any(axis=1)),
        ):
            if not usable.all():
                raise VoxshiftError(f"{self.source}: {fault} the vectors of {listing(self.ids[~usable])}")
        return self
