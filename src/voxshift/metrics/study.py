"""Several systems on the same trials: their figures, by condition too, and their differences."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from voxshift.compute.arrays import Floats, Integers, Mask
from voxshift.data.trials import Coded
from voxshift.metrics.costs import Cost
from voxshift.metrics.significance import Change, SignTest, errors_at_eer
from voxshift.metrics.summary import Metrics, measure
from voxshift.metrics.uncertainty import Interval, intervals, resampled

_PART_REPLICATES = 200
_MOST_PARTS = 30  # values of a condition that get intervals


@dataclass(frozen=True)
class Result:
    """One system's figures. `by` has those of each value of each condition."""

    metrics: Metrics
    intervals: Mapping[str, Interval] = field(default_factory=dict)
    by: Mapping[str, Mapping[str, "Result"]] = field(default_factory=dict)

    def table(self) -> dict[str, Any]:
        """As `eval --json` prints it."""
        more: dict[str, Any] = {
            "intervals": {name: asdict(own) for name, own in self.intervals.items()},
            "by": {name: {value: own.table() for value, own in parts.items()} for name, parts in self.by.items()},
        }
        return asdict(self.metrics) | {name: own for name, own in more.items() if own}


@dataclass(frozen=True)
class Difference:
    system: str
    baseline: str
    changes: Mapping[str, Change]  # of each figure; below zero, the system is the better
    sign_test: SignTest


@dataclass(frozen=True)
class Study:
    """Results by name. The first system is the baseline of the differences."""

    systems: Mapping[str, Result]
    differences: tuple[Difference, ...] = ()
    speakers: int | None = None  # behind the intervals, if there are any
    failures: Mapping[str, str] = field(default_factory=dict)  # recipes that could not run, and why

    def table(self) -> dict[str, Any]:
        return {
            "systems": {name: own.table() for name, own in self.systems.items()},
            "differences": [asdict(own) for own in self.differences],
            "speakers": self.speakers,
            "failures": dict(self.failures),
        }


def study(
    systems: Mapping[str, Floats],
    target: Mask,
    costs: Sequence[Cost],
    *,
    cells: Integers | None = None,
    conditions: Mapping[str, Coded] | None = None,
    speakers: Integers | None = None,
) -> Study:
    """Intervals and differences need `speakers`. `cells` equalises the overall figures, not those by condition."""
    results = {}
    for name, scores in systems.items():
        by = {label: broken_down(scores, target, own, costs, speakers) for label, own in (conditions or {}).items()}
        results[name] = Result(measure(scores, target, costs, cells), by=by)
    if speakers is None:
        return Study(results)
    draws = dict(zip(systems, resampled(list(systems.values()), target, speakers, costs, cells), strict=True))
    for name, figures in draws.items():
        results[name] = replace(results[name], intervals={key: Interval.of(own) for key, own in figures.items()})
    baseline, *others = systems
    errors = {name: errors_at_eer(scores, target) for name, scores in systems.items() if others}

    def difference(name: str) -> Difference:
        before, after = asdict(results[baseline].metrics), asdict(results[name].metrics)
        changes = {
            key: Change.of(after[key] - before[key], draws[baseline][key], own) for key, own in draws[name].items()
        }
        return Difference(name, baseline, changes, SignTest.of(errors[baseline], errors[name]))

    return Study(results, tuple(map(difference, others)), int(np.count_nonzero(np.bincount(speakers.ravel()))))


def broken_down(
    scores: Floats, target: Mask, column: Coded, costs: Sequence[Cost], speakers: Integers | None = None
) -> dict[str, Result]:
    """The result for each value of a condition that has trials of both kinds."""
    codes = sorted(measurable(column, target).tolist(), key=column.names.__getitem__)
    found = {}
    for code in codes:
        rows, bounds = np.flatnonzero(column.codes == code), {}
        if speakers is not None and len(codes) <= _MOST_PARTS:
            bounds = intervals(scores[rows], target[rows], speakers[rows], costs, replicates=_PART_REPLICATES)
        found[column.names[code]] = Result(measure(scores[rows], target[rows], costs), bounds)
    return found


def measurable(column: Coded, target: Mask) -> Integers:
    """The codes of the values that have trials of both kinds."""
    targets, others = (np.bincount(column.codes[own], minlength=len(column.names)) for own in (target, ~target))
    return np.flatnonzero((targets > 0) & (others > 0))
