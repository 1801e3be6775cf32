"""A channel: a room, a frequency response, noise and a codec, in the order in which speech meets them."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Interval, MinLen

from voxshift.channels import effects
from voxshift.compute.arrays import Floats

_Speed = Annotated[float, Interval(ge=0.5, le=2)]


@dataclass(frozen=True)
class SimulationSettings:
    """The `[simulation]` table of a recipe: copies of the training audio in the channels of the adaptation audio."""

    copies: Annotated[int, Interval(ge=0, le=10)] = 0  # of each recording
    hours: Annotated[float, Interval(gt=0)] = 12.0  # the most audio to simulate
    speeds: Annotated[tuple[_Speed, ...], MinLen(1)] = (1.0,)  # of each copy in turn; other than 1, a new speaker


@dataclass(frozen=True)
class Channel:
    """Curves are decibels at the frequencies `hertz`. The same channel always does the same to a waveform."""

    seed: int
    decay: float = 0.0  # of the room, in seconds to fall by 60 dB
    direct_db: float = 0.0  # the direct sound over the reverberation
    hertz: tuple[float, ...] = ()
    gains: tuple[float, ...] = ()
    noise_db: float | None = None  # the speech over the noise
    noise_gains: tuple[float, ...] = ()
    codec: str = ""
    speed: float = 1.0  # at which the speech is played first, which changes the voice

    def __call__(self, wave: Floats, rate: int, room: Floats | None = None, noise: Floats | None = None) -> Floats:
        """`room` and `noise` are recorded ones, in place of generated ones. The result has the input's peak level."""
        rng, peak = np.random.default_rng(self.seed), np.abs(wave).max(initial=0)
        if not peak:
            return wave
        if self.speed != 1:
            wave = effects.sped(wave, self.speed)
        if room is None and self.decay:
            room = effects.room_response(self.decay, self.direct_db, rate, rng)
        wave = effects.filtered(wave, rate, np.array(self.hertz), np.array(self.gains), room)
        if self.noise_db is not None:
            if noise is None:
                noise = effects.coloured_noise(len(wave), rate, np.array(self.hertz), np.array(self.noise_gains), rng)
            else:
                noise = np.resize(np.roll(noise, rng.integers(len(noise))), len(wave))
            wave = effects.with_noise(wave, noise, self.noise_db)
        if self.codec:
            wave = effects.coded(wave, rate, self.codec)
        return np.asarray(wave * (peak / max(np.abs(wave).max(), 1e-12)), np.float32)
