"""Telling speech from steady sound. A tone or a fan has energy, as speech has, but its spectrum stands still."""

import numpy as np

from voxshift.compute.arrays import Floats

STEADY_DB = 2.0  # noise of any colour moves less than this, and speech more

_FRAME_SECONDS = 0.032  # so that a bin is 31 Hz wide at any sample rate
_EDGES = np.arange(6, 103, 12)  # of eight bands from 190 to 3,190 Hz, in bins
_LOUD = 10 ** (-25 / 10)  # of the loudest frames' power
_FLOOR = 10 ** (-40 / 10)  # of a frame's power: weaker bands hold only leakage


def spectral_movement(wave: Floats, rate: int) -> float:
    """How far the shape of the spectrum strays from its usual one among the loud frames, in dB. Silence gives 0.

    Level is ignored, so that a noise that swells, or starts and stops, is still steady.
    """
    size = max(round(_FRAME_SECONDS * rate), 2 * int(_EDGES[-1]))
    frames = wave[: len(wave) // size * size].reshape(-1, size)
    if len(frames) < 3:
        return 0.0
    frames = (frames - frames.mean(axis=1, keepdims=True)) * np.hanning(size).astype(np.float32)
    spectra = np.fft.rfft(frames)
    power = np.square(spectra.real, dtype=np.float64) + np.square(spectra.imag, dtype=np.float64)
    power = power[1:] + power[:-1]  # halves the variance that noise has by chance
    totals = power.sum(axis=1)
    if not (loud := totals > _LOUD * np.sort(totals)[int(0.95 * (len(totals) - 1))]).any():
        return 0.0
    bands = np.add.reduceat(power[loud, : _EDGES[-1]], _EDGES[:-1], axis=1)
    shapes = 10 * np.log10(bands / totals[loud, None] + _FLOOR)
    shapes -= shapes.mean(axis=1, keepdims=True)
    strays = np.sort((shapes - np.sort(shapes, axis=0)[len(shapes) // 2]).std(axis=1))
    return float(strays[int(0.85 * len(strays))])
