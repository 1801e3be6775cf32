"""Score normalisation against a cohort of other speakers.

Z-norm standardises a score by its model's scores against the cohort, and T-norm by the cohort's scores against its
test. S-norm is the mean of the two. ZT-norm is Z-norm followed by T-norm with Z-normalised cohort models. With `top`,
each side uses only its own highest cohort scores, which makes S-norm the adaptive S-norm.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from voxshift.compute.arrays import Array, Floats, Integers, get, largest, namespace, put
from voxshift.compute.parallel import each
from voxshift.scoring.scorer import Scorer

Kind: TypeAlias = Literal["z", "t", "zt", "s"]


@dataclass(frozen=True, eq=False)
class CohortStatistics:
    """Mean and deviation of the cohort scores of each model (M, 2) and each test (N, 2); None if not used."""

    enrol: Floats | None
    test: Floats | None
    in_series: bool

    def apply(self, scores: Floats, enrol_rows: Integers, test_rows: Integers) -> Floats:
        """Normalise scores. The rows broadcast against them."""
        normalised = []
        for side, rows in ((self.enrol, enrol_rows), (self.test, test_rows)):
            if side is not None:
                normalised.append((scores - side[:, 0][rows]) / side[:, 1][rows])
                scores = normalised[-1] if self.in_series else scores
        return scores if self.in_series else np.asarray(sum(normalised) / len(normalised))


@dataclass(frozen=True, eq=False)
class ScoreNorm:
    kind: Kind
    cohort: Floats  # (K, D), as the scorer receives them
    top: int | None = None

    def statistics(self, scorer: Scorer, enrolled: Floats, tests: Floats) -> CohortStatistics:
        """The statistics of prepared models and tests."""
        cohort = self.cohort.astype(np.float64)
        models, probes = put(scorer.enrol(cohort)), put(scorer.test(cohort))

        def summaries(rows: Floats, against: Callable[[Array], Array]) -> Floats:
            parts = scorer.row_blocks(len(rows), len(cohort))
            return np.concatenate(list(each(lambda part: get(self._summary(against(put(rows[part])))), parts)))

        shift: Array = 0.0
        scale: Array = 1.0
        if self.kind == "zt":  # a cohort model's score against its own recording is no impostor's
            others = ~np.eye(len(cohort), dtype=bool)
            own = self._summary(put(get(scorer.compare(models, probes))[others].reshape(len(cohort), -1)))
            shift, scale = own[:, 0], own[:, 1]
        return CohortStatistics(
            None if self.kind == "t" else summaries(enrolled, lambda rows: scorer.compare(rows, probes)),
            None
            if self.kind == "z"
            else summaries(tests, lambda rows: (scorer.compare(models, rows).T - shift) / scale),
            in_series=self.kind == "zt",
        )

    def _summary(self, scores: Array) -> Array:
        xp = namespace(scores)
        if self.top and self.top < scores.shape[1]:
            scores = largest(scores, self.top)
        return xp.stack([xp.mean(scores, axis=1), xp.clip(xp.std(scores, axis=1), 1e-12, None)], axis=1)
