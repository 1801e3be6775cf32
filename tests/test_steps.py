"""The contract that every step keeps, and the maths of the general ones."""

import json

import numpy as np
import pytest
from helpers import all_trials, random_plda, recipe, speakers_of, two_domains, unlabelled

import voxshift
from voxshift import Embeddings, System, VoxshiftError
from voxshift.backend.shrinkage import intensities
from voxshift.backend.state import State
from voxshift.backend.step import Phase
from voxshift.backend.steps import STEPS
from voxshift.recipes.recipe import Recipe

QUICK = {"aeda": {"hidden": 64, "epochs": 60}, "ilvc": {"by": ["gender"]}}  # settings that a step needs here
DEPENDS_ON_VECTORS = {"aeda"}  # steps that `adapt` cannot run from a model


def around(name):
    """The shortest sound recipe with this step."""
    step, phase = {"step": name, **QUICK.get(name, {})}, STEPS[name].phase
    if name == "aeda":
        pytest.importorskip("torch")
    if name == "auto-adapt":
        return recipe("auto-scorer", step)
    if name in ("ilvc", "gl-norm"):
        return recipe("centre", "cluster-languages", *([step, "plda"] if name == "ilvc" else ["plda", step]))
    if phase == Phase.SCORER:
        return recipe("centre", step)
    return recipe("centre", step, "plda") if phase == Phase.VECTORS else recipe("centre", "plda", step)


@pytest.fixture(scope="module")
def domains():
    return two_domains(np.random.default_rng(0), shift=0.3)


@pytest.mark.parametrize("name", [name for name, step in STEPS.items() if step.reads != "statistics"])
class TestContract:
    def test_scores_are_useful_repeatable_and_survive_saving(self, name, domains, tmp_path):
        train, adapt, test = domains
        before, trials = (train.vectors.copy(), adapt.vectors.copy()), all_trials(test)
        first, second = (voxshift.train(train, adapt=adapt, recipe=around(name)) for _ in range(2))
        second.save(tmp_path / "m.vox")
        scores = first.score(test, trials)
        np.testing.assert_allclose(
            System.load(tmp_path / "m.vox").score(test, trials).values, scores.values, atol=1e-10
        )
        assert voxshift.evaluate(scores).eer_percent < 22
        assert np.array_equal(before[0], train.vectors) and np.array_equal(before[1], adapt.vectors)

    def test_adapting_later_is_close_to_adapting_at_once(self, name, domains):
        train, adapt, test = domains
        if name in DEPENDS_ON_VECTORS:
            with pytest.raises(VoxshiftError, match=f"{name}: it needs the training vectors"):
                voxshift.adapt(voxshift.train(train, recipe=around(name)), adapt)
            return
        plan = around(name)
        for step in plan["backend"]:
            step.update({"within_shrinkage": 0.1, "between_shrinkage": 0.1} if step["step"] == "plda" else {})
        at_once, later = (
            voxshift.train(train, adapt=adapt, recipe=plan),
            voxshift.adapt(voxshift.train(train, recipe=plan), adapt),
        )
        np.testing.assert_allclose(*(own.score(test, all_trials(test)).values for own in (at_once, later)), atol=1e-6)

    def test_copes_with_fewer_vectors_than_dimensions_and_dead_dimensions(self, name, rng):
        model = random_plda(40, rng, strength=4)
        sets = [speakers_of(model, [3] * count, rng, prefix) for count, prefix in ((6, "a"), (8, "b"), (5, "c"))]
        train, adapt, test = (Embeddings.of(own.vectors * (np.arange(40) > 4), own.ids, own.labels) for own in sets)
        scores = voxshift.train(train, adapt=adapt, recipe=around(name)).score(test, all_trials(test))
        assert np.isfinite(scores.values).all() and scores.values.std() > 0

    def test_a_score_does_not_depend_on_the_other_trials(self, name, domains):
        train, adapt, test = domains
        system, trials = voxshift.train(train, adapt=adapt, recipe=around(name)), all_trials(test)
        alone = system.score(test, voxshift.Trials.of([trials.enrol[777]], [trials.test[777]]))
        assert alone.values[0] == pytest.approx(system.score(test, trials).values[777], abs=1e-6)

    def test_is_documented_and_its_settings_round_trip(self, name):
        plan = Recipe.of(around(name), "test")
        assert Recipe.of(json.loads(json.dumps(plan.table())), "test") == plan
        assert not STEPS[name].__doc__.startswith(STEPS[name].__name__ + "(")


def fitted(name, train, adapt=None, **settings):
    return STEPS[name](**settings).fit(State.of({"train": train, **({"adapt": adapt} if adapt else {})}))


def test_whitening_wccn_and_lda_do_what_they_say(domains):
    train = domains[0]
    np.testing.assert_allclose(fitted("whiten", train, shrinkage=0).train.moments.covariance, np.eye(16), atol=1e-6)
    np.testing.assert_allclose(fitted("wccn", train, shrinkage=0).train.scatter.within, np.eye(16), atol=1e-6)
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    ours = fitted("lda", train, dimension=4, shrinkage=0).train.embeddings.vectors
    theirs = LinearDiscriminantAnalysis(n_components=4).fit_transform(train.vectors, train.label("speaker"))
    np.testing.assert_allclose(np.abs(np.diag(np.corrcoef(ours.T, theirs.T), 4)), 1, atol=1e-6)


def test_recentring_puts_the_in_domain_mean_on_the_training_mean(domains):
    state = STEPS["recentre"]().fit(fitted("whiten", *domains[:2]))
    np.testing.assert_allclose(state.pool(["adapt"]).moments.mean, state.train.moments.mean, atol=1e-10)


def test_shrinkage_follows_the_data(rng):
    """Little where the within-speaker covariance has a shape that matters; much where there is only noise to learn."""
    shaped, round_ = (
        State.of({"train": speakers_of(model, [3] * 90, rng)}).train
        for model in (
            random_plda(60, rng).with_covariances(0.1 * np.eye(60), np.diag(np.geomspace(0.05, 20, 60))),
            random_plda(60, rng).with_covariances(0.4 * np.eye(60), np.eye(60)),
        )
    )
    assert intensities(shaped).within <= 0.1
    assert intensities(round_).within >= 0.7


def test_unsupervised_adaptation_helps_under_its_own_assumptions(rng):
    train, adapt, test = two_domains(rng)

    def eer(*steps):
        system = voxshift.train(train, adapt=unlabelled(adapt), recipe=recipe("centre", "plda", "recentre", *steps))
        return voxshift.evaluate(system.score(test, all_trials(test))).eer_percent

    assert eer({"step": "kaldi-adapt", "within_scale": 0.9, "between_scale": 0.1}) < 0.8 * eer()
