"""What a channel does to a waveform."""

import io

import numpy as np
import soundfile

from voxshift.compute.arrays import Floats

TELEPHONE_RATE = 8000


def filtered(wave: Floats, rate: int, hertz: Floats, decibels: Floats) -> Floats:
    """The wave through a zero-phase filter whose gain is interpolated between these points."""
    size = 1 << (len(wave) + rate // 20).bit_length()
    gain = 10 ** (np.interp(np.fft.rfftfreq(size, 1 / rate), hertz, decibels) / 20)
    return np.fft.irfft(np.fft.rfft(wave, size) * gain.astype(np.float32))[: len(wave)]


def with_noise(wave: Floats, noise: Floats, decibels: float) -> Floats:
    """The wave plus noise that is this far below it in power."""
    return wave + noise * np.float32(wave.std() / max(noise.std(), 1e-12) * 10 ** (-decibels / 20))


def coded(wave: Floats, rate: int, subtype: str) -> Floats:
    """The wave after one of libsndfile's WAV codecs, at a level that does not clip."""
    buffer = io.BytesIO()
    soundfile.write(buffer, wave * (0.8 / max(np.abs(wave).max(), 1e-9)), rate, subtype, format="WAV")
    buffer.seek(0)
    return np.asarray(soundfile.read(buffer, frames=len(wave), dtype="float32")[0])


def telephone(wave: Floats, rng: np.random.Generator) -> Floats:
    """A wave at `TELEPHONE_RATE` through a random handset, the 300-3400 Hz band, line noise and mu-law coding."""
    hertz = np.array([0, 150, 300, 700, 1200, 1800, 2600, 3400, 3700, 4000])
    decibels = np.array([-60, -35, -6, -2, 0, 2, 3, 0, -30, -60]) + rng.normal(0, 3, len(hertz))
    line = filtered(wave, TELEPHONE_RATE, hertz, decibels)
    return coded(
        with_noise(line, rng.standard_normal(len(wave), np.float32), rng.uniform(15, 30)), TELEPHONE_RATE, "ULAW"
    )
