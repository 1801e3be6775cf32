"""Using a model on recordings."""

from voxshift.api.inputs import (
    Data,
    Model,
    Vectors,
    as_embeddings,
    as_list,
    as_system,
    as_trials,
    needed_for,
    vectors_for,
)
from voxshift.compute.parallel import using_jobs
from voxshift.data import Embeddings, Enrolment, Scores, Trials
from voxshift.io.embeddings import check_format, write_embeddings
from voxshift.io.enrolment import as_enrolment
from voxshift.io.files import PathLike, check_output
from voxshift.io.pairs import write_scores


def embed(
    model: Model,
    data: Data,
    *,
    embeddings: Vectors | None = None,
    same_extractor: bool = False,
    output: PathLike | None = None,
    work: PathLike | None = None,
    jobs: int | None = None,
) -> Embeddings:
    """A vector for each recording, as the back end receives it: pass them back as `embeddings` to skip the audio."""
    if output:
        check_format(output)
        check_output(output, [model, data, embeddings])
    with using_jobs(jobs):
        vectors = vectors_for(as_system(model), as_list(data), as_embeddings(embeddings), work, trusted=same_extractor)
    if output:
        write_embeddings(vectors, output)
    return vectors


def score(
    model: Model,
    data: Data,
    trials: PathLike | Trials,
    *,
    enrol: PathLike | Enrolment | None = None,
    embeddings: Vectors | None = None,
    same_extractor: bool = False,
    output: PathLike | None = None,
    work: PathLike | None = None,
    jobs: int | None = None,
) -> Scores:
    """A score for each trial, in the trials' order. `enrol` gives the recordings of models that have several."""
    if output:
        check_output(output, [model, data, trials, enrol, embeddings])
    system, pairs, models = as_system(model), as_trials(trials), as_enrolment(enrol)
    needed = needed_for(pairs, models, as_list(data))
    with using_jobs(jobs):
        vectors = vectors_for(system, needed, as_embeddings(embeddings), work, trusted=same_extractor)
        scores = system.score(vectors, pairs, models)
    if output:
        write_scores(scores, output)
    return scores
