"""Trial lists, keys and scores. Ids are stored once, so a trial costs a few bytes."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from voxshift.compute.arrays import Floats, Integers, Mask, blocks
from voxshift.data.labels import Strings, encode, strings
from voxshift.errors import VoxshiftError, listing

_log = logging.getLogger(__name__)

Enrolment: TypeAlias = Mapping[str, Sequence[str]]  # a model's name, and the recordings that enrol it


@dataclass(frozen=True, eq=False)
class Coded:
    """A long column of few distinct strings: row i holds names[codes[i]]."""

    names: Strings
    codes: Integers

    @classmethod
    def of(cls, values: Iterable[Any]) -> "Coded":
        codes, names = encode((value,) for value in strings(values))
        return cls(strings(name for (name,) in names), codes)

    def __getitem__(self, rows: Any) -> Any:
        return self.names[self.codes[rows]]

    def take(self, rows: Mask) -> "Coded":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Coded(self.names[used], codes)

    def recoding(self, other: "Coded") -> Integers:
        """Each name's code in another column, or -1 if it is not there."""
        index = {name: code for code, name in enumerate(other.names)}
        return np.array([index.get(name, -1) for name in self.names], dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Trials:
    """Pairs of an enrolled model and a test recording. With `target` they are a key."""

    enrol: Coded
    test: Coded
    target: Mask | None = None
    conditions: Mapping[str, Coded] = field(default_factory=dict)  # the list's further columns
    source: str = "the trials"  # for messages

    def __len__(self) -> int:
        return len(self.enrol.codes)

    @classmethod
    def of(cls, enrol: Iterable[Any], test: Iterable[Any], target: Iterable[bool] | None = None) -> "Trials":
        """Trials from equally long columns of enrolment ids, test ids and, for a key, truth values."""
        key = None if target is None else as_key(list(target))
        trials = cls(Coded.of(enrol), Coded.of(test), key)
        if not len(trials) or len({len(trials), len(trials.test.codes), len(trials if key is None else key)}) > 1:
            raise VoxshiftError("the columns of a trial list must have the same length, above zero")
        return trials

    def enrolled(self, enrol: Enrolment | None) -> tuple[Strings, Integers]:
        """The recordings that enrol the models, and the model that each belongs to."""
        members = [(enrol or {}).get(name, [name]) for name in self.enrol.names]
        for name, own in zip(self.enrol.names, members, strict=True):
            if not own or isinstance(own, str):
                raise VoxshiftError(f"the model {name} needs a list of recordings")
        owners = np.repeat(np.arange(len(members)), [len(own) for own in members])
        return strings(name for own in members for name in own), owners

    def without(self, recordings: set[str], enrol: Enrolment | None) -> "Trials":
        """The trials that need none of these recordings."""
        members, owners = self.enrolled(enrol)
        lost = np.bincount(owners, [name in recordings for name in members]) > 0
        kept = ~lost[self.enrol.codes] & np.array([name not in recordings for name in self.test.names])[self.test.codes]
        if not kept.any():
            raise VoxshiftError(f"no trial of {self.source} is left")
        conditions = {name: own.take(kept) for name, own in self.conditions.items()}
        target = None if self.target is None else self.target[kept]
        return Trials(self.enrol.take(kept), self.test.take(kept), target, conditions, self.source)

    def named(self, rows: Integers) -> str:
        """Some trials, for a message."""
        shown = [f"'{self.enrol[row]} {self.test[row]}'" for row in rows[:5]]
        return listing(shown) + (f" and {len(rows) - len(shown):,} more" if len(rows) > len(shown) else "")

    def pair_codes(self, within: "Trials") -> Integers:
        """One integer a trial that identifies its pair among the ids of `within`, or -1 if an id is not there."""
        enrol, test = self.enrol.recoding(within.enrol), self.test.recoding(within.test)
        codes: Integers = np.empty(
            len(self), np.int32 if len(within.enrol.names) * len(within.test.names) < 2**31 else np.int64
        )
        for rows in blocks(len(self), 1 << 16):
            first, second = enrol[self.enrol.codes[rows]], test[self.test.codes[rows]]
            codes[rows] = np.where((first < 0) | (second < 0), -1, first * len(within.test.names) + second)
        return codes

    def same_as(self, other: "Trials") -> bool:
        """Whether they list the same pairs in the same order, and code them alike."""
        sides = ((self.enrol, other.enrol), (self.test, other.test))
        return all(np.array_equal(a.names, b.names) and np.array_equal(a.codes, b.codes) for a, b in sides)


def as_key(target: Any) -> Mask:
    """Truth values as an array. Words are refused, since every word is true."""
    array = np.asarray(target)
    if array.dtype != bool and (array.dtype.kind not in "iuf" or not np.isin(array, (0, 1)).all()):
        raise VoxshiftError("targets must be True and False, or 1 and 0")
    return array.astype(bool, copy=False)


@dataclass(frozen=True, eq=False)
class Scores:
    """A score for each trial."""

    trials: Trials
    values: Floats

    def __post_init__(self) -> None:
        if len(self.values) != len(self.trials):
            raise VoxshiftError(f"{len(self.values):,} scores for {len(self.trials):,} trials")
        if len(undefined := np.flatnonzero(np.isnan(self.values))):
            raise VoxshiftError(f"{self.trials.source}: the score is NaN for {self.trials.named(undefined)}")

    def __len__(self) -> int:
        return len(self.values)

    def on(self, trials: Trials) -> "Scores":
        """The scores of these trials, joined by id and in their order."""
        repeats = _repeats(trials, trials.target, "labels")
        if repeats:
            _log.warning("%s lists some trials more than once; each line counts", trials.source)
        same = self.trials.same_as(trials)
        if repeats or not same:
            _repeats(self.trials, self.values, "scores")
        if same:
            return Scores(trials, self.values)
        wanted, own = trials.pair_codes(trials), self.trials.pair_codes(trials)
        order = np.argsort(own)
        rows = order[np.searchsorted(own, wanted, sorter=order).clip(max=len(own) - 1)]
        if len(missing := np.flatnonzero(own[rows] != wanted)):
            raise VoxshiftError(f"{self.trials.source} has no score for {trials.named(missing)} of {trials.source}")
        if len(own) > len(wanted):
            _log.info("%s: using the %d of its %d scores that are listed", self.trials.source, len(wanted), len(own))
        return Scores(trials, self.values[rows])


def _repeats(trials: Trials, values: Floats | Mask | None, what: str) -> bool:
    """Whether any pair is listed twice. It is an error if its values differ."""
    ordered = trials.pair_codes(trials)
    ordered.sort()
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if len(repeated) and values is not None:
        codes = trials.pair_codes(trials)
        rows = np.flatnonzero(np.isin(codes, repeated))
        rows = rows[np.argsort(codes[rows], kind="stable")]
        differs = (codes[rows[1:]] == codes[rows[:-1]]) & (values[rows[1:]] != values[rows[:-1]])
        if differs.any():
            raise VoxshiftError(f"{trials.source} gives different {what} to {trials.named(rows[1:][differs])}")
    return bool(len(repeated))
