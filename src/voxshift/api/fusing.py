"""Fusing, or just calibrating, files of scores."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from voxshift.api.evaluation import conditions_of
from voxshift.calibration.model import Calibration, Evidence
from voxshift.calibration.quality import Qualities, Term, as_terms
from voxshift.compute.arrays import Floats
from voxshift.data import Comparison, Embeddings, Enrolment, Scores, Trials
from voxshift.data.conditions import Conditions
from voxshift.data.labels import positions
from voxshift.errors import VoxshiftError
from voxshift.io.files import PathLike, check_output
from voxshift.io.pairs import read_scores, read_trials, write_scores
from voxshift.metrics import Cost

if TYPE_CHECKING:
    from voxshift.api.inputs import Data

_log = logging.getLogger(__name__)

_MOST_TRIALS = 1_000_000  # of each kind, in the fit


def fuse(
    *scores: PathLike | Scores,
    trials: PathLike | Trials | None = None,
    apply: Sequence[PathLike | Scores] = (),
    quality: Sequence[str] = (),
    prior: float = 0.5,
    data: "Data | None" = None,
    enrol: PathLike | Enrolment | None = None,
    output: PathLike | None = None,
) -> Scores:
    """One score a trial from those of several systems.

    With the key `trials`, weights are fitted by logistic regression, and the result is a log-likelihood ratio; one
    system alone is calibrated. They are applied to `apply`, the same systems' scores of other trials, or else to
    `scores`. Without a key the result is the mean, which suits scores that are calibrated already. The quality term
    `duration` needs `data`, and `count` needs `enrol`.
    """
    if output:
        check_output(output, [scores, trials, list(apply), data, enrol])
    if not scores or len(apply) not in (0, len(scores)):
        raise VoxshiftError("give the scores of one or more systems, and for --apply one file for each, in their order")
    terms, fitted_on = as_terms(quality), [_read(own) for own in scores]
    applied_to = [_read(own) for own in apply] or fitted_on
    wanted = applied_to[0].trials
    if trials is None:
        if terms:
            raise VoxshiftError("quality terms are fitted on a key: give --trials")
        values = _side_by_side(applied_to, wanted).mean(axis=1)
    else:
        key = trials if isinstance(trials, Trials) else read_trials(trials)
        if key.target is None:
            raise VoxshiftError(f"{key.source} does not say which trials are targets")
        known = conditions_of(key, data, enrol)
        evidence = Evidence(
            _side_by_side(fitted_on, key), _qualities(known, terms), key.target, np.empty((len(key), 0), int)
        )
        fusion = Calibration.fit(evidence.sample(_MOST_TRIALS, np.random.default_rng(0)), terms, "", Cost(prior).prior)
        _log.info("weights %s, offset %.3f", np.round(fusion.weights[: len(scores)], 3).tolist(), fusion.weights[-1])
        if not apply and len(wanted) == len(key):
            _log.warning("these are the trials that the weights were fitted on, so their errors will look too low")
        values = fusion(
            _side_by_side(applied_to, wanted), _qualities(Conditions(wanted, known.data, known.enrol), terms)
        )
    fused = Scores(wanted, values)
    if output:
        write_scores(fused, output)
    return fused


def _read(scores: PathLike | Scores) -> Scores:
    return scores if isinstance(scores, Scores) else read_scores(scores)


def _side_by_side(systems: Sequence[Scores], trials: Trials) -> Floats:
    return np.column_stack([own.on(trials).values for own in systems])


def _qualities(known: Conditions, terms: tuple[Term, ...]) -> Floats:
    trials, (recordings, owners) = known.trials, known.trials.enrolled(known.enrol)
    if "duration" in terms and not known.data:
        raise VoxshiftError("the quality term `duration` needs --data, with a `seconds` column")
    sides = []
    for ids in (recordings, trials.test.names):
        labels = {}
        if "duration" in terms and known.data:
            labels["seconds"] = known.data.label("seconds")[
                positions(ids, known.data.ids, f"{known.data.source} lacks")
            ]
        sides.append(Embeddings(ids, np.empty((len(ids), 0)), labels))
    comparison = Comparison(sides[0], owners, sides[1], trials.enrol.codes, trials.test.codes)
    return Qualities.of(terms, comparison, {}).columns(trials.enrol.codes, trials.test.codes)
