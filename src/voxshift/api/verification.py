"""Enrolling people, and deciding who is speaking."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import replace as changed
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from voxshift.api.inputs import Data, Model, Vectors, as_embeddings, as_list, as_system, looked_up, vectors_for
from voxshift.compute.parallel import each, using_jobs
from voxshift.data import Comparison, Embeddings, Segments
from voxshift.data.labels import encode, strings
from voxshift.errors import VoxshiftError, listing, refuse
from voxshift.features.steadiness import STEADY_DB, spectral_movement
from voxshift.io.files import PathLike, check_output
from voxshift.metrics import Cost
from voxshift.system.system import System
from voxshift.system.voiceprints import Voiceprints

Speech: TypeAlias = Data | NDArray[Any]  # an array is a mono waveform

MIN_SPEECH = 0.3  # seconds; one short word

_CANDIDATES = 5
_RATE = 8000  # at which files are checked for steady sound
_STEADY = "it holds no speech, only silence or a steady sound"
_thresholds: WeakKeyDictionary[System, dict[tuple[Cost, float | None], float]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Decision:
    """True if accepted. `llr` and `threshold` are natural logarithms of likelihood ratios."""

    accepted: bool
    person: str | None  # the one claimed; or the one identified, with None for nobody
    llr: float | None  # None if nothing was scored
    threshold: float
    reason: str  # why nothing was scored, or else empty
    candidates: tuple[tuple[str, float], ...] = ()  # of `identify`: the best few people with their ratios

    def __bool__(self) -> bool:
        return self.accepted


def enrol(
    model: Model,
    store: PathLike,
    *recordings: Speech,
    person: str | None = None,
    rate: int | None = None,
    replace: bool = False,
    min_speech: float = MIN_SPEECH,
    embeddings: Vectors | None = None,
    same_extractor: bool = False,
    jobs: int | None = None,
) -> dict[str, int]:
    """Add recordings of `person`, or else of the people in their `speaker` label or subfolders. It is all or nothing.

    A recording is an audio file, any DATA, an id of `embeddings`, or a waveform at `rate`. `replace` drops these
    people's earlier recordings. Returns the number of recordings that each of them now has.
    """
    if not recordings:
        raise VoxshiftError("give at least one recording to enrol")
    check_output(store, [model, recordings, embeddings])
    system, table, prints = as_system(model), as_embeddings(embeddings), Voiceprints(store)
    prints.check(system.fingerprint, system.dimension)
    inputs = [_resolved(own, table, speaker_folders=person is None) for own in recordings]
    names = [name for own in inputs for name in _names(own, person)]
    with using_jobs(jobs):
        heard = [_heard(system, own, rate, min_speech, same_extractor) for own in inputs]
    refuse(fault for _, faults in heard for fault in faults)
    vectors = Embeddings.join([own for own, _ in heard if own is not None])
    prints.add(vectors.labelled({"speaker": strings(names)}), replace=replace)
    counts = prints.people()
    return {name: counts.get(name, 0) for name in names}


def verify(
    model: Model,
    store: PathLike,
    person: str,
    recording: Speech,
    *,
    rate: int | None = None,
    cost: Cost = Cost(),
    false_accept_rate: float | None = None,
    min_speech: float = MIN_SPEECH,
    embeddings: Vectors | None = None,
    same_extractor: bool = False,
) -> Decision:
    """Whether `person` speaks in the recording, at the threshold for `cost` or else for `false_accept_rate`.

    Silence, steady sound and less than `min_speech` seconds of speech are rejected, with a reason and no ratio.
    """
    system = as_system(model)
    threshold = _threshold(system, cost, false_accept_rate)
    enrolled = Voiceprints(store).read(system.fingerprint, system.dimension, str(person))
    test, faults = _heard(system, _single(recording, embeddings), rate, min_speech, same_extractor)
    if test is None:
        return Decision(False, person, None, threshold, faults[0])
    [(_, llr)] = _ranked(system, enrolled, test)
    return Decision(llr >= threshold, person, llr, threshold, "")


def identify(
    model: Model,
    store: PathLike,
    recording: Speech,
    *,
    rate: int | None = None,
    cost: Cost = Cost(),
    false_accept_rate: float | None = None,
    min_speech: float = MIN_SPEECH,
    embeddings: Vectors | None = None,
    same_extractor: bool = False,
) -> Decision:
    """Which of the N enrolled people speaks in the recording, if any.

    The prior p is that the speaker is enrolled at all, so each person has p / N. The best is named if their ratio
    reaches (N (1 - p) / p + the others' ratios) * false-accept cost / miss cost. A `false_accept_rate` is that of
    naming a stranger as anybody, so each person is allowed 1 / N of it.
    """
    system = as_system(model)
    _threshold(system, cost, false_accept_rate)  # refuses a rate that only its division would make valid
    enrolled = Voiceprints(store).read(system.fingerprint, system.dimension)
    count = max(len(set(enrolled.label("speaker"))), 1)
    if false_accept_rate is None:
        threshold = _threshold(system, cost, None) + math.log(count)
    else:
        threshold = _threshold(system, cost, false_accept_rate / count)
    test, faults = _heard(system, _single(recording, embeddings), rate, min_speech, same_extractor)
    if test is None or not len(enrolled):
        return Decision(False, None, None, threshold, faults[0] if faults else f"nobody is enrolled in {store}")
    ranked = _ranked(system, enrolled, test)
    if false_accept_rate is None:
        rivals = np.array([llr for _, llr in ranked[1:]]) + math.log(cost.false_accept / cost.miss)
        threshold = float(np.logaddexp.reduce(rivals, initial=threshold))
    best, llr = ranked[0]
    return Decision(llr >= threshold, best if llr >= threshold else None, llr, threshold, "", ranked[:_CANDIDATES])


def people(store: PathLike) -> dict[str, int]:
    """Everybody who is enrolled, with their number of recordings."""
    return Voiceprints(store).people()


def forget(store: PathLike, *names: str) -> None:
    """Delete people for good: their names and vectors are no longer anywhere in the store's file."""
    if not names:
        raise VoxshiftError("name at least one person to forget")
    Voiceprints(store).delete([str(name) for name in names])


_Input: TypeAlias = Segments | Embeddings | NDArray[Any]


def _threshold(system: System, cost: Cost, false_accept_rate: float | None) -> float:
    known, key = _thresholds.setdefault(system, {}), (cost, false_accept_rate)
    if key not in known:
        known[key] = system.threshold(*key).llr.value
    return known[key]


def _resolved(recording: Speech, table: Embeddings | None, *, speaker_folders: bool = False) -> _Input:
    if isinstance(recording, np.ndarray):
        return recording
    if table and isinstance(recording, str | os.PathLike) and (rows := table.ids == str(recording)).any():
        return table.take(rows)
    return looked_up(as_list(recording, speaker_folders=speaker_folders), table)


def _single(recording: Speech, embeddings: Vectors | None) -> _Input:
    found = _resolved(recording, as_embeddings(embeddings))
    if not isinstance(found, np.ndarray) and len(found) != 1:
        raise VoxshiftError(f"a decision is about one recording, and {found.source} has {len(found):,}: see `score`")
    return found


def _names(given: _Input, person: str | None) -> Sequence[str]:
    if person is not None and not str(person).strip():
        raise VoxshiftError("a person's name cannot be empty")
    if isinstance(given, np.ndarray):
        if person is None:
            raise VoxshiftError("a waveform needs the name of its `person`")
        return [str(person)]
    speakers = given.label("speaker")
    if person is None:
        if len(unnamed := given.ids[speakers == ""]):
            raise VoxshiftError(f"{given.source} has no `speaker` for {listing(unnamed)}: add one, or give --person")
        return list(speakers)
    if len(several := encode(speakers)[1]) > 1:
        raise VoxshiftError(f"{given.source} has several speakers ({listing(several)}), who cannot all be '{person}'")
    return [str(person)] * len(given)


def _heard(
    system: System, given: _Input, rate: int | None, min_speech: float, trusted: bool
) -> tuple[Embeddings | None, list[str]]:
    """The vectors; or None, and what makes recordings unfit to decide on."""
    if not min_speech >= 0:
        raise VoxshiftError("the least speech to accept is a number of seconds, from 0")
    if isinstance(given, np.ndarray):
        if not rate or rate < 0 or given.ndim != 1 or given.dtype.kind not in "fi" or not np.isfinite(given).all():
            raise VoxshiftError("a waveform is one row of finite floats or signed integers, and needs its `rate`")
        if spectral_movement(given.astype(np.float32, copy=False), rate) < STEADY_DB:
            return None, [f"the waveform: {_STEADY}"]
        vectors = changed(system.embed_waves([given], rate), ids=strings(["the waveform"]))
    else:
        if isinstance(given, Segments) and (steady := _steady(given)):
            return None, [f"{name}: {_STEADY}" for name in steady]
        vectors = vectors_for(system, given, None, None, trusted=trusted)
    faults = [
        f"{name}: {seconds:g} s of speech is less than the minimum of {min_speech:g} s (--min-speech)"
        for name, speech, whole in zip(vectors.ids, *map(vectors.label, ("speech_seconds", "seconds")), strict=True)
        if (seconds := _seconds(speech or whole, name)) < min_speech
    ]
    return None if faults else vectors, faults


def _steady(segments: Segments) -> list[str]:
    from voxshift.io.audio import read_wave

    def is_steady(row: int) -> bool:
        try:
            wave = read_wave(segments.paths[row], _RATE, segments.starts[row], segments.ends[row], segments.sides[row])
        except VoxshiftError:
            return False  # embedding reports every unreadable file, in better words
        return len(wave) > 0 and spectral_movement(wave, _RATE) < STEADY_DB

    return [name for name, steady in zip(segments.ids, each(is_steady, range(len(segments))), strict=True) if steady]


def _seconds(text: str, name: str) -> float:
    """Vectors from elsewhere may not say how long they are, and then pass."""
    try:
        return float(text.replace(",", ".")) if text else math.inf
    except ValueError:
        raise VoxshiftError(f"{name}: the duration '{text}' is not a number") from None


def _ranked(system: System, enrolled: Embeddings, test: Embeddings) -> tuple[tuple[str, float], ...]:
    owners, names = encode(enrolled.label("speaker"))
    llrs = system.compare(Comparison(enrolled, owners, test, np.arange(len(names)), np.zeros(len(names), np.int64)))
    return tuple((names[row], float(llrs[row])) for row in np.argsort(-llrs, kind="stable"))
