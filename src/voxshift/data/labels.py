"""Ids and labels. Both are arrays of Python strings, and an empty label means that it is unknown."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from voxshift.compute.arrays import Integers, Mask
from voxshift.errors import VoxshiftError, listing

Strings: TypeAlias = NDArray[np.object_]
Labels: TypeAlias = Mapping[str, Strings]


def strings(values: Iterable[Any]) -> Strings:
    """Any values as text. None and NaN, which is how data frames mark a gap, become unknown."""
    items = values.tolist() if isinstance(values, np.ndarray) else values
    return np.array(["" if item is None or item != item else str(item) for item in items], dtype=object)


def column(labels: Labels, name: str, length: int) -> Strings:
    """A label's values, all unknown if the label is absent."""
    return labels[name] if name in labels else np.full(length, "", dtype=object)


def encode(values: Iterable[Any]) -> tuple[Integers, list[Any]]:
    """A code for each value, -1 where it is unknown, and the distinct values in order of appearance."""
    seen: dict[Any, int] = {"": -1}
    codes = np.array([seen.setdefault(value, len(seen) - 1) for value in values], dtype=np.int64)
    return codes, list(seen)[1:]


def positions(wanted: Iterable[str], ids: Strings, absent: str) -> Integers:
    """Where each wanted id stands in `ids`. `absent` starts the error message for those that do not."""
    index = {name: row for row, name in enumerate(ids)}
    names = list(wanted)
    if missing := [name for name in names if name not in index]:
        raise VoxshiftError(f"{absent}: {listing(dict.fromkeys(missing))}")
    return np.array([index[name] for name in names], dtype=np.int64)


def require_unique(ids: Strings, source: str) -> None:
    if len(set(ids)) < len(ids):
        repeated = [name for name, count in Counter(ids).items() if count > 1]
        raise VoxshiftError(f"{source}: duplicate ids: {listing(repeated)}")


def join_labels(parts: Sequence[tuple[Labels, int]]) -> Labels:
    """The labels of several lists (each with its length), one after another."""
    names = dict.fromkeys(name for labels, _ in parts for name in labels)
    return {name: np.concatenate([column(labels, name, length) for labels, length in parts]) for name in names}


@dataclass(frozen=True)
class Selection:
    """A recipe's name for data: a pool (`train`), perhaps filtered by labels (`train:channel=phone,gender=f`)."""

    pool: str
    conditions: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Selection":
        pool, _, filters = text.partition(":")
        conditions = [condition.partition("=") for condition in filters.split(",") if filters]
        if not pool or not all(label and equals for label, equals, _ in conditions):
            raise VoxshiftError(f"'{text}' should be POOL or POOL:LABEL=VALUE")
        return cls(pool, tuple((label, value) for label, _, value in conditions))

    def rows(self, labels: Labels, length: int) -> Mask:
        chosen = np.ones(length, dtype=bool)
        for label, value in self.conditions:
            chosen &= column(labels, label, length) == value
            if not chosen.any():
                raise VoxshiftError(f"no recording of the pool '{self.pool}' has {label} = {value}")
        return chosen
