"""Running a list of steps."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from voxshift.backend.fitted import Backend
from voxshift.backend.state import State
from voxshift.backend.step import Step
from voxshift.compute.progress import shown_by, tracking
from voxshift.data import Strings
from voxshift.errors import VoxshiftError, listing


def fit_steps(start: State, steps: Sequence[Step]) -> State:
    """Steps whose data is not there are passed over, so one recipe serves with and without adaptation data."""
    state, waiting = start, [step for step in steps if step.data and not any(map(start.has, step.data))]
    with tracking("Fitting the back end" if steps else "", len(steps)) as advance:
        for index, step in enumerate(steps):
            try:
                if step not in waiting:
                    state = step.fit(replace(state, refit=partial(refitted, start, steps[:index])))
            except VoxshiftError as error:
                raise VoxshiftError(f"{step.name}: {error}") from error
            advance()
    left = [step.name for step in waiting if not step.optional]
    return state.noting(f"not adapted, so without {listing(left)}") if left else state


def refitted(start: State, steps: Sequence[Step], pool: str, ids: Strings) -> Backend:
    """The back end that the steps give when an in-domain pool holds only these ids."""
    data, kept = start.inputs([pool]), set(ids)
    with shown_by(None):
        return fit_steps(start.with_pool(pool, data.take(np.array([name in kept for name in data.ids]))), steps).backend
