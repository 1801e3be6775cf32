"""Operations along time on the frames of several recordings. None of them looks across a recording's ends."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from voxshift.compute.arrays import Array, Floats, Integers, blocks, namespace, put, rows_of, windows

_VARIANCE_FLOOR = 1e-10
_RUN = 16
_WARP_BLOCK = 8192


@dataclass(frozen=True)
class Timeline:
    """For each frame of a batch: the recording that owns it, and that recording's first and last-plus-one frame."""

    lengths: Integers
    owner: Integers
    first: Integers
    end: Integers

    @classmethod
    def of(cls, lengths: Integers) -> "Timeline":
        owner, ends = np.repeat(np.arange(len(lengths)), lengths), np.cumsum(lengths)
        return cls(lengths, owner, (ends - lengths)[owner], ends[owner])

    def spaced(self, gap: int) -> tuple[Integers, Integers]:
        """With `gap` slots on both sides of each recording: each slot's nearest frame, and each frame's slot."""
        frames = np.arange(len(self.owner))
        copies = 1 + gap * (frames == self.first) + gap * (frames == self.end - 1)
        return np.repeat(frames, copies), frames + gap * (2 * np.cumsum(frames == self.first) - 1)


def with_deltas(statics: Array, timeline: Timeline, order: int, window: int) -> Array:
    """Append regression slopes over +-window frames, and slopes of slopes. End frames repeat, as in Kaldi."""
    xp, reach, width = namespace(statics), order * window, statics.shape[1]
    nearest, slots = timeline.spaced(reach)
    spaced = xp.reshape(rows_of(statics, put(np.append(nearest, [0] * _RUN))), (-1,))
    runs = xp.reshape(windows(spaced, (_RUN + 2 * reach) * width, _RUN * width), (-1, _RUN + 2 * reach, width))
    return rows_of(xp.reshape(put(_slopes(order, window)) @ runs, (-1, (1 + order) * width)), put(slots - reach))


@cache
def _slopes(order: int, window: int) -> Floats:
    """The matrix from a run of frames, with its context, to each of them followed by its slopes."""
    steps, kernels = np.arange(-window, window + 1), [np.ones(1)]
    for _ in range(order):
        kernels.append(np.convolve(kernels[-1], steps / (steps @ steps)))
    margins = [order * window - len(kernel) // 2 for kernel in kernels]
    rows = [
        np.pad(kernel, (margin + frame, margin + _RUN - 1 - frame))
        for frame in range(_RUN)
        for kernel, margin in zip(kernels, margins, strict=True)
    ]
    return np.array(rows, np.float32)


def sliding_normalise(frames: Array, timeline: Timeline, chosen: Integers, width: int, *, variance: bool) -> Array:
    """The chosen frames, less the mean of a centred window, which shifts inward at a recording's ends (Kaldi's)."""
    xp = namespace(frames)
    first, end = timeline.first[chosen], timeline.end[chosen]
    start = np.maximum(np.minimum(chosen - width // 2, end - width), first)
    stop = np.minimum(start + width, end)
    changes = np.diff(start, prepend=-1) != 0  # short recordings and the ends of long ones share a window
    window, start, stop = put(np.cumsum(changes) - 1), start[changes], stop[changes]

    def window_means(values: Array) -> Array:
        sums = _window_sums(values, start, stop)
        sums /= xp.astype(put((stop - start)[:, None]), values.dtype)
        return sums

    def spread(values: Array) -> Array:
        return xp.take(xp.astype(values, xp.float32, copy=False), window, axis=0)

    exact = xp.astype(frames, xp.float64) if variance else frames
    means = window_means(exact)
    result = xp.take(frames, put(chosen), axis=0)
    result -= spread(means)
    if variance:
        variances = window_means(exact**2) - means**2
        result *= spread(xp.clip(variances, _VARIANCE_FLOOR, None) ** -0.5)
    return result


def _window_sums(values: Array, start: Integers, stop: Integers) -> Array:
    """The sums of the rows from each start to each stop, in the values' precision.

    A cumulative sum down the columns goes a value at a time, and needs float64. So it runs only over the totals of
    short runs of rows, and a product with a triangle of ones gives the sums within each run.
    """
    xp, (count, width) = namespace(values), values.shape
    runs = xp.concat([values, xp.zeros((_RUN - count % _RUN, width), dtype=values.dtype, device=values.device)])
    runs = xp.reshape(runs, (-1, _RUN, width))
    within = xp.astype(put(np.tri(_RUN, k=-1)), values.dtype) @ runs
    before = xp.cumulative_sum(within[:, -1] + runs[:, -1], axis=0, dtype=xp.float64, include_initial=True)
    within, first, last = xp.reshape(within, (-1, width)), start // _RUN, stop // _RUN
    changes = np.diff(first + last, prepend=-1) != 0
    whole = xp.take(before, put(last[changes]), axis=0) - xp.take(before, put(first[changes]), axis=0)
    sums = xp.take(xp.astype(whole, values.dtype), put(np.cumsum(changes) - 1), axis=0)
    sums += xp.take(within, put(stop), axis=0)
    sums -= xp.take(within, put(start), axis=0)
    return sums


def warp(frames: Array, timeline: Timeline, width: int) -> Array:
    """Feature warping (Pelecanos and Sridharan, 2001): each value becomes the normal quantile of its rank.

    The rank is among the frames within width // 2 on either side, of which there are fewer at a recording's ends.
    """
    from scipy.special import ndtri

    xp, reach = namespace(frames), min(width // 2, int(timeline.lengths.max()))
    time = np.arange(len(timeline.owner))
    sizes = np.minimum(time + reach + 1, timeline.end) - np.maximum(time - reach, timeline.first)
    slots = time + reach * (timeline.owner + 1)
    padded = put(np.full((slots[-1] + reach + 1, frames.shape[1]), np.inf, np.float32))
    padded[put(slots)] = frames
    ranks = put(np.zeros(padded.shape, np.int32))
    for rows in blocks(padded.shape[0] - 2 * reach, _WARP_BLOCK):
        centre = padded[rows.start + reach : rows.stop + reach]
        for shifts in blocks(2 * reach + 1, 127):  # counting in bytes is several times faster
            below = xp.zeros_like(centre, dtype=xp.int8)
            for shift in range(shifts.start, shifts.stop):
                below += padded[rows.start + shift : rows.stop + shift] < centre
            ranks[rows.start + reach : rows.stop + reach] += below

    distinct, which = np.unique(sizes, return_inverse=True)
    quantiles = np.concatenate([ndtri((np.arange(size) + 0.5) / size) for size in distinct]).astype(np.float32)
    return put(quantiles)[xp.take(ranks, put(slots), axis=0) + put((np.cumsum(distinct) - distinct)[which, None])]
