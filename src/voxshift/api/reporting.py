"""Several systems side by side, with intervals, and as a page."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from voxshift.api.evaluation import as_costs, conditions_of, with_key
from voxshift.data import Enrolment, Scores, Trials
from voxshift.data.conditions import Conditions
from voxshift.data.trials import Coded
from voxshift.errors import VoxshiftError
from voxshift.io.files import PathLike, atomic, check_output
from voxshift.metrics import Cost
from voxshift.metrics.study import Study, measurable, study
from voxshift.metrics.summary import equalising

if TYPE_CHECKING:
    from voxshift.api.inputs import Data

_MOST_VALUES = 8  # of a condition that is shown without being asked for
_NOT_CONDITIONS = ("speaker", "session", "seconds", "speech_seconds")


def assess(
    scores: PathLike | Scores | Sequence[PathLike | Scores] | Mapping[str, PathLike | Scores],
    trials: PathLike | Trials | None = None,
    *,
    cost: Cost | str = Cost(),
    by: Sequence[str] = (),
    equalise: Sequence[str] = (),
    data: "Data | None" = None,
    enrol: PathLike | Enrolment | None = None,
    intervals: bool = True,
    report: PathLike | None = None,
) -> Study:
    """The metrics of one or more systems on the same trials, and how each differs from the first.

    Intervals come from a bootstrap over the speakers of `data`, or else over the ids that target trials link. Several
    systems and a `report`, which is an HTML file, always have them. The rest is as in `evaluate` and `evaluate_by`.
    """
    named, keyed = by_name(scores), {}
    if report:
        check_output(report, [list(named.values()), trials, data, enrol])
    for name, own in named.items():
        keyed[name] = with_key(own, trials)
        trials = keyed[name].trials
    assert isinstance(trials, Trials)
    known = conditions_of(trials, data, enrol)
    return studied(keyed, known, cost, by=by, equalise=equalise, intervals=intervals, report=report)


def studied(
    keyed: Mapping[str, Scores],
    known: Conditions,
    cost: Cost | str,
    *,
    by: Sequence[str],
    equalise: Sequence[str],
    report: PathLike | None,
    intervals: bool = True,
    failures: Mapping[str, str] | None = None,
) -> Study:
    """The study of scores that are in the order of `known.trials`."""
    systems, target, costs = {name: own.values for name, own in keyed.items()}, known.trials.target, as_costs(cost)
    assert target is not None
    cells = known.cells(equalise) if equalise else None
    conditions = {name: known.column(name) for name in by} or (_telling(known) if report else {})
    speakers = known.speakers() if intervals or report or len(systems) > 1 else None
    found = study(systems, target, costs, cells=cells, conditions=conditions, speakers=speakers)
    found = replace(found, failures=failures or {})
    if report:
        from voxshift.report.pages import evaluation_page

        key, weights = Path(known.trials.source).name, equalising(target, cells)
        write_page(evaluation_page(found, systems, target, weights, costs=costs, key=key, equalised=equalise), report)
    return found


def by_name(given: Any) -> dict[str, Any]:
    """Files by their names, or by their paths where names repeat, and other objects by their place."""
    items = [given] if isinstance(given, str | os.PathLike | Scores) else given
    if not items:
        raise VoxshiftError("give at least one system to measure")
    if isinstance(items, Mapping):
        return {str(name): own for name, own in items.items()}
    paths = [str(own) if isinstance(own, str | os.PathLike) else f"system {at}" for at, own in enumerate(items, 1)]
    for names in ([Path(path).name for path in paths], paths):
        if len(set(names)) == len(names):
            return dict(zip(names, items, strict=True))
    raise VoxshiftError(f"{max(paths, key=paths.count)} is given twice")


def write_page(page: str, path: PathLike) -> None:
    with atomic(path) as file:
        file.write(page.encode(errors="replace"))


def _telling(known: Conditions) -> dict[str, Coded]:
    """The conditions that divide the trials into a few measurable parts."""
    target, labels = known.trials.target, known.data.labels if known.data else {}
    assert target is not None
    few = [name for name, own in labels.items() if name not in _NOT_CONDITIONS and 1 < len(set(own)) <= _MOST_VALUES]
    names = dict.fromkeys([*known.trials.conditions, *few, *(["enrolments"] if known.enrol else [])])
    columns = {name: known.column(name) for name in names}
    return {name: own for name, own in columns.items() if 1 < len(measurable(own, target)) <= _MOST_VALUES}
