"""The full-covariance Gaussian mixture, and Gaussians whose posteriors come from elsewhere."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from voxshift.compute.arrays import Array, Floats, blocks, for_device, get, namespace, per_device, put, rows_of
from voxshift.compute.em import Sums, add
from voxshift.compute.shares import among, softmax
from voxshift.data import Features
from voxshift.errors import VoxshiftError
from voxshift.gmm.aligner import Aligned, Aligner, Posteriors
from voxshift.gmm.diagonal import DiagonalGmm

_BLOCK = 8192
_TILE, _TILES = 32, 48  # frames in a tile, and tiles that fit the cache
_LEAST_POSTERIOR = 0.01  # that counts toward a covariance
_VARIANCE_FLOOR = 1e-3


@dataclass
class FullSums(Sums):
    moments: Floats  # (C, 1 + F, 1 + F): sums of posterior * [1, x][1, x]'


@dataclass(frozen=True, eq=False)
class FullGmm(Aligner):
    """Only the Gaussians that rank highest under the diagonals of the covariances are evaluated in full."""

    weights: Floats  # (C,)
    means: Floats  # (C, F)
    covariances: Floats  # (C, F, F)
    preselect: int = 20
    least_posterior: float = 0.0  # smaller ones are dropped and the rest rescaled, as Kaldi's --min-post does
    prunes_twice: bool = False  # first relative to the best, as its program for diagonal mixtures does

    @classmethod
    def of_diagonal(cls, model: DiagonalGmm, preselect: int = 20) -> "FullGmm":
        return cls(model.weights, model.means, model.variances[:, :, None] * np.eye(model.shape[1]), preselect)

    @classmethod
    def of_sums(cls, total: FullSums, preselect: int = 20) -> "FullGmm":
        """The weighted moments. A covariance is drawn toward the diagonal of the average one as if by F frames."""
        counts, size = total.moments[:, 0, 0], total.moments.shape[1] - 1
        whole = total.moments.sum(axis=0) / counts.sum()
        means = (total.moments[:, 0, 1:] + 1e-3 * whole[0, 1:]) / (counts[:, None] + 1e-3)
        scatters = total.moments[:, 1:, 1:] - counts[:, None, None] * means[:, :, None] * means[:, None]
        usual = np.diag(np.maximum(np.diag(scatters.sum(axis=0)) / counts.sum(), 1e-8))
        covariances = (scatters + size * usual) / (counts[:, None, None] + size) + _VARIANCE_FLOOR * usual
        return cls((counts + 1) / (counts + 1).sum(), means, covariances, preselect)

    @property
    def shape(self) -> tuple[int, int]:
        return self.means.shape[0], self.means.shape[1]

    @cached_property
    def diagonal(self) -> DiagonalGmm:
        return DiagonalGmm(self.weights, self.means, np.einsum("cff->cf", self.covariances))

    @per_device
    def _whiteners(self) -> tuple[Array, Array]:
        """Maps (C, 1 + F, F) from [1, x] to whitened offsets, and each Gaussian's log-density at its mean."""
        whiteners = np.linalg.inv(np.linalg.cholesky(self.covariances)).mT
        peaks = np.log(self.weights) + np.log(np.einsum("cff->cf", whiteners) / np.sqrt(2 * np.pi)).sum(axis=1)
        maps = np.concatenate([-self.means[:, None] @ whiteners, whiteners], axis=1)
        return put(np.ascontiguousarray(maps, np.float32)), put(peaks.astype(np.float32))

    def centred(self, counts: Array, sums: Array) -> Array:
        xp = namespace(sums)
        by_class = xp.permute_dims(xp.concat([counts[:, :, None], sums], axis=2), (1, 0, 2))
        return xp.permute_dims(by_class @ self._whiteners()[0], (1, 0, 2))

    def aligned(self, features: Features) -> Iterator[Aligned]:
        frames, classes = put(features.frames), len(self.weights)
        xp = namespace(frames)
        for rows in blocks(len(frames), for_device(_BLOCK)):
            terms = with_ones(frames[rows])
            chosen = self.diagonal.best(frames[rows], min(self.preselect, classes), len(frames))
            posteriors, log_likelihoods = softmax(self._log_densities(terms, chosen))
            shares = posteriors.matrix
            if self.least_posterior:
                best = xp.max(shares, axis=1, keepdims=True)
                if self.prunes_twice:
                    shares *= shares > self.least_posterior * best
                shares *= (shares >= self.least_posterior * xp.sum(shares, axis=1, keepdims=True)) | (shares == best)
                shares /= xp.sum(shares, axis=1, keepdims=True)
            yield Aligned(rows, among(chosen, shares, classes, len(frames)), terms, log_likelihoods)

    def _log_densities(self, terms: Array, chosen: Array) -> Array:
        """Of each frame under its chosen Gaussians (T, K).

        Each Gaussian's frames are gathered into tiles of one size, so that all are whitened by a batched product.
        """
        xp, (maps, peaks) = namespace(terms), self._whiteners()
        wanted = get(chosen).astype(np.int16).ravel()
        order, sizes = np.argsort(wanted, kind="stable"), np.bincount(wanted, minlength=len(maps))
        tiles, slots = -(-sizes // _TILE), np.empty_like(order)
        slots[order] = np.arange(len(order)) + np.repeat(np.cumsum(-sizes % _TILE) - -sizes % _TILE, sizes)
        times = np.zeros((tiles.sum(), _TILE), np.int64)
        times.ravel()[slots] = np.repeat(np.arange(len(chosen)), chosen.shape[1])
        gathered, gaussians, distances = put(times), put(np.repeat(np.arange(len(maps)), tiles)), []
        for some in blocks(len(times), for_device(_TILES)):
            offsets = rows_of(terms, gathered[some]) @ rows_of(maps, gaussians[some])
            distances.append(xp.reshape(xp.vecdot(offsets, offsets), (-1,)))
        return rows_of(peaks, chosen) - xp.reshape(rows_of(xp.concat(distances), put(slots)), chosen.shape) / 2

    def statistics(self, frames: Floats) -> FullSums:
        return add(map(second_moments, self.aligned(Features(frames, np.array([len(frames)])))))

    def update(self, total: FullSums) -> "FullGmm":
        return FullGmm.of_sums(total, self.preselect)


@dataclass(frozen=True, eq=False)
class Borrowed(Aligner):
    """Posteriors from a network or another mixture, or else from the user's files, over Gaussians of its own."""

    source: Posteriors | None
    gaussians: FullGmm

    @property
    def shape(self) -> tuple[int, int]:
        return self.gaussians.shape

    def centred(self, counts: Array, sums: Array) -> Array:
        return self.gaussians.centred(counts, sums)

    def aligned(self, features: Features) -> Iterator[Aligned]:
        return self.source.aligned(features) if self.source else given_posteriors(features, self.shape[0])


def given_posteriors(features: Features, classes: int) -> Iterator[Aligned]:
    if features.classes is None or features.shares is None:
        raise VoxshiftError("this model needs frame posteriors: give the data a `posteriors` column")
    if features.classes.max(initial=0) >= classes:
        raise VoxshiftError(f"the posteriors have class {features.classes.max()}, but ubm.gaussians is {classes}")
    for rows in blocks(len(features.frames), _BLOCK):
        posteriors = among(put(features.classes[rows]), put(features.shares[rows]), classes, len(features.frames))
        yield Aligned(rows, posteriors, with_ones(put(features.frames[rows])), None)


def second_moments(block: Aligned) -> FullSums:
    """`block.terms` is [1, x]."""
    xp, size, classes = namespace(block.terms), block.terms.shape[1], block.posteriors.classes
    times, gaussians, shares = block.posteriors.above(_LEAST_POSTERIOR)
    weighted = rows_of(block.terms, times) * xp.sqrt(shares)[:, None]
    moments = put(np.zeros((classes, size, size), np.float32))
    for gaussian, own in _spans(gaussians, classes):
        moments[gaussian] = weighted[own].T @ weighted[own]
    fit = 0.0 if block.log_likelihoods is None else float(block.log_likelihoods.sum())
    return FullSums(fit, len(block.terms), get(moments))


def with_ones(frames: Array) -> Array:
    return namespace(frames).concat([namespace(frames).ones_like(frames[:, :1]), frames], axis=1)


def _spans(ordered: Array, count: int) -> Iterator[tuple[int, slice]]:
    """Each value that occurs in a sorted array, with where it stands."""
    edges = np.searchsorted(get(ordered), np.arange(count + 1)).tolist()
    return ((value, slice(start, stop)) for value, (start, stop) in enumerate(pairwise(edges)) if stop > start)
