from dataclasses import replace

import numpy as np
import pytest
from helpers import covariance, random_plda
from scipy.stats import multivariate_normal

from voxshift.compute.em import run_em
from voxshift.data.scatter import Moments, SpeakerScatter
from voxshift.scoring.cosine import Cosine
from voxshift.scoring.normalisation import ScoreNorm
from voxshift.scoring.plda import Plda
from voxshift.scoring.plda_training import PldaData, PldaEstimator, train_plda
from voxshift.transforms.shrinkage import regularised


def one_speaker(vectors, mean, between, within):
    count = len(vectors)
    joint = np.kron(np.ones((count, count)), between) + np.kron(np.eye(count), within)
    return multivariate_normal(np.tile(mean, count), joint).logpdf(vectors.ravel())


@pytest.mark.parametrize("rank", [5, 2])
def test_plda_scores_are_the_ratio_of_the_joint_gaussians(rank, rng):
    loadings = rng.normal(size=(5, rank))
    truth = rng.normal(size=5), loadings @ loadings.T, covariance(5, rng)
    model, owners = Plda.of(*truth).of_rank(rank), np.array([0, 1, 2, 1, 2, 2])
    enrolment, tests = rng.normal(0, 2, (6, 5)), rng.normal(0, 2, (4, 5))
    expected = [
        [
            one_speaker(np.vstack([own, test]), *truth) - one_speaker(own, *truth) - one_speaker(test[None], *truth)
            for test in tests
        ]
        for own in (enrolment[owners == owner] for owner in range(3))
    ]
    np.testing.assert_allclose(model.matrix(model.enrol(enrolment, owners), model.test(tests)), expected, atol=1e-9)


def test_rescaling_ignores_the_distance_from_the_mean(rng):
    model, vectors = replace(random_plda(5, rng), rescale=True), rng.normal(size=(4, 5))
    np.testing.assert_allclose(model.all_pairs(model.mean + vectors), model.all_pairs(model.mean + 3 * vectors))


@pytest.mark.parametrize("rank", [5, 2])
def test_plda_em_reports_the_true_likelihood_and_raises_it(rank, rng):
    vectors, speakers = random_plda(5, rng).sample(rng.integers(1, 5, 40), rng)
    start = replace(random_plda(5, rng), mean=vectors.mean(axis=0)).of_rank(rank)
    _, objectives = run_em(
        PldaEstimator(start, rank), [PldaData.of(SpeakerScatter.of(vectors, speakers), start.mean)], 12
    )
    direct = sum(one_speaker(vectors[speakers == own], start.mean, start.between, start.within) for own in range(40))
    assert objectives[0] == pytest.approx(direct / len(vectors))
    assert np.diff(objectives).min() > -1e-10


@pytest.mark.parametrize("rank", [None, 2])
@pytest.mark.parametrize("counts", [(2, 3, 9), (1, 1, 1, 1, 4)])
def test_plda_training_recovers_a_sampled_model(rank, counts, rng):
    truth = random_plda(5, rng).of_rank(rank or 5)
    model = train_plda(SpeakerScatter.of(*truth.sample(rng.choice(counts, 40000), rng)), 0, 0, 10, rank)
    assert np.count_nonzero(model.psi) == (rank or 5)
    for found, true in ((model.between, truth.between), (model.within, truth.within)):
        assert np.linalg.norm(found - true) < 0.05 * np.linalg.norm(true)


def test_scatter_without_speakers_own_means_keeps_its_moments(rng):
    scatter = SpeakerScatter.of(*random_plda(4, rng).sample(rng.integers(1, 6, 30), rng))
    for name in ("mean", "between", "within", "speakers", "typical_count"):
        np.testing.assert_allclose(getattr(scatter.anonymous(), name), getattr(scatter, name), atol=1e-10)


def test_sampling_shrinkage_matches_scikit_learn(rng):
    from sklearn.covariance import oas

    vectors = rng.normal(size=(30, 20)) @ covariance(20, rng)
    np.testing.assert_allclose(regularised(Moments.of(vectors), "auto"), oas(vectors)[0], atol=1e-10)


@pytest.mark.parametrize("count", [50, 20000])
def test_sparse_and_dense_trial_lists_agree_with_the_matrix(count, rng):
    model, vectors = random_plda(4, rng), rng.normal(size=(3000, 4))
    enrolled, tests = model.enrol(vectors), model.test(vectors)
    for span in (30, 3000):
        rows, columns = rng.integers(span, size=(2, count))
        np.testing.assert_allclose(
            model.trials(enrolled, tests, rows, columns), np.vecdot(enrolled[rows], tests[columns])
        )


@pytest.mark.parametrize("top", [None, 7])
@pytest.mark.parametrize("kind", ["z", "t", "zt", "s"])
def test_score_normalisation_matches_its_definition(kind, top, rng):
    cohort, enrol, test = rng.normal(size=(20, 4)), rng.normal(size=4), rng.normal(size=4)

    def cosine(a, b):
        return a @ b / np.linalg.norm(a) / np.linalg.norm(b)

    def standard(score, others):
        others = np.sort(others)[-(top or 20) :]
        return (score - others.mean()) / others.std()

    def z_norm(model, probe):
        return standard(cosine(model, probe), [cosine(model, own) for own in cohort if (own != model).any()])

    t_norm = standard(cosine(enrol, test), [cosine(own, test) for own in cohort])
    zt_norm = standard(z_norm(enrol, test), [z_norm(own, test) for own in cohort])
    expected = {"z": z_norm(enrol, test), "t": t_norm, "zt": zt_norm, "s": (z_norm(enrol, test) + t_norm) / 2}[kind]
    scorer, first = Cosine(), np.array([0])
    statistics = ScoreNorm(kind, cohort, top).statistics(scorer, scorer.enrol(enrol[None]), scorer.test(test[None]))
    assert statistics.apply(np.array([cosine(enrol, test)]), first, first) == pytest.approx([expected])


def test_single_precision_products_give_the_same_plda(rng):
    data = SpeakerScatter.of(*random_plda(30, rng, strength=50).sample(rng.integers(1, 20, 2000), rng))
    start = train_plda(data, 0, 0, 0)
    single, double = (
        run_em(PldaEstimator(start, 30), [PldaData.of(data, start.mean, own)], 5)[0].model
        for own in (np.float32, np.float64)
    )
    np.testing.assert_allclose(single.psi, double.psi, rtol=2e-3)
