"""Training and adapting models."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from voxshift.api.inputs import (
    Data,
    Extractor,
    Model,
    Vectors,
    as_embeddings,
    as_list,
    as_system,
    extracted,
    looked_up,
    skipping,
    vectors_for,
)
from voxshift.backend.state import ADAPT, TRAIN
from voxshift.compute.parallel import using_threads
from voxshift.compute.resources import running
from voxshift.data import Embeddings, Segments
from voxshift.errors import VoxshiftError, listing
from voxshift.io.files import PathLike, check_output
from voxshift.recipes.needs import check_needs
from voxshift.recipes.recipe import TABLES, Recipe
from voxshift.recipes.runner import adapt_system, reported, train_on_embeddings
from voxshift.recipes.text import changed, read_recipe
from voxshift.system.pretrained import Pretrained
from voxshift.system.system import System
from voxshift.system.work import Work, work_for

_log = logging.getLogger(__name__)


def train(
    *data: Data,
    adapt: Data | None = None,
    recipe: PathLike | Mapping[str, Any] = "auto",
    settings: Mapping[str, Any] | None = None,
    pools: Mapping[str, Data] | None = None,
    embeddings: Vectors | None = None,
    extractor: Extractor | None = None,
    speaker_folders: bool = False,
    skip_bad: bool = False,
    output: PathLike | None = None,
    work: PathLike | None = None,
    memory: str | float | None = None,
    jobs: int | None = None,
    device: str = "cpu",
    scheduler: str | None = None,
) -> System:
    """Train a model on labelled `data`, adapted to `adapt`.

    `recipe` is a built-in name, a TOML file or the same as a dictionary, and `settings` changes it:
    `{"ubm.gaussians": 512}`. With `embeddings`, vectors are looked up by id and no audio is read. Subfolders are
    speakers in `data`, and elsewhere only with `speaker_folders`. Without `output` or `work`, features stay in memory.
    """
    vectors = as_embeddings(embeddings)
    if vectors and extractor:
        raise VoxshiftError("give either --embeddings or --extractor")
    if recipe == "auto" and extractor and data:
        recipe = "hybrid"
    table, source = (recipe, "the recipe") if isinstance(recipe, Mapping) else (read_recipe(recipe), str(recipe))
    plan = Recipe.of(changed(table, settings or {}), source)
    if output:
        check_output(output, [data, adapt, recipe, embeddings, extractor, list((pools or {}).values())])
    lists = _in_domain(adapt, pools, speaker_folders)
    if data:
        parts = [as_list(own, speaker_folders=True) for own in data]
        lists = {TRAIN: _joined([own if plan.fuses_pretrained else looked_up(own, vectors) for own in parts]), **lists}
    if not lists:
        raise VoxshiftError("give training data, adaptation data or both")
    _warn_of_overlap(lists)
    reads_audio = plan.fuses_pretrained or not (vectors or isinstance(next(iter(lists.values())), Embeddings))
    with running(jobs, device, scheduler), work_for(output if reads_audio else None, work) as folder:
        system = reported(
            skipping(skip_bad, lists, lambda own: _trained(plan, own, vectors, extractor, folder, memory))
        )
        if output:
            system.save(output)
    return system


def _trained(
    plan: Recipe,
    lists: Mapping[str, Segments | Embeddings],
    table: Embeddings | None,
    extractor: Extractor | None,
    work: Work,
    memory: str | float | None,
) -> System:
    if callable(extractor):
        table, extractor = extracted(extractor, [own for own in lists.values() if isinstance(own, Segments)]), None
    if not plan.fuses_pretrained:
        lists, table = {name: looked_up(own, table) for name, own in lists.items()}, None
    audio = {name: own for name, own in lists.items() if isinstance(own, Segments)}
    given = {name: own for name, own in lists.items() if isinstance(own, Embeddings)}
    if not audio:
        return train_on_embeddings(plan, given)
    if given:
        raise VoxshiftError(_MIXED)
    from voxshift.recipes.audio import train_on_audio
    from voxshift.recipes.memory import jobs_within

    network = Pretrained.load(extractor, plan.extractor.convention, plan.extractor.rate) if extractor else table
    with using_threads(jobs_within(memory, plan, audio)):
        return train_on_audio(plan, audio, network, work)


def adapt(
    model: Model,
    data: Data,
    *,
    settings: Mapping[str, Any] | None = None,
    pools: Mapping[str, Data] | None = None,
    embeddings: Vectors | None = None,
    same_extractor: bool = False,
    extractor: Extractor | None = None,
    speaker_folders: bool = False,
    skip_bad: bool = False,
    output: PathLike | None = None,
    work: PathLike | None = None,
    jobs: int | None = None,
    device: str = "cpu",
    scheduler: str | None = None,
) -> System:
    """The model adapted to `data`, in place of any earlier adaptation. No training data is needed."""
    if output:
        check_output(output, [data, embeddings, list((pools or {}).values())])
    system = as_system(model)
    before, plan = (Recipe.of(changed(system.recipe, own), "the model's recipe") for own in ({}, settings or {}))
    if _trained_part(before) != _trained_part(plan):
        raise VoxshiftError("these settings change what was trained before adaptation: use `train`")
    lists, table = _in_domain(data, pools, speaker_folders), as_embeddings(embeddings)
    check_needs(plan, lists, audio=False, trained=True)

    def vectors(own: Mapping[str, Segments | Embeddings]) -> dict[str, Embeddings]:
        return {
            name: vectors_for(system, own[name], table, work, trusted=same_extractor, extractor=extractor)
            for name in own
        }

    with running(jobs, device, scheduler):
        adapted = reported(adapt_system(system, plan, skipping(skip_bad, lists, vectors)))
    if output:
        adapted.save(output)
    return adapted


_MIXED = "some of the data is audio and some is embeddings: give --embeddings for all of it"


def _trained_part(recipe: Recipe) -> object:
    plans = [{**plan.table(), "backend": plan.backend[: plan.first_adaptation]} for plan in recipe.plans]
    return [{name: own[name] for name in (*TABLES, "backend")} for own in plans], recipe.split, recipe.simulation


def _warn_of_overlap(lists: Mapping[str, Segments | Embeddings]) -> None:
    if (
        TRAIN in lists
        and ADAPT in lists
        and (both := sorted(set(lists[TRAIN].label("speaker")) & set(lists[ADAPT].label("speaker")) - {""}))
    ):
        _log.warning(
            "if these are the same people in training and adaptation, calibration will be too bold: %s", listing(both)
        )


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
