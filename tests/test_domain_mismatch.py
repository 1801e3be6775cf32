"""DMM, DICN, IDV, IDVC and the selection of speakers."""

import numpy as np
import pytest
from helpers import all_trials, covariance, recipe, two_domains

import voxshift
from voxshift import Embeddings
from voxshift.backend.pool import VectorPool
from voxshift.backend.state import State
from voxshift.backend.steps import STEPS
from voxshift.backend.steps.dmm import Mismatch
from voxshift.backend.steps.select_speakers import bai_saranadasa
from voxshift.compute.em import run_em
from voxshift.data.scatter import Moments


def state_of(train, adapt, labels=None):
    return State.of({"train": Embeddings.of(train, labels=labels), "adapt": Embeddings.of(adapt)})


@pytest.fixture
def sets(rng):
    return rng.normal(2, 1, (300, 4)) @ (3 * covariance(4, rng, 0.2)), rng.normal(size=(200, 4))


@pytest.mark.parametrize("rounds", [1, 3])
def test_dmm_follows_the_papers_algorithm(rounds, sets):
    old, inside = sets
    mean_i, precision_i = inside.mean(axis=0), np.linalg.inv(np.cov(inside.T, bias=True))
    mean_d, covariance_d = (old - mean_i).mean(axis=0), (old - mean_i).T @ (old - mean_i) / len(old)
    for _ in range(rounds):
        precision_d = np.linalg.inv(covariance_d)
        mismatch = ((old - mean_i) @ precision_i + precision_d @ mean_d) @ np.linalg.inv(precision_d + precision_i)
        mean_d, covariance_d = mismatch.mean(axis=0), np.cov(mismatch.T, bias=True)
    state = STEPS["dmm"](rounds=rounds, m_step="paper", shrinkage=0).fit(state_of(old, inside))
    np.testing.assert_allclose(state.train.embeddings.vectors, old - mismatch, atol=1e-6)
    assert not state.backend.chain.transforms


def test_the_printed_m_step_collapses_and_the_full_one_finds_the_mismatch():
    source = Moments(100, np.zeros(3), np.diag([2.0, 3.5, 6.0]))
    printed, _ = run_em(Mismatch(source.covariance, np.eye(3), False), [source], 200)
    full, objectives = run_em(Mismatch(source.covariance, np.eye(3), True), [source], 200)
    np.testing.assert_allclose(np.diag(printed.covariance), [0, 0, 2 + np.sqrt(3)], atol=1e-6)
    np.testing.assert_allclose(np.diag(full.covariance), [1, 2.5, 5], atol=1e-6)
    assert np.diff(objectives).min() > -1e-12


@pytest.mark.parametrize("root", ["cholesky", "symmetric"])
def test_dicn_whitens_the_two_domains_together(root, sets):
    joint = STEPS["dicn"](apply="all", root=root, shrinkage=0).fit(state_of(*sets)).pool(["train", "adapt"]).moments
    np.testing.assert_allclose(joint.covariance / joint.covariance[0, 0], np.eye(4), atol=1e-6)


def test_idv_whitens_the_training_set_about_the_in_domain_mean(sets):
    state = STEPS["idv"](apply="train", shrinkage=0).fit(state_of(*sets))
    scatter = state.train.moments.around(sets[1].mean(axis=0))
    np.testing.assert_allclose(scatter / scatter[0, 0], np.eye(4), atol=1e-6)
    np.testing.assert_array_equal(state.pool(["adapt"]).embeddings.vectors, sets[1])


def test_lda_cancels_dicn_that_is_applied_to_every_vector(rng):
    train, adapt, test = two_domains(rng)

    def scores(*first):
        plan = recipe(*first, {"step": "lda", "dimension": 8, "shrinkage": 0}, "cosine")
        return voxshift.train(train, adapt=adapt, recipe=plan).score(test, all_trials(test)).values

    np.testing.assert_allclose(scores({"step": "dicn", "apply": "all"}), scores(), atol=1e-6)
    assert np.abs(scores({"step": "dicn", "apply": "train"}) - scores()).max() > 0.1


@pytest.mark.parametrize("part", ["mean", "within", "between", "unlabelled"])
def test_idvc_removes_a_planted_direction_and_no_other(part, rng):
    speakers, corpus, direction = np.arange(8000) // 4, np.arange(8000) // 4000, np.ones(6) / np.sqrt(6)
    amounts = {"mean": np.ones(8000), "between": rng.normal(size=2000)[speakers]}.get(part, rng.normal(size=8000))
    vectors = (
        rng.normal(size=(2000, 6))[speakers] + rng.normal(size=(8000, 6)) + np.outer(4 * amounts * corpus, direction)
    )
    labels = {"corpus": corpus} if part == "unlabelled" else {"corpus": corpus, "speaker": speakers}
    ranks = {} if part == "mean" else {"mean_rank": 0, f"{part.replace('unlabelled', 'within')}_rank": 1}
    state = STEPS["idvc"](data=("train",), by=("corpus",), **ranks).fit(state_of(vectors, vectors, labels))
    (projection,) = state.backend.chain.transforms
    assert projection.matrix.shape == (6, 5)
    assert np.linalg.norm(direction @ projection.matrix) < 0.1


def test_bai_saranadasa_matches_its_formula_and_drops_the_outlier(rng):
    speakers = np.repeat(np.arange(10), rng.integers(2, 7, 10))
    vectors = rng.normal(size=(len(speakers), 20)) + 3 * (speakers == 4)[:, None]
    data, expected = Embeddings.of(vectors, labels={"speaker": speakers}), []
    for speaker in range(10):
        own, rest = vectors[speakers == speaker], vectors[speakers != speaker]
        n = len(vectors) - 2
        pooled = ((len(own) - 1) * np.cov(own.T) + (len(rest) - 1) * np.cov(rest.T)) / n
        gap = len(own) * len(rest) / len(vectors) * np.sum((own.mean(axis=0) - rest.mean(axis=0)) ** 2)
        spread = 2 * n * (n + 1) / ((n - 1) * (n + 2)) * (np.trace(pooled @ pooled) - np.trace(pooled) ** 2 / n)
        expected.append((gap - np.trace(pooled)) / np.sqrt(spread))
    np.testing.assert_allclose(bai_saranadasa(VectorPool(data)), expected)
    kept = STEPS["select-speakers"](keep=0.9).fit(State.of({"adapt": data})).others["adapt"]
    assert set(kept.label("speaker")) == set("012356789")
