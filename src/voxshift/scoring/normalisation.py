"""Score normalisation against a cohort of other speakers.

Z-norm standardises a score by its model's scores against the cohort, and T-norm by the cohort's scores against its
test. S-norm is the mean of the two. ZT-norm is Z-norm followed by T-norm with Z-normalised cohort models. With `top`,
each side uses only its own highest cohort scores, which makes S-norm the adaptive S-norm.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from voxshift.compute.arrays import Array, Floats, Integers, get, largest, namespace, per_device, put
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
class _Prepared:
    scorer: Scorer
    models: Array
    probes: Array
    shift: Array = 0.0  # the Z-norm of the cohort's models, for ZT-norm
    scale: Array = 1.0
    usual: Sequence[Any] = (0.0, 0.0)  # the average statistics of each side

    def against(self, side: int, rows: Array) -> Array:
        """The scores (rows, cohort) of prepared models (side 0) or tests (side 1)."""
        if side == 0:
            return self.scorer.compare(rows, self.probes)
        return (self.scorer.compare(self.models, rows).T - self.shift) / self.scale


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
        prepared = self._prepared(scorer)

        def summaries(rows: Floats, side: int) -> Floats:
            parts = scorer.row_blocks(len(rows), len(self.cohort))
            found = np.concatenate(
                list(each(lambda part: get(self._summary(prepared.against(side, put(rows[part])))), parts))
            )
            return np.asarray(
                (len(self.cohort) * found + self.smoothing * prepared.usual[side]) / (len(self.cohort) + self.smoothing)
            )

        return CohortStatistics(
            None if self.kind == "t" else summaries(enrolled, 0),
            None if self.kind == "z" else summaries(tests, 1),
            in_series=self.kind == "zt",
        )

    @per_device
    def _cache(self) -> dict[Scorer, "_Prepared"]:
        return {}

    def _prepared(self, scorer: Scorer) -> "_Prepared":
        """The cohort's two sides, which are made once."""
        if scorer not in self._cache():
            found = _Prepared(scorer, put(scorer.enrol(self.cohort)), put(scorer.test(self.cohort)))
            if self.kind == "zt":
                own = put(self._others(found.against(0, found.models)))
                found = replace(found, shift=own[:, 0], scale=own[:, 1])
            if self.smoothing:
                sides = enumerate((found.models[:_AVERAGED], found.probes[:_AVERAGED]))
                found = replace(found, usual=[self._others(found.against(*side)).mean(axis=0) for side in sides])
            self._cache()[scorer] = found
        return self._cache()[scorer]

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
