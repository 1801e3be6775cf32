import json
import tempfile
from dataclasses import asdict
from html.parser import HTMLParser

import numpy as np
import pytest
from helpers import TINY, all_trials, recipe, two_domains
from scipy.stats import binomtest

import voxshift
from voxshift import Scores, Trials, VoxshiftError
from voxshift.api.comparing import compare
from voxshift.api.reporting import assess
from voxshift.metrics import COSTS, measure
from voxshift.metrics.bootstrap import trial_weights
from voxshift.metrics.significance import SignTest, errors_at_eer
from voxshift.metrics.uncertainty import intervals, resampled


def sampled(rng, count=30, takes=5):
    """Scores of all pairs of recordings, in which some speakers are harder than others."""
    speakers = np.repeat(np.arange(count), takes)[np.column_stack(np.triu_indices(count * takes, 1))]
    target = speakers[:, 0] == speakers[:, 1]
    return rng.normal(-2, 2, len(target)) + target * rng.normal(5, 2, count)[speakers[:, 0]], target, speakers


def as_scores(values, target):
    count = round((1 + (1 + 8 * len(target)) ** 0.5) / 2)
    return Scores(Trials.of(*np.triu_indices(count, 1), target), values)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href")) and value[0] != "#"]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(("takes", "decimals", "tolerance"), [(5, 0, 1e-5), (5, 9, 1e-5), (14, 9, 1e-2)])
def test_a_draw_equals_measuring_its_repeated_trials(rng, takes, decimals, tolerance):
    scores, target, speakers = sampled(rng, takes=takes)
    scores = scores.round(decimals)
    scores[np.flatnonzero(target)[0]], scores[np.flatnonzero(~target)[:2]] = np.inf, (-np.inf, np.inf)
    [draws] = resampled([scores], target, speakers, COSTS["sre16"], replicates=6)
    for index, weights in enumerate(trial_weights(speakers, target, 6, np.random.default_rng(0))):
        rows = np.repeat(np.arange(len(scores)), weights.astype(int))
        expected = asdict(measure(scores[rows], target[rows], COSTS["sre16"]))
        for name, own in draws.items():
            assert own[index] == pytest.approx(expected[name], rel=tolerance), name


def test_intervals_cover_the_truth(rng):
    truth = measure(*sampled(rng, count=600, takes=3)[:2]).eer_percent
    found = [intervals(*sampled(rng), replicates=100)["eer_percent"] for _ in range(30)]
    assert np.mean([own.low <= truth <= own.high for own in found]) >= 0.8
    assert np.mean([own.high - own.low for own in found]) < truth


def test_sign_test(rng):
    scores, target, _ = sampled(rng)
    first, second = (errors_at_eer(scores + rng.normal(0, 0.3, len(scores)), target) for _ in range(2))
    assert first[target].mean() == pytest.approx(first[~target].mean(), abs=1e-3)
    found = SignTest.of(first, second)
    assert found.only_baseline - found.only_system == first.sum() - second.sum()
    assert found.p == pytest.approx(binomtest(found.only_system, found.only_system + found.only_baseline).pvalue)
    assert SignTest.of(first, first) == SignTest(0, 0, 1)


def test_only_real_differences_are_significant(rng):
    scores, target, _ = sampled(rng)
    systems = {"base": scores, "same": 2 * scores, "worse": scores + rng.normal(0, 3, len(scores))}
    found = assess({name: as_scores(own, target) for name, own in systems.items()})
    same, worse = (own.changes["eer_percent"] for own in found.differences)
    assert found.speakers == 30 and (same.value, same.p) == (0, 1)
    assert 0 < worse.low < worse.value < worse.high and worse.p < 0.01


