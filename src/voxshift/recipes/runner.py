"""Running a recipe: training a system, and adapting one."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from voxshift.backend.state import TRAIN, State
from voxshift.backend.step import Step
from voxshift.compute.progress import tracking
from voxshift.data import Embeddings, Segments
from voxshift.data.labels import encode
from voxshift.errors import VoxshiftError, listing
from voxshift.recipes.needs import check_needs
from voxshift.recipes.recipe import Recipe
from voxshift.system.parts import Branch, FrontEnd, columns_of
from voxshift.system.system import System
from voxshift.system.work import Work
from voxshift.transforms.classifier import Classifier

_log = logging.getLogger(__name__)


def train_on_audio(recipe: Recipe, pools: Mapping[str, Segments], work: Work) -> System:
    from voxshift.recipes.front import train_fronts
    from voxshift.system.corpus import Corpus

    check_needs(recipe, pools, audio=True)
    corpora = {name: Corpus.of(segments, work) for name, segments in pools.items()}
    classes = encode(pools[TRAIN].label(recipe.split))[1] if recipe.split else [""]
    fronts = train_fronts(recipe, corpora, classes, work)
    return _train(recipe, {name: corpus.embed(fronts) for name, corpus in corpora.items()}, tuple(fronts))


def train_on_embeddings(recipe: Recipe, pools: Mapping[str, Embeddings]) -> System:
    check_needs(recipe, pools, audio=False)
    Embeddings.join([pool.checked().take(slice(1)) for pool in pools.values()])  # refuses a mix of extractors
    return _train(recipe, pools, ())


def adapt_system(system: System, recipe: Recipe, pools: Mapping[str, Embeddings]) -> System:
    """Refit from the first step that uses in-domain data. This replaces any earlier adaptation."""
    branches = []
    for index, branch in enumerate(system.branches):
        own = _share(pools, system.router, index, branch.columns)
        branches.append(_finish(branch, replace(branch.base, others=own, seed=recipe.seed), recipe))
    return _reported(replace(system, recipe=recipe.table(), branches=tuple(branches)))


def fit_steps(state: State, steps: Sequence[Step]) -> State:
    """Steps whose data is not there are passed over, so one recipe serves with and without adaptation data."""
    waiting = [step for step in steps if step.data and not any(map(state.has, step.data))]
    with tracking("Fitting the back end" if steps else "", len(steps)) as advance:
        for step in steps:
            try:
                state = state if step in waiting else step.fit(state)
            except VoxshiftError as error:
                raise VoxshiftError(f"{step.name}: {error}") from error
            advance()
    return state.noting(f"not adapted, so without {listing(step.name for step in waiting)}") if waiting else state


def _train(recipe: Recipe, pools: Mapping[str, Embeddings], fronts: tuple[FrontEnd, ...]) -> System:
    first = next(iter(pools.values()))
    router = Classifier.fit(pools[TRAIN], recipe.split) if recipe.split else None
    names = router.classes if router else ("",)
    edges = np.cumsum([0, *(front.extractor.dimension for front in fronts)]).tolist()
    columns = list(pairwise(edges)) or [(0, first.dimension)] * len(names)
    branches = []
    for index, name in enumerate(names):
        state = State.of(_share(pools, router, index, columns[index]), recipe.seed)
        state = fit_steps(state, recipe.backend[: recipe.first_adaptation])
        branches.append(_finish(Branch(name, columns[index], state.backend, (), state.stored()), state, recipe))
    return _reported(System(recipe.table(), fronts, tuple(branches), router, first.dimension, first.fingerprint))


def _finish(branch: Branch, state: State, recipe: Recipe) -> Branch:
    state = fit_steps(state, recipe.backend[recipe.first_adaptation :])
    return replace(branch, backend=state.backend, notes=state.notes)


def _share(
    pools: Mapping[str, Embeddings], router: Classifier | None, index: int, columns: tuple[int, int]
) -> dict[str, Embeddings]:
    """One branch's rows and columns of each pool."""
    rows = {name: pool.take(router.classify(pool) == index) if router else pool for name, pool in pools.items()}
    return {name: columns_of(pool, columns) for name, pool in rows.items() if len(pool)}


def _reported(system: System) -> System:
    for note in system.notes:
        _log.info("%s", note)
    return system
