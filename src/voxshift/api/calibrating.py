"""Calibrating a model, and choosing its threshold."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from voxshift.api.inputs import (
    Data,
    Model,
    Vectors,
    as_embeddings,
    as_list,
    as_system,
    as_trials,
    needed_for,
    vectors_for,
)
from voxshift.backend.fitted import Backend
from voxshift.backend.fusion import Fused
from voxshift.backend.state import ADAPT
from voxshift.backend.steps.calibrate import Calibrate
from voxshift.calibration.fitting import calibration_from
from voxshift.calibration.model import Calibration, Evidence, calibration_note
from voxshift.calibration.quality import Term, as_terms
from voxshift.calibration.thresholds import Threshold
from voxshift.compute.parallel import using_jobs
from voxshift.data import Embeddings, Enrolment, Strings, Trials
from voxshift.data.conditions import Conditions
from voxshift.errors import VoxshiftError
from voxshift.io.enrolment import as_enrolment
from voxshift.io.files import PathLike, check_output
from voxshift.metrics import Cost
from voxshift.recipes.recipe import Recipe
from voxshift.recipes.runner import adapt_system
from voxshift.scoring.cosine import Cosine
from voxshift.system.system import System

_log = logging.getLogger(__name__)


def calibrate(
    model: Model,
    data: Data,
    *,
    trials: PathLike | Trials | None = None,
    enrol: PathLike | Enrolment | None = None,
    quality: Sequence[str] = ("count",),
    prior: float = 0.5,
    embeddings: Vectors | None = None,
    same_extractor: bool = False,
    speaker_folders: bool = False,
    output: PathLike | None = None,
    work: PathLike | None = None,
    jobs: int | None = None,
) -> System:
    """The model with a new calibration, best fitted on speakers that it has not heard.

    The trials are `trials`, or else are made from the data's speaker labels, or else from clusters. `quality` may name
    count, duration, cohort and conditions. The fit is best around a target prior of `prior`.
    """
    if output:
        check_output(output, [data, trials, enrol, embeddings])
    system, listed, terms = as_system(model), as_list(data, speaker_folders=speaker_folders), as_terms(quality)
    key, models, rng = trials and as_trials(trials), as_enrolment(enrol), np.random.default_rng(0)
    if key:
        listed = needed_for(key, models, listed)
    with using_jobs(jobs):
        vectors = vectors_for(system, listed, as_embeddings(embeddings), work, trusted=same_extractor)
        if _heard(system, vectors):
            if key:
                raise VoxshiftError(
                    f"the model was adapted on {listed.source}, so it would be calibrated too boldly: "
                    "use other speakers, or leave --trials out"
                )
            found = _cross_fitted(system, vectors, Calibrate(prior=Cost(prior).prior, quality=terms))
        elif key:
            found = _from_key(system, vectors, Conditions(key, vectors, models), terms, Cost(prior).prior)
        else:
            step = Calibrate(prior=Cost(prior).prior, quality=terms)
            shares = [own for _, own in system.shares(vectors)] if system.router else [vectors]
            trained = system.branches[0].base.train is not None
            found = [
                step.fitted(own, unit, partial(_unchanged, unit), rng, trained=trained)
                for unit, own in zip(system.units, shares, strict=True)
            ]
    if not all(found):
        raise VoxshiftError(f"{listed.source} makes too few trials to calibrate on")
    calibrated = system.with_calibrations(found)
    for own in found:
        _log.info("%s", calibration_note(own))
    if output:
        calibrated.save(output)
    return calibrated


def threshold(model: Model, *, cost: Cost = Cost(), false_accept_rate: float | None = None) -> Threshold:
    """The score from which to accept, for a prior and costs or else for a false-accept rate, with its uncertainty.

    A model that is split by gender gives the strictest of its parts' thresholds.
    """
    return as_system(model).threshold(cost, false_accept_rate)


def _heard(system: System, data: Embeddings) -> bool:
    """Whether some of these recordings are in a cohort, and so were most likely adapted on."""
    for branch, own in system.shares(data):
        if branch.backend.norm and len(own):
            some = Cosine().test(branch.backend.chain(own.vectors[:: -(-len(own) // 200)]))
            if np.mean((some @ Cosine().test(branch.backend.norm.cohort).T).max(axis=1) > 1 - 1e-4) > 0.02:
                return True
    return False


def _cross_fitted(system: System, data: Embeddings, step: Calibrate) -> list[Calibration | None]:
    """The calibration that `adapt` would give, in which each speaker is scored by a model adapted without them."""
    recipe = Recipe.of(system.recipe, "the model's recipe")
    recipe = replace(recipe, backend=(*(own for own in recipe.backend if not isinstance(own, Calibrate)), step))
    return [unit.calibration for unit in adapt_system(system, recipe, {ADAPT: data}).units]


def _from_key(
    system: System, vectors: Embeddings, key: Conditions, terms: tuple[Term, ...], prior: float
) -> list[Calibration | None]:
    target, found = key.trials.target, []
    if target is None:
        raise VoxshiftError(f"{key.trials.source} does not say which trials are targets")
    speakers = key.speakers()
    for unit, rows, own in system.routed(system.comparison(vectors, key.trials, key.enrol)):
        evidence = Evidence(*unit.uncalibrated(own, terms), target[rows], speakers[rows])
        found.append(calibration_from(evidence, terms, prior, np.random.default_rng(0)))
    return list(found)


def _unchanged(unit: Backend | Fused, ids: Strings) -> Backend | Fused:
    """The model has not heard this data, so it need not be refitted without any of it."""
    return unit
