import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from voxshift import VoxshiftError
from voxshift.compute.em import run_em
from voxshift.compute.parallel import Lazy
from voxshift.data import Features
from voxshift.gmm.diagonal import DiagonalGmm
from voxshift.gmm.training import UbmSettings, train_ubm


@pytest.fixture
def truth(rng):
    return DiagonalGmm(np.full(4, 0.25), rng.normal(0, 4, (4, 5)), rng.uniform(0.5, 2, (4, 5)))


def joint(model, frames):
    return np.log(model.weights) + norm.logpdf(frames[:, None], model.means, np.sqrt(model.variances)).sum(axis=2)


def test_likelihood_and_statistics_match_the_naive_formulas(truth, rng):
    lengths = np.array([1, 0, 5000, 30, 0, 2500])
    frames = truth.sample(lengths.sum(), rng)
    assert truth.statistics(frames).log_likelihood == pytest.approx(logsumexp(joint(truth, frames), axis=1).sum(), 1e-5)
    stats = truth.collect(Features(frames, lengths))
    for index, own in enumerate(np.split(frames, np.cumsum(lengths)[:-1])):
        posteriors = softmax(joint(truth, own), axis=1)
        offsets = np.einsum("tc,tcf->cf", posteriors, (own[:, None] - truth.means) / np.sqrt(truth.variances))
        np.testing.assert_allclose(stats.counts[index], posteriors.sum(axis=0), atol=1e-2)
        np.testing.assert_allclose(stats.offsets[index], offsets, atol=2e-2)


def test_em_never_lowers_the_likelihood(truth, rng):
    start = DiagonalGmm(truth.weights, rng.normal(size=(4, 5)), np.ones((4, 5)))
    _, objectives = run_em(start, np.split(truth.sample(3000, rng), 3), 10)
    assert np.diff(objectives).min() > -1e-5
    assert objectives[-1] > objectives[0] + 1


def test_training_reaches_the_likelihood_of_the_true_mixture(truth, rng):
    shards = [Features(truth.sample(5000, rng), np.array([5000])) for _ in range(3)]
    model, unseen = train_ubm(shards, UbmSettings(gaussians=6), rng), truth.sample(5000, rng)
    assert model.means.shape == (6, 5)
    assert (truth.statistics(unseen).log_likelihood - model.statistics(unseen).log_likelihood) / 5000 < 0.03


def test_a_huge_corpus_is_sampled_from_some_of_its_shards(rng):
    reads = []

    def shard(index):
        reads.append(index)
        return Features(np.full((100, 1), index, np.float32), np.array([100]))

    model = train_ubm(Lazy(shard, range(2000)), UbmSettings(gaussians=1, frames_per_gaussian=200), rng)
    assert len(reads) < 2000 + 210  # each is counted, and then 200 are drawn from
    assert model.means[0, 0] == pytest.approx(1000, abs=150)


def test_too_little_speech_is_refused(truth, rng):
    with pytest.raises(VoxshiftError, match="100 frames of speech are too few for 256 Gaussians"):
        train_ubm([Features(truth.sample(100, rng), np.array([100]))], UbmSettings(), rng)
