"""Using a model on recordings."""

import logging
from typing import Literal

from voxshift.api.inputs import (
    Data,
    Extractor,
    Model,
    Vectors,
    as_embeddings,
    as_list,
    as_system,
    as_trials,
    needed_for,
    skipping,
    vectors_for,
)
from voxshift.compute.resources import running
from voxshift.data import Embeddings, Enrolment, Scores, Segments, Trials
from voxshift.io.embeddings import check_format, write_embeddings
from voxshift.io.enrolment import as_enrolment
from voxshift.io.files import PathLike, check_output
from voxshift.io.pairs import write_scores
from voxshift.system.system import System

_log = logging.getLogger(__name__)


def embed(
    model: Model,
    data: Data,
    *,
    embeddings: Vectors | None = None,
    same_extractor: bool = False,
    extractor: Extractor | None = None,
    skip_bad: bool = False,
    output: PathLike | None = None,
    work: PathLike | None = None,
    jobs: int | None = None,
    device: str = "cpu",
    scheduler: str | None = None,
) -> Embeddings:
    """A vector for each recording, as the back end receives it: pass them back as `embeddings` to skip the audio."""
    if output:
        check_format(output)
        check_output(output, [model, data, embeddings])
    with running(jobs, device, scheduler):
        vectors = _vectors(as_system(model), as_list(data), embeddings, work, same_extractor, extractor, skip_bad)
    if output:
        write_embeddings(vectors, output)
    return vectors


def score(
    model: Model,
    data: Data,
    trials: PathLike | Trials,
    *,
    enrol: PathLike | Enrolment | None = None,
    layout: Literal["plain", "nist"] = "plain",
    embeddings: Vectors | None = None,
    same_extractor: bool = False,
    extractor: Extractor | None = None,
    skip_bad: bool = False,
    output: PathLike | None = None,
    work: PathLike | None = None,
    jobs: int | None = None,
    device: str = "cpu",
    scheduler: str | None = None,
) -> Scores:
    """A score for each trial, in the trials' order. `enrol` gives the recordings of models that have several."""
    if output:
        check_output(output, [model, data, trials, enrol, embeddings])
    system, pairs, models = as_system(model), as_trials(trials), as_enrolment(enrol)
    needed = needed_for(pairs, models, as_list(data))
    with running(jobs, device, scheduler):
        vectors = _vectors(system, needed, embeddings, work, same_extractor, extractor, skip_bad)
        if len(vectors) < len(needed):
            kept = pairs.without(set(needed.ids) - set(vectors.ids), models)
            _log.warning(
                "%d of the %d trials need a skipped recording, and get no score", len(pairs) - len(kept), len(pairs)
            )
            pairs = kept
        scores = system.score(vectors, pairs, models)
    if output:
        write_scores(scores, output, layout=layout)
    return scores


def _vectors(
    system: System,
    data: Segments | Embeddings,
    embeddings: Vectors | None,
    work: PathLike | None,
    trusted: bool,
    extractor: Extractor | None,
    skip_bad: bool,
) -> Embeddings:
    table = as_embeddings(embeddings)
    return skipping(
        skip_bad,
        {"": data},
        lambda own: vectors_for(system, own[""], table, work, trusted=trusted, extractor=extractor),
    )
