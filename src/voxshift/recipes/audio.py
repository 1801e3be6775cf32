"""Training a system from audio."""

from collections.abc import Mapping
from dataclasses import replace

from voxshift.backend.state import ADAPT, TRAIN
from voxshift.data import Embeddings, Segments
from voxshift.data.labels import encode
from voxshift.errors import VoxshiftError
from voxshift.io.posteriors import COLUMNS
from voxshift.recipes.front import FrontTrainer
from voxshift.recipes.needs import check_needs
from voxshift.recipes.recipe import Recipe
from voxshift.recipes.runner import columns_of, fused, train_on_embeddings, train_routed, trained_base
from voxshift.recipes.simulation import with_simulation
from voxshift.system.codec import fingerprint
from voxshift.system.corpus import Corpus
from voxshift.system.fronts import side_by_side, vectors_of
from voxshift.system.parts import Branch, Front, Given
from voxshift.system.pretrained import Pretrained
from voxshift.system.system import System
from voxshift.system.work import Work


def train_on_audio(
    recipe: Recipe, pools: Mapping[str, Segments], network: Pretrained | Embeddings | None, work: Work
) -> System:
    """`network` feeds the recipe's pretrained subsystem or, if it has none, stands in for its front end."""
    if isinstance(network, Pretrained) and not recipe.fuses_pretrained:
        check_needs(replace(recipe, subsystems={}), pools, audio=False)
        corpora = {name: Corpus.of(segments, work) for name, segments in pools.items()}
        vectors = {name: vectors_of(corpus, network, None) for name, corpus in corpora.items()}
        return train_on_embeddings(
            recipe, vectors, (network,), fingerprint(network.checksum, network.convention, network.rate)
        )
    if network is None and any(plan.extractor.kind == "pretrained" for plan in recipe.plans):
        raise VoxshiftError("this recipe uses a pretrained network: give --extractor or --embeddings")
    check_needs(recipe, pools, audio=True)
    if not any(plan.ubm.given for plan in recipe.plans):
        pools = {name: _without_posteriors(segments) for name, segments in pools.items()}
    real = {name: Corpus.of(segments, work) for name, segments in pools.items()}
    pooled, remarks = with_simulation(real, recipe)
    system = _fused(recipe, real, pooled, network, work) if recipe.subsystems else _routed(recipe, pooled, work)
    return replace(system, remarks=remarks)


def _without_posteriors(segments: Segments) -> Segments:
    return replace(segments, labels={name: own for name, own in segments.labels.items() if name not in COLUMNS})


def _routed(recipe: Recipe, corpora: Mapping[str, Corpus], work: Work) -> System:
    classes = encode(corpora[TRAIN].segments.label(recipe.split))[1] if recipe.split else [""]
    trainers = [FrontTrainer(recipe, corpora, work, recipe.seed, (recipe.split, value)) for value in classes]
    fronts = [trainer.front() for trainer in trainers]
    parts, made_by = (
        [trainer.vectors(front) for trainer, front in zip(trainers, fronts, strict=True)],
        fingerprint(*fronts),
    )
    pools = {name: side_by_side([own[name] for own in parts], made_by) for name in corpora}
    return train_routed(recipe, pools, fronts, made_by)


def _fused(
    recipe: Recipe,
    real: Mapping[str, Corpus],
    corpora: Mapping[str, Corpus],
    network: Pretrained | Embeddings | None,
    work: Work,
) -> System:
    """Subsystems with the same front end share it."""
    made: dict[str, tuple[Front, dict[str, Embeddings]]] = {}
    keys, states = [], []
    for plan in recipe.subsystems.values():
        keys.append(repr(replace(plan, backend=(), vote=1)))
        if keys[-1] not in made and plan.extractor.kind == "pretrained":
            assert network is not None
            table = network if isinstance(network, Embeddings) else None
            given = network if isinstance(network, Pretrained) else Given(network.dimension, network.fingerprint)
            made[keys[-1]] = given, {name: vectors_of(corpus, given, table) for name, corpus in real.items()}
        elif keys[-1] not in made:
            trainer = FrontTrainer(plan, corpora, work, recipe.seed)
            made[keys[-1]] = (own := trainer.front()), trainer.vectors(own)
            work.release_frames()
        states.append(trained_base(plan, made[keys[-1]][1], recipe.seed, made[keys[-1]][0]))

    fronts = tuple(front for front, _ in made.values())
    columns, made_by = dict(zip(made, columns_of(fronts), strict=True)), fingerprint(*fronts)
    branches = tuple(
        Branch(name, columns[key], state.backend, (), state.stored())
        for name, key, state in zip(recipe.subsystems, keys, states, strict=True)
    )
    system = System(recipe.table(), fronts, branches, None, sum(front.dimension for front in fronts), made_by)
    in_domain = side_by_side([pools[ADAPT] for _, pools in made.values()], made_by) if ADAPT in real else None
    return fused(system, recipe, states, in_domain)
