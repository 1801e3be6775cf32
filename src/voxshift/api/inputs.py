"""The forms in which the API takes its inputs."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from voxshift.compute.arrays import Floats
from voxshift.data import Embeddings, Enrolment, Segments, Trials
from voxshift.data.labels import positions, require_unique
from voxshift.errors import BadRecordings, VoxshiftError
from voxshift.io.data import read_data
from voxshift.io.embeddings import read_embeddings
from voxshift.io.files import PathLike
from voxshift.system.pretrained import Pretrained
from voxshift.system.system import System
from voxshift.system.work import Work

Data: TypeAlias = PathLike | Segments | Embeddings
Vectors: TypeAlias = PathLike | Embeddings | Sequence[PathLike | Embeddings]
Model: TypeAlias = PathLike | System
Extractor: TypeAlias = PathLike | Callable[[Floats, int], ArrayLike]  # an ONNX network, or (wave, rate) -> vector

_List = TypeVar("_List", bound=Segments | Embeddings)
_Result = TypeVar("_Result")
_log = logging.getLogger(__name__)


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
    system: System,
    data: Segments | Embeddings,
    table: Embeddings | None,
    work: PathLike | None,
    *,
    trusted: bool,
    extractor: Extractor | None = None,
) -> Embeddings:
    """The data's vectors for this system: its own, or else from `table`, `extractor` or its audio."""
    if extractor is not None and isinstance(data, Segments):
        table = extracted(extractor, [data], system)
    if isinstance(data, Segments) and (table is None or system.is_part(table)):
        return system.embed(data, Work.at(work), table)
    found = looked_up(data, table)
    assert isinstance(found, Embeddings)
    return system.accept(replace(found, fingerprint=found.fingerprint or system.fingerprint) if trusted else found)


def extracted(extractor: Extractor, lists: Sequence[Segments], system: System | None = None) -> Embeddings | None:
    """The extractor's vectors of all the recordings; None if the system holds this very network."""
    from voxshift.system.corpus import Corpus
    from voxshift.system.fronts import called_back

    corpora = [Corpus.of(own, Work()) for own in lists]
    if callable(extractor):
        return Embeddings.join([called_back(corpus, extractor) for corpus in corpora])
    settings = system.recipe["extractor"] if system else {}
    network = Pretrained.load(extractor, settings.get("convention"), settings.get("rate"))
    if held := [front.checksum for front in (system.fronts if system else ()) if isinstance(front, Pretrained)]:
        if network.checksum not in held:
            raise VoxshiftError(f"{extractor} is not the network that the model was trained with: the checksums differ")
        return None
    return Embeddings.join([corpus.network_vectors(network.embed, network.rate).checked() for corpus in corpora])


def skipping(enabled: bool, lists: Mapping[str, _List], run: Callable[[Mapping[str, _List]], _Result]) -> _Result:
    """Run on the lists. If `enabled`, recordings that prove unusable are each named, and it runs again without them."""
    while True:
        try:
            return run(lists)
        except BadRecordings as error:
            if not enabled:
                raise
            for name, fault in error.faults.items():
                _log.warning("skipped %s: %s", name, fault)
            rows = {name: np.array([own not in error.faults for own in data.ids]) for name, data in lists.items()}
            if empty := [lists[name].source for name, kept in rows.items() if not kept.any()]:
                raise VoxshiftError(f"no usable recording is left in {empty[0]}") from error
            lists = {name: data.take(rows[name]) for name, data in lists.items()}  # type: ignore[misc]