def test_eval_of_several_files_with_a_report(cli, model, voices, tmp_path):
    odd, labels = "_<img src=x> $a^$ 中", tmp_path / "labels.tsv"
    labels.write_text((voices / "eval-labelled.tsv").read_text().replace("\tf\n", "\t<script>$\n"))
    voxshift.score(model, voices / "eval.tsv", voices / "trials", output=tmp_path / "a")
    lines = (tmp_path / "a").read_text().splitlines(keepends=True)
    (tmp_path / odd).write_text("".join(reversed(lines)))
    key = ["--trials", voices / "trials", "--data", labels]
    alone = json.loads(cli("eval", tmp_path / "a", *key, "--json").out)
    assert alone == asdict(voxshift.evaluate(tmp_path / "a", voices / "trials"))
    command = ["eval", tmp_path / "a", tmp_path / odd, *key]
    both = json.loads(cli(*command, "--json", "--report", tmp_path / "r.html").out)
    assert both["systems"]["a"] == both["systems"][odd] and both["differences"][0]["sign_test"]["p"] == 1
    assert set(both["systems"]["a"]["by"]["gender"]) == {"m", "<script>$"}
    page = Page(tmp_path / "r.html")
    assert page.tags.count("svg") == 5 and not page.links and not {"img", "script"} & set(page.tags)
    assert odd in page.text and "<script>$" in page.text and f"{alone['eer_percent']:.2f}" in page.text
    assert "overstates" in cli(*command, "--equalise", "gender").out
    assert "also an input" in cli(*command, "--report", tmp_path / "a", status=2).err
    assert "given twice" in cli("eval", tmp_path / "a", tmp_path / "a", *key, status=2).err


@pytest.mark.parametrize(("count", "takes"), [(2, 2), (10, 3)])
def test_reports_of_degenerate_scores(rng, tmp_path, count, takes):
    _, target, _ = sampled(rng, count, takes)
    perfect = np.where(target, np.inf, -np.inf)
    systems = {"backwards": -perfect, "tied": np.zeros(len(target)), "perfect": perfect, "huge": 1e30 * (0.5 - target)}
    found = assess({name: as_scores(own, target) for name, own in systems.items()}, report=tmp_path / "r.html")
    assert [own.intervals["eer_percent"].high for own in found.systems.values()] == [100, 50, 0, 100]
    assert "nan" not in Page(tmp_path / "r.html").text.split()


def test_diagnosis_report(cli, model, voices, tmp_path):
    printed = cli("diagnose", model, voices / "adapt.tsv", "--report", tmp_path / "d.html").out
    page = Page(tmp_path / "d.html")
    assert page.tags.count("svg") == 2 and not page.links
    assert all(line in page.text for line in printed.splitlines())


def test_compare_ranks_and_goes_on_after_a_failure(rng, tmp_path):
    train, _, test = two_domains(rng)
    key = all_trials(test)
    recipes = {"cosine": recipe("cosine"), "split": recipe("plda", split="language"), "plda": recipe("centre", "plda")}
    found = compare(train, test=test, trials=key, recipes=recipes, report=tmp_path / "r.html")
    assert list(found.systems) == ["plda", "cosine"] and "language" in found.failures["split"]
    alone = voxshift.evaluate(voxshift.score(voxshift.train(train, recipe=recipes["plda"]), test, key))
    assert found.systems["plda"].metrics == alone
    assert found.failures["split"] in Page(tmp_path / "r.html").text
    with pytest.raises(VoxshiftError, match="language"):
        compare(train, test=test, trials=key, recipes={"split": recipes["split"]})


def test_compare_shares_stages_and_cleans_up(cli, voices, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    (tmp_path / "copy.toml").write_text(voxshift.inspect("ivector-small"))
    command = ["compare", voices / "train.tsv", "--adapt", voices / "adapt.tsv", "--test", voices / "eval.tsv"]
    command += ["--trials", voices / "trials", *(f"--set={name}={value}" for name, value in TINY.items())]
    command += ["--recipe", "ivector-small"]
    assert "absent did not run" in cli(*command, "--recipe", "absent").out
    assert not list(temporary.iterdir())
    cli(*command, "--work", tmp_path / "work")
    before = {file: file.stat().st_mtime_ns for file in (tmp_path / "work").iterdir()}
    found = json.loads(cli(*command, "--recipe", tmp_path / "copy.toml", "--work", tmp_path / "work", "--json").out)
    assert before and before == {file: file.stat().st_mtime_ns for file in (tmp_path / "work").iterdir()}
    assert found["systems"]["ivector-small"] == found["systems"]["copy.toml"]
