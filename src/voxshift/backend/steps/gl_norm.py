"""Gender- and language-dependent score normalisation."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from voxshift.backend.state import ADAPT, State
from voxshift.backend.step import Phase, Step
from voxshift.backend.steps.score_norm import CohortSize, drawn_cohort
from voxshift.data.settings import Pools
from voxshift.scoring.normalisation import GroupedNorm
from voxshift.transforms.classifier import Classifier


@dataclass(frozen=True)
class GenderLanguageNorm(Step):
    """S-norm in which each side meets only the cohort of its own gender and language (Shon and Ko, 2017).

    The two terms are summed, as in the paper. A recording's category is estimated by classifiers learned from the
    cohort's labels or, with `labels = "true"`, taken from the data being scored where that gives it.
    """

    name = "gl-norm"
    phase = Phase.NORMALISE
    needs_labels = ("language",)

    data: Pools = (ADAPT,)
    labels: Literal["estimated", "true"] = "estimated"
    top: CohortSize | None = None
    size: CohortSize = 3000

    def fit(self, state: State) -> State:
        rows, inputs = drawn_cohort(state, self.data, self.size), state.inputs(self.data)
        known = [label for label in ("gender", "language") if inputs.label(label).any()]
        classifiers = tuple(Classifier.fit(inputs, label) for label in known)  # on the inputs, where ILVC hides nothing
        groups = np.column_stack([classifier.classify(inputs.take(rows)) for classifier in classifiers])
        cohort = state.pool(self.data).embeddings.vectors[rows]
        norm = GroupedNorm("s", cohort, self.top, classifiers=classifiers, groups=groups, told=self.labels == "true")
        return replace(state, backend=replace(state.backend, norm=norm))
