"""Log mel filterbanks and MFCC, by Kaldi's definitions.

The window and the zero-padded DFT are linear in a frame, so they fold into matrices that hold only the bins under the
mel filters. The window is symmetric, so the cosine part needs only the sum of a frame's two halves, mirrored, and the
sine part their difference. At speech frame sizes, those two products are faster than a window and an FFT.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from voxshift.compute.arrays import Array, Floats, Integers, blocks, namespace, put, windows
from voxshift.errors import VoxshiftError
from voxshift.features.settings import FeatureSettings

_FULL_SCALE = 32768  # Kaldi's energies and VAD threshold assume 16-bit sample values
_FLOOR = float(np.finfo(np.float32).eps)
_BLOCK = 1024


def static_features(waves: Sequence[Floats], settings: FeatureSettings) -> tuple[Array, Array, Integers]:
    """The coefficients (T, K) and log energies (T,) of all waves' frames, and each wave's frame count.

    The waves are laid end to end, each from a whole hop, so short recordings share the same large products.
    """
    hop, span = settings.hop, -(-settings.frame // settings.hop)
    lengths = np.array([settings.frames_in(len(wave)) for wave in waves], dtype=np.int64)
    hops = lengths + span - 1
    firsts = np.cumsum(hops) - hops
    samples = np.zeros((hops.sum() + span) * hop, np.float32)
    for wave, first, count in zip(waves, firsts.tolist(), hops.tolist(), strict=True):
        if not settings.snip_edges and len(wave):
            wave = np.pad(wave, (settings.frame // 2 - hop // 2, settings.frame), "symmetric")
        used = wave[: count * hop]
        samples[first * hop : first * hop + len(used)] = used
    samples *= _FULL_SCALE
    signal, kept = put(samples), 1 - settings.preemphasis
    xp, emphasised = namespace(signal), signal * 1
    emphasised[1:] -= settings.preemphasis * signal[:-1]
    plain, tilted = (windows(own, settings.frame, hop) for own in (signal, emphasised))

    even_part, odd_part, filters, cosines = (put(matrix) for matrix in _matrices(settings))
    half, bands, energies = even_part.shape[0], [], []
    scratch = xp.empty((2, _BLOCK, half), dtype=xp.float32, device=signal.device)
    for rows in blocks(int(hops.sum()) + 1, _BLOCK):
        frames, head = plain[rows], tilted[rows, :half]
        sums = xp.vecdot(frames, xp.ones_like(frames[:1]))
        energies.append(xp.vecdot(frames, frames) - sums * (sums / settings.frame))
        even, odd = scratch[0, : frames.shape[0]], scratch[1, : frames.shape[0]]
        even[...], odd[...] = xp.flip(tilted[rows, -half:], axis=1), head
        odd -= even
        even += head
        first = kept * frames[:, 0] - head[:, 0]  # a frame's first sample is its own predecessor
        even[:, 0] += first
        odd[:, 0] += first
        even -= (2 * kept / settings.frame) * sums[:, None]  # what pre-emphasis leaves of the frame's mean
        power, other = even @ even_part, odd @ odd_part
        power *= power
        other *= other
        power += other
        bands.append(power @ filters)

    whole = put(np.repeat(firsts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum()))
    log_bands, log_energy = (
        xp.log(xp.clip(xp.take(xp.concat(parts), whole, axis=0), _FLOOR, None)) for parts in (bands, energies)
    )
    if settings.kind == "fbank":
        return log_bands, log_energy, lengths
    cepstra = log_bands @ cosines
    if settings.energy:
        cepstra[:, 0] = log_energy
    return cepstra, log_energy, lengths


@cache
def _matrices(settings: FeatureSettings) -> tuple[Floats, ...]:
    """The two halves of the DFT (frame / 2, bins), mel filters (bins, bands), and the liftered DCT (bands, cepstra)."""
    size = 1 << (settings.frame - 1).bit_length()
    filters = _mel_filters(settings, size)
    used = np.flatnonzero(filters.any(axis=1))

    shapes = {
        "povey": np.hanning(settings.frame) ** 0.85,
        "hamming": np.hamming(settings.frame),
        "hann": np.hanning(settings.frame),
        "rectangular": np.ones(settings.frame),
    }
    from_centre = (settings.frame - 1) / 2 - np.arange(-(-settings.frame // 2))
    window = (
        shapes[settings.window][: len(from_centre), None] / (1 + (from_centre == 0))[:, None]
    )  # a middle is in both
    angles = 2 * np.pi * np.outer(from_centre, used) / size

    order = np.arange(settings.cepstra)
    cosines = np.cos(np.pi / settings.bands * np.outer(np.arange(settings.bands) + 0.5, order))
    cosines *= np.sqrt(np.where(order, 2, 1) / settings.bands)
    if settings.lifter:
        cosines *= 1 + settings.lifter / 2 * np.sin(np.pi * order / settings.lifter)
    return tuple(
        own.astype(np.float32) for own in (window * np.cos(angles), window * np.sin(angles), filters[used], cosines)
    )


def _mel_filters(settings: FeatureSettings, size: int) -> Floats:
    bins = np.log1p(np.arange(size // 2) * settings.rate / size / 700)[:, None]
    edges = np.linspace(np.log1p(settings.low_hz / 700), np.log1p(settings.top_hz / 700), settings.bands + 2)
    filters: Floats = np.maximum(0, 1 - np.abs(bins - edges[1:-1]) / (edges[1] - edges[0]))
    if not filters.any(axis=0).all():
        raise VoxshiftError(f"{settings.bands} mel bands are too many for {settings.frame_ms:g} ms frames")
    return filters
