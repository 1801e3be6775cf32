"""A fitted back end."""

from dataclasses import dataclass, field

import numpy as np

from voxshift.compute.arrays import Floats, Integers, blocks
from voxshift.data import Embeddings
from voxshift.scoring.cosine import Cosine
from voxshift.scoring.normalisation import ScoreNorm
from voxshift.scoring.scorer import Scorer
from voxshift.transforms.chain import Chain

_BLOCK = 1 << 16


@dataclass(frozen=True, eq=False)
class Comparison:
    """Trials by row number: models, each enrolled from some recordings, against test recordings."""

    enrolment: Embeddings
    owners: Integers  # the model of each enrolment recording
    tests: Embeddings
    enrol_rows: Integers  # the model of each trial
    test_rows: Integers


@dataclass(frozen=True, eq=False)
class Backend:
    chain: Chain = field(default_factory=Chain)
    scorer: Scorer = field(default_factory=Cosine)
    norm: ScoreNorm | None = None

    def score(self, trials: Comparison) -> Floats:
        enrolled = self.scorer.enrol(self.chain(trials.enrolment.vectors.astype(np.float64)), trials.owners)
        tests = self.scorer.test(self.chain(trials.tests.vectors.astype(np.float64)))
        scores = self.scorer.trials(enrolled, tests, trials.enrol_rows, trials.test_rows)
        if self.norm:
            cohort = self.norm.statistics(self.scorer, enrolled, tests)
            for some in blocks(len(scores), _BLOCK):
                scores[some] = cohort.apply(scores[some], trials.enrol_rows[some], trials.test_rows[some])
        return scores
