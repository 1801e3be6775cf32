"""Calibration on the in-domain data."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from annotated_types import Interval

from voxshift.backend.evidence import Refit, held_out_evidence
from voxshift.backend.fitted import Backend
from voxshift.backend.fusion import Fused
from voxshift.backend.state import ADAPT, GUESSED, State
from voxshift.backend.step import Phase, Step
from voxshift.calibration.fitting import Guess, calibration_from
from voxshift.calibration.model import Calibration, calibration_note
from voxshift.calibration.quality import Term, as_terms
from voxshift.data import Embeddings, Strings
from voxshift.data.labels import encode
from voxshift.scoring.clustering import cluster
from voxshift.scoring.plda import Plda

FEWEST_LABELLED = 6  # speakers with two or more recordings; with fewer, clusters are used as well
FEWEST_RECORDINGS = 10
_LEVEL = 1.0  # where clustering stops; purer clusters hold only the easy targets, and make the ratios far too bold


@dataclass(frozen=True)
class Calibrate(Step):
    """Turns scores into log-likelihood ratios by prior-weighted logistic regression on in-domain trials.

    The trials are made from speaker labels or, without them, from clusters (Shon and Ko, 2017), and each is scored
    by a back end adapted without its speakers: see `backend.evidence` and `calibration.fitting`. Clusters gather
    recordings of one channel or word, so with them the term `conditions` joins any others.
    """

    name = "calibrate"
    phase = Phase.CALIBRATE
    reads = "either"

    data: tuple[str] = (ADAPT,)
    prior: Annotated[float, Interval(gt=0, lt=1)] = 0.5  # the operating point around which the fit is best
    quality: tuple[Term, ...] = ("count",)

    def fit(self, state: State) -> State:
        data = state.inputs(self.data)

        def refit(ids: Strings) -> Backend:
            return state.refit(self.data[0], ids) if state.refit else state.backend

        calibration = self.fitted(data, state.backend, refit, state.rng(), trained=state.train is not None)
        state = replace(state, backend=replace(state.backend, calibration=calibration))
        return state.noting(calibration_note(calibration))

    def fitted(
        self, data: Embeddings, backend: Backend | Fused, refit: Refit, rng: np.random.Generator, *, trained: bool
    ) -> Calibration | None:
        """`backend` clusters the data if its labels are too few.

        Unless it was `trained` on real speakers, it cannot tell conditions from voices, and clusters go uncorrected.
        """
        if len(data) < FEWEST_RECORDINGS:
            return None
        speakers = encode(np.where(data.label(GUESSED) == "", data.label("speaker"), ""))[0]
        unknown = speakers < 0
        guessing = unknown.any() and np.count_nonzero(np.bincount(speakers[~unknown]) > 1) < FEWEST_LABELLED
        terms, guess = self.quality, None
        if guessing:
            first, votes = (backend.parts[0][1], backend.votes) if isinstance(backend, Fused) else (backend, None)
            corrects = trained and bool(terms) and isinstance(first.scorer, Plda)
            clusters = cluster(backend.views(data.vectors[unknown]), [_LEVEL], rng, relative=corrects)[0]
            speakers[unknown] = speakers.max() + 1 + clusters
            terms, guess = as_terms([*terms, "conditions"]) if corrects else terms, Guess(len(data), votes)
        evidence = held_out_evidence(data, speakers, refit, terms, rng)
        return calibration_from(evidence, terms, self.prior, rng, guess) if evidence else None
