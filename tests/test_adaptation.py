"""The later adaptation methods and those of the SRE16 system, each against its equations or on data made for it."""

import numpy as np
import pytest
from helpers import all_trials, random_plda, recipe, speakers_of, two_domains, unlabelled
from scipy.linalg import eigh, sqrtm
from sklearn.metrics import adjusted_rand_score

import voxshift
from voxshift import Embeddings
from voxshift.backend.state import State
from voxshift.backend.steps import STEPS
from voxshift.scoring import clustering
from voxshift.scoring.cosine import Cosine
from voxshift.scoring.plda import Plda


def upper_bound(first, second):
    values, basis = eigh(first, second)
    inverse = np.linalg.inv(basis)
    return inverse.T @ np.diag(np.maximum(values, 1)) @ inverse


@pytest.fixture
def state(rng):
    train, adapt, _ = two_domains(rng, size=6)
    return STEPS["plda"](within_shrinkage=0, between_shrinkage=0).fit(State.of({"train": train, "adapt": adapt}))


def test_coral_and_the_distribution_adaptor_reach_their_covariances(state):
    source, target = state.train.moments, state.pool(["adapt"]).moments
    for name, goal in (("coral", target.covariance), ("fda", upper_bound(target.covariance, source.covariance))):
        moved = STEPS[name](shrinkage=0).fit(state).train.moments
        np.testing.assert_allclose(moved.covariance, goal, atol=1e-6)
        np.testing.assert_allclose(moved.mean, target.mean, atol=1e-9)


def test_coral_plus_plus_keeps_only_the_strong_directions(rng):
    train, adapt = rng.normal(size=(20000, 10)), rng.normal(size=(20000, 10)) * np.sqrt([30, 2, 1, 0.5, *[1] * 6])
    state = STEPS["coral++"]().fit(State.of({"train": Embeddings.of(train), "adapt": Embeddings.of(adapt)}))
    variances = np.diag(state.train.moments.covariance)
    np.testing.assert_allclose(variances / variances[1], [(3 + 0.1) / (0.5 + 0.1), *[1] * 9], rtol=0.05)


def test_coral_plus_and_the_four_interpolations_follow_their_formulas(state):
    model, pool = state.plda, state.pool(["adapt"])
    colour = sqrtm(pool.moments.covariance) @ np.linalg.inv(sqrtm(model.total))
    inside = STEPS["plda"](data=("adapt",), within_shrinkage=0, between_shrinkage=0).fit(state).plda
    for part in ("between", "within"):
        outer, inner = getattr(model, part), getattr(inside, part)
        coloured = colour @ outer @ colour.T
        found = STEPS["coral+"](shrinkage=0).fit(state).plda
        np.testing.assert_allclose(
            getattr(found, part), outer + 0.8 * (upper_bound(coloured, outer) - outer), atol=1e-6
        )
        for coral, other in ((False, outer), (True, coloured)):
            for regularised, goal in ((False, other), (True, upper_bound(other, inner))):
                found = STEPS["interpolate"](weight=0.3, coral=coral, regularised=regularised, shrinkage=0).fit(state)
                np.testing.assert_allclose(getattr(found.plda, part), 0.3 * inner + 0.7 * goal, atol=1e-6)


@pytest.mark.parametrize("name", ["approximate-map", "bayesian", "weighted-likelihood"])
def test_supervised_adaptations_run_from_one_domain_to_the_other(name, rng):
    source, target = random_plda(4, rng), random_plda(4, rng)
    state = State.of({"train": speakers_of(source, [20] * 50, rng), "adapt": speakers_of(target, [40] * 3000, rng)})
    for weight, goal in ((0, source), (0.999, target)):
        found = STEPS[name](weight=weight).fit(state.scored_by(source)).plda
        for part in ("between", "within"):
            assert np.linalg.norm(getattr(found, part) - getattr(goal, part)) < 0.07 * np.linalg.norm(
                getattr(goal, part)
            )


@pytest.mark.parametrize("sizes", [[10] * 20, [3] * 60, [60, 50, *[4] * 20]])
def test_clustering_finds_its_own_stopping_point(sizes, rng):
    data = speakers_of(Plda.of(np.zeros(60), 3 * np.eye(60), np.eye(60)), sizes, rng)
    found = STEPS["cluster"]().fit(State.of({"adapt": unlabelled(data)})).others["adapt"]
    assert adjusted_rand_score(data.label("speaker"), found.label("speaker")) > 0.95


def test_clustering_a_large_set_in_blocks_keeps_clusters_pure(rng, monkeypatch):
    monkeypatch.setattr(clustering, "_BLOCK", 200)
    vectors, speakers = Plda.of(np.zeros(80), 4 * np.eye(80), np.eye(80)).sample(np.full(100, 8), rng)
    found = clustering.cluster([clustering.View(Cosine(), vectors)], [4.0], rng)[0]
    assert len(set(zip(found, speakers, strict=True))) == found.max() + 1 < 250


