"""Training a front end on audio. Every stage goes through the work folder, so subsystems and reruns share them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from voxshift.compute.arrays import Integers, Mask, get
from voxshift.compute.em import add, total_of
from voxshift.compute.parallel import Lazy, each
from voxshift.compute.progress import tracking
from voxshift.data import Embeddings, Features
from voxshift.data.labels import Selection
from voxshift.errors import VoxshiftError
from voxshift.extract.ivector import IvectorExtractor, train_ivectors
from voxshift.extract.statistics import StatisticsExtractor
from voxshift.gmm.aligner import Aligner
from voxshift.gmm.full import Borrowed, FullGmm, FullSums, given_posteriors, second_moments
from voxshift.gmm.time import TimeSlices
from voxshift.gmm.training import train_ubm
from voxshift.network.tdnn import OnBottleneck, Tdnn
from voxshift.network.training import train_network
from voxshift.recipes.recipe import Subsystem
from voxshift.system import teacher
from voxshift.system.codec import fingerprint
from voxshift.system.corpus import Corpus
from voxshift.system.parts import FrontEnd
from voxshift.system.work import Work

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class _Chosen:
    """The recordings of one pool that a stage trains on."""

    corpus: Corpus
    rows: Mask

    @property
    def groups(self) -> list[slice]:
        return [group for group in self.corpus.groups if self.rows[group].any()]


@dataclass(frozen=True, eq=False)
class FrontTrainer:
    plan: Subsystem
    corpora: Mapping[str, Corpus]
    work: Work
    seed: int = 0
    only: tuple[str, str] = ("", "")  # a label, and the value that the training recordings must have

    def corpus(self, pool: str) -> Corpus:
        selecting = pool in self.plan.selection.data
        return replace(self.corpora[pool], selection=self.plan.selection) if selecting else self.corpora[pool]

    def front(self) -> FrontEnd:
        for name in sorted({Selection.parse(text).pool for _, data in self.plan.audio_stages for text in data}):
            if name in self.corpora:
                self.corpora[name].prepare(self.plan.features)
        ubm = self._ubm()
        statistics = self.plan.extractor.kind == "statistics"
        return FrontEnd(self.plan.features, StatisticsExtractor(ubm) if statistics else self._extractor(ubm))

    def _chosen(self, selections: Sequence[str], enough: int | None = None) -> list[_Chosen]:
        found = []
        for selection in map(Selection.parse, selections):
            if selection.pool in self.corpora:
                corpus, (label, value) = self.corpus(selection.pool), self.only
                rows = selection.rows(corpus.segments.labels, len(corpus.segments))
                found.append(_Chosen(corpus, rows & (corpus.segments.label(label) == value)))
        if not any(own.rows.any() for own in found):
            raise VoxshiftError(f"no recording of {' or '.join(selections)} has {' = '.join(self.only)}")
        return found[:1] if enough and found[0].rows.sum() >= enough else found

    def _key(self, data: Sequence[_Chosen], *more: object) -> str:
        return fingerprint(self.seed, self.plan.features, [(own.corpus.key(), own.rows) for own in data], *more)

    def _features(self, data: Sequence[_Chosen]) -> Sequence[Features]:
        def load(shard: tuple[_Chosen, slice]) -> Features:
            own, rows = shard
            return own.corpus.features(rows, self.plan.features).take(own.rows[rows])

        return Lazy(load, [(own, rows) for own in data for group in own.groups for rows in own.corpus.shards(group)])

    def _ubm(self) -> Aligner:
        if self.plan.ubm.kind == "time":
            return TimeSlices(self.plan.ubm.gaussians, self.plan.features.dimension)
        settings, data = self.plan.ubm, self._chosen(self.plan.ubm.data, self.plan.ubm.enough)
        shards, rng = self._features(data), np.random.default_rng(self.seed)
        network = self._network() if settings.needs_network else None
        if settings.kind in ("diagonal", "full"):
            return self.work.cached(
                self._key(data, asdict(settings)),
                lambda: train_ubm(shards, settings, rng, self.work.steps(self._key(data, asdict(settings)))),
            )
        if network and settings.kind == "bottleneck":
            key = self._key(data, asdict(settings), network)
            return OnBottleneck(
                network,
                self.work.cached(
                    key, lambda: train_ubm(Lazy(network.narrowed, shards), settings, rng, self.work.steps(key))
                ),
            )

        def moments(shard: Features) -> FullSums:
            return add(
                map(second_moments, network.aligned(shard) if network else given_posteriors(shard, settings.gaussians))
            )

        def supervised() -> FullGmm:
            used = Lazy(
                shards.__getitem__,
                [index for index, size in enumerate(each(lambda own: len(own.frames), shards)) if size],
            )
            with tracking("Fitting Gaussians to the posteriors", len(used)) as advance:
                return FullGmm.of_sums(total_of(moments, used, advance), settings.preselect)

        gaussians = self.work.cached(self._key(data, settings.gaussians, settings.preselect, network), supervised)
        return Borrowed(network, gaussians) if settings.kind == "borrowed" else gaussians

    def _network(self) -> Tdnn:
        settings, classes, data = self.plan.network, self.plan.ubm.gaussians, self._chosen(self.plan.network.data)

        def make() -> Tdnn:
            rng = np.random.default_rng(self.seed)
            every = [(own.corpus, row) for own in data for row in np.flatnonzero(own.rows).tolist()]
            drawn = [every[index] for index in rng.permutation(len(every))]
            minutes = np.cumsum([corpus.audio.seconds[row] for corpus, row in drawn]) / 60
            drawn = drawn[: 1 + np.searchsorted(minutes, settings.minutes)]
            parts = [corpus.features(slice(row, row + 1), self.plan.features) for corpus, row in drawn]
            features = Features.join(parts)
            return train_network(features, self._targets(features, drawn, rng), classes, settings, rng)

        return self.work.cached(self._key(data, asdict(settings), classes), make)

    def _targets(self, features: Features, drawn: Sequence[tuple[Corpus, int]], rng: np.random.Generator) -> Integers:
        settings, classes, framing = self.plan.network, self.plan.ubm.gaussians, self.plan.features
        if settings.targets in ("given", "ubm"):
            ubm = (
                None
                if settings.targets == "given"
                else train_ubm([features], replace(self.plan.ubm, kind="diagonal"), rng)
            )
            blocks = ubm.aligned(features) if ubm else given_posteriors(features, classes)
            return np.concatenate([get(block.posteriors.matrix).argmax(axis=1) for block in blocks])
        times = [
            (np.asarray(own.times) * framing.hop + framing.frame / 2) / framing.rate for own in features.recordings()
        ]
        waves = Lazy(lambda own: own[0].wave(own[1], teacher.RATE), drawn)
        return teacher.phonetic_classes(settings.targets, settings.layer, waves, times, classes, self.seed)

    def _extractor(self, ubm: Aligner) -> IvectorExtractor:
        settings, data = self.plan.extractor, self._chosen(self.plan.extractor.data, self.plan.extractor.enough)
        sources = [(own, own.corpus.statistics(self.plan.features, ubm, keep=True)) for own in data]
        groups = [(of_group, group, own.rows[group]) for own, of_group in sources for group in own.groups]
        shards = Lazy(lambda shard: shard[0](shard[1]).take(shard[2]), groups)
        key = self._key(data, ubm, asdict(settings), asdict(self.plan.selection))

        def make() -> IvectorExtractor:
            count = sum(each(len, shards, "Collecting statistics"))
            if (rank := min(settings.rank, max(count // 2, 1))) < settings.rank:
                _log.warning("%d recordings support an extractor of rank %d, not %d", count, rank, settings.rank)
            rng = np.random.default_rng(self.seed)
            return train_ivectors(ubm, shards, replace(settings, rank=rank), rng, self.work.steps(key))

        return self.work.cached(key, make)

    def vectors(self, front: FrontEnd) -> dict[str, Embeddings]:
        """Of every pool."""
        return {name: self.corpus(name).vectors(front) for name in self.corpora}
