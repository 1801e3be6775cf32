import json

import numpy as np
import pytest
from helpers import all_trials, recipe, speakers_of, two_domains, unlabelled
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

import voxshift
from voxshift import Cost, Embeddings, Scores, Trials, VoxshiftError
from voxshift.calibration.fitting import Guess, calibration_from
from voxshift.calibration.logistic import fit_logistic
from voxshift.calibration.model import Evidence
from voxshift.calibration.thresholds import Reliability
from voxshift.io.pairs import write_scores
from voxshift.scoring.plda import Plda


def gap(scores):
    metrics = voxshift.evaluate(scores)
    return metrics.cllr - metrics.min_cllr


@pytest.mark.parametrize("prior", [0.5, 0.05])
def test_logistic_regression_agrees_with_scikit_learn(prior, rng):
    target = rng.random(60000) < 0.3
    terms = rng.normal(size=(60000, 2)) * [1, 30] + np.outer(target, [1.5, 20])
    weights = np.where(target, prior / target.mean(), (1 - prior) / (~target).mean())
    theirs = LogisticRegression(C=1e9, tol=1e-9).fit(terms, target, weights)
    expected = [*theirs.coef_[0], theirs.intercept_[0] - np.log(prior / (1 - prior))]
    np.testing.assert_allclose(fit_logistic(terms, target, prior), expected, rtol=2e-3)


def test_a_few_separable_scores_give_modest_ratios():
    scores = np.array([[5.0], [6], [7], [-5], [-6], [-7]])
    slope, offset = fit_logistic(scores, scores[:, 0] > 0)
    assert 1 < 6 * slope + offset < 3


def test_thresholds_match_the_truth_and_fall_back_on_a_bound(rng):
    target = np.arange(200_000) < 20_000
    speakers = rng.integers(300, size=(200_000, 2))
    reliability = Reliability.of(rng.normal(np.where(target, 4.5, -4.5), 3), target, speakers, rng)
    found, truth = reliability.for_false_accepts(0.01), norm(-4.5, 3).isf(0.01)
    assert found.llr.low < truth < found.llr.high < found.llr.low + 0.5
    assert found.miss_rate.value == pytest.approx(norm(4.5, 3).cdf(truth), abs=0.015)
    assert reliability.for_cost(Cost(0.01)).llr.value == pytest.approx(np.log(99))
    assert reliability.for_false_accepts(1e-7).llr.value == pytest.approx(np.log(1e7))


def test_calibration_holds_on_new_speakers_however_it_is_given_its_trials(rng):
    train, adapt, test = two_domains(rng, size=30, shift=0.5)
    plain, trials = voxshift.train(train, recipe=recipe("centre", "cosine")), all_trials(test)
    assert gap(plain.score(test, trials)) > 0.2
    with pytest.raises(VoxshiftError, match="not calibrated"):
        voxshift.threshold(plain)
    for system, basis, limit in (
        (voxshift.calibrate(plain, adapt), "80 labelled speakers", 0.03),
        (voxshift.calibrate(plain, unlabelled(adapt), trials=all_trials(adapt)), "80 labelled speakers", 0.03),
        (voxshift.calibrate(plain, unlabelled(adapt)), "without labels", 0.15),
    ):
        assert gap(system.score(test, trials)) < limit
        assert basis in system.notes[-1] and basis in voxshift.threshold(system).basis


def test_the_duration_term_helps_where_short_recordings_are_noisier(rng):
    def recordings(prefix):
        data = speakers_of(Plda.of(np.zeros(30), np.eye(30), 0.01 * np.eye(30)), [6] * 100, rng, prefix)
        seconds = rng.choice([1, 20], len(data))
        vectors = data.vectors + rng.normal(size=data.vectors.shape) * 3 / np.sqrt(seconds)[:, None]
        return Embeddings.of(vectors, data.ids, {**data.labels, "seconds": seconds})

    known, test = recordings("a"), recordings("b")
    plain = voxshift.train(known, recipe=recipe("cosine"))
    without, with_term = (voxshift.calibrate(plain, known, quality=terms) for terms in ([], ["duration"]))
    costs = [voxshift.evaluate(own.score(test, all_trials(test))).cllr for own in (without, with_term)]
    assert costs[1] < 0.95 * costs[0]
    with pytest.raises(VoxshiftError, match="needs a positive `seconds` label for b-0"):
        with_term.score(unlabelled(test), all_trials(test))


