"""Whole commands, on synthetic audio."""

import json
import shutil
import tomllib

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from helpers import TINY

import voxshift
from voxshift import System, VoxshiftError
from voxshift.compute.arrays import on_torch
from voxshift.system import corpus

SMALL = [f"--set={key}={value}" for key, value in TINY.items()]


def scores_of(model, voices, **options):
    return voxshift.score(model, voices / "eval.tsv", voices / "trials", **options).values


def trained(voices, **options):
    options = {"recipe": "ivector-small", "settings": TINY, "adapt": voices / "adapt.tsv", **options}
    return voxshift.train(voices / "train.tsv", **options)


def test_train_adapt_score_eval(cli, voices, model, tmp_path):
    cli("train", voices / "train.tsv", "--recipe", "ivector-small", *SMALL, "-o", tmp_path / "plain.vox")
    cli("adapt", tmp_path / "plain.vox", voices / "adapt.tsv", "-o", tmp_path / "adapted.vox")
    figures = {}
    for name in ("plain", "adapted"):
        cli(
            "score", tmp_path / f"{name}.vox", voices / "eval.tsv", "--trials", voices / "trials", "-o", tmp_path / name
        )
        figures[name] = json.loads(cli("eval", tmp_path / name, "--trials", voices / "trials", "--json").out)
    assert figures["adapted"]["eer_percent"] < min(25, figures["plain"]["eer_percent"])
    assert {"rocch_eer_percent", "min_dcf", "act_dcf", "cllr", "min_cllr"} <= set(figures["plain"])
    lines = [line.split() for line in (tmp_path / "adapted").read_text().splitlines()]
    assert [line[:2] for line in lines] == [line.split()[:2] for line in (voices / "trials").read_text().splitlines()]
    np.testing.assert_allclose([float(line[2]) for line in lines], scores_of(model, voices), atol=1e-5)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["adapted", "adapted.vox", "plain", "plain.vox"]


def test_the_seed_decides_the_scores_and_the_jobs_do_not(voices, model):
    np.testing.assert_allclose(scores_of(trained(voices, jobs=1), voices), scores_of(model, voices), atol=1e-4)
    np.testing.assert_array_equal(scores_of(trained(voices), voices), scores_of(model, voices))
    assert (
        np.abs(scores_of(trained(voices, settings={**TINY, "seed": 1}), voices) - scores_of(model, voices)).max() > 0.1
    )


def test_pytorch_runs_the_same_code(voices, model):
    pytest.importorskip("torch")
    settings = {**TINY, "plda.within_shrinkage": 0.1, "plda.between_shrinkage": 0.5}
    with on_torch("cpu"):
        scored, retrained = scores_of(model, voices), scores_of(trained(voices, settings=settings), voices)
    np.testing.assert_allclose(scored, scores_of(model, voices), atol=2e-3)
    np.testing.assert_allclose(retrained, scores_of(trained(voices, settings=settings), voices), atol=0.05)


def test_embeddings_stand_in_for_the_audio(cli, voices, model, tmp_path):
    cli("embed", model, voices / "eval.tsv", "-o", tmp_path / "e.npz")
    shutil.copy(voices / "eval.tsv", tmp_path)  # its paths now lead nowhere
    scores = voxshift.score(model, tmp_path / "eval.tsv", voices / "trials", embeddings=tmp_path / "e.npz")
    np.testing.assert_allclose(scores.values, scores_of(model, voices), atol=1e-4)


def test_vectors_of_another_extractor_are_refused(voices, model):
    foreign = voxshift.embed(trained(voices, settings={**TINY, "seed": 1}), voices / "eval.tsv")
    with pytest.raises(VoxshiftError, match="another extractor"):
        scores_of(model, voices, embeddings=foreign)
    unmarked = voxshift.Embeddings.of(foreign.vectors, foreign.ids)
    with pytest.raises(VoxshiftError, match="--same-extractor"):
        scores_of(model, voices, embeddings=unmarked)
    assert len(scores_of(model, voices, embeddings=unmarked, same_extractor=True)) == 1770
    with pytest.raises(VoxshiftError, match="has 7 dimensions, but the model takes 30"):
        scores_of(model, voices, embeddings=voxshift.Embeddings.of(foreign.vectors[:, :7], foreign.ids))
    unmarked.vectors[3, 0] = np.nan
    with pytest.raises(VoxshiftError, match="NaN or infinite values in the vectors of eval0_3"):
        scores_of(model, voices, embeddings=unmarked, same_extractor=True)


