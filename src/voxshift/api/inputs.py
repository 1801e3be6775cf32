"""The forms in which the API takes its inputs."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from voxshift.data import Embeddings, Enrolment, Segments, Trials
from voxshift.data.labels import positions, require_unique
from voxshift.errors import VoxshiftError
from voxshift.io.data import read_data
from voxshift.io.embeddings import read_embeddings
from voxshift.io.files import PathLike
from voxshift.system.system import System
from voxshift.system.work import Work

Data: TypeAlias = PathLike | Segments | Embeddings
Vectors: TypeAlias = PathLike | Embeddings | Sequence[PathLike | Embeddings]
Model: TypeAlias = PathLike | System


def as_system(model: Model) -> System:
    return model if isinstance(model, System) else System.load(model)


def as_list(data: Data, *, speaker_folders: bool = False) -> Segments | Embeddings:
    if isinstance(data, Segments | Embeddings):
        return data
    if not isinstance(data, str | os.PathLike):
        raise VoxshiftError(f"expected a path or Embeddings, not {type(data).__name__}: see Embeddings.of")
    return read_data(data, speaker_folders=speaker_folders)


def as_trials(trials: PathLike | Trials) -> Trials:
    from voxshift.io.pairs import read_trials

    return trials if isinstance(trials, Trials) else read_trials(trials)


def needed_for(trials: Trials, enrol: Enrolment | None, data: Segments | Embeddings) -> Segments | Embeddings:
    """The rows of the data that the trials use."""
    absent = f"{trials.source} needs ids that are not in {data.source}"
    hint = "" if enrol else " (models of several recordings need --enrol)"
    tests = positions(trials.test.names, data.ids, absent)
    return data.take(np.union1d(tests, positions(trials.enrolled(enrol)[0], data.ids, absent + hint)))


def as_embeddings(given: Vectors | None) -> Embeddings | None:
    """One set, from however many parts."""
    parts = [given] if isinstance(given, str | os.PathLike | Embeddings) else list(given or ())
    if not parts:
        return None
    whole = Embeddings.join([part if isinstance(part, Embeddings) else read_embeddings(part) for part in parts])
    require_unique(whole.ids, whole.source)
    return whole


def looked_up(data: Segments | Embeddings, table: Embeddings | None) -> Segments | Embeddings:
    return table.look_up(data) if table and isinstance(data, Segments) else data


def vectors_for(
    system: System, data: Segments | Embeddings, table: Embeddings | None, work: PathLike | None, *, trusted: bool
) -> Embeddings:
    """The data's vectors for this system: its own, or else those in `table`, or else from its audio."""
    found = looked_up(data, table)
    if isinstance(found, Segments):
        return system.embed(found, Work.at(work))
    return system.accept(replace(found, fingerprint=found.fingerprint or system.fingerprint) if trusted else found)