def test_without_labels_trials_across_two_channels_are_calibrated(rng):
    source = Plda.of(np.zeros(60), 0.6 * np.eye(60), np.eye(60))
    channel = rng.normal(0, 0.6, 60)

    def on_two_channels(prefix):
        """Each channel adds an offset, and hides a third of the voice."""
        voices, sides = rng.normal(0, 0.8, (60, 60)).repeat(12, axis=0), np.resize([1, -1], (720, 1))
        vectors = voices * (np.arange(60) % 3 != 1 + sides) + sides * channel + rng.normal(size=voices.shape)
        return Embeddings.of(vectors, [f"{prefix}{row}" for row in range(720)])

    adapt, test = on_two_channels("a"), on_two_channels("t")
    first, second = np.indices((360, 360)).reshape(2, -1) * 2 + [[0], [1]]
    across = Trials.of(test.ids[first], test.ids[second], first // 12 == second // 12)
    model = voxshift.train(speakers_of(source, [6] * 200, rng), adapt=adapt)
    gaps = [gap(own.score(test, across)) for own in (model, voxshift.calibrate(model, adapt, quality=[]))]
    assert gaps[0] < min(0.15, gaps[1] / 2)


def test_a_round_model_has_no_conditions(rng):
    assert not Plda.of(np.zeros(9), np.eye(9) / 3, np.eye(9)).conditions(rng.normal(size=(5, 9))).any()


def test_fusion_on_clusters_gives_half_the_say_to_the_votes(rng):
    target = np.arange(20000) < 5000
    scores = rng.normal(np.outer(target, [2, 0]), 1) * [1, 10]  # the second is noise, on another scale
    evidence = Evidence(scores, np.empty((20000, 0)), target, rng.integers(50, size=(20000, 2)))
    for votes, expected in (((1, 1), 1 / 3), ((1, 3), 3 / 5)):
        weights = calibration_from(evidence, (), 0.5, rng, Guess(1000, votes)).weights
        assert 10 * weights[1] / weights[0] == pytest.approx(expected, abs=0.05)


def test_fusion_beats_its_parts_on_other_trials(cli, rng, tmp_path):
    target = rng.random(20000) < 0.2
    for part in ("dev", "eval"):
        trials = Trials.of(range(20000), [part] * 20000, target)
        (tmp_path / part).write_text(
            "".join(f"{row} {part} {'non' * (not own)}target\n" for row, own in enumerate(target))
        )
        for name, scale in (("a", 1), ("b", 50)):
            write_scores(Scores(trials, scale * rng.normal(2 * target, 1)), tmp_path / f"{part}.{name}")
    dev, other = ([tmp_path / f"{part}.{name}" for name in "ab"] for part in ("dev", "eval"))
    cli("fuse", *dev, "--trials", tmp_path / "dev", "--apply", *other, "-o", tmp_path / "fused")
    fused = json.loads(cli("eval", tmp_path / "fused", "--trials", tmp_path / "eval", "--json").out)
    assert fused["eer_percent"] == pytest.approx(100 * norm.cdf(-np.sqrt(2)), abs=0.6)
    assert fused["cllr"] - fused["min_cllr"] < 0.01


def test_c_primary_is_equalised_over_labels_and_broken_down(cli, tmp_path):
    (tmp_path / "data").write_text(
        "id,gender\n" + "".join(f"{name},{name[0]}\n" for name in ("m1", "m2", "m3", "m4", "m5", "f1", "f2", "f3"))
    )
    rows = [
        ("m1", "m2", 9, 1),
        ("m1", "m3", 9, 1),
        ("m1", "m4", 9, 1),
        ("m1", "m5", 0, 0),
        ("f1", "f2", 5, 1),
        ("f1", "f3", 0, 0),
    ]
    (tmp_path / "s").write_text("".join(f"{e} {t} {score} {'non' * (1 - same)}target\n" for e, t, score, same in rows))
    command = ["eval", tmp_path / "s", "--preset", "sre16", "--data", tmp_path / "data", "--json"]
    plain, equalised = (json.loads(cli(*command, *more).out) for more in (["--by", "gender"], ["--equalise", "gender"]))
    assert (plain["act_dcf"], equalised["act_dcf"]) == pytest.approx((1 / 8, 1 / 4))  # a 5 misses at log 199 only
    assert (plain["by"]["gender"]["f"]["act_dcf"], plain["by"]["gender"]["m"]["act_dcf"]) == (0.5, 0)
