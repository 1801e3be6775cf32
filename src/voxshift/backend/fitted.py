"""A fitted back end."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from voxshift.calibration.model import Calibration
from voxshift.calibration.quality import Qualities, Term
from voxshift.compute.arrays import Floats, blocks
from voxshift.data import Comparison
from voxshift.scoring.clustering import View
from voxshift.scoring.cosine import Cosine
from voxshift.scoring.normalisation import ScoreNorm
from voxshift.scoring.scorer import Scorer, pooled
from voxshift.transforms.chain import Chain

_BLOCK = 1 << 15


@dataclass(frozen=True, eq=False)
class Backend:
    chain: Chain = field(default_factory=Chain)
    scorer: Scorer = field(default_factory=Cosine)
    norm: ScoreNorm | None = None
    calibration: Calibration | None = None
    averages_inputs: bool = False  # a model's recordings are averaged before the chain, as in Kaldi's recipes

    def score(self, trials: Comparison) -> Floats:
        scores, qualities = self._normalised(trials, self.calibration.terms if self.calibration else ())
        if self.calibration:
            for some in blocks(len(scores), _BLOCK):
                columns = qualities.columns(trials.enrol_rows[some], trials.test_rows[some])
                scores[some] = self.calibration(scores[some, None], columns)
        return scores

    def uncalibrated(self, trials: Comparison, terms: Sequence[Term]) -> tuple[Floats, Floats]:
        """What a calibration receives: scores (N, 1) and qualities (N, K)."""
        scores, qualities = self._normalised(trials, terms)
        return scores[:, None], qualities.columns(trials.enrol_rows, trials.test_rows)

    def views(self, vectors: Floats) -> list[View]:
        """For clustering."""
        return [(self.scorer, self.chain(vectors))] if self.scorer.tells_speakers else []

    def _normalised(self, trials: Comparison, terms: Sequence[Term]) -> tuple[Floats, Qualities]:
        inputs = trials.enrolment.vectors
        if self.averages_inputs:
            inputs = np.divide(*pooled(inputs, trials.owners))[trials.owners]
        enrolled = self.scorer.enrol(self.chain(inputs, np.float64), trials.owners)
        tests = self.scorer.test(self.chain(trials.tests.vectors, np.float64))
        scores = self.scorer.trials(enrolled, tests, trials.enrol_rows, trials.test_rows)
        if not self.norm:
            return scores, Qualities.of(terms, trials, None)
        cohort = self.norm.statistics(self.scorer, enrolled, tests, trials)
        for some in blocks(len(scores), _BLOCK):
            scores[some] = cohort.apply(scores[some], trials.enrol_rows[some], trials.test_rows[some])
        means = (
            np.zeros(len(enrolled)) if cohort.enrol is None else cohort.enrol[:, 0],
            np.zeros(len(tests)) if cohort.test is None else cohort.test[:, 0],
        )
        return scores, Qualities.of(terms, trials, means)
