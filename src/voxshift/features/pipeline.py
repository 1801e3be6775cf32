"""The whole front end for a batch of waveforms."""

from collections.abc import Sequence

import numpy as np

from voxshift.compute.arrays import Floats, Mask, for_device, get, namespace, put, runs
from voxshift.data import Features
from voxshift.features.context import Timeline, sliding_normalise, warp, with_deltas
from voxshift.features.settings import FeatureSettings
from voxshift.features.spectrum import static_features

_BATCH_FRAMES = 6600  # keeps a batch's intermediate arrays in the cache


def compute_features(waves: Sequence[Floats], settings: FeatureSettings, speech: Sequence[Mask] = ()) -> Features:
    """The speech frames of waveforms at `settings.rate`, with full scale 1. A recording may come out empty.

    `speech` marks each wave's frames, in place of the energy rule.
    """
    batch = np.cumsum([len(wave) for wave in waves]) // (for_device(_BATCH_FRAMES) * settings.hop)
    return Features.join([_batch(waves[some], settings, speech[some]) for some in runs(batch)])


def _batch(waves: Sequence[Floats], settings: FeatureSettings, marked: Sequence[Mask]) -> Features:
    frames, log_energy, lengths = static_features(waves, settings)
    timeline = Timeline.of(lengths)
    speech = np.flatnonzero(np.concatenate(marked) if marked else _is_speech(get(log_energy), timeline, settings))
    speech_lengths = np.bincount(timeline.owner[speech], minlength=len(waves))
    times = (speech - timeline.first[speech]).astype(np.int32)
    if not len(speech):
        return Features(np.empty((0, settings.dimension), np.float32), speech_lengths, times)
    if settings.normalise == "warp":
        frames = warp(frames, timeline, settings.normalise_frames)
    frames = with_deltas(frames, timeline, settings.deltas, settings.delta_window)
    if settings.normalise in ("mean", "mean-variance"):
        scaled = settings.normalise == "mean-variance"
        frames = sliding_normalise(frames, timeline, speech, settings.normalise_frames, variance=scaled)
    else:
        frames = namespace(frames).take(frames, put(speech), axis=0)
    return Features(get(frames), speech_lengths, times)


def _is_speech(log_energy: Floats, timeline: Timeline, settings: FeatureSettings) -> Mask:
    """Kaldi's energy rule: above a threshold plus a share of the recording's mean log energy."""
    if settings.vad == "none":
        return np.ones(len(log_energy), dtype=bool)
    means = np.bincount(timeline.owner, log_energy)[timeline.owner] / timeline.lengths[timeline.owner]
    # Digital silence drags the mean far below zero, and must not drag the threshold under silence itself.
    loud = log_energy > np.maximum(settings.vad_threshold + settings.vad_mean_scale * means, 0)
    if not settings.vad_context:
        return loud
    time, running = np.arange(len(loud)), np.append(0, np.cumsum(loud))
    start = np.maximum(time - settings.vad_context, timeline.first)
    stop = np.minimum(time + settings.vad_context + 1, timeline.end)
    return np.asarray(running[stop] - running[start] >= settings.vad_proportion * (stop - start))
