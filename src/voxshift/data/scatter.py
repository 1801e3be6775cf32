"""Means and scatter matrices: all that most of a back end needs to know about a set of vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from voxshift.compute.arrays import Floats, Integers, blocks, group_sums
from voxshift.compute.linalg import eigen
from voxshift.compute.parallel import each

_BLOCK = 4096


@dataclass(frozen=True, eq=False)
class Moments:
    count: float
    mean: Floats  # (D,)
    covariance: Floats  # (D, D), divided by the count

    @classmethod
    def of(cls, vectors: Floats) -> "Moments":
        mean = vectors.mean(axis=0, dtype=np.float64)
        scatter = sum(_outer(vectors[rows] - mean) for rows in blocks(len(vectors), _BLOCK))
        return cls(len(vectors), mean, np.divide(scatter, len(vectors)))

    @classmethod
    def join(cls, parts: Sequence["Moments"]) -> "Moments":
        counts = [part.count for part in parts]
        mean = np.average([part.mean for part in parts], axis=0, weights=counts)
        return cls(sum(counts), mean, np.average([part.around(mean) for part in parts], axis=0, weights=counts))

    def around(self, point: Floats) -> Floats:
        """The second moment about a point."""
        return self.covariance + np.outer(self.mean - point, self.mean - point)

    def mapped(self, matrix: Floats, offset: Floats) -> "Moments":
        """The moments of x @ matrix + offset."""
        return Moments(self.count, self.mean @ matrix + offset, matrix.T @ self.covariance @ matrix)


@dataclass(frozen=True, eq=False)
class SpeakerScatter:
    """The sufficient statistics of labelled vectors for any Gaussian model of speakers."""

    means: Floats  # (S, D)
    counts: Floats  # (S,) recordings behind each mean
    weights: Floats  # (S,) how many speakers each row stands for
    residual: Floats  # (D, D) sum of the outer products of vectors around their speaker's mean

    @classmethod
    def of(cls, vectors: Floats, speakers: Integers) -> "SpeakerScatter":
        """From the rows whose speaker code is not negative."""
        known = np.flatnonzero(speakers >= 0)
        known = known[np.argsort(speakers[known], kind="stable")]
        _, starts, owner, counts = np.unique(speakers[known], True, True, True)
        means = np.empty((len(counts), vectors.shape[1]))
        firsts = np.unique(np.searchsorted(starts, np.arange(0, len(known), _BLOCK), side="right") - 1)

        def of_speakers(span: tuple[int, int]) -> Floats:
            first, last = span
            rows = slice(starts[first], starts[last - 1] + counts[last - 1])
            block = vectors[known[rows]].astype(np.float64, copy=False)
            means[first:last] = group_sums(block, owner[rows] - first, last - first) / counts[first:last, None]
            block -= means[owner[rows]]
            return _outer(block)

        residual = sum(each(of_speakers, list(pairwise([*firsts, len(counts)]))), np.zeros((vectors.shape[1],) * 2))
        return cls(means, counts.astype(float), np.ones(len(counts)), residual)

    @classmethod
    def join(cls, parts: Sequence["SpeakerScatter"]) -> "SpeakerScatter":
        means, counts, weights = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("means", "counts", "weights")
        )
        return cls(means, counts, weights, np.sum([part.residual for part in parts], axis=0))

    @classmethod
    def balanced(cls, mean: Floats, between: Floats, within: Floats, speakers: float, count: float) -> "SpeakerScatter":
        """Speakers of `count` recordings each with these moments. Two points on each principal axis stand for them."""
        variances, axes = eigen(between)
        steps = (axes * np.sqrt(len(variances) * np.maximum(variances, 0))).T
        points, size = mean + np.concatenate([steps, -steps]), 2 * len(steps)
        return cls(points, np.full(size, count), np.full(size, speakers / size), within * speakers * (count - 1))

    @property
    def speakers(self) -> float:
        return float(self.weights.sum())

    @property
    def recordings(self) -> float:
        return float(self.weights @ self.counts)

    @property
    def freedom(self) -> float:
        """The degrees of freedom behind `within`."""
        return self.recordings - self.speakers

    @property
    def typical_count(self) -> float:
        """The harmonic mean of the counts: a speaker's mean carries within / typical_count of noise."""
        return self.speakers / float(self.weights @ (1 / self.counts))

    @property
    def mean(self) -> Floats:
        return self.weights @ self.means / self.speakers

    @property
    def within(self) -> Floats:
        return self.residual / self.freedom

    @property
    def between(self) -> Floats:
        """The covariance of the speakers' means, their noise included."""
        return _outer((self.means - self.mean) * np.sqrt(self.weights / self.speakers)[:, None])

    def weighted(self, weight: float) -> "SpeakerScatter":
        return replace(self, weights=weight * self.weights, residual=weight * self.residual)

    def mapped(self, matrix: Floats, offset: Floats) -> "SpeakerScatter":
        """The scatter of x @ matrix + offset."""
        return replace(self, means=self.means @ matrix + offset, residual=matrix.T @ self.residual @ matrix)

    def anonymous(self) -> "SpeakerScatter":
        """The same `mean`, `between`, `within` and `typical_count`, without any speaker's own mean."""
        return self.balanced(self.mean, self.between, self.within, self.speakers, self.typical_count)


def _outer(rows: Floats) -> Floats:
    return rows.T @ rows
