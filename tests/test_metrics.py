import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llreval.cllr import cllr, min_cllr
from llreval.pav_rocch import PAV, ROCCH
from sklearn.metrics import roc_curve

import voxshift
from voxshift import Cost, Scores, Trials, VoxshiftError
from voxshift.metrics import COSTS, measure

tied_scores = st.lists(st.integers(-6, 6).map(lambda n: n / 2), min_size=1, max_size=25)


def keyed(targets, nontargets):
    return np.array([*targets, *nontargets], float), np.arange(len(targets) + len(nontargets)) < len(targets)


@given(tied_scores, tied_scores)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_agrees_with_llreval_and_scikit_learn(targets, nontargets):
    scores, target = keyed(targets, nontargets)
    ours, pav = measure(scores, target, [Cost(0.2, 3, 2)]), PAV(scores, target.astype(int))
    false_accepts, hits, _ = roc_curve(target, scores, drop_intermediate=False)
    assert ours.eer_percent == pytest.approx(100 * np.interp(0, false_accepts + hits - 1, false_accepts))
    assert ours.min_dcf_unnormalised == pytest.approx((0.6 * (1 - hits) + 1.6 * false_accepts).min())
    assert ours.min_dcf == pytest.approx(ours.min_dcf_unnormalised / 0.6)
    assert ours.rocch_eer_percent == pytest.approx(100 * ROCCH(pav).EER(), abs=1e-2)
    assert ours.cllr == pytest.approx(cllr(scores[target], scores[~target]))
    assert ours.min_cllr == pytest.approx(min_cllr(pav), abs=1e-6)


def test_all_scores_tied_is_chance():
    ours = measure(*keyed([0] * 100, [0] * 300))
    assert (ours.eer_percent, ours.rocch_eer_percent, ours.min_dcf, ours.min_cllr) == pytest.approx((50, 50, 1, 1))


def test_infinite_scores():
    ours = measure(*keyed([np.inf, np.inf], [-np.inf]))
    assert (ours.eer_percent, ours.cllr, ours.act_dcf) == (0, 0, 0)


@pytest.mark.parametrize(("preset", "expected"), [("sre08", 1 / 4 + 9.9 * 2 / 5), ("sre10", 3 / 4 + 999 / 5)])
def test_actual_cost_at_the_presets_thresholds(preset, expected):
    assert measure(*keyed([2, 3, 5, 7], [-1, 0, 2, 3, 8]), COSTS[preset]).act_dcf == pytest.approx(expected)


def test_equalising_is_the_same_as_repeating_the_smaller_cell(rng):
    small, large = keyed(rng.normal(3, 3, 20), rng.normal(size=50)), keyed(rng.normal(6, 2, 60), rng.normal(1, 2, 150))
    scores, target = (np.concatenate([a, b]) for a, b in zip(small, large, strict=True))
    equalised = measure(scores, target, COSTS["sre16"], np.repeat([0, 1], [70, 210]))
    repeated = measure(*(np.concatenate([a, a, a, b]) for a, b in zip(small, large, strict=True)), COSTS["sre16"])
    for name in ("eer_percent", "min_dcf", "act_dcf", "cllr", "min_cllr"):
        assert getattr(equalised, name) == pytest.approx(getattr(repeated, name))


def test_scores_join_trials_by_id():
    key = Trials.of("aab", "xyx", [True, False, False])
    shuffled = Scores(Trials.of("bcaa", "xzyx"), np.array([-1.0, 9, -2, 3]))
    assert shuffled.on(key).values.tolist() == [3, -2, -1]
    assert voxshift.evaluate(shuffled, key).eer_percent == 0


@pytest.mark.parametrize(
    ("enrol", "test", "values", "message"),
    [
        ("aa", "xy", [1, 2], "no score for 'b x'"),
        ("aab", "xyx", [1, np.nan, 2], "NaN for 'a y'"),
        ("aaba", "xyxy", [1, 2, 3, 4], "different scores to 'a y'"),
    ],
)
def test_bad_scores_are_named(enrol, test, values, message):
    with pytest.raises(VoxshiftError, match=message):
        voxshift.evaluate(Scores(Trials.of(enrol, test), np.array(values)), Trials.of("aab", "xyx", [1, 0, 0]))


def test_a_key_needs_both_kinds_of_trial():
    with pytest.raises(VoxshiftError, match="without non-target trials"):
        measure(np.zeros(2), np.ones(2, bool))
    with pytest.raises(VoxshiftError, match="True and False"):
        Trials.of("ab", "xy", ["target", "nontarget"])
