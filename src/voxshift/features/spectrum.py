"""Log mel filterbanks and MFCC, by Kaldi's definitions.

Pre-emphasis, the window and the zero-padded DFT are all linear in a frame, so they fold into one matrix that holds
only the bins under the mel filters. At speech frame sizes, that one product is faster than the passes and the FFT
that it replaces.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from voxshift.compute.arrays import Array, Floats, Integers, blocks, namespace, put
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
    grid = put(samples.reshape(-1, hop))
    xp = namespace(grid)

    transform, filters, cosines = (put(matrix) for matrix in _matrices(settings))
    bins, widths = filters.shape[0], np.diff(np.minimum(np.arange(span + 1) * hop, settings.frame))
    average = put(np.full((settings.frame, 1), 1 / settings.frame, np.float32))
    bands, energies = [], []
    for rows in blocks(int(hops.sum()) + 1, _BLOCK):
        frames = xp.concat([grid[rows.start + k : rows.stop + k, :width] for k, width in enumerate(widths)], axis=1)
        frames -= frames @ average
        energies.append(xp.vecdot(frames, frames))
        power = frames @ transform
        power *= power
        bands.append(power[:, :bins] @ filters + power[:, bins:] @ filters)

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
def _matrices(settings: FeatureSettings) -> tuple[Floats, Floats, Floats]:
    """Frame to real and imaginary parts (frame, 2 bins), mel filters (bins, bands), liftered DCT (bands, cepstra)."""
    size = 1 << (settings.frame - 1).bit_length()
    filters = _mel_filters(settings, size)
    used = np.flatnonzero(filters.any(axis=1))

    time = np.arange(settings.frame)
    emphasis = np.eye(settings.frame)
    emphasis[np.maximum(time - 1, 0), time] -= settings.preemphasis
    windows = {
        "povey": np.hanning(settings.frame) ** 0.85,
        "hamming": np.hamming(settings.frame),
        "hann": np.hanning(settings.frame),
        "rectangular": np.ones(settings.frame),
    }
    angles = 2 * np.pi * np.outer(time, used) / size
    transform = (emphasis * windows[settings.window]) @ np.hstack([np.cos(angles), np.sin(angles)])

    order = np.arange(settings.cepstra)
    cosines = np.cos(np.pi / settings.bands * np.outer(np.arange(settings.bands) + 0.5, order))
    cosines *= np.sqrt(np.where(order, 2, 1) / settings.bands)
    if settings.lifter:
        cosines *= 1 + settings.lifter / 2 * np.sin(np.pi * order / settings.lifter)
    return transform.astype(np.float32), filters[used].astype(np.float32), cosines.astype(np.float32)


def _mel_filters(settings: FeatureSettings, size: int) -> Floats:
    bins = np.log1p(np.arange(size // 2) * settings.rate / size / 700)[:, None]
    edges = np.linspace(np.log1p(settings.low_hz / 700), np.log1p(settings.top_hz / 700), settings.bands + 2)
    filters: Floats = np.maximum(0, 1 - np.abs(bins - edges[1:-1]) / (edges[1] - edges[0]))
    if not filters.any(axis=0).all():
        raise VoxshiftError(f"{settings.bands} mel bands are too many for {settings.frame_ms:g} ms frames")
    return filters
