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
from voxshift.scoring.plda import Plda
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
        return [View(self.scorer, self.chain(vectors))] if self.scorer.tells_speakers else []

    def _normalised(self, trials: Comparison, terms: Sequence[Term]) -> tuple[Floats, Qualities]:
        inputs = trials.enrolment.vectors
        if self.averages_inputs:
            inputs = np.divide(*pooled(inputs, trials.owners))[trials.owners]
        models, probes = self.chain(inputs, np.float64), self.chain(trials.tests.vectors, np.float64)
        enrolled, tests = self.scorer.enrol(models, trials.owners), self.scorer.test(probes)
        scores = self.scorer.trials(enrolled, tests, trials.enrol_rows, trials.test_rows)
        found: dict[Term, tuple[Floats, Floats]] = {}
        if "conditions" in terms and isinstance(self.scorer, Plda):
            sums, _ = pooled(self.scorer.conditions(models), trials.owners)
            found["conditions"] = Cosine().test(sums), Cosine().test(self.scorer.conditions(probes))
        if self.norm:
            cohort = self.norm.statistics(self.scorer, enrolled, tests, trials)
            for some in blocks(len(scores), _BLOCK):
                scores[some] = cohort.apply(scores[some], trials.enrol_rows[some], trials.test_rows[some])
            found["cohort"] = (
                np.zeros(len(enrolled)) if cohort.enrol is None else cohort.enrol[:, 0],
                np.zeros(len(tests)) if cohort.test is None else cohort.test[:, 0],
            )
        return scores, Qualities.of(terms, trials, found)