def languages(rng, prefix, count, offsets):
    """Speakers of two genders, each recording in one of three languages that shift its vector."""
    data = speakers_of(Plda.of(np.zeros(20), np.eye(20), 0.7 * np.eye(20)), [6] * count, rng, prefix)
    spoken = rng.integers(3, size=len(data))
    vectors = data.vectors + offsets[spoken] + 4 * np.outer(data.label("gender") == "f", np.eye(20)[0])
    return Embeddings.of(vectors, data.ids, {**data.labels, "language": spoken})


@pytest.mark.parametrize("start", ["idvc", "ahc"])
def test_gender_and_language_are_found_and_ilvc_removes_their_harm(start, rng):
    offsets = rng.normal(0, 2, (3, 20))
    offsets -= offsets.mean(axis=0)
    train, adapt, test = (
        languages(rng, "a", 100, 0 * offsets),
        languages(rng, "b", 100, offsets),
        languages(rng, "c", 40, offsets),
    )
    state = STEPS["classify-gender"]().fit(State.of({"train": train, "adapt": unlabelled(adapt)}))
    assert np.mean(state.others["adapt"].label("gender") == adapt.label("gender")) > 0.75
    found = STEPS["cluster-languages"](count=3, start=start).fit(state).others["adapt"]
    assert adjusted_rand_score(adapt.label("language"), found.label("language")) > 0.8

    def eer(*steps):
        plan = recipe("classify-gender", {"step": "cluster-languages", "count": 3, "start": start}, *steps, "plda")
        system = voxshift.train(train, adapt=unlabelled(adapt), recipe=plan)
        return voxshift.evaluate(system.score(test, all_trials(test))).eer_percent

    assert eer("ilvc") < 0.5 * eer()


def test_gl_norm_sums_the_terms_of_each_sides_own_cohort(rng):
    offsets = rng.normal(0, 3, (3, 20))
    cohort, test = languages(rng, "a", 60, offsets), languages(rng, "b", 2, offsets)
    system = voxshift.train(adapt=cohort, recipe=recipe({"step": "gl-norm", "labels": "true"}))
    groups = system.branches[0].backend.norm.groups
    assert len(np.unique(groups, axis=0)) == 6
    units, others, expected = Cosine().test(test.vectors), Cosine().test(cohort.vectors), 0
    for row in (0, 7):
        own = np.all([cohort.label(name) == test.label(name)[row] for name in ("gender", "language")], axis=0)
        expected += (units[0] @ units[7] - (others[own] @ units[row]).mean()) / (others[own] @ units[row]).std()
    assert system.score(test, voxshift.Trials.of(["b-0"], ["b-7"])).values[0] == pytest.approx(expected)


def test_sparse_reconstruction_agrees_with_the_lasso(rng):
    torch = pytest.importorskip("torch")
    from sklearn.decomposition import sparse_encode

    from voxshift.backend.steps.aeda import sparse_reconstruction

    atoms, vectors = Cosine().test(rng.normal(size=(30, 12))), Cosine().test(rng.normal(size=(5, 12)))
    expected = sparse_encode(vectors, atoms, algorithm="lasso_cd", alpha=0.1) @ atoms
    np.testing.assert_allclose(
        sparse_reconstruction(torch.tensor(vectors), torch.tensor(atoms), 0.1), expected, atol=0.01
    )


def test_aeda_brings_the_training_set_into_the_in_domain_subspace(rng):
    pytest.importorskip("torch")
    train, adapt = rng.normal(size=(1000, 8)), rng.normal(size=(600, 8)) * ([1] * 5 + [0.01] * 3)
    state = State.of({"train": Embeddings.of(train), "adapt": Embeddings.of(adapt)})
    moved = STEPS["aeda"](hidden=64, epochs=60, sparsity=0.05).fit(state).train.embeddings.vectors
    assert moved[:, 5:].std() < 0.1 * moved[:, :5].std()
    assert np.corrcoef(moved[:, 0], train[:, 0])[0, 1] > 0.9


def test_relative_levels_keep_many_distinct_speakers_apart(rng):
    data = speakers_of(Plda.of(np.zeros(60), 3 * np.eye(60), np.eye(60)), [4] * 200, rng)
    views = [clustering.View(Cosine(), data.vectors), clustering.View(Cosine(), rng.normal(size=(800, 5)), 0.01)]
    fixed, relative = (clustering.cluster(views, [1.5], rng, relative=own).max() + 1 for own in (False, True))
    assert fixed < 130 and 180 < relative <= 200


def test_the_sre16_recipe_runs_without_labels(rng):
    train, adapt, test = two_domains(rng, size=40, shift=0.5)
    system = voxshift.train(train, adapt=unlabelled(adapt), recipe="sre16")
    assert system.calibrated
    assert voxshift.evaluate(system.score(test, all_trials(test))).eer_percent < 10
