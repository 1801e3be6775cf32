"""Heavy-tailed PLDA and PSDA."""

import numpy as np
import pytest
from helpers import random_plda
from scipy.special import gammaln, ive, logsumexp
from scipy.stats import vonmises_fisher

from voxshift.compute.em import run_em
from voxshift.data.scatter import SpeakerScatter
from voxshift.metrics import Roc
from voxshift.scoring.heavy_tailed import HeavyTailedPlda, train_heavy_tailed
from voxshift.scoring.plda_training import train_plda
from voxshift.scoring.psda import Psda, log_normaliser


def test_heavy_tailed_plda_becomes_gaussian_with_many_degrees_of_freedom(rng):
    gaussian, vectors, owners = random_plda(8, rng).of_rank(3), rng.normal(size=(5, 8)), np.array([0, 0, 1, 2, 2])
    scores = [
        own.matrix(own.enrol(vectors, owners), own.test(vectors))
        for own in (gaussian, HeavyTailedPlda(gaussian, 3, 1e12))
    ]
    np.testing.assert_allclose(*scores, atol=1e-6)


def test_heavy_tailed_plda_wins_on_heavy_tailed_noise(rng):
    loadings = rng.normal(0, 0.25, (40, 8))

    def sample(count):
        speakers = np.repeat(np.arange(count), 6)
        noise = rng.normal(size=(len(speakers), 40)) / np.sqrt(rng.gamma(1.5, 1 / 1.5, (len(speakers), 1)))
        return (rng.normal(size=(count, 8)) @ loadings.T)[speakers] + noise, speakers

    (train, labels), (test, speakers) = sample(1000), sample(150)
    pairs = np.triu_indices(len(test), 1)
    heavy, gaussian = (
        train_heavy_tailed(train, labels, 8, 3, 10, 0, 0),
        train_plda(SpeakerScatter.of(train, labels), 0, 0, 10, 8),
    )
    errors = [
        Roc.of(own.all_pairs(test)[pairs], speakers[pairs[0]] == speakers[pairs[1]]).eer for own in (heavy, gaussian)
    ]
    assert errors[0] < 0.85 * errors[1]


@pytest.mark.parametrize("dimension", [8, 31, 256])
def test_the_vmf_normaliser_matches_the_bessel_function(dimension):
    order, values = dimension / 2 - 1, np.geomspace(1, 1e5, 40)
    exact = order * np.log(values) - np.log(ive(order, values)) - values
    np.testing.assert_allclose(log_normaliser(values, dimension), exact, atol=3e-4)
    assert log_normaliser(np.zeros(1), dimension)[0] == pytest.approx(order * np.log(2) + gammaln(order + 1), abs=3e-4)


def test_psda_scores_match_integration_over_the_speaker(rng):
    axis = np.eye(8)[0]
    model, (first, second, test) = Psda(2 * axis, 3.0), vonmises_fisher(axis, 1).rvs(3, rng)
    voices = vonmises_fisher(axis, 2).rvs(400_000, rng)

    def evidence(*vectors):
        return logsumexp(3 * voices @ np.sum(vectors, axis=0)) - np.log(len(voices))

    score = model.matrix(model.enrol(np.array([first, second]), np.zeros(2, int)), model.test(test[None]))[0, 0]
    assert score == pytest.approx(evidence(first, second, test) - evidence(first, second) - evidence(test), abs=0.03)


def test_psda_recovers_a_sampled_model(rng):
    voices = vonmises_fisher(np.eye(10)[0], 4).rvs(1000, rng)
    vectors = np.concatenate([vonmises_fisher(voice, 25).rvs(4, rng) for voice in voices])
    model, objectives = run_em(Psda(np.zeros(10), 10.0), [SpeakerScatter.of(vectors, np.arange(4000) // 4)], 20)
    assert np.diff(objectives).min() > -1e-5
    assert (model.prior[0], model.within) == pytest.approx((4, 25), rel=0.08)