def test_enrolment_from_several_recordings(cli, voices, model, tmp_path):
    (tmp_path / "enrol").write_text("".join(f"m{n} eval{n}_0 eval{n}_1 eval{n}_2\n" for n in range(10)))
    pairs = [(n, k, take) for n in range(10) for k in range(10) for take in (3, 4, 5)]
    (tmp_path / "trials").write_text("".join(f"m{n} eval{k}_{take} {int(n == k)}\n" for n, k, take in pairs))
    command = ["score", model, voices / "eval.tsv", "--trials", tmp_path / "trials", "-o", tmp_path / "s"]
    assert "m0, m1" in cli(*command, status=2).err
    cli(*command, "--enrol", tmp_path / "enrol")
    single = voxshift.evaluate(voxshift.score(model, voices / "eval.tsv", voices / "trials"))
    assert voxshift.evaluate(tmp_path / "s", tmp_path / "trials").eer_percent < single.eer_percent


def test_a_gender_dependent_system_routes_by_label_or_by_voice(voices):
    system = trained(voices, recipe="dmm-dicn", settings={**TINY, "extractor.rank": 20})
    assert [branch.name for branch in system.branches] == ["m", "f"]
    guessed, told = (
        voxshift.score(system, voices / name, voices / "trials") for name in ("eval.tsv", "eval-labelled.tsv")
    )
    assert np.mean(guessed.values == told.values) > 0.6
    assert voxshift.evaluate(told).eer_percent < 35


def test_a_work_folder_is_reused_until_the_audio_changes(voices, tmp_path, monkeypatch):
    own = shutil.copytree(voices, tmp_path / "voices")
    first, read, read_wave = trained(own, work=tmp_path / "work"), [], corpus.read_wave
    monkeypatch.setattr(corpus, "read_wave", lambda path, *rest: read.append(path) or read_wave(path, *rest))
    assert trained(own, work=tmp_path / "work", adapt=None).fingerprint == first.fingerprint
    assert not read
    shutil.copy(own / "wav/eval0_0.wav", own / "wav/train0_0.wav")
    assert trained(own, work=tmp_path / "work", adapt=None).fingerprint != first.fingerprint


def test_a_model_file_holds_no_id_and_no_path(model, voices):
    content = model.read_bytes()
    assert not any(text.encode() in content for text in ("train0", "adapt0", ".wav", ".tsv", voices.name))


def test_inspect_prints_a_recipe_that_trains_the_same_model(cli, model, voices):
    assert "ivector-small" in cli("inspect").out
    table = tomllib.loads(cli("inspect", model).out)
    assert trained(voices, recipe=table, settings={}).fingerprint == System.load(model).fingerprint


def test_damaged_and_newer_models_are_refused(cli, model, tmp_path):
    content, path = model.read_bytes(), tmp_path / "m.vox"
    for damaged in (content[:-9], content[:-1] + bytes([content[-1] ^ 1]), b"", b"\xff" * 99):
        path.write_bytes(damaged)
        assert "is damaged" in cli("inspect", path, status=2).err
    path.write_bytes(safetensors.numpy.save({}, {"voxshift": json.dumps({"format": 99})}))
    assert "upgrade" in cli("inspect", path, status=2).err


def test_outputs_are_checked_before_the_work(cli, model, voices, tmp_path):
    command = ["score", model, voices / "eval.tsv", "--trials", voices / "trials", "-o"]
    assert "also an input" in cli(*command, voices / "trials", status=2).err
    assert "there is no folder" in cli(*command, tmp_path / "a/b", status=2).err


def test_the_demo_says_that_it_is_synthetic_and_adaptation_helps(cli):
    printed = cli("demo")
    clean, telephone, adapted = (float(line.split()[-3]) for line in printed.out.splitlines()[1:])
    assert "synthetic" in printed.err
    assert clean < adapted < telephone
