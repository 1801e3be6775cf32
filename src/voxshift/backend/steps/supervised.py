"""Three supervised adaptations of PLDA from Garcia-Romero and McCree (2014). Their fourth is `interpolate`.

The equations follow a summary of the paper, not the paper itself. In all three, `weight` is the in-domain share of
the evidence, whatever the sizes of the two sets.
"""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from annotated_types import Interval

from voxshift.backend.pool import speaker_scatter
from voxshift.backend.state import ADAPT, State
from voxshift.backend.step import Phase, Step
from voxshift.compute.arrays import Floats
from voxshift.compute.em import Sums, run_em
from voxshift.compute.linalg import rebuild
from voxshift.data.scatter import SpeakerScatter
from voxshift.data.settings import Pools, Positive
from voxshift.scoring.plda import Plda
from voxshift.scoring.plda_training import PldaData, PldaEstimator


@dataclass(frozen=True)
class _Supervised(Step):
    phase = Phase.REFINE
    needs_labels = ("speaker",)

    data: Pools = (ADAPT,)
    weight: Annotated[float, Interval(ge=0, lt=1)] = 0.5


@dataclass(frozen=True)
class ApproximateMap(_Supervised):
    """Takes each in-domain speaker's sample mean as exact, and blends the resulting scatters with the model's."""

    name = "approximate-map"

    def fit(self, state: State) -> State:
        data = speaker_scatter(state.pool(self.data))
        return state.scored_by(_blended(state.plda, data.between, data.within, data.mean, self.weight))


@dataclass(frozen=True)
class Bayesian(_Supervised):
    """Puts Wishart priors, centred on the model's, on both precisions, and runs variational Bayes on in-domain data.

    The speakers' posteriors use the expected precisions. Each expected precision is the inverse of a blend of the
    prior's covariance with the posterior scatter. Scoring plugs in those expectations.
    """

    name = "bayesian"

    iterations: Positive = 10

    def fit(self, state: State) -> State:
        data = speaker_scatter(state.pool(self.data))
        prior = replace(state.plda, mean=data.mean)
        return state.scored_by(run_em(_Variational(prior, prior, self.weight), [data], self.iterations)[0].model)


@dataclass(frozen=True)
class WeightedLikelihood(_Supervised):
    """EM on weight * in-domain + (1 - weight) * out-of-domain log-likelihood, each a mean over its recordings.

    The out-of-domain term is the expected one for data with the model's covariances and the training set's number of
    recordings a speaker, so the model's shrinkage carries over and no training vectors are needed.
    """

    name = "weighted-likelihood"
    needs_train = True

    iterations: Positive = 10

    def fit(self, state: State) -> State:
        data, count = speaker_scatter(state.pool(self.data)), speaker_scatter(state.pool()).typical_count
        model = replace(state.plda, mean=data.mean)
        outside = SpeakerScatter.balanced(
            data.mean, model.between + model.within / count, model.within, 1 / count, count
        )
        both = [data.weighted(self.weight / data.recordings), outside.weighted(1 - self.weight)]
        shards = [PldaData.of(own, model.mean) for own in both]
        return state.scored_by(run_em(PldaEstimator(model, len(model.psi)), shards, self.iterations)[0].model)


def _blended(prior: Plda, between: Floats, within: Floats, mean: Floats, weight: float) -> Plda:
    return prior.with_covariances(
        weight * between + (1 - weight) * prior.between, weight * within + (1 - weight) * prior.within, mean
    )


@dataclass
class _Scatters(Sums):
    speakers: float
    between: Floats
    within: Floats


@dataclass(frozen=True, eq=False)
class _Variational:
    model: Plda
    prior: Plda
    weight: float

    def statistics(self, data: SpeakerScatter) -> _Scatters:
        model, counts = self.model, data.counts[:, None]
        variances = model.psi / (1 + counts * model.psi)
        voices = ((data.means - model.mean) @ model.basis * counts * variances) @ model.axes.T
        misses = data.means - model.mean - voices
        between = (voices.T * data.weights) @ voices + rebuild(data.weights @ variances, model.axes)
        recordings = data.weights * data.counts
        within = data.residual + (misses.T * recordings) @ misses + rebuild(recordings @ variances, model.axes)
        fit = PldaEstimator(model, len(model.psi)).statistics(PldaData.of(data, model.mean)).log_likelihood
        return _Scatters(fit, data.recordings, data.speakers, between, within)

    def update(self, total: _Scatters) -> "_Variational":
        between, within = np.divide(total.between, total.speakers), np.divide(total.within, total.count)
        return replace(self, model=_blended(self.prior, between, within, self.model.mean, self.weight))
