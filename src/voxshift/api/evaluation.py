"""Measuring scores against a key."""

from collections.abc import Sequence

from voxshift.data import Scores, Trials
from voxshift.errors import VoxshiftError
from voxshift.io.files import PathLike
from voxshift.io.pairs import read_scores, read_trials
from voxshift.metrics import COSTS, Cost, Metrics, measure


def evaluate(
    scores: PathLike | Scores, trials: PathLike | Trials | None = None, *, cost: Cost | str = Cost()
) -> Metrics:
    """Errors and costs. Scores join `trials` by id; without it, they must carry their own labels.

    `cost` is a `Cost`, or one of the presets sre08, sre10, sre16 and sre21.
    """
    keyed = with_key(scores, trials)
    assert keyed.trials.target is not None
    return measure(keyed.values, keyed.trials.target, as_costs(cost))


def with_key(scores: PathLike | Scores, trials: PathLike | Trials | None) -> Scores:
    own = scores if isinstance(scores, Scores) else read_scores(scores)
    key = own.trials if trials is None else trials if isinstance(trials, Trials) else read_trials(trials)
    if key.target is None:
        raise VoxshiftError(f"{key.source} does not say which trials are targets: give a key as --trials")
    return own.on(key)


def as_costs(cost: Cost | str) -> Sequence[Cost]:
    if isinstance(cost, Cost):
        return (cost,)
    if cost.lower() not in COSTS:
        raise VoxshiftError(f"there is no cost preset '{cost}'. The presets are {', '.join(COSTS)}")
    return COSTS[cost.lower()]
