"""Full covariances, frame selection and the phonetic network."""

import numpy as np
import pytest
from helpers import covariance
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from voxshift.compute.arrays import on_torch
from voxshift.compute.em import add, run_em
from voxshift.data import Features
from voxshift.gmm.full import FullGmm, given_posteriors, second_moments
from voxshift.gmm.selection import FrameSelection
from voxshift.network.training import NetworkSettings, train_network


@pytest.fixture
def truth(rng):
    return FullGmm(np.full(6, 1 / 6), rng.normal(0, 2, (6, 4)), np.array([covariance(4, rng, 0.5) for _ in range(6)]))


def sampled(model, count, rng):
    classes = rng.integers(len(model.weights), size=count)
    noise = np.linalg.cholesky(model.covariances)[classes] @ rng.normal(size=(count, 4, 1))
    return (model.means[classes] + noise[:, :, 0]).astype(np.float32), classes


def joint(model, frames):
    gaussians = zip(model.means, model.covariances, strict=True)
    return np.log(model.weights) + np.column_stack([multivariate_normal(*own).logpdf(frames) for own in gaussians])


def one(frames, **more):
    return Features(frames, np.array([len(frames)]), **more)


@pytest.mark.parametrize("preselect", [6, 2])
def test_full_statistics_match_the_naive_formulas(preselect, truth, rng):
    model, (frames, _) = FullGmm(truth.weights, truth.means, truth.covariances, preselect), sampled(truth, 9000, rng)
    rough = joint(FullGmm.of_diagonal(model.diagonal), frames)
    logs = np.where(rough >= np.sort(rough)[:, [-preselect]], joint(model, frames), -np.inf)
    posteriors, stats = softmax(logs, axis=1), model.collect(one(frames))
    offsets = posteriors.T @ frames - posteriors.sum(axis=0)[:, None] * model.means
    np.testing.assert_allclose(stats.counts[0], posteriors.sum(axis=0), rtol=1e-3)
    np.testing.assert_allclose(
        stats.offsets[0], np.linalg.solve(np.linalg.cholesky(model.covariances), offsets[:, :, None])[:, :, 0], atol=0.3
    )
    assert model.statistics(frames).log_likelihood == pytest.approx(logsumexp(logs, axis=1).sum(), rel=1e-4)


def test_em_and_supervision_both_recover_full_covariances(truth, rng):
    frames, classes = sampled(truth, 60000, rng)
    unsupervised, objectives = run_em(FullGmm.of_diagonal(truth.diagonal), [frames], 25)
    given = one(frames, classes=classes[:, None], shares=np.ones((60000, 1), np.float32))
    supervised = FullGmm.of_sums(add(map(second_moments, given_posteriors(given, 6))))
    assert objectives[-1] > objectives[0] + 0.03
    for model in (unsupervised, supervised):
        np.testing.assert_allclose(model.covariances, truth.covariances, atol=0.2)


@pytest.mark.parametrize("kind", ["diagonal", "full"])
def test_frame_selection_keeps_what_it_says(kind, truth, rng):
    ubm, (frames, _) = truth if kind == "full" else truth.diagonal, sampled(truth, 200, rng)
    logs = joint(truth if kind == "full" else FullGmm.of_diagonal(ubm), frames[40:])
    posteriors, features = softmax(logs, axis=1), Features(frames, np.array([40, 0, 160]))
    for by, merit in (("likelihood", logsumexp(logs, axis=1)), ("posterior", posteriors.max(axis=1))):
        stats = FrameSelection(share=0.25, ranking=by).collect(ubm, features)
        np.testing.assert_allclose(stats.counts[2], posteriors[np.argsort(merit)[-40:]].sum(axis=0), atol=1e-2)
    stats = FrameSelection(per_gaussian=5).collect(ubm, features)
    np.testing.assert_allclose(stats.counts[2], np.sort(posteriors, axis=0)[-5:].sum(axis=0), atol=1e-3)


def test_pytorch_aligns_as_numpy_does(truth, rng):
    pytest.importorskip("torch")
    frames = sampled(truth, 500, rng)[0]
    with on_torch("cpu"):
        stats, sums = truth.collect(one(frames)), truth.statistics(frames)
    np.testing.assert_allclose(stats.offsets, truth.collect(one(frames)).offsets, atol=1e-2)
    np.testing.assert_allclose(sums.moments, truth.statistics(frames).moments, rtol=1e-3, atol=1e-2)


def test_the_network_learns_from_context_and_keeps_recordings_apart(rng):
    pytest.importorskip("torch")
    frames = rng.normal(5, 3, (20000, 2)).astype(np.float32)
    targets = (np.roll(frames[:, 0], 2) > 5).astype(int)  # only an earlier frame tells
    network = train_network(one(frames), targets, 2, NetworkSettings(hidden=32, bottleneck=4, epochs=20), rng)
    guesses = np.concatenate([block.posteriors.matrix.argmax(axis=1) for block in network.aligned(one(frames))])
    assert np.mean(guesses == targets) > 0.9
    together = network.narrowed(Features(frames[:3000], np.array([2500, 0, 1, 499]))).frames
    np.testing.assert_allclose(together[2501:], network.narrowed(one(frames[2501:3000])).frames, atol=1e-4)
