"""Measuring scores against a key."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from voxshift.data import Embeddings, Enrolment, Scores, Segments, Trials
from voxshift.data.conditions import Conditions
from voxshift.errors import VoxshiftError
from voxshift.io.data import read_data
from voxshift.io.enrolment import as_enrolment
from voxshift.io.files import PathLike
from voxshift.io.pairs import read_scores, read_trials
from voxshift.metrics import COSTS, Cost, Metrics, measure
from voxshift.metrics.study import broken_down

if TYPE_CHECKING:
    from voxshift.api.inputs import Data


def evaluate(
    scores: PathLike | Scores,
    trials: PathLike | Trials | None = None,
    *,
    cost: Cost | str = Cost(),
    equalise: Sequence[str] = (),
    data: "Data | None" = None,
    enrol: PathLike | Enrolment | None = None,
) -> Metrics:
    """Errors and costs. Scores join `trials` by id; without it, they must carry their own labels.

    `cost` is a `Cost`, or one of the presets sre08, sre10, sre16 and sre21; the last two give C_primary. `equalise`
    names conditions whose combinations get equal weight: columns of the trials, labels of `data`, or `enrolments`.
    """
    keyed = with_key(scores, trials)
    assert keyed.trials.target is not None
    cells = conditions_of(keyed.trials, data, enrol).cells(equalise) if equalise else None
    return measure(keyed.values, keyed.trials.target, as_costs(cost), cells)


def evaluate_by(
    scores: PathLike | Scores,
    trials: PathLike | Trials | None = None,
    *,
    by: str,
    cost: Cost | str = Cost(),
    data: "Data | None" = None,
    enrol: PathLike | Enrolment | None = None,
) -> dict[str, Metrics]:
    """The metrics for each value of a condition that has trials of both kinds."""
    keyed = with_key(scores, trials)
    assert keyed.trials.target is not None
    column = conditions_of(keyed.trials, data, enrol).column(by)
    parts = broken_down(keyed.values, keyed.trials.target, column, as_costs(cost))
    return {value: own.metrics for value, own in parts.items()}


def with_key(scores: PathLike | Scores, trials: PathLike | Trials | None) -> Scores:
    own = scores if isinstance(scores, Scores) else read_scores(scores)
    key = own.trials if trials is None else trials if isinstance(trials, Trials) else read_trials(trials)
    if key.target is None:
        raise VoxshiftError(f"{key.source} does not say which trials are targets: give a key as --trials")
    return own if key is own.trials and isinstance(scores, Scores) else own.on(key)


def conditions_of(trials: Trials, data: "Data | None", enrol: PathLike | Enrolment | None) -> Conditions:
    listed = data if data is None or isinstance(data, Segments | Embeddings) else read_data(data)
    return Conditions(trials, listed, as_enrolment(enrol))


def as_costs(cost: Cost | str) -> Sequence[Cost]:
    if isinstance(cost, Cost):
        return (cost,)
    if cost.lower() not in COSTS:
        raise VoxshiftError(f"there is no cost preset '{cost}'. The presets are {', '.join(COSTS)}")
    return COSTS[cost.lower()]
