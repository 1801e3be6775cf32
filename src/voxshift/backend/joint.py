"""Adapting several subsystems together, and fusing them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from voxshift.backend.fitting import fit_steps, refitted
from voxshift.backend.fusion import Fused
from voxshift.backend.state import ADAPT, State
from voxshift.backend.step import Step
from voxshift.backend.steps.auto import LEVELS, VOICES, AutoAdaptation
from voxshift.backend.steps.calibrate import Calibrate
from voxshift.calibration.model import Calibration
from voxshift.data import Embeddings, Strings
from voxshift.data.labels import strings
from voxshift.scoring.clustering import cluster


@dataclass(frozen=True, eq=False)
class Member:
    columns: tuple[int, int]
    start: State
    steps: Sequence[Step]
    vote: float = 1.0


def fit_together(
    members: Sequence[Member], data: Embeddings | None, calibrate: Calibrate | None, rng: np.random.Generator
) -> tuple[list[State], Calibration | None]:
    """`data` is the adaptation set with all members' columns.

    Together the subsystems cluster unlabelled recordings better than any does alone, so those that learn from
    clusters are adapted a second time, on the joint ones.
    """
    states = [fit_steps(member.start, member.steps) for member in members]
    if data is None:
        return states, None

    def together() -> Fused:
        parts = tuple((member.columns, state.backend) for member, state in zip(members, states, strict=True))
        return Fused(parts, None, tuple(member.vote for member in members))

    unknown = data.label("speaker") == ""
    learners = [any(isinstance(step, AutoAdaptation) for step in member.steps) for member in members]
    if unknown.any() and any(learners):
        found = np.zeros((len(LEVELS), len(data)), np.int64)
        found[:, unknown] = cluster(together().views(data.vectors[unknown]), LEVELS, rng)
        labels = dict(zip(VOICES, map(strings, found), strict=True))
        members = [
            replace(own, start=own.start.with_pool(ADAPT, own.start.others[ADAPT].labelled(labels))) for own in members
        ]
        states = [
            fit_steps(own.start, own.steps) if learns else state
            for own, learns, state in zip(members, learners, states, strict=True)
        ]
    if calibrate is None:
        return states, None

    def refit(ids: Strings) -> Fused:
        return Fused(tuple((member.columns, refitted(member.start, member.steps, ADAPT, ids)) for member in members))

    labelled = data.labelled(states[0].others[ADAPT].labels)
    return states, calibrate.fitted(labelled, together(), refit, rng, trained=states[0].train is not None)
