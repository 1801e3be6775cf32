"""Running a recipe: training a system, and adapting one."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from voxshift.backend.fitting import fit_steps
from voxshift.backend.joint import Member, fit_together
from voxshift.backend.state import ADAPT, TRAIN, State
from voxshift.data import Embeddings
from voxshift.recipes.needs import check_needs
from voxshift.recipes.recipe import Recipe, Subsystem
from voxshift.system.parts import Branch, Front, FrontEnd
from voxshift.system.system import System, share_of
from voxshift.transforms.classifier import Classifier

_log = logging.getLogger(__name__)

Pools = Mapping[str, Embeddings]


def train_on_embeddings(recipe: Recipe, pools: Pools, fronts: tuple[Front, ...] = (), made_by: str = "") -> System:
    """One back end, or one for each class of the recipe's split. Subsystems are left out, as they need audio."""
    recipe = replace(recipe, subsystems={})
    check_needs(recipe, pools, audio=False)
    Embeddings.join([pool.checked().take(slice(1)) for pool in pools.values()])  # refuses a mix of extractors
    return train_routed(recipe, pools, fronts, made_by or next(iter(pools.values())).fingerprint)


def train_routed(recipe: Recipe, pools: Pools, fronts: Sequence[Front], made_by: str) -> System:
    """`fronts` is one for all classes, or one for each."""
    dimension, branches = next(iter(pools.values())).dimension, []
    router = Classifier.fit(pools[TRAIN], recipe.split) if recipe.split else None
    for index, name in enumerate(router.classes if router else ("",)):
        columns = columns_of(fronts)[index] if len(fronts) > 1 else (0, dimension)
        own = _share(pools, router, index, columns)
        state = trained_base(recipe, own, recipe.seed, fronts[0] if fronts else None)
        branches.append(_finish(Branch(name, columns, state.backend, (), state.stored()), state, recipe))
    return System(recipe.table(), tuple(fronts), tuple(branches), router, dimension, made_by)


def trained_base(plan: Subsystem, pools: Pools, seed: int, front: Front | None) -> State:
    """The state before the first step that uses in-domain data."""
    statistics = isinstance(front, FrontEnd) and plan.extractor.kind == "statistics"
    gaussians = front.extractor.ubm.shape[0] if statistics and isinstance(front, FrontEnd) else 0
    return fit_steps(State.of(pools, seed, gaussians), plan.backend[: plan.first_adaptation])


def fused(system: System, recipe: Recipe, states: Sequence[State], in_domain: Embeddings | None) -> System:
    """The system with its subsystems adapted from these states, and fused."""
    members = [
        Member(branch.columns, state, plan.backend[plan.first_adaptation :], plan.vote)
        for branch, state, plan in zip(system.branches, states, recipe.subsystems.values(), strict=True)
    ]
    fitted, fusion = fit_together(members, in_domain, recipe.calibration, np.random.default_rng(recipe.seed))
    branches = (
        replace(old, backend=own.backend, notes=own.notes) for old, own in zip(system.branches, fitted, strict=True)
    )
    return replace(system, branches=tuple(branches), fusion=fusion)


def adapt_system(system: System, recipe: Recipe, pools: Pools) -> System:
    """Refit from the first step that uses in-domain data. This replaces any earlier adaptation."""
    system = replace(system, recipe=recipe.table())
    states = [
        replace(branch.base, others=_share(pools, system.router, index, branch.columns), seed=recipe.seed)
        for index, branch in enumerate(system.branches)
    ]
    if recipe.subsystems:
        return fused(system, recipe, states, pools.get(ADAPT))
    return replace(system, branches=tuple(_finish(*own, recipe) for own in zip(system.branches, states, strict=True)))


def columns_of(fronts: Sequence[Front]) -> list[tuple[int, int]]:
    return list(pairwise(np.cumsum([0, *(front.dimension for front in fronts)]).tolist()))


def reported(system: System) -> System:
    for note in system.notes:
        _log.info("%s", note)
    return system


def _finish(branch: Branch, state: State, recipe: Recipe) -> Branch:
    state = fit_steps(state, recipe.backend[recipe.first_adaptation :])
    return replace(branch, backend=state.backend, notes=state.notes)


def _share(pools: Pools, router: Classifier | None, index: int, columns: tuple[int, int]) -> dict[str, Embeddings]:
    """One branch's rows and columns of each pool."""
    return {name: own for name, pool in pools.items() if len(own := share_of(pool, router, index, columns))}
