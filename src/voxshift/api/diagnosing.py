"""Comparing data with a model's training domain."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from voxshift.api.inputs import Data, Model, Vectors, as_embeddings, as_list, as_system, vectors_for
from voxshift.backend import diagnosis
from voxshift.backend.diagnosis import Diagnosis
from voxshift.backend.fitting import refitted
from voxshift.backend.state import ADAPT
from voxshift.backend.step import Phase
from voxshift.compute.parallel import using_jobs
from voxshift.data import Embeddings
from voxshift.data.scatter import Moments
from voxshift.errors import VoxshiftError
from voxshift.io.files import PathLike, check_output
from voxshift.recipes.recipe import Recipe, Subsystem
from voxshift.system.parts import Branch


def diagnose(
    model: Model,
    data: Data,
    *,
    embeddings: Vectors | None = None,
    same_extractor: bool = False,
    speaker_folders: bool = False,
    report: PathLike | None = None,
    work: PathLike | None = None,
    jobs: int | None = None,
) -> Diagnosis:
    """How the data differs from the model's training domain; `str` of the result says it in words.

    A model without a training set is compared through its cohort, and one with several back ends through the one
    that receives most of the data. `report` is an HTML file to write, with plots of the shift.
    """
    if report:
        check_output(report, [model, data, embeddings])
    system, listed = as_system(model), as_list(data, speaker_folders=speaker_folders)
    with using_jobs(jobs):
        vectors = vectors_for(system, listed, as_embeddings(embeddings), work, trusted=same_extractor)
        recipe = Recipe.of(system.recipe, "the model's recipe")
        plans = recipe.plans if recipe.subsystems else [recipe] * len(system.branches)
        usable = [
            (*share, plan)
            for share, plan in zip(system.shares(vectors), plans, strict=True)
            if not share[0].base.gaussians
        ]
        if not usable:
            raise VoxshiftError("this model scores statistics, and a diagnosis needs i-vectors or embeddings")
        found = _of_branch(*max(usable, key=lambda own: len(own[1])))
    if report:
        from voxshift.api.reporting import write_page
        from voxshift.report.pages import diagnosis_page

        write_page(diagnosis_page(found, Path(listed.source).name), report)
    return found


def _of_branch(branch: Branch, data: Embeddings, recipe: Subsystem) -> Diagnosis:
    steps = [step for step in recipe.backend[recipe.first_adaptation :] if step.phase != Phase.CALIBRATE]
    start = replace(branch.base, others={ADAPT: data})
    runnable = steps and all(start.has(pool) for step in steps for pool in step.data)
    refit = partial(refitted, start, steps, ADAPT) if runnable else None
    if start.train:
        base, reference = start.backend, start.train.moments
    elif branch.backend.norm:
        base, reference = branch.backend, Moments.of(branch.backend.norm.cohort)
    else:
        raise VoxshiftError("this model has neither a training set nor a cohort to compare the data with")
    try:
        return diagnosis.diagnose(data, base, reference, refit)
    except VoxshiftError:  # the recipe needs labels that this data lacks, or the training vectors
        return diagnosis.diagnose(data, base, reference, None)
