"""Synthetic voices for the demo and the tests: a buzz and a hiss through moving formants. They are not speech."""

from dataclasses import dataclass

import numpy as np

from voxshift.compute.arrays import Floats

RATE = 8000
_HOP = 128
_FORMANTS = np.array(  # Hz, for nine vowel-like sounds
    [
        [280, 2250, 2900, 3500],
        [400, 1950, 2550, 3450],
        [550, 1800, 2500, 3400],
        [680, 1650, 2450, 3350],
        [720, 1150, 2500, 3400],
        [570, 880, 2450, 3300],
        [440, 1050, 2250, 3300],
        [310, 880, 2250, 3350],
        [480, 1350, 1750, 3300],
    ]
)


@dataclass(frozen=True, eq=False)
class Voice:
    pitch: float  # Hz
    formants: Floats
    bandwidths: Floats
    breath: float

    @classmethod
    def random(cls, rng: np.random.Generator, *, high: bool) -> "Voice":
        tract = (1.07 if high else 0.95) * np.exp(rng.normal(0, 0.03))
        return cls(
            pitch=(200 if high else 115) * np.exp(rng.normal(0, 0.12)),
            formants=_FORMANTS * tract * np.exp(rng.normal(0, 0.04, _FORMANTS.shape)),
            bandwidths=np.array([70, 100, 140, 190]) * np.exp(rng.normal(0, 0.25, 4)),
            breath=0.03 * np.exp(rng.normal(0, 0.4)),
        )

    def speak(self, seconds: float, rng: np.random.Generator) -> Floats:
        """A random babble at `RATE`, in a mood of its own."""
        frames = int(seconds * RATE / _HOP)
        sounds = rng.integers(len(self.formants), size=frames // 7 + 2)
        targets = self.formants[sounds] * np.exp(rng.normal(0, 0.025, (len(sounds), 4)) + rng.normal(0, 0.01, 4))

        def glide(values: Floats, steps: int) -> Floats:
            return np.interp(np.linspace(0, len(values) - 1, steps), np.arange(len(values)), values)

        tracks = np.array([glide(np.repeat(track, 3), frames) for track in targets.T])[:, :, None]
        hertz = np.fft.rfftfreq(2 * _HOP, 1 / RATE)
        response = np.prod(tracks**2 / np.hypot(tracks**2 - hertz**2, self.bandwidths[:, None, None] * hertz), axis=0)
        response *= glide(rng.uniform(0.1, 1, len(sounds)), frames)[:, None] / (1 + hertz / 600)

        melody = self.pitch * np.exp(rng.normal(0, 0.05) + glide(rng.normal(0, 0.08, len(sounds)), (frames + 1) * _HOP))
        source = np.diff(np.cumsum(melody / RATE).astype(int), prepend=0) + self.breath * rng.normal(size=len(melody))
        pieces = np.lib.stride_tricks.sliding_window_view(source, 2 * _HOP)[::_HOP] * np.hanning(2 * _HOP)
        shaped = np.fft.irfft(np.fft.rfft(pieces) * response)
        wave = (shaped[1:, :_HOP] + shaped[:-1, _HOP:]).ravel()
        return np.asarray(0.5 * (wave - wave.mean()) / np.abs(wave).max(), np.float32)
