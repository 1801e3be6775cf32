"""The demo: train on clean voices, move them to a telephone, and adapt without labels."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

from voxshift.api.evaluation import evaluate
from voxshift.api.scoring import score
from voxshift.api.training import adapt, train
from voxshift.backend.pairs import realistic_pairs
from voxshift.channels.effects import TELEPHONE_RATE
from voxshift.channels.presets import random_channel
from voxshift.channels.voices import Voice
from voxshift.compute.arrays import Floats
from voxshift.compute.parallel import each, using_jobs
from voxshift.data import Embeddings, Segments, Trials
from voxshift.data.labels import encode, strings
from voxshift.errors import VoxshiftError
from voxshift.io.audio import read_wave, survey
from voxshift.io.files import PathLike
from voxshift.io.folders import read_folder
from voxshift.metrics import Metrics

_log = logging.getLogger(__name__)

_FEWEST_SPEAKERS = 12
_MOST_SPEAKERS = 400
_MOST_RECORDINGS = 16  # of one speaker
_MOST_SECONDS = 10  # of one recording


@dataclass(frozen=True)
class _Recording:
    speaker: str
    session: str
    wave: Callable[[], Floats]


def demo(corpus: PathLike | None = None, *, jobs: int | None = None) -> dict[str, Metrics]:
    """The errors on clean audio, and on telephone audio before and after adaptation.

    `corpus` is a folder with a subfolder for each speaker. Without it, voices are synthesised.
    """
    recordings = _synthetic() if corpus is None else _real(corpus)
    speakers, names = encode(recording.speaker for recording in recordings)
    roles = np.random.default_rng(0).permutation(len(names))[speakers] % 4
    training, adaptation, testing = (
        [recordings[row] for row in np.flatnonzero(np.isin(roles, own))] for own in ((0, 1), 2, 3)
    )
    with using_jobs(jobs), TemporaryDirectory() as folder:
        clean = _written(training, Path(folder, "train"), phone=False)
        sizes = {"ubm.gaussians": 64, "extractor.rank": min(100, len(clean) // 3)}
        _log.info("Training on %d clean recordings.", len(clean))
        model = train(clean, recipe="ivector-small", settings=sizes, jobs=jobs)
        _log.info("Adapting to %d unlabelled telephone recordings of other speakers.", len(adaptation))
        calls = _written(adaptation, Path(folder, "adapt"), phone=True)
        adapted = adapt(model, replace(calls, labels={}), jobs=jobs)
        before, after = (_written(testing, Path(folder, f"test-{phone}"), phone=phone) for phone in (False, True))
        chosen, target = realistic_pairs(Embeddings(before.ids, np.empty((len(before), 0)), before.labels))
        enrol, test = np.nonzero(chosen)
        trials = Trials.of(before.ids[enrol], before.ids[test], target[chosen])
        _log.info("Scoring %s trials of yet other speakers.\n", f"{len(trials):,}")
        runs = {"clean": (model, before), "telephone": (model, after), "telephone, adapted": (adapted, after)}
        return {name: evaluate(score(system, data, trials, jobs=jobs)) for name, (system, data) in runs.items()}


def _synthetic() -> list[_Recording]:
    _log.info("These voices are synthetic, so the errors say nothing about real speech: for that, give --corpus.")
    rng, recordings = np.random.default_rng(0), []
    for speaker in range(240):
        voice = Voice.random(rng, high=bool(speaker % 2))
        recordings += [
            _Recording(str(speaker), "", partial(_babble, voice, seed)) for seed in rng.integers(2**32, size=8)
        ]
    return recordings


def _babble(voice: Voice, seed: int) -> Floats:
    return voice.speak(4, np.random.default_rng(seed))


def _real(corpus: PathLike) -> list[_Recording]:
    if not Path(corpus).is_dir():
        raise VoxshiftError(f"{corpus} is not a folder")
    files, rng = read_folder(corpus, speakers=True), np.random.default_rng(0)
    speakers, _ = encode(files.label("speaker"))
    usable = np.flatnonzero(np.bincount(speakers[speakers >= 0], minlength=1) > 1)
    if len(usable) < _FEWEST_SPEAKERS:
        raise VoxshiftError(
            f"{corpus} should have a subfolder for each speaker. The demo needs {_FEWEST_SPEAKERS} speakers with two "
            f"or more recordings, and found {len(usable)}"
        )
    drawn = rng.permutation(usable)[:_MOST_SPEAKERS]
    used = files.take(
        np.concatenate([rng.permutation(np.flatnonzero(speakers == own))[:_MOST_RECORDINGS] for own in drawn])
    )
    survey(used)
    _log.info("Using up to %d s of %d of the %d recordings in %s.", _MOST_SECONDS, len(used), len(files), corpus)
    return [
        _Recording(speaker, session, partial(read_wave, path, TELEPHONE_RATE, 0, _MOST_SECONDS))
        for speaker, session, path in zip(used.label("speaker"), used.label("session"), used.paths, strict=True)
    ]


def _written(recordings: Sequence[_Recording], folder: Path, *, phone: bool) -> Segments:
    def write(row: int) -> Path:
        wave, path = recordings[row].wave(), folder / f"{row}.wav"
        line = random_channel(["telephone", "noise", "mu-law", "gsm"], np.random.default_rng(row), (15, 30))
        soundfile.write(path, line(wave, TELEPHONE_RATE) if phone else wave, TELEPHONE_RATE)
        return path

    folder.mkdir()
    paths = strings(each(write, range(len(recordings)), "Making audio"))
    labels = {name: strings(getattr(own, name) for own in recordings) for name in ("speaker", "session")}
    return Segments.of_files(strings(range(len(paths))), paths, labels, "the demo's audio")
