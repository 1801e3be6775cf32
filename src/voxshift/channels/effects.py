"""What a channel does to a waveform."""

import io

import numpy as np

from voxshift.compute.arrays import Floats

TELEPHONE_RATE = 8000

# Each codec as libsndfile knows it: container, coding, and whether it runs at the telephone rate.
CODECS = {
    "mu-law": ("WAV", "ULAW", True),
    "a-law": ("WAV", "ALAW", True),
    "gsm": ("WAV", "GSM610", True),
    "g726": ("AU", "G721_32", True),
    "opus": ("OGG", "OPUS", False),
}


def filtered(wave: Floats, rate: int, hertz: Floats, decibels: Floats, response: Floats | None = None) -> Floats:
    """The wave through an impulse response, and a zero-phase filter whose gain is interpolated between points."""
    from scipy import fft

    if response is None and not len(decibels):
        return wave
    size = fft.next_fast_len(len(wave) + rate // 20 + (0 if response is None else len(response)), real=True)
    spectrum = fft.rfft(wave, size) * _gains(size, rate, hertz, decibels)
    if response is not None:
        spectrum *= fft.rfft(response[np.argmax(np.abs(response)) :].astype(np.float32), size)  # without its delay
    return np.asarray(fft.irfft(spectrum, size)[: len(wave)])


def coloured_noise(length: int, rate: int, hertz: Floats, decibels: Floats, rng: np.random.Generator) -> Floats:
    from scipy import fft

    size = fft.next_fast_len(length, real=True)
    white = rng.standard_normal(2 * (size // 2 + 1), np.float32).view(np.complex64)
    return np.asarray(fft.irfft(white * _gains(size, rate, hertz, decibels), size)[:length])


def _gains(size: int, rate: int, hertz: Floats, decibels: Floats) -> Floats:
    curve = np.interp(np.fft.rfftfreq(size, 1 / rate), hertz, decibels) if len(decibels) else np.zeros(size // 2 + 1)
    return np.asarray(10 ** (curve / 20), np.float32)


def room_response(decay: float, direct_db: float, rate: int, rng: np.random.Generator) -> Floats:
    """Polack's statistical model: a direct path, then noise that dies away, from sparse reflections to dense."""
    time = np.arange(1, max(int(decay * rate * 0.8), rate // 50)) / rate
    present = rng.random(len(time)) < (time / 0.03) ** 2 + 0.02
    tail = rng.standard_normal(len(time)) * present * 10 ** (-3 * time / decay) * (time > 0.001)
    tail *= 10 ** (-direct_db / 20) / max(float(np.linalg.norm(tail)), 1e-12)
    return np.append(max(1.0, 1.01 * np.abs(tail).max()), tail).astype(np.float32)


def sped(wave: Floats, speed: float) -> Floats:
    """The wave played faster, which raises its pitch and formants alike."""
    import soxr

    return np.asarray(soxr.resample(np.ascontiguousarray(wave), speed, 1, "MQ"))


def with_noise(wave: Floats, noise: Floats, decibels: float) -> Floats:
    """The wave plus noise that is this far below it in power."""
    return wave + noise * np.float32(wave.std() / max(noise.std(), 1e-12) * 10 ** (-decibels / 20))


def coded(wave: Floats, rate: int, codec: str) -> Floats:
    """The wave after one of the `CODECS`, at a level that does not clip."""
    import soundfile
    import soxr

    container, coding, narrow = CODECS[codec]
    own_rate = TELEPHONE_RATE if narrow or rate <= TELEPHONE_RATE else 16000
    signal, buffer = soxr.resample(wave, rate, own_rate) if own_rate != rate else wave, io.BytesIO()
    effort = {} if narrow else {"compression_level": 0.97}  # about 13 kbit/s
    soundfile.write(
        buffer, signal * (0.8 / max(np.abs(signal).max(), 1e-9)), own_rate, coding, format=container, **effort
    )
    buffer.seek(0)
    signal = soundfile.read(buffer, frames=len(signal), dtype="float32")[0]
    return np.resize(soxr.resample(signal, own_rate, rate) if own_rate != rate else signal, len(wave))
