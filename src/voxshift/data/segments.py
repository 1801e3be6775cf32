"""A list of recordings, apart from their audio."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from voxshift.compute.arrays import Floats, Integers, Mask
from voxshift.data.labels import Labels, Strings, column, join_labels, require_unique

NO_SIDE = -1


@dataclass(frozen=True, eq=False)
class Segments:
    """Stretches of audio with their labels. A list that only names embeddings has empty paths."""

    ids: Strings
    paths: Strings
    starts: Floats  # seconds
    ends: Floats  # seconds; infinite for the end of the file
    sides: Integers  # the channel of the file, from 0, or NO_SIDE
    labels: Labels = field(default_factory=dict)
    source: str = "the data"  # for messages

    def __post_init__(self) -> None:
        require_unique(self.ids, self.source)

    def __len__(self) -> int:
        return len(self.ids)

    @classmethod
    def of_files(cls, ids: Strings, paths: Strings, labels: Labels, source: str) -> "Segments":
        """Whole files."""
        count = len(ids)
        return cls(ids, paths, np.zeros(count), np.full(count, np.inf), np.full(count, NO_SIDE), labels, source)

    @classmethod
    def join(cls, parts: Sequence["Segments"]) -> "Segments":
        ids, paths, starts, ends, sides = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("ids", "paths", "starts", "ends", "sides")
        )
        labels = join_labels([(part.labels, len(part)) for part in parts])
        return cls(ids, paths, starts, ends, sides, labels, " + ".join(part.source for part in parts))

    def label(self, name: str) -> Strings:
        return column(self.labels, name, len(self))

    def take(self, rows: Integers | Mask | slice) -> "Segments":
        labels = {name: values[rows] for name, values in self.labels.items()}
        return Segments(
            self.ids[rows], self.paths[rows], self.starts[rows], self.ends[rows], self.sides[rows], labels, self.source
        )
