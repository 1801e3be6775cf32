"""Score normalisation against a cohort of other speakers.

Z-norm standardises a score by its model's scores against the cohort, and T-norm by the cohort's scores against its
test. S-norm is the mean of the two. ZT-norm is Z-norm followed by T-norm with Z-normalised cohort models. With `top`,
each side uses only its own highest cohort scores, which makes S-norm the adaptive S-norm.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from voxshift.compute.arrays import Array, Floats, Integers, get, largest, namespace, put
from voxshift.compute.parallel import each
from voxshift.data import Comparison, Embeddings
from voxshift.scoring.scorer import Scorer
from voxshift.transforms.classifier import Classifier

Kind: TypeAlias = Literal["z", "t", "zt", "s"]

SMALLEST_COHORT = 10
_AVERAGED = 200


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
    smoothing: float = 0.0  # a side's statistics are blended with the cohort's average ones as if from this many scores

    def statistics(
        self, scorer: Scorer, enrolled: Floats, tests: Floats, trials: Comparison | None = None
    ) -> CohortStatistics:
        """The statistics of prepared models and tests, which were made from `trials`."""
        cohort = self.cohort.astype(np.float64)
        models, probes = put(scorer.enrol(cohort)), put(scorer.test(cohort))

        def summaries(rows: Floats, against: Callable[[Array], Array]) -> Floats:
            parts = scorer.row_blocks(len(rows), len(cohort))
            found = np.concatenate(list(each(lambda part: get(self._summary(against(put(rows[part])))), parts)))
            if not self.smoothing:
                return found
            some = slice(_AVERAGED)
            usual = self._others(against((models if rows is enrolled else probes)[some])).mean(axis=0)
            return np.asarray((len(cohort) * found + self.smoothing * usual) / (len(cohort) + self.smoothing))

        shift: Array = 0.0
        scale: Array = 1.0
        if self.kind == "zt":
            own = put(self._others(scorer.compare(models, probes)))
            shift, scale = own[:, 0], own[:, 1]
        return CohortStatistics(
            None if self.kind == "t" else summaries(enrolled, lambda rows: scorer.compare(rows, probes)),
            None
            if self.kind == "z"
            else summaries(tests, lambda rows: (scorer.compare(models, rows).T - shift) / scale),
            in_series=self.kind == "zt",
        )

    def _others(self, scores: Array) -> Floats:
        """The summaries of the first cohort members' scores, leaving out each one's score against itself."""
        others = np.arange(scores.shape[0])[:, None] != np.arange(scores.shape[1])
        return get(self._summary(put(get(scores)[others].reshape(len(others), -1))))

    def _summary(self, scores: Array) -> Array:
        xp = namespace(scores)
        if self.top and self.top < scores.shape[1]:
            scores = largest(scores, self.top)
        return xp.stack([xp.mean(scores, axis=1), xp.clip(xp.std(scores, axis=1), 1e-12, None)], axis=1)


@dataclass(frozen=True, eq=False)
class GroupedNorm(ScoreNorm):
    """The sum of Z-norm and T-norm, each side against the cohort of its own group, or all if that is too small."""

    classifiers: tuple[Classifier, ...] = field(kw_only=True)
    groups: Integers = field(kw_only=True)  # (K, classifiers)
    told: bool = field(kw_only=True)  # a recording's own labels overrule the classifiers

    def statistics(
        self, scorer: Scorer, enrolled: Floats, tests: Floats, trials: Comparison | None = None
    ) -> CohortStatistics:
        assert trials is not None

        def side(kind: Kind, rows: Floats, data: Embeddings, owners: Integers | None) -> Floats:
            data = data if self.told else Embeddings(data.ids, data.vectors)
            groups = np.column_stack([classifier.classify(data, owners) for classifier in self.classifiers])
            result = np.empty((len(rows), 2))
            for group in np.unique(groups, axis=0):
                members, own = (self.groups == group).all(axis=1), (groups == group).all(axis=1)
                cohort = self.cohort[members] if members.sum() >= SMALLEST_COHORT else self.cohort
                found = ScoreNorm(kind, cohort, self.top).statistics(scorer, rows[own], rows[own])
                result[own] = found.test if found.enrol is None else found.enrol
            return np.asarray(result * [1, 0.5])  # the mean of two doubled terms is their sum

        return CohortStatistics(
            side("z", enrolled, trials.enrolment, trials.owners), side("t", tests, trials.tests, None), in_series=False
        )
