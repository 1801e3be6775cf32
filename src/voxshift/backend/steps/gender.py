"""Gender classification."""

from dataclasses import dataclass

import numpy as np

from voxshift.backend.state import ADAPT, State
from voxshift.backend.step import Phase, Step
from voxshift.data.labels import strings
from voxshift.transforms.shrinkage import shrink

_SHRINKAGE = 0.5


@dataclass(frozen=True)
class ClassifyGender(Step):
    """Gives a gender to the rows that have none: that of the nearest training mean, in the training set's metric.

    The labels are the model's guesses, for `ilvc` and `gl-norm` (Shon and Ko, 2017). Put `recentre` first, or a shift
    between the domains can give every row the same one. Nothing is done if the training set does not show two genders.
    """

    name = "classify-gender"
    phase = Phase.ANY
    gives_labels = ("gender",)

    data: tuple[str] = (ADAPT,)

    def fit(self, state: State) -> State:
        train, data = state.train, state.pool(self.data).embeddings
        if not train or len(train.gender_means) < 2:
            return state
        means = np.array(list(train.gender_means.values()))
        weights = np.linalg.solve(shrink(train.moments.covariance, _SHRINKAGE), means.T)
        guesses = strings(train.gender_means)[
            np.argmax(data.vectors @ weights - np.vecdot(means, weights.T) / 2, axis=1)
        ]
        return state.labelling(self.data[0], "gender", guesses)
