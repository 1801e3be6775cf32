"""Estimating channels from recordings, with no clean version of them.

The frequency response is the difference between the two domains' long-term spectra, and the noise is the spectrum of
the quietest frames. A room shows in how slowly the level falls after a peak and rises toward one. No formula is
assumed for that: some source recordings are put through a range of rooms, and the rooms are weighted by how well the
results resemble the target's recordings. Each drawn channel imitates one target recording, so mixtures carry over.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from voxshift.channels.channel import Channel
from voxshift.compute.arrays import Floats
from voxshift.compute.linalg import diagonalise
from voxshift.compute.parallel import each
from voxshift.transforms.shrinkage import shrink

_BANDS = 32
_ROOMS = ((0.0, 0.0), (0.2, 12.0), (0.25, 6.0), (0.3, 0.0), (0.5, 5.0), (0.6, -2.0), (0.9, 2.0), (1.1, -7.0))
_NOISES = (10.0, 17.0, 25.0, 40.0)  # dB below the speech, at which the rooms are tried
_QUIET = 45.0  # from this ratio of speech to noise, none is added
_TELEPHONE_DROP = 8.0  # dB lost under 150 Hz, from which a telephone line and its codecs are assumed
_CODECS = ("mu-law", "a-law", "gsm", "gsm", "g726")


@dataclass(frozen=True, eq=False)
class Profile:
    """What one recording shows of its channel. Spectra are in decibels, at `frequencies`."""

    spectrum: Floats
    noise: Floats
    noise_db: float
    slopes: Floats  # log decibels by which the level falls in the 50 ms after a peak, and rises in those before

    @classmethod
    def of(cls, wave: Floats, rate: int) -> "Profile | None":
        size, hop = 8 * _BANDS * max(1, round(rate / 8000)), rate // 100
        if len(wave) < size + 30 * hop:
            return None
        frames = np.lib.stride_tricks.sliding_window_view(wave - wave.mean(), size)[::hop]
        bins = np.abs(np.fft.rfft(frames * np.hanning(size).astype(np.float32))[:, 1:]) ** 2
        power = bins.reshape(len(bins), _BANDS, -1).mean(axis=2) + 1e-10 * bins.mean() + 1e-30
        voiced = (frequencies(rate) > 300) & (frequencies(rate) < 3000)
        level = power[:, voiced].sum(axis=1)
        speech, noise = power.mean(axis=0), power[level <= np.quantile(level, 0.05)].mean(axis=0)
        tracks = 10 * np.log10(power[1:, voiced] + power[:-1, voiced])
        peaks, change = tracks >= np.quantile(tracks, 0.8, axis=0), tracks[5:] - tracks[:-5]
        slopes = [np.quantile(np.append(own, 1), 0.9) for own in (-change[peaks[:-5]], change[peaks[5:]])]
        spectrum = 10 * np.log10(speech)
        ratio = float(10 * np.log10(speech.sum() / noise.sum()))
        return cls(
            spectrum - spectrum[voiced].mean(), 10 * np.log10(noise / noise.max()), ratio, np.log(np.maximum(slopes, 1))
        )


def frequencies(rate: int) -> Floats:
    return (np.arange(_BANDS) + 0.6) * rate / 2 / _BANDS


@dataclass(frozen=True, eq=False)
class Matcher:
    targets: Sequence[Profile]
    gains: Floats  # (targets, bands)
    rooms: Floats  # (targets, rooms) posteriors
    rate: int

    @classmethod
    def of(
        cls, sources: Sequence[Profile], targets: Sequence[Profile], probes: Sequence[Floats], rate: int
    ) -> "Matcher":
        ours, theirs = (np.array([own.spectrum for own in side], dtype=float) for side in (sources, targets))
        usual = shrink(np.cov(ours.T) + np.eye(_BANDS), 0.05)
        ratios, basis = diagonalise(np.cov(theirs.T), usual)
        kept = np.sqrt(np.maximum(1 - 1 / np.maximum(ratios, 1), 0.25))  # the rest of a spectrum is its speaker's
        gains = (
            theirs.mean(axis=0) - ours.mean(axis=0) + (theirs - theirs.mean(axis=0)) @ basis * kept @ (usual @ basis).T
        )
        return cls(targets, gains, _room_posteriors(targets, probes, rate), rate)

    def draw(self, rng: np.random.Generator) -> Channel:
        index = int(rng.integers(len(self.targets)))
        target, (decay, direct_db) = self.targets[index], _ROOMS[rng.choice(len(_ROOMS), p=self.rooms[index])]
        return Channel(
            seed=int(rng.integers(2**63)),
            decay=round(decay * rng.uniform(0.8, 1.25), 2),
            direct_db=round(direct_db + rng.uniform(-2, 2), 1),
            hertz=tuple(frequencies(self.rate).round().tolist()),
            gains=tuple(self.gains[index].clip(-60, 10).round(1).tolist()),
            noise_db=round(target.noise_db + 1, 1) if target.noise_db < _QUIET else None,
            noise_gains=tuple(target.noise.astype(float).round(1).tolist()),
            codec=str(rng.choice(_CODECS)) if self.gains[index, 0] < -_TELEPHONE_DROP else "",
        )

    def __str__(self) -> str:
        noise = np.quantile([own.noise_db for own in self.targets], [0.1, 0.9])
        return (
            f"channels like the adaptation audio's: {np.mean(self.gains[:, 0] < -_TELEPHONE_DROP):.0%} telephone, "
            f"{self.rooms[:, 2:].sum(axis=1).mean():.0%} reverberant, "
            f"noise {noise[0]:.0f} to {noise[1]:.0f} dB below the speech"
        )


def _room_posteriors(targets: Sequence[Profile], probes: Sequence[Floats], rate: int) -> Floats:
    def tried(case: tuple[float, tuple[float, float]]) -> tuple[Floats, Floats]:
        noise_db, room = case
        found = (
            Profile.of(Channel(seed, *room, noise_db=noise_db)(wave, rate), rate) for seed, wave in enumerate(probes)
        )
        slopes = np.array([own.slopes for own in found if own])
        return slopes.mean(axis=0), np.sqrt(slopes.var(axis=0) + 0.1**2)

    means, deviations = (
        np.reshape(own, (len(_NOISES), len(_ROOMS), 2))
        for own in zip(*each(tried, list(product(_NOISES, _ROOMS))), strict=True)
    )
    nearest = np.abs(np.array([own.noise_db for own in targets])[:, None] - _NOISES).argmin(axis=1)
    distances = (np.array([own.slopes for own in targets])[:, None] - means[nearest]) / deviations[nearest]
    likelihoods = np.prod((1 + distances**2 / 4) ** -2.5 / deviations[nearest], axis=2)  # Student's t
    weights = np.full(len(_ROOMS), 1 / len(_ROOMS))
    for _ in range(30):  # EM for the share of each room
        posteriors = likelihoods * weights / (likelihoods @ weights)[:, None]
        weights = posteriors.mean(axis=0)
    return np.asarray(posteriors)
