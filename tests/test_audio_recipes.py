"""Every built-in recipe from audio to scores, at a tiny size."""

import numpy as np
import pytest
import soundfile
from helpers import TINY

import voxshift
from voxshift import System, VoxshiftError
from voxshift.io.tables import read_table
from voxshift.recipes.text import builtin_recipes

NETWORK = {"network.targets": "ubm", "network.hidden": 32, "network.bottleneck": 12, "network.epochs": 10}


def scored(system, voices, **options):
    return voxshift.score(system, options.pop("data", voices / "eval.tsv"), voices / "trials", **options)


@pytest.mark.parametrize("name", [name for name in builtin_recipes() if name != "hybrid"])
def test_a_recipe_trains_saves_scores_and_calibrates(name, voices, tmp_path):
    settings = {**TINY, **NETWORK, **({"aeda.hidden": 64} if name == "sre16-fusion" else {})}
    if name == "sre16-fusion":
        pytest.importorskip("torch")
    system = voxshift.train(
        voices / "train.tsv", adapt=voices / "adapt-labelled.tsv", recipe=name, settings=settings, output=tmp_path / "m"
    )
    scores = scored(system, voices)
    assert voxshift.evaluate(scores).eer_percent < 38
    np.testing.assert_allclose(scored(System.load(tmp_path / "m"), voices).values, scores.values, atol=1e-6)
    calibrated = voxshift.calibrate(tmp_path / "m", voices / "eval-labelled.tsv")
    assert voxshift.evaluate(scored(calibrated, voices)).cllr < 1
    assert voxshift.inspect(tmp_path / "m").startswith("# Input: audio")


def test_adapt_stacks_a_new_channel_and_inspect_shows_it(cli, voices, tmp_path):
    voxshift.train(voices / "train.tsv", recipe="jfa", settings=TINY, output=tmp_path / "m")
    cli("adapt", tmp_path / "m", voices / "adapt-labelled.tsv", "-o", tmp_path / "m2")
    assert "Overlap of train and adapt" in cli("inspect", tmp_path / "m2", "--report", tmp_path / "r.html").out
    assert (tmp_path / "r.html").read_text().count("<svg") == 2


def test_jfa_on_pytorch_scores_as_on_numpy(voices):
    pytest.importorskip("torch")
    ours, theirs = (
        scored(
            voxshift.train(voices / "train.tsv", adapt=voices / "adapt.tsv", recipe="jfa", settings=TINY, device=own),
            voices,
            device=own,
        )
        for own in ("cpu", "torch-cpu")
    )
    np.testing.assert_allclose(theirs.values, ours.values, atol=0.05)


def test_frames_are_selected_from_the_training_pool_only(voices):
    settings = {**TINY, "ubm.data": "adapt"}
    plain, selective = (
        voxshift.train(
            voices / "train.tsv", adapt=voices / "adapt.tsv", recipe="ivector-small", settings=settings | more
        )
        for more in ({}, {"selection.share": 0.5})
    )
    assert plain.fingerprint != selective.fingerprint
    assert np.array_equal(
        *(voxshift.embed(own, voices / "eval.tsv").label("speech_seconds") for own in (plain, selective))
    )


@pytest.mark.parametrize("column", ["posteriors", "alignment"])
def test_users_posteriors_align_the_frames(column, voices, model, tmp_path):
    from voxshift.features import compute_features

    front = System.load(model).fronts[0]
    for part in ("train", "eval"):
        table, lines = read_table(voices / f"{part}-labelled.tsv"), [f"id\tpath\tspeaker\t{column}\n"]
        for name, path, speaker in zip(table.ids, table.paths, table.label("speaker"), strict=True):
            features = compute_features([soundfile.read(path, dtype="float32")[0]], front.features)
            posteriors = np.vstack([own.posteriors.matrix for own in front.extractor.ubm.aligned(features)])
            np.save(tmp_path / f"{name}.npy", posteriors if column == "posteriors" else posteriors.argmax(axis=1))
            lines.append(f"{name}\t{path}\t{speaker}\t{name}.npy\n")
        (tmp_path / f"{part}.tsv").write_text("".join(lines))
    copied = {**TINY, "simulation.copies": 1, "simulation.speeds": [1.2]}  # which no posteriors fit
    unaligned = voxshift.train(
        tmp_path / "train.tsv", adapt=voices / "adapt.tsv", recipe="ivector-small", settings=copied
    )
    assert "copies of training recordings" in unaligned.notes[0]
    system = voxshift.train(
        tmp_path / "train.tsv", recipe="ivector-small", settings={**TINY, "ubm.kind": "borrowed", "ubm.given": True}
    )
    assert voxshift.evaluate(scored(system, voices, data=tmp_path / "eval.tsv")).eer_percent < 35
    with pytest.raises(VoxshiftError, match="needs frame posteriors"):
        scored(system, voices)
    np.save(tmp_path / "eval0_0.npy", np.zeros(7, int))
    with pytest.raises(VoxshiftError, match="has 7 frames, but eval0_0 has"):
        scored(system, voices, data=tmp_path / "eval.tsv")


def test_a_pretrained_model_teaches_the_network(voices, tmp_path):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(**sizes, conv_dim=[16] * 7)).save_pretrained(tmp_path)
    settings = {
        **TINY,
        **NETWORK,
        "ubm.kind": "bottleneck",
        "network.targets": str(tmp_path),
        "network.layer": 1,
        "network.minutes": 2,
    }
    system = voxshift.train(voices / "train.tsv", recipe="ivector-small", settings=settings, output=tmp_path / "m.vox")
    assert voxshift.evaluate(scored(system, voices)).eer_percent < 45
    assert str(tmp_path).encode() not in (tmp_path / "m.vox").read_bytes()


def test_skipping_bad_recordings_is_explicit_and_names_them(cli, voices, model, tmp_path):
    soundfile.write(tmp_path / "silent.wav", np.zeros(8000), 8000)
    text = (
        (voices / "eval.tsv")
        .read_text()
        .replace("wav/eval0_0.wav", "silent.wav")
        .replace("wav/eval0_1.wav", "gone.wav")
    )
    (tmp_path / "t.tsv").write_text(text.replace("\twav/", f"\t{voices}/wav/"))
    command = ["score", model, tmp_path / "t.tsv", "--trials", voices / "trials", "-o", tmp_path / "s"]
    cli(*command, status=2)
    printed = cli(*command, "--skip-bad").err
    assert "skipped eval0_0" in printed and "skipped eval0_1" in printed and "117 of the 1770 trials" in printed
    assert len((tmp_path / "s").read_text().splitlines()) == 1770 - 117


def test_calibrating_on_the_adaptation_data_holds_its_speakers_out(voices, model):
    found = voxshift.calibrate(model, voices / "adapt-labelled.tsv")
    settings = {"description": "x"}
    plan = {**System.load(model).recipe, "backend": [*System.load(model).recipe["backend"], {"step": "calibrate"}]}
    direct = voxshift.train(voices / "train.tsv", adapt=voices / "adapt-labelled.tsv", recipe=plan, settings=settings)
    np.testing.assert_allclose(scored(found, voices).values, scored(direct, voices).values, atol=1e-3)


def test_compare_refuses_test_speakers_that_were_trained_on(voices):
    with pytest.raises(VoxshiftError, match=r"also in the training or adaptation data.*eval0, eval1"):
        voxshift.compare(voices / "eval-labelled.tsv", test=voices / "eval-labelled.tsv", trials=voices / "trials")
