"""Training and adapting models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from voxshift.api.inputs import Data, Model, Vectors, as_embeddings, as_list, as_system, looked_up, vectors_for
from voxshift.backend.state import ADAPT, TRAIN
from voxshift.compute.parallel import using_jobs
from voxshift.data import Embeddings, Segments
from voxshift.errors import VoxshiftError
from voxshift.io.files import PathLike, check_output
from voxshift.recipes.needs import check_needs
from voxshift.recipes.recipe import Recipe
from voxshift.recipes.runner import adapt_system, train_on_audio, train_on_embeddings
from voxshift.recipes.text import changed, read_recipe
from voxshift.system.system import System
from voxshift.system.work import work_for


def train(
    *data: Data,
    adapt: Data | None = None,
    recipe: PathLike | Mapping[str, Any] = "auto",
    settings: Mapping[str, Any] | None = None,
    pools: Mapping[str, Data] | None = None,
    embeddings: Vectors | None = None,
    speaker_folders: bool = False,
    output: PathLike | None = None,
    work: PathLike | None = None,
    jobs: int | None = None,
) -> System:
    """Train a model on labelled `data`, adapted to `adapt`.

    `recipe` is a built-in name, a TOML file or the same as a dictionary, and `settings` changes it:
    `{"ubm.gaussians": 512}`. With `embeddings`, vectors are looked up by id and no audio is read. Subfolders are
    speakers in `data`, and elsewhere only with `speaker_folders`. Without `output` or `work`, features stay in memory.
    """
    table, source = (recipe, "the recipe") if isinstance(recipe, Mapping) else (read_recipe(recipe), str(recipe))
    plan = Recipe.of(changed(table, settings or {}), source)
    if output:
        check_output(output, [data, adapt, recipe, embeddings, list((pools or {}).values())])
    vectors = as_embeddings(embeddings)
    lists = {name: looked_up(own, vectors) for name, own in _in_domain(adapt, pools, speaker_folders).items()}
    if data:
        lists = {TRAIN: _joined([looked_up(as_list(own, speaker_folders=True), vectors) for own in data]), **lists}
    if not lists:
        raise VoxshiftError("give training data, adaptation data or both")
    audio = {name: own for name, own in lists.items() if isinstance(own, Segments)}
    given = {name: own for name, own in lists.items() if isinstance(own, Embeddings)}
    if audio and given:
        raise VoxshiftError(_MIXED)
    with using_jobs(jobs), work_for(output if audio else None, work) as folder:
        system = train_on_audio(plan, audio, folder) if audio else train_on_embeddings(plan, given)
        if output:
            system.save(output)
    return system


def adapt(
    model: Model,
    data: Data,
    *,
    settings: Mapping[str, Any] | None = None,
    pools: Mapping[str, Data] | None = None,
    embeddings: Vectors | None = None,
    same_extractor: bool = False,
    speaker_folders: bool = False,
    output: PathLike | None = None,
    work: PathLike | None = None,
    jobs: int | None = None,
) -> System:
    """The model adapted to `data`, in place of any earlier adaptation. No training data is needed."""
    if output:
        check_output(output, [data, embeddings, list((pools or {}).values())])
    system = as_system(model)
    before, plan = (Recipe.of(changed(system.recipe, own), "the model's recipe") for own in ({}, settings or {}))
    if _trained_part(before) != _trained_part(plan):
        raise VoxshiftError("these settings change what was trained before adaptation: use `train`")
    lists, table = _in_domain(data, pools, speaker_folders), as_embeddings(embeddings)
    check_needs(plan, lists, audio=False, stored_train=system.branches[0].base.train is not None)
    with using_jobs(jobs):
        vectors = {name: vectors_for(system, own, table, work, trusted=same_extractor) for name, own in lists.items()}
        adapted = adapt_system(system, plan, vectors)
    if output:
        adapted.save(output)
    return adapted


_MIXED = "some of the data is audio and some is embeddings: give --embeddings for all of it"


def _trained_part(recipe: Recipe) -> Recipe:
    return replace(recipe, description="", seed=0, backend=recipe.backend[: recipe.first_adaptation])


def _in_domain(
    adapt: Data | None, pools: Mapping[str, Data] | None, speaker_folders: bool
) -> dict[str, Segments | Embeddings]:
    if {TRAIN, ADAPT} & set(pools or ()):
        raise VoxshiftError(f"a further pool cannot be called '{TRAIN}' or '{ADAPT}'")
    named = {**({} if adapt is None else {ADAPT: adapt}), **(pools or {})}
    return {name: as_list(own, speaker_folders=speaker_folders) for name, own in named.items()}


def _joined(parts: Sequence[Any]) -> Segments | Embeddings:
    if len({type(part) for part in parts}) > 1:
        raise VoxshiftError(_MIXED)
    return Segments.join(parts) if isinstance(parts[0], Segments) else Embeddings.join(parts)
