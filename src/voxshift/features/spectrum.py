"""Log mel filterbanks and MFCC, by Kaldi's definitions.

The window and the zero-padded DFT are linear in a frame, so they fold into matrices that hold only the bins under the
mel filters. The window is symmetric, so the cosine part needs only the sum of a frame's two halves, mirrored, and the
sine part their difference. At speech frame sizes, those two products are faster than a window and an FFT.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from voxshift.compute.arrays import Array, Floats, Integers, blocks, for_device, namespace, put, rows_of, transposed
from voxshift.errors import VoxshiftError
from voxshift.features.settings import FeatureSettings

_FULL_SCALE = 32768  # Kaldi's energies and VAD threshold assume 16-bit sample values
_FLOOR = np.array([np.finfo(np.float32).eps])
_BLOCK = 2200


def static_features(waves: Sequence[Floats], settings: FeatureSettings) -> tuple[Array, Array, Integers]:
    """The coefficients (T, K) and log energies (T,) of all waves' frames, and each wave's frame count."""
    samples, places, lengths = _end_to_end(waves, settings)
    hops, (*spectral, cosines), span = put(samples), map(put, _matrices(settings)), -(-settings.frame // settings.hop)
    xp, parts = namespace(hops), blocks(len(hops) - span + 1, for_device(_BLOCK))
    powers = xp.concat([_powers(hops[own.start : own.stop + span - 1], settings, *spectral) for own in parts], axis=1)
    powers *= _FULL_SCALE**2
    logs, rows = xp.log(xp.maximum(powers, put(_FLOOR))), put(places)
    values = logs[1:].T if settings.kind == "fbank" else logs[1:].T @ cosines
    if settings.kind == "mfcc" and settings.energy:
        values[:, 0] = logs[0]
    return rows_of(values, rows), rows_of(logs[0], rows), lengths


def _end_to_end(waves: Sequence[Floats], settings: FeatureSettings) -> tuple[Floats, Integers, Integers]:
    """One signal, with a row for each hop, so that short recordings share the same large products.

    Also returns which of its frames lie within a wave, and how many each wave has.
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
    places = np.repeat(firsts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
    return samples.reshape(-1, hop), places, lengths


def _powers(hops: Array, settings: FeatureSettings, even_part: Array, odd_part: Array, filters: Array) -> Array:
    """Each frame's energy, then its power in each mel band: (1 + bands, T).

    Time runs along the rows here, since operations on long rows are several times quicker.
    """
    xp, size, half, kept = namespace(hops), settings.frame, even_part.shape[1], 1 - settings.preemphasis
    phases, starts = transposed(hops), range(0, size, settings.hop)
    count = len(hops) - len(starts) + 1
    pieces = [(slice(size - start), slice(shift, shift + count)) for shift, start in enumerate(starts)]  # of a frame
    sums = sum(xp.ones_like(phases[own][:, 0]) @ phases[own] for own in pieces)
    energy: Array = sum(xp.einsum("nt,nt->t", phases[own], phases[own]) for own in pieces) - sums * (sums / size)

    first, before = kept * phases[0, :count], settings.preemphasis * phases
    phases[1:] -= before[:-1]
    phases[0, 1:] -= before[-1, :-1]
    frames = xp.concat([phases[own] for own in pieces])
    frames[0] = first  # a frame's first sample is its own predecessor
    tail = xp.flip(frames[-half:], axis=0)
    even, odd = frames[:half] + tail, frames[:half] - tail
    even -= (2 * kept / size) * sums  # what pre-emphasis leaves of the frame's mean
    power, other = even_part @ even, odd_part @ odd
    power *= power
    other *= other
    power += other
    return xp.concat([energy[None], filters @ power])


@cache
def _matrices(settings: FeatureSettings) -> tuple[Floats, ...]:
    """The two halves of the DFT (bins, frame / 2), mel filters (bands, bins), and the liftered DCT (bands, cepstra)."""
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
    parts = (window * np.cos(angles)).T, (window * np.sin(angles)).T, filters[used].T, cosines
    return tuple(np.ascontiguousarray(own, np.float32) for own in parts)


def _mel_filters(settings: FeatureSettings, size: int) -> Floats:
    bins = np.log1p(np.arange(size // 2) * settings.rate / size / 700)[:, None]
    edges = np.linspace(np.log1p(settings.low_hz / 700), np.log1p(settings.top_hz / 700), settings.bands + 2)
    filters: Floats = np.maximum(0, 1 - np.abs(bins - edges[1:-1]) / (edges[1] - edges[0]))
    if not filters.any(axis=0).all():
        raise VoxshiftError(f"{settings.bands} mel bands are too many for {settings.frame_ms:g} ms frames")
    return filters
