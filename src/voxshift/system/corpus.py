"""A list of recordings as shards of features, statistics and vectors, which stream through the work folder."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from voxshift.channels.channel import Channel
from voxshift.compute.arrays import Floats, Integers, Mask, runs
from voxshift.compute.parallel import Lazy, each, on_cluster
from voxshift.data import Embeddings, Features, Segments, Stats
from voxshift.data.labels import strings
from voxshift.errors import BadRecordings, VoxshiftError, listing
from voxshift.features import FeatureSettings, compute_features
from voxshift.gmm.aligner import Aligner
from voxshift.gmm.selection import FrameSelection
from voxshift.io.audio import Survey, file_stamp, read_wave, resampled, survey, upper_edge
from voxshift.io.posteriors import COLUMNS, file_of, with_posteriors
from voxshift.system.codec import fingerprint
from voxshift.system.parts import FrontEnd
from voxshift.system.silero import speech_masks
from voxshift.system.work import Work

_log = logging.getLogger(__name__)

_SHARD_SECONDS = 400  # of audio in a shard of features
GROUP_RECORDINGS = 256  # in a shard of statistics
_FEWEST_FRAMES = 5  # of speech in a usable recording
_WIDE_HZ, _NARROW_HZ, _LISTENED = 5500, 4300, 20
_SHORTEST_SECONDS = 0.1  # for a pretrained network


@dataclass(frozen=True, eq=False)
class Corpus:
    segments: Segments
    audio: Survey
    work: Work
    waves: Sequence[Floats] = ()  # the audio itself, if it is not in files
    channels: Sequence[Channel | None] = ()  # what each recording is put through as it is read, if any is
    selection: FrameSelection = field(default_factory=FrameSelection)

    @classmethod
    def of(cls, segments: Segments, work: Work) -> "Corpus":
        if on_cluster():  # its workers start in other folders
            segments = replace(segments, paths=strings(path and Path(path).absolute() for path in segments.paths))
        audio = survey(segments)
        for name in set(COLUMNS) & set(segments.labels):
            stamps = {file: file_stamp(file) for file in set(map(file_of, filter(None, segments.labels[name])))}
            marks = (f"{place} {stamps.get(file_of(place))}" for place in segments.labels[name])
            audio = replace(audio, stamps=[f"{own} {mark}" for own, mark in zip(audio.stamps, marks, strict=True)])
        return cls(segments, audio, work)

    @classmethod
    def of_waves(cls, waves: Sequence[ArrayLike], rate: int) -> "Corpus":
        arrays = [np.asarray(wave) for wave in waves]
        if not arrays or rate <= 0 or any(own.ndim != 1 or own.dtype.kind not in "fi" for own in arrays):
            raise VoxshiftError("expected a list of mono waveforms, as floats or signed integers, and their rate")
        scales = [np.iinfo(own.dtype).max + 1 if own.dtype.kind == "i" else 1 for own in arrays]
        ids = strings(range(len(arrays)))
        audio = Survey(np.array([len(own) / rate for own in arrays]), np.full(len(ids), rate), list(ids))
        scaled = [(own / scale).astype(np.float32) for own, scale in zip(arrays, scales, strict=True)]
        return cls(Segments.of_files(ids, "waveform " + ids, {}, "the waveforms"), audio, Work(), scaled)

    def with_copies(self, rows: Integers, channels: Sequence[Channel]) -> "Corpus":
        """These recordings, followed by copies of `rows` through the channels.

        Copies keep their labels, except that another speed makes another speaker.
        """
        speeds = [channel.speed for channel in channels]
        copies = self._copies(rows, speeds)
        stamps = [f"{self.audio.stamps[row]} {channel}" for row, channel in zip(rows, channels, strict=True)]
        audio = Survey(
            np.append(self.audio.seconds, self.audio.seconds[rows] / speeds),
            np.append(self.audio.rates, self.audio.rates[rows]),
            self.audio.stamps + stamps,
        )
        segments = replace(Segments.join([self.segments, copies]), source=self.segments.source)
        return replace(self, segments=segments, audio=audio, channels=[*[None] * len(self.segments), *channels])

    def _copies(self, rows: Integers, speeds: Sequence[float]) -> Segments:
        own = self.segments
        labels = {name: values[rows] for name, values in own.labels.items()} | {
            "channel": strings(["simulated"] * len(rows)),
            "speaker": strings(
                f"{name} at speed {speed}" if name and speed != 1 else name
                for name, speed in zip(own.label("speaker")[rows], speeds, strict=True)
            ),
        }
        ids = strings(f"{own.ids[row]} (simulated {index})" for index, row in enumerate(rows))
        return Segments(ids, own.paths[rows], own.starts[rows], own.ends[rows], own.sides[rows], labels)

    @property
    def groups(self) -> list[slice]:
        """The rows of each shard of statistics: an even number of equal parts, so that no core idles at the end."""
        count = len(self.segments)
        parts = min(2 * -(-count // (2 * GROUP_RECORDINGS)), -(-count // 8))
        return runs(np.arange(count) * parts // count)

    def shards(self, group: slice | None = None) -> list[slice]:
        """The rows of each shard of features, in one group or in all."""
        groups = [group] if group else self.groups
        return [
            rows for own in groups for rows in runs(np.cumsum(self.audio.seconds[own]) // _SHARD_SECONDS, own.start)
        ]

    def key(self, rows: slice = slice(None)) -> str:
        return fingerprint("\n".join(self.audio.stamps[rows]))

    def wave(self, row: int, rate: int) -> Floats:
        own = self.segments
        if self.waves:
            wave = resampled(self.waves[row], int(self.audio.rates[row]), rate, own.paths[row])
        else:
            wave = read_wave(own.paths[row], rate, own.starts.item(row), own.ends.item(row), own.sides.item(row))
        if len(wave) and wave[0] == wave[len(wave) // 2] and wave.min() == wave.max():
            raise VoxshiftError(f"{own.paths[row]} is silent")
        channel = self.channels[row] if self.channels else None
        return channel(wave, rate) if channel else wave

    def _waves(self, rows: slice, rate: int) -> list[Floats]:
        """An unusable recording comes out empty here, so that all of them can be reported together."""
        if not any(self.channels[rows]):
            return self._read(rows, rate)

        def simulated() -> list[Floats]:  # costs several times as much as features, so it is kept
            return [wave.astype(np.float16) for wave in self._read(rows, rate)]

        return [wave.astype(np.float32) for wave in self.work.cached(fingerprint(self.key(rows), rate), simulated)]

    def _read(self, rows: slice, rate: int) -> list[Floats]:
        waves = []
        for row in range(rows.start, rows.stop):
            try:
                waves.append(self.wave(row, rate))
            except VoxshiftError:
                waves.append(np.empty(0, np.float32))
        return waves

    def features(self, rows: slice, settings: FeatureSettings, *, keep: bool = False) -> Features:
        def make() -> Features:
            waves = self._waves(rows, settings.rate)
            features = compute_features(
                waves, settings, speech_masks(waves, settings) if settings.vad == "silero" else ()
            )
            return with_posteriors(
                features, self.segments.take(rows), np.array([settings.frames_in(len(w)) for w in waves])
            )

        return self.work.cached(lambda: fingerprint(self.key(rows), settings), make, keep=keep)

    def prepare(self, settings: FeatureSettings) -> None:
        """Compute and store all features."""
        lengths = each(
            lambda own: own.lengths,
            Lazy(partial(self.features, settings=settings, keep=True), self.shards()),
            "Computing features",
        )
        self._check(np.concatenate(list(lengths)) >= _FEWEST_FRAMES, settings.rate)

    def statistics(self, settings: FeatureSettings, ubm: Aligner, *, keep: bool = False) -> Callable[[slice], Stats]:
        """The function from a group to its statistics."""
        model = fingerprint(settings, ubm, repr(self.selection)) if keep or self.work else ""

        def make(group: slice) -> Stats:
            return Stats.join(
                [self.selection.collect(ubm, self.features(rows, settings)) for rows in self.shards(group)]
            )

        return lambda group: self.work.cached(
            lambda: fingerprint(self.key(group), model), lambda: make(group), keep=keep
        )

    def vectors(self, front: FrontEnd) -> Embeddings:
        shards = Lazy(self.statistics(front.features, front.extractor.ubm), self.groups)

        def of_group(stats: Stats) -> tuple[Floats, Floats]:
            return front.extractor.embed(stats), stats.counts.sum(axis=1)

        vectors, frames = map(np.concatenate, zip(*each(of_group, shards, "Extracting vectors"), strict=True))
        self._check(frames > (_FEWEST_FRAMES - 0.5) * (self.selection == FrameSelection()), front.features.rate)
        self._warn_if_narrow(front.features.top_hz, front.features.rate)
        return self.embeddings(vectors, frames * (front.features.hop_ms / 1000))

    def network_vectors(self, embed: Callable[[Sequence[Floats]], Floats], rate: int) -> Embeddings:
        """The vectors of a pretrained network. The energy VAD only measures how much speech each one rests on."""
        settings = FeatureSettings(rate=rate, cepstra=1, deltas=0, normalise="none")

        def of_shard(waves: list[Floats]) -> tuple[list[Floats], Integers]:
            frames = compute_features(waves, settings).lengths * [len(own) >= _SHORTEST_SECONDS * rate for own in waves]
            return list(embed(waves)) if frames.min() >= _FEWEST_FRAMES else [], frames

        parts = list(each(of_shard, Lazy(partial(self._waves, rate=rate), self.shards()), "Running the extractor"))
        frames = np.concatenate([own for _, own in parts])
        self._check(frames >= _FEWEST_FRAMES, rate)
        self._warn_if_narrow(0.45 * rate, rate)
        return self.embeddings(np.array([own for part, _ in parts for own in part], np.float32), frames / 100)

    def embeddings(self, vectors: Floats, speech_seconds: Floats) -> Embeddings:
        seconds, speech = strings(self.audio.seconds.round(2)), strings(speech_seconds.astype(float).round(2))
        labels = {"seconds": seconds, **self.segments.labels, "speech_seconds": speech}
        return Embeddings(self.segments.ids, vectors, labels, source=self.segments.source)

    def _warn_if_narrow(self, top_hz: float, rate: int) -> None:
        """Telephone audio that was upsampled shows only in its spectrum, which is looked at in a few recordings."""
        narrow = list(self.segments.ids[self.audio.rates < 2 * top_hz])
        if not narrow and top_hz > _WIDE_HZ:
            rows = range(0, len(self.segments), -(-len(self.segments) // _LISTENED))
            narrow = [self.segments.ids[row] for row in rows if upper_edge(self.wave(row, rate), rate) < _NARROW_HZ]
        if narrow:
            _log.warning(
                "the model listens up to %g Hz, but this audio is narrower, a mismatch in itself: %s",
                top_hz,
                listing(narrow),
            )

    def _check(self, usable: Mask, rate: int) -> None:
        def fault(row: int) -> str:
            try:
                seconds = len(self.wave(row, rate)) / rate
            except VoxshiftError as error:
                return str(error)
            return f"no speech was found in the {seconds:.2g} s of {self.segments.paths[row]}"

        real = [row for row in np.flatnonzero(~usable).tolist() if not (self.channels and self.channels[row])]
        if real:
            raise BadRecordings({self.segments.ids[row]: fault(row) for row in real})
