"""Pretrained networks, as ONNX files and as Python functions."""

import hashlib
import logging

import kaldi_native_fbank as kaldi
import numpy as np
import onnx
import pytest
import soundfile
import soxr
from helpers import TINY
from onnx import helper, numpy_helper

import voxshift
from voxshift import VoxshiftError
from voxshift.features import FeatureSettings
from voxshift.system.pretrained import Pretrained


def exported(path, name, shape, seed=0):
    """A network of one rectified layer and a mean over time. A waveform is first cut into frames by a convolution."""
    weights = (
        np.random.default_rng(seed).normal(0, 0.2, (80, 24) if len(shape) == 3 else (24, 1, 64)).astype(np.float32)
    )
    first = [helper.make_node("MatMul", [name, "w"], ["h"])]
    if len(shape) == 2:
        first = [
            helper.make_node("Unsqueeze", [name, "one"], ["u"]),
            helper.make_node("Conv", ["u", "w"], ["h"], strides=[32]),
        ]
    pooling = helper.make_node("ReduceMean", ["r"], ["embs"], axes=[1 if len(shape) == 3 else 2], keepdims=0)
    graph = helper.make_graph(
        [*first, helper.make_node("Relu", ["h"], ["r"]), pooling],
        "network",
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("embs", onnx.TensorProto.FLOAT, [shape[0], 24])],
        [numpy_helper.from_array(weights, "w"), numpy_helper.from_array(np.array([1]), "one")],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
    return weights


@pytest.mark.parametrize(("name", "window", "scale"), [("feats", "hamming", 32768), ("feature", "povey", 1)])
@pytest.mark.parametrize("batch", ["B", 1])
def test_filterbanks_follow_each_toolkits_convention(name, window, scale, batch, rng, tmp_path):
    weights = exported(tmp_path / "n.onnx", name, [batch, "T", 80])
    waves = [(rng.normal(0, 0.1, size) * np.hanning(size)).astype(np.float32) for size in (16000, 9000, 16000)]
    for wave, vector in zip(waves, Pretrained.load(tmp_path / "n.onnx").embed(waves), strict=True):
        options = kaldi.FbankOptions()
        options.frame_opts.dither, options.frame_opts.window_type, options.mel_opts.num_bins = 0, window, 80
        computer = kaldi.OnlineFbank(options)
        computer.accept_waveform(16000, (wave * scale).tolist())
        frames = np.array([computer.get_frame(index) for index in range(computer.num_frames_ready)])
        np.testing.assert_allclose(
            vector, np.maximum((frames - frames.mean(axis=0)) @ weights, 0).mean(axis=0), atol=2e-3
        )


def test_the_model_keeps_the_network_and_its_checksum(cli, voices, tmp_path):
    network, model = tmp_path / "n.onnx", tmp_path / "m.vox"
    exported(network, "wave", ["B", "T"])
    checksum = hashlib.sha256(network.read_bytes()).hexdigest()
    printed = cli("train", "--adapt", voices / "adapt.tsv", "--extractor", network, "-o", model)
    assert "this audio is narrower" in printed.err
    exported(network, "wave", ["B", "T"], seed=1)
    command = ["score", model, voices / "eval.tsv", "--trials", voices / "trials", "-o", tmp_path / "s"]
    cli(*command)
    assert checksum in cli("inspect", model).out
    assert "checksums differ" in cli(*command, "--extractor", network, status=2).err


def test_unusable_networks_are_explained(tmp_path):
    exported(tmp_path / "n.onnx", "x", ["B", "T", 80])
    with pytest.raises(VoxshiftError, match=r"set extractor\.convention"):
        Pretrained.load(tmp_path / "n.onnx")
    (tmp_path / "n.onnx").write_text("not a network")
    with pytest.raises(VoxshiftError, match="not an ONNX model"):
        Pretrained.load(tmp_path / "n.onnx")


def test_a_network_is_fetched_from_the_hub_by_name(tmp_path, monkeypatch):
    import huggingface_hub

    exported(tmp_path / "n.onnx", "feats", ["B", "T", 80])
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda repo: {"a/b": ["README.md", "n.onnx"]}[repo])
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda repo, file: tmp_path / file)
    assert Pretrained.load("hf:a/b").dimension == Pretrained.load("hf:a/c/n.onnx").dimension == 24


def spectrum(wave, rate):
    return np.log(np.abs(np.fft.rfft(wave[: len(wave) // 128 * 128].reshape(-1, 128))).mean(axis=0)[3:28])


def test_any_function_serves_and_is_fused_with_the_audio(voices, tmp_path):
    alone = voxshift.train(adapt=voices / "adapt.tsv", extractor=spectrum)
    fused = voxshift.train(
        voices / "train.tsv", adapt=voices / "adapt.tsv", extractor=spectrum, settings=TINY, output=tmp_path / "m"
    )
    assert "network" in [branch.name for branch in fused.branches]
    errors = [
        voxshift.evaluate(voxshift.score(own, voices / "eval.tsv", voices / "trials", extractor=spectrum)).eer_percent
        for own in (alone, tmp_path / "m")
    ]
    assert errors[1] < errors[0] < 48
    with pytest.raises(VoxshiftError, match="give --embeddings as well"):
        voxshift.score(fused, voices / "eval.tsv", voices / "trials")


def test_upsampled_telephone_audio_is_reported(voices, tmp_path, caplog):
    soundfile.write(
        tmp_path / "a.wav", soxr.resample(soundfile.read(voices / "wav/eval0_0.wav")[0], 8000, 16000), 16000
    )
    exported(tmp_path / "n.onnx", "feats", ["B", "T", 80])
    system = voxshift.train(adapt=voices / "adapt.tsv", extractor=tmp_path / "n.onnx")
    caplog.clear()
    with caplog.at_level(logging.WARNING):
        voxshift.embed(system, tmp_path / "a.wav")
    assert "narrower, a mismatch in itself: a.wav" in caplog.text


def test_silero_keeps_real_speech_and_drops_music_that_the_energy_rule_keeps(shared):
    from importlib.util import find_spec

    from voxshift.features import compute_features
    from voxshift.system.silero import speech_masks

    if not find_spec("silero_vad"):
        pytest.skip("silero-vad is not installed")
    speech = soxr.resample(
        soundfile.read(shared / "bench/audio/librispeech-00.opus", 96000, dtype="float32")[0], 16000, 8000
    )
    notes = np.repeat([262, 330, 392, 523] * 3, 4000)
    music = sum(0.1 / k * np.sin(2 * np.pi * k * np.cumsum(notes) / 8000) for k in (1, 2, 3)).astype(np.float32)
    wave, settings = np.concatenate([music, speech]), FeatureSettings()
    mask, alone = speech_masks([wave, speech[:20000]], settings)
    assert mask[:580].mean() < 0.1 < 0.6 < min(mask[600:].mean(), alone.mean())
    assert np.sum(compute_features([wave], settings).times < 580) > 500
