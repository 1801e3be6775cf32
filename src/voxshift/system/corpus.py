"""A list of recordings as shards of features, statistics and vectors, which stream through the work folder."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from voxshift.compute.arrays import Floats, Integers, runs
from voxshift.compute.parallel import each
from voxshift.data import Embeddings, Features, Segments, Stats
from voxshift.data.labels import strings
from voxshift.errors import VoxshiftError, listing, refuse
from voxshift.features import FeatureSettings, compute_features
from voxshift.gmm.diagonal import DiagonalGmm
from voxshift.gmm.statistics import baum_welch
from voxshift.io.audio import Survey, read_wave, resampled, survey
from voxshift.system.codec import fingerprint
from voxshift.system.parts import FrontEnd
from voxshift.system.work import Work

_log = logging.getLogger(__name__)

_SHARD_SECONDS = 400  # of audio in a shard of features
_GROUP_RECORDINGS = 256  # in a shard of statistics
_FEWEST_FRAMES = 5  # of speech in a usable recording


@dataclass(frozen=True, eq=False)
class Corpus:
    segments: Segments
    audio: Survey
    work: Work
    waves: Sequence[Floats] = ()  # the audio itself, if it is not in files

    @classmethod
    def of(cls, segments: Segments, work: Work) -> "Corpus":
        return cls(segments, survey(segments), work)

    @classmethod
    def of_waves(cls, waves: Sequence[ArrayLike], rate: int) -> "Corpus":
        arrays = [np.asarray(wave) for wave in waves]
        if not arrays or rate <= 0 or any(own.ndim != 1 or own.dtype.kind not in "fi" for own in arrays):
            raise VoxshiftError(
                "expected a list of mono waveforms, as floats or signed integers, and their sample rate"
            )
        scaled = [
            (own / (np.iinfo(own.dtype).max + 1 if own.dtype.kind == "i" else 1)).astype(np.float32) for own in arrays
        ]
        ids = strings(range(len(arrays)))
        audio = Survey(np.array([len(own) / rate for own in arrays]), np.full(len(ids), rate), list(ids))
        return cls(Segments.of_files(ids, "waveform " + ids, {}, "the waveforms"), audio, Work(), scaled)

    @property
    def groups(self) -> list[slice]:
        """The rows of each shard of statistics: an even number of equal parts, so that no core idles at the end."""
        count = len(self.segments)
        parts = min(2 * -(-count // (2 * _GROUP_RECORDINGS)), -(-count // 8))
        return runs(np.arange(count) * parts // count)

    def shards(self, group: slice) -> list[slice]:
        """The rows of each shard of features in a group."""
        return runs(np.cumsum(self.audio.seconds[group]) // _SHARD_SECONDS, group.start)

    def key(self, rows: slice = slice(None)) -> str:
        return fingerprint("\n".join(self.audio.stamps[rows]))

    def features(self, rows: slice, settings: FeatureSettings, *, keep: bool = False) -> Features:
        """An unusable recording gets no frames here, so that all of them can be reported together."""

        def wave(row: int) -> Floats:
            try:
                return self._wave(row, settings)
            except VoxshiftError:
                return np.empty(0, np.float32)

        def make() -> Features:
            return compute_features([wave(row) for row in range(rows.start, rows.stop)], settings)

        return self.work.cached(fingerprint(self.key(rows), settings), make, keep=keep)

    def prepare(self, settings: FeatureSettings) -> Integers:
        """Compute and store all features. Returns the number of speech frames in each recording."""
        shards = [rows for group in self.groups for rows in self.shards(group)]
        lengths = each(lambda rows: self.features(rows, settings, keep=True).lengths, shards, "Computing features")
        return self._checked(np.concatenate(list(lengths)), settings)

    def statistics(
        self, settings: FeatureSettings, ubm: DiagonalGmm, *, keep: bool = False
    ) -> Callable[[slice], Stats]:
        """The function from a group to its statistics."""
        model = fingerprint(settings, ubm)

        def make(group: slice) -> Stats:
            return Stats.join([baum_welch(ubm, self.features(rows, settings)) for rows in self.shards(group)])

        return lambda group: self.work.cached(fingerprint(self.key(group), model), lambda: make(group), keep=keep)

    def embed(self, fronts: Sequence[FrontEnd]) -> Embeddings:
        """The front ends' vectors, side by side, with the labels `seconds` and `speech_seconds`."""
        vectors, speech = zip(*map(self._vectors, fronts), strict=True)
        labels = {
            "seconds": strings(self.audio.seconds.round(2)),
            **self.segments.labels,
            "speech_seconds": strings(speech[0].round(2)),
        }
        return Embeddings(self.segments.ids, np.hstack(vectors), labels, source=self.segments.source)

    def _vectors(self, front: FrontEnd) -> tuple[Floats, Floats]:
        statistics = self.statistics(front.features, front.extractor.ubm)

        def of_group(group: slice) -> tuple[Floats, Floats]:
            stats = statistics(group)
            return front.extractor.embed(stats), stats.counts.sum(axis=1)

        vectors, frames = zip(*each(of_group, self.groups, "Extracting vectors"), strict=True)
        counts = self._checked(np.concatenate(frames).round().astype(int), front.features)
        if narrow := list(self.segments.ids[self.audio.rates < 2 * front.features.top_hz]):
            _log.warning(
                "the model listens up to %g Hz, but the sample rate is too low for that in %s: expect more errors",
                front.features.top_hz,
                listing(narrow),
            )
        return np.concatenate(vectors), counts * (front.features.hop_ms / 1000)

    def _wave(self, row: int, settings: FeatureSettings) -> Floats:
        own = self.segments
        if self.waves:
            wave = resampled(self.waves[row], int(self.audio.rates[row]), settings.rate, own.paths[row])
        else:
            wave = read_wave(own.paths[row], settings.rate, own.starts[row], own.ends[row], own.sides[row])
        if len(wave) and wave.min() == wave.max():
            raise VoxshiftError(f"{own.paths[row]} is silent")
        return wave

    def _checked(self, frames: Integers, settings: FeatureSettings) -> Integers:
        def fault(row: int) -> str:
            try:
                seconds = len(self._wave(row, settings)) / settings.rate
            except VoxshiftError as error:
                return str(error)
            return f"no speech was found in the {seconds:.2g} s of {self.segments.paths[row]}"

        refuse(f"{self.segments.ids[row]}: {fault(row)}" for row in np.flatnonzero(frames < _FEWEST_FRAMES).tolist())
        return frames
