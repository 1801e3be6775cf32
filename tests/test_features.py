from dataclasses import replace

import kaldi_native_fbank as kaldi
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from voxshift.channels.voices import Voice
from voxshift.features import FeatureSettings, compute_features

PLAIN = FeatureSettings(deltas=0, normalise="none", vad="none")


def babble(seconds, seed=0):
    rng = np.random.default_rng(seed)
    wave = Voice.random(rng, high=False).speak(seconds, rng)
    return wave + rng.normal(0.01, 1e-3, len(wave)).astype(np.float32)


def frames(wave, **changes):
    return compute_features([wave], replace(PLAIN, **changes)).frames


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"rate": 16000, "bands": 30, "cepstra": 30, "high_hz": 7600, "energy": False},
        {"kind": "fbank", "rate": 16000, "bands": 80, "high_hz": 0, "window": "hamming"},
        {"snip_edges": False},
        {"kind": "fbank", "rate": 11025, "frame_ms": 20, "window": "hann", "preemphasis": 0},
    ],
)
def test_matches_kaldi(changes):
    settings, wave = replace(PLAIN, **changes), babble(3)
    options = kaldi.MfccOptions() if settings.kind == "mfcc" else kaldi.FbankOptions()
    framing, mel = options.frame_opts, options.mel_opts
    framing.dither, framing.samp_freq, framing.frame_length_ms = 0, settings.rate, settings.frame_ms
    framing.window_type, framing.preemph_coeff = settings.window.replace("hann", "hanning"), settings.preemphasis
    framing.snip_edges = settings.snip_edges
    mel.num_bins, mel.high_freq = settings.bands, settings.high_hz
    if settings.kind == "mfcc":
        options.num_ceps, options.use_energy = settings.cepstra, settings.energy
    computer = (kaldi.OnlineMfcc if settings.kind == "mfcc" else kaldi.OnlineFbank)(options)
    computer.accept_waveform(settings.rate, (wave * 32768).tolist())
    computer.input_finished()
    expected = np.array([computer.get_frame(index) for index in range(computer.num_frames_ready)])
    np.testing.assert_allclose(frames(wave, **changes), expected, atol=3e-3)


def test_deltas_follow_the_regression_formula_with_repeated_ends():
    wave, taps = babble(1), np.arange(-3, 4) / 28
    statics = frames(wave)
    expected = [statics]
    for kernel in (taps, np.convolve(taps, taps)):
        around = np.arange(len(statics))[:, None] + np.arange(len(kernel)) - len(kernel) // 2
        expected.append(np.einsum("k,tkf->tf", kernel, statics[around.clip(0, len(statics) - 1)]))
    np.testing.assert_allclose(frames(wave, deltas=2), np.hstack(expected), atol=1e-4)


@pytest.mark.parametrize("seconds", [0.3, 0.53, 4])
@pytest.mark.parametrize("mode", ["mean", "mean-variance"])
def test_sliding_normalisation(seconds, mode):
    statics = frames(babble(seconds)).astype(float)
    expected = []
    for time, frame in enumerate(statics):
        start = max(0, min(time - 25, len(statics) - 50))
        window = statics[start : start + 50]
        expected.append((frame - window.mean(axis=0)) / (window.std(axis=0) if "variance" in mode else 1))
    np.testing.assert_allclose(frames(babble(seconds), normalise=mode, normalise_frames=50), expected, atol=2e-4)


def test_warping_gives_the_normal_quantile_of_each_rank():
    statics, expected = frames(babble(5)), []
    for time, frame in enumerate(statics):
        window = statics[max(0, time - 150) : time + 151]
        expected.append(norm.ppf(((window < frame).sum(axis=0) + 0.5) / len(window)))
    np.testing.assert_allclose(frames(babble(5), normalise="warp"), expected, atol=1e-5)


@pytest.mark.parametrize("hiss", [0, 1e-4])
def test_vad_drops_pauses(hiss, rng):
    speech, pause = babble(2) - 0.01, rng.normal(0, hiss, 40000).astype(np.float32)
    kept = len(frames(np.concatenate([pause, speech, pause]), vad="energy"))
    assert abs(kept - len(frames(speech))) < 8


@given(st.lists(st.integers(0, 9000), min_size=1, max_size=6), st.sampled_from(["mean", "mean-variance", "warp"]))
def test_a_recording_does_not_depend_on_its_batch(sizes, mode):
    settings, source = FeatureSettings(normalise=mode, normalise_frames=40), babble(3)
    waves = [source[1000 * index :][:size] for index, size in enumerate(sizes)]
    together, alone = compute_features(waves, settings), [compute_features([wave], settings) for wave in waves]
    assert together.lengths.tolist() == [len(own.frames) for own in alone]
    np.testing.assert_allclose(together.frames, np.concatenate([own.frames for own in alone]), atol=5e-3)
