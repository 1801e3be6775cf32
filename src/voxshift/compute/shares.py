"""How a block of frames is shared among classes: posteriors (T, C), of which each frame has only a few that matter.

A GPU, or a small job, is quickest with the whole matrix and its products. A large job on the CPU lists the entries.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from voxshift.compute.arrays import Array, Floats, Integers, largest, largest_places, namespace, put, runs

_REACH = 12.0  # a posterior under exp(-12) of its frame's largest is dropped; together they are about 2 in 100,000
_LARGE_JOB = 1 << 21  # frames times classes
_LANES = 64


@dataclass(frozen=True, eq=False)
class Dense:
    matrix: Array

    def add_to(self, sums: Array, terms: Array, owners: Integers) -> None:
        """Add share * terms (T, W) to the sums (N, C, W) of each frame's owner."""
        for own in runs(owners):
            sums[int(owners[own.start])] += self.matrix[own].T @ terms[own]

    def above(self, least: float) -> tuple[Array, Array, Array]:
        """The frames, classes and shares of the entries over `least`, in the order of the classes."""
        classes, frames = namespace(self.matrix).nonzero(least < self.matrix.T)
        return frames, classes, self.matrix[frames, classes]

    @property
    def classes(self) -> int:
        return int(self.matrix.shape[1])


@dataclass(frozen=True, eq=False)
class Sparse:
    starts: Integers  # (T + 1,) of each frame's entries
    columns: Integers
    values: Floats
    classes: int

    def add_to(self, sums: Array, terms: Array, owners: Integers) -> None:
        from voxshift.compute import loops

        assert sums.shape[1:] == (self.classes, terms.shape[1]) and len(terms) == len(owners) == len(self.starts) - 1
        loops.add_rows(self.starts, self.columns, self.values, np.ascontiguousarray(terms), owners, sums)

    def above(self, least: float) -> tuple[Array, Array, Array]:
        entries = np.flatnonzero(self.values > least)
        entries = entries[np.argsort(self.columns[entries], kind="stable")]
        return self._frames()[entries], self.columns[entries], self.values[entries]

    @property
    def matrix(self) -> Floats:
        matrix = np.zeros((len(self.starts) - 1, self.classes), np.float32)
        np.add.at(matrix, (self._frames(), self.columns), self.values)
        return matrix

    def _frames(self) -> Integers:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts).astype(np.int64))


Shares: TypeAlias = Dense | Sparse


def _listed(block: Array, classes: int, job: int) -> bool:
    return namespace(block) is np and job * classes >= _LARGE_JOB


def softmax(logs: Array, job: int = 0) -> tuple[Shares, Array]:
    """Shares in proportion to exp(logs) (T, C), and each frame's log-sum-exp. `job` is the frames of all blocks."""
    xp = namespace(logs)
    peaks = xp.max(logs, axis=1)
    if _listed(logs, logs.shape[1], job) and np.isfinite(peaks).all():
        from voxshift.compute import loops

        starts, columns, values = loops.at_least(logs, peaks - _REACH)
        edges = starts.astype(np.int64)
        values = np.exp(values - np.repeat(peaks, sizes := np.diff(edges)))
        sums = np.add.reduceat(values, edges[:-1])
        return Sparse(starts, columns, values / np.repeat(sums, sizes), logs.shape[1]), peaks + np.log(sums)
    ratios = logs - peaks[:, None]
    ratios = xp.exp(xp.where(ratios >= -_REACH, ratios, -xp.inf))
    sums = xp.sum(ratios, axis=1)
    ratios /= sums[:, None]
    return Dense(ratios), peaks + xp.log(sums)


def among(chosen: Array, values: Array, classes: int, job: int) -> Shares:
    """From each frame's chosen classes and their shares (T, K). Those of a class that is chosen twice add up."""
    xp, (count, width) = namespace(values), values.shape
    if xp is not np:
        return Dense(put(np.zeros(1, np.float32)).repeat(count, classes).scatter_add_(1, chosen.long(), values))
    assert 0 <= chosen.min() <= chosen.max() < classes
    starts = np.arange(count + 1, dtype=np.uint64) * np.uint64(width)
    listed = Sparse(starts, chosen.astype(np.uint16).ravel(), values.astype(np.float32).ravel(), classes)
    return listed if _listed(values, classes, job) else Dense(listed.matrix)


def likeliest(logs: Array, count: int, job: int) -> Array:
    """The columns of the `count` largest of each row, in no particular order.

    The count-th largest of the maxima of some groups of columns is a floor that few more than `count` values reach.
    """
    (frames, classes), lanes = logs.shape, _LANES * -(-3 * count // _LANES)
    if not _listed(logs, classes, job) or classes < 2 * lanes:
        return largest_places(logs, count)
    from voxshift.compute import loops

    maxima = logs[:, : classes - classes % lanes].reshape(frames, -1, lanes).max(axis=1)
    kept = np.zeros((frames, count), np.int64)
    loops.keep_largest(*loops.at_least(logs, largest(maxima, count)[:, 0].copy()), kept)
    return kept
