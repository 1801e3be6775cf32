"""Running a recipe: training a system, and adapting one."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from voxshift.backend.fitting import fit_steps
from voxshift.backend.state import TRAIN, State
from voxshift.data import Embeddings, Segments
from voxshift.data.labels import encode
from voxshift.recipes.needs import check_needs
from voxshift.recipes.recipe import Recipe
from voxshift.system.codec import fingerprint
from voxshift.system.parts import Branch, FrontEnd
from voxshift.system.system import System, share_of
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
    made_by = fingerprint(*fronts)
    vectors = {name: replace(corpus.embed(fronts), fingerprint=made_by) for name, corpus in corpora.items()}
    return _train(recipe, vectors, tuple(fronts))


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
    return {name: own for name, pool in pools.items() if len(own := share_of(pool, router, index, columns))}


def _reported(system: System) -> System:
    for note in system.notes:
        _log.info("%s", note)
    return system
