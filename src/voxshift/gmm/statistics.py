"""Baum-Welch statistics of whole recordings."""

import numpy as np

from voxshift.compute.arrays import blocks, get, put
from voxshift.data import Features, Stats
from voxshift.gmm.diagonal import DiagonalGmm


def baum_welch(ubm: DiagonalGmm, features: Features) -> Stats:
    """Frames are aligned in blocks that ignore the recordings' ends, so short recordings cost no more a frame."""
    gaussians, dimension = ubm.means.shape
    frames, ends = put(features.frames), np.cumsum(features.lengths)
    starts = ends - features.lengths
    sums = put(np.zeros((len(features), gaussians, 1 + dimension), np.float32))
    for rows in blocks(len(features.frames), ubm.block):
        weights, terms, _ = ubm.align(frames[rows])
        for index in range(np.searchsorted(ends, rows.start, side="right"), np.searchsorted(starts, rows.stop)):
            own = slice(max(starts[index] - rows.start, 0), ends[index] - rows.start)
            sums[index] += weights[:, own] @ terms[own, : 1 + dimension]
    offsets = sums[:, :, :1] * put(-ubm.means.astype(np.float32))
    offsets += sums[:, :, 1:]
    offsets *= put((ubm.variances**-0.5).astype(np.float32))
    return Stats(get(sums[:, :, 0]).copy(), get(offsets))
