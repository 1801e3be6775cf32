"""The default recipe, and the diagnosis."""

import json

import numpy as np
import pytest
from helpers import all_trials, recipe, two_domains, unlabelled

import voxshift
from voxshift import Embeddings

CENTRED_COSINE = recipe({"step": "centre", "data": "adapt"}, "cosine")


def errors(system, test):
    return voxshift.evaluate(system.score(test, all_trials(test)))


@pytest.fixture(scope="module")
def shifted():
    return two_domains(np.random.default_rng(1), size=40)


@pytest.fixture(scope="module")
def unshifted():
    return two_domains(np.random.default_rng(1), size=40, shift=0)


def test_adapts_to_a_shift_and_leaves_an_unchanged_domain_alone(shifted, unshifted):
    train, adapt, test = shifted
    system = voxshift.train(train, adapt=unlabelled(adapt))
    assert any("at 100% strength" in note for note in system.notes)
    assert errors(system, test).eer_percent < 0.6 * errors(voxshift.train(train), test).eer_percent
    train, adapt, _ = unshifted
    assert any("at 0% strength" in note for note in voxshift.train(train, adapt=unlabelled(adapt)).notes)


@pytest.mark.parametrize(
    "case", ["twenty", "three", "all different", "two dominate", "some labels", "labels", "no training"]
)
def test_awkward_adaptation_data_does_no_harm(case, shifted):
    train, adapt, test = shifted
    rows = {"twenty": np.arange(0, 640, 32), "three": np.arange(0, 24, 8), "all different": np.arange(0, 640, 8)}
    data = adapt.take(rows.get(case, slice(None)))
    if case == "two dominate":
        noise = np.random.default_rng(0).normal(0, 0.5, (400, 40))
        data = Embeddings.of(np.vstack([adapt.vectors[np.arange(400) % 16] + noise, adapt.vectors[16::4]]))
    known = {"labels": len(data), "some labels": 200}.get(case, 0)
    data = Embeddings.of(
        data.vectors, labels={"speaker": np.where(np.arange(len(data)) < known, data.label("speaker"), "")}
    )
    system = voxshift.train(*[train] * (case != "no training"), adapt=data)
    found = errors(system, test)
    assert found.eer_percent < errors(voxshift.train(adapt=data, recipe=CENTRED_COSINE), test).eer_percent
    assert system.calibrated == (case != "three")
    assert case == "three" or found.cllr < 1
    assert ("labelled speakers" in system.notes[-1]) == bool(known)


def test_a_model_without_a_training_set_can_be_adapted_again(shifted, unshifted):
    _, adapt, test = shifted
    again = voxshift.adapt(voxshift.train(adapt=unshifted[1]), adapt)
    assert errors(again, test).eer_percent == errors(voxshift.train(adapt=adapt), test).eer_percent


def test_diagnosis_tells_the_cases_apart(shifted, unshifted, rng):
    same = voxshift.diagnose(voxshift.train(unshifted[0]), unlabelled(unshifted[1]))
    assert "looks like the training domain" in str(same)
    assert same.new_directions == 0 and same.false_accepts < 0.03
    train, adapt, _ = shifted
    device = rng.integers(2, size=len(adapt))
    data = Embeddings.of(adapt.vectors + 12 * np.outer(device - 0.5, np.ones(40)), labels={"device": device})
    other = voxshift.diagnose(voxshift.train(train), data)
    assert "another domain" in str(other)
    assert (other.two_groups, other.explained_by) == (True, "device")
    assert other.false_accepts > 0.2


def test_from_audio_on_the_command_line(cli, voices, model, tmp_path):
    assert json.loads(cli("diagnose", model, voices / "adapt.tsv", "--json").out)["recordings"] == 240
    printed = cli(
        "calibrate", model, voices / "eval-labelled.tsv", "--quality", "duration,cohort", "-o", tmp_path / "m"
    )
    assert "Accept from 4.60" in printed.out
    found = json.loads(cli("threshold", tmp_path / "m", "--false-accept-rate", "0.1", "--json").out)
    assert found["false_accept_rate"]["value"] == pytest.approx(0.1, abs=0.01)
