"""Whether the data at hand can serve a recipe. This is checked before any audio is read."""

import logging
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from voxshift.backend.state import ADAPT, TRAIN
from voxshift.backend.step import Step
from voxshift.data import Embeddings, Segments
from voxshift.data.labels import Selection
from voxshift.errors import VoxshiftError, refuse
from voxshift.recipes.recipe import TABLES, Recipe

_log = logging.getLogger(__name__)

Lists = Mapping[str, Segments | Embeddings]


def check_needs(recipe: Recipe, pools: Lists, *, audio: bool, trained: bool = False) -> None:
    """`audio`: the front end is to be trained. `trained`: only the steps that `adapt` refits are to run."""
    backends = [plan.backend[plan.first_adaptation if trained else 0 :] for plan in recipe.plans]
    stages = [(step.name, step.data) for steps in backends for step in steps if TRAIN in pools or not step.optional]
    if audio:
        stages += [stage for plan in recipe.plans for stage in plan.audio_stages]
    elif not trained and recipe.extractor.kind == "statistics":
        raise VoxshiftError("this recipe works on the statistics of audio, and cannot use embeddings")
    present = {*pools, *([TRAIN] if trained else [])}
    named = {Selection.parse(text).pool for _, data in stages for text in data}
    if unused := sorted(set(pools) - named - {TRAIN, ADAPT}):
        raise VoxshiftError(f"no stage of the recipe uses the pool '{unused[0]}'")
    if ADAPT in pools and ADAPT not in named:
        _log.warning("no stage of this recipe uses the adaptation data")
    for name, data in stages:
        wanted = {Selection.parse(text).pool for text in data}
        if absent := sorted(wanted - present - {TRAIN, ADAPT}):
            raise VoxshiftError(f"{name} needs the pool '{absent[0]}': give --pool {absent[0]}=DATA")
        if wanted and not wanted & present and (TRAIN in wanted or name in TABLES):
            raise VoxshiftError(f"{name} needs {'a training set' if TRAIN in wanted else 'adaptation data'}")
    if recipe.split and not trained:
        if TRAIN not in pools or not any(pools[TRAIN].label(recipe.split)):
            raise VoxshiftError(
                f"the recipe is split by `{recipe.split}`, which the training data lacks: add it, or give --set split="
            )
        if unknown := np.count_nonzero(pools[TRAIN].label(recipe.split) == ""):
            _log.warning("%d training recordings have no %s: only the back end uses them", unknown, recipe.split)
    refuse(dict.fromkeys(problem for steps in backends for problem in _label_problems(steps, pools, present)))


def _label_problems(steps: Sequence[Step], pools: Lists, present: set[str]) -> Iterator[str]:
    given: set[tuple[str, str]] = set()
    for step in steps:
        selections = [own for own in map(Selection.parse, step.data) if own.pool in present]
        if selections and step.needs_train and TRAIN not in present:
            yield f"{step.name} needs a training set"
        for label in step.needs_labels:
            if selections and all(own.pool in pools and (own.pool, label) not in given for own in selections):
                lists = [(pools[own.pool], own) for own in selections]
                values = [data.label(label)[own.rows(data.labels, len(data))] for data, own in lists]
                known = [own[own != ""] for own in values]
                where = " or ".join(data.source for data, _ in lists)
                if not sum(map(len, known)):
                    yield f"{step.name} needs `{label}` labels in {where}"
                elif label == "speaker" and all(len(set(own)) == len(own) for own in known):
                    yield f"{step.name} needs speakers with two or more recordings, and {where} has none"
        given |= {(own.pool, label) for own in selections for label in step.gives_labels}
