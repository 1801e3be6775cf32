"""Training a recipe's front ends on audio."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from voxshift.compute.arrays import Mask
from voxshift.compute.parallel import Lazy, each
from voxshift.data import Features
from voxshift.data.labels import Selection
from voxshift.errors import VoxshiftError
from voxshift.extract.ivector import IvectorExtractor, train_ivectors
from voxshift.gmm.diagonal import DiagonalGmm
from voxshift.gmm.training import train_ubm
from voxshift.recipes.recipe import Recipe
from voxshift.system.codec import fingerprint
from voxshift.system.corpus import Corpus
from voxshift.system.parts import FrontEnd
from voxshift.system.work import Work


@dataclass(frozen=True, eq=False)
class _Chosen:
    """The recordings of one pool that a stage trains on."""

    corpus: Corpus
    rows: Mask

    @property
    def groups(self) -> list[slice]:
        return [group for group in self.corpus.groups if self.rows[group].any()]


def train_fronts(recipe: Recipe, corpora: Mapping[str, Corpus], classes: Sequence[str], work: Work) -> list[FrontEnd]:
    """A front end for each class of the recipe's split, or one if it has none."""
    used = {Selection.parse(text).pool for text in (*recipe.ubm.data, *recipe.extractor.data)}
    for name in sorted(used & set(corpora)):
        corpora[name].prepare(recipe.features)

    def chosen(selections: Sequence[str], value: str) -> list[_Chosen]:
        found = []
        for selection in map(Selection.parse, selections):
            if corpus := corpora.get(selection.pool):
                rows = selection.rows(corpus.segments.labels, len(corpus.segments))
                found.append(_Chosen(corpus, rows & (corpus.segments.label(recipe.split) == value)))
        if not any(own.rows.any() for own in found):
            raise VoxshiftError(f"no recording of {' or '.join(selections)} has {recipe.split} = {value}")
        return found

    fronts = []
    for value in classes:
        ubm = _ubm(recipe, chosen(recipe.ubm.data, value), work)
        fronts.append(FrontEnd(recipe.features, _extractor(recipe, ubm, chosen(recipe.extractor.data, value), work)))
    return fronts


def _key(recipe: Recipe, data: Sequence[_Chosen], *more: object) -> str:
    return fingerprint(recipe.seed, recipe.features, [(own.corpus.key(), own.rows) for own in data], *more)


def _ubm(recipe: Recipe, data: Sequence[_Chosen], work: Work) -> DiagonalGmm:
    def features(shard: tuple[_Chosen, slice]) -> Features:
        own, rows = shard
        return own.corpus.features(rows, recipe.features).take(own.rows[rows])

    shards = Lazy(features, [(own, rows) for own in data for group in own.groups for rows in own.corpus.shards(group)])
    key = _key(recipe, data, asdict(recipe.ubm))
    return work.cached(key, lambda: train_ubm(shards, recipe.ubm, np.random.default_rng(recipe.seed)))


def _extractor(recipe: Recipe, ubm: DiagonalGmm, data: Sequence[_Chosen], work: Work) -> IvectorExtractor:
    def make() -> IvectorExtractor:
        sources = [(own, own.corpus.statistics(recipe.features, ubm, keep=True)) for own in data]
        groups = [(of_group, group, own.rows[group]) for own, of_group in sources for group in own.groups]
        shards = Lazy(lambda shard: shard[0](shard[1]).take(shard[2]), groups)
        if (count := sum(each(len, shards, "Collecting statistics"))) < recipe.extractor.rank:
            raise VoxshiftError(
                f"{count} recordings cannot train an extractor of rank {recipe.extractor.rank}: "
                f"add audio, or give --set extractor.rank={max(count // 3, 1)}"
            )
        return train_ivectors(ubm, shards, recipe.extractor, np.random.default_rng(recipe.seed))

    return work.cached(_key(recipe, data, ubm, asdict(recipe.extractor)), make)
