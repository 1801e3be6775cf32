"""Trials for calibration, made from in-domain recordings and scored by back ends that have not heard their speakers.

A back end scores the speakers that it was adapted on too well, and scores them differently against a cohort that
holds them. So the speakers are divided into folds, and each fold is scored by a back end refitted without it.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from voxshift.backend.fitted import Backend
from voxshift.backend.fusion import Fused
from voxshift.backend.pairs import PERSON, balanced_rows, by_speaker, realistic_pairs, speaker_folds
from voxshift.calibration.model import Evidence
from voxshift.calibration.quality import Term
from voxshift.compute.arrays import Integers
from voxshift.data import Comparison, Embeddings, Strings
from voxshift.data.labels import encode, strings

Refit = Callable[[Strings], Backend | Fused]  # from the ids to keep

_FOLDS = 3
_HELD_OUT_ROWS = 900
_MOST_REFIT_ROWS = 6000
_MOST_TRIALS = 20_000  # of each kind, from one fold and one enrolment count
_COUNTS = (1, 3)  # recordings in the models that are tried
_FEW_SPEAKERS = 30  # with fewer, the division into folds is repeated


def held_out_evidence(
    data: Embeddings, speakers: Integers, refit: Refit, terms: Sequence[Term], rng: np.random.Generator
) -> Evidence | None:
    """From the rows of `data` whose speaker code is not negative; None if they make no trials of both kinds."""
    data = data.labelled({"speaker": strings(own if own >= 0 else "" for own in speakers.tolist())})
    named = data.label(PERSON)
    people = encode(np.where(named == "", data.label("speaker"), "person " + named))[0] if named.any() else speakers
    voices = int(people.max()) + 1
    parts: list[Evidence] = []
    for _ in range(0 if voices < 2 else 2 if voices < _FEW_SPEAKERS else 1):
        count = min(_FOLDS, voices // 2)
        folds = speaker_folds(people, count, rng)
        order = by_speaker(people, rng)
        for fold in range(count):
            rest = order[folds[order] != fold][:_MOST_REFIT_ROWS] if count > 1 else order
            held = balanced_rows(np.where(folds == fold, speakers, -1), _HELD_OUT_ROWS, rng)
            parts += _scored(data.take(held), people[held], refit(data.ids[rest]), terms, rng)
    evidence = Evidence.join(parts) if parts else None
    return evidence if evidence and 0 < np.count_nonzero(evidence.target) < len(evidence.target) else None


def _scored(
    data: Embeddings, speakers: Integers, backend: Backend | Fused, terms: Sequence[Term], rng: np.random.Generator
) -> Iterator[Evidence]:
    chosen, target = realistic_pairs(data)
    chosen |= chosen.T
    for count in _COUNTS:
        members = _models(data, count)
        allowed, truth = chosen[members].all(axis=1), target[members[:, 0]]
        if not (allowed & truth).any() or not (allowed & ~truth).any():
            continue
        pairs = [rng.permutation(np.flatnonzero(allowed & own))[:_MOST_TRIALS] for own in (truth, ~truth)]
        models, tests = np.divmod(np.sort(np.concatenate(pairs)), len(data))
        owners = np.repeat(np.arange(len(members)), count)
        trials = Comparison(data.take(members.ravel()), owners, data, models, tests)
        scores, qualities = backend.uncalibrated(trials, terms)
        yield Evidence(scores, qualities, truth[models, tests], speakers[np.column_stack([members[models, 0], tests])])


def _models(data: Embeddings, count: int) -> Integers:
    """(models, count) rows: recordings of one speaker and phrase, from one session as far as possible."""
    voice = encode(zip(data.label("speaker"), data.label("phrase"), strict=True))[0]
    order = np.lexsort((encode(data.label("session"))[0], voice))
    members = order[np.arange(max(len(order) - count + 1, 0))[:, None] + np.arange(count)]
    return np.asarray(members[voice[members[:, 0]] == voice[members[:, -1]]])
