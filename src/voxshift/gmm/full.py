"""The full-covariance Gaussian mixture, and Gaussians whose posteriors come from elsewhere."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from voxshift.compute.arrays import Array, Floats, blocks, exponentiate_columns, get, namespace, per_device, put
from voxshift.compute.em import Sums, add
from voxshift.data import Features
from voxshift.errors import VoxshiftError
from voxshift.gmm.aligner import Aligned, Aligner, Posteriors
from voxshift.gmm.diagonal import DiagonalGmm

_BLOCK = 8192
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
        return put(maps.astype(np.float32)), put(peaks.astype(np.float32))

    def centred(self, counts: Array, sums: Array) -> Array:
        xp = namespace(sums)
        by_class = xp.permute_dims(xp.concat([counts[:, :, None], sums], axis=2), (1, 0, 2))
        return xp.permute_dims(by_class @ self._whiteners()[0], (1, 0, 2))

    def aligned(self, features: Features) -> Iterator[Aligned]:
        frames, (maps, peaks) = put(features.frames), self._whiteners()
        xp, count = namespace(frames), min(self.preselect, len(self.weights))
        for rows in blocks(len(features.frames), _BLOCK):
            terms = with_ones(frames[rows])
            chosen = xp.concat([self.diagonal.best(terms[own, 1:], count) for own in blocks(len(terms), 512)]).T
            order = np.argsort(get(chosen).ravel().astype(np.int16), kind="stable")
            gaussians, times = xp.reshape(chosen, (-1,))[put(order)], put(order % len(terms))
            distances = xp.empty(len(order), dtype=xp.float32, device=frames.device)
            for gaussian, own in _spans(gaussians, len(self.weights)):
                offsets = xp.take(terms, times[own], axis=0) @ maps[gaussian]
                distances[own] = xp.vecdot(offsets, offsets)
            shares = xp.empty_like(distances)
            shares[put(order)] = peaks[gaussians] - distances / 2
            shares = xp.reshape(shares, chosen.shape)
            sums, log_likelihoods = exponentiate_columns(shares)
            if self.least_posterior:
                if self.prunes_twice:
                    shares *= shares > self.least_posterior
                    sums = xp.sum(shares, axis=0)
                shares *= (shares >= self.least_posterior * sums) | (shares == 1)
                sums = xp.sum(shares, axis=0)
            yield Aligned(rows, dense(chosen, shares / sums, len(self.weights)), terms, log_likelihoods)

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
        weights = dense(put(features.classes[rows].astype(np.int64)).T, put(features.shares[rows]).T, classes)
        yield Aligned(rows, weights, with_ones(put(features.frames[rows])), None)


def second_moments(block: Aligned) -> FullSums:
    """`block.terms` is [1, x], and its weights are posteriors."""
    xp, size = namespace(block.weights), block.terms.shape[1]
    gaussians, times = xp.nonzero(block.weights > _LEAST_POSTERIOR)
    roots = xp.sqrt(block.weights[gaussians, times])[:, None]
    moments = put(np.zeros((block.weights.shape[0], size, size), np.float32))
    for gaussian, own in _spans(gaussians, block.weights.shape[0]):
        rows = xp.take(block.terms, times[own], axis=0) * roots[own]
        moments[gaussian] = rows.T @ rows
    fit = 0.0 if block.log_likelihoods is None else float(block.log_likelihoods.sum())
    return FullSums(fit, len(block.terms), get(moments))


def with_ones(frames: Array) -> Array:
    return namespace(frames).concat([namespace(frames).ones_like(frames[:, :1]), frames], axis=1)


def dense(classes: Array, shares: Array, count: int) -> Array:
    """Posteriors (count, T) from each frame's classes and their shares (K, T). The last of repeated classes holds."""
    xp = namespace(shares)
    weights = xp.zeros((classes.shape[1], count), dtype=xp.float32, device=shares.device)
    weights[xp.arange(classes.shape[1], device=shares.device), classes] = shares
    return weights.T


def _spans(ordered: Array, count: int) -> Iterator[tuple[int, slice]]:
    """Each value that occurs in a sorted array, with where it stands."""
    edges = np.searchsorted(get(ordered), np.arange(count + 1)).tolist()
    return ((value, slice(start, stop)) for value, (start, stop) in enumerate(pairwise(edges)) if stop > start)
