"""Factor analysis of Baum-Welch statistics (Kenny, Boulianne and Dumouchel, 2005).

In the UBM's whitened coordinates, a recording moves the mean of Gaussian c by T_c y, with y ~ N(0, I). Given counts
n_c and offsets f_c, the posterior of y has

    precision P = I + sum_c n_c T_c' T_c,    mean P^-1 b,    b = sum_c T_c' f_c,

and the recording's log-likelihood, relative to the UBM's, is (b' P^-1 b - log det P) / 2. All precisions of a batch
are one product of the counts with the packed triangles of the T_c' T_c.

The M-step solves T_c (sum n_c E[yy']) = sum f_c E[y]'. Minimum divergence then absorbs the mean of E[yy'] into T,
which restores the standard prior and speeds convergence. The UBM's means and variances stay as they are.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxshift.compute import batched
from voxshift.compute.arrays import Array, Floats, blocks, get, namespace, per_device, put, release
from voxshift.compute.em import Sums, total_of
from voxshift.compute.linalg import leading_axes
from voxshift.compute.parallel import each
from voxshift.compute.products import Product
from voxshift.data import Stats

_BATCH_VALUES = 1 << 21  # entries of the R x R matrices that are factorised together
_START_PASSES = 3
_START_RELEVANCE = 4.0


@dataclass
class FactorSums(Sums):
    recordings: float
    weighted: Product  # (C + 1, R(R+1)/2): the sums of n_c E[yy'], and last of E[yy'], packed
    cross: Product  # (C F, R) sum of f E[y]'


@dataclass(frozen=True, eq=False)
class FactorModel:
    loadings: Floats  # (C, F, R) float32

    @property
    def rank(self) -> int:
        return int(self.loadings.shape[2])

    def _batches(self, count: int) -> list[slice]:
        return blocks(count, max(_BATCH_VALUES // self.rank**2, 8))

    @per_device
    def _prepared(self) -> tuple[Array, Array]:
        """The loadings as (C F, R), and the packed T_c' T_c followed by the packed identity (C + 1, R(R+1)/2)."""
        loadings = put(self.loadings)
        grams = put(np.empty((len(self.loadings) + 1, self.rank * (self.rank + 1) // 2), np.float32))

        def fill(rows: slice) -> None:
            grams[rows] = batched.pack(put(self.loadings[rows].mT.copy()) @ loadings[rows])

        list(each(fill, self._batches(len(self.loadings))))
        grams[-1:] = batched.pack(put(np.eye(self.rank, dtype=np.float32)[None]))
        return namespace(loadings).reshape(loadings, (-1, self.rank)), grams

    def _natural(self, stats: Stats) -> tuple[Array, Array, Array, Array]:
        """On the device: counts with a column of ones, offsets (N, C F), packed precisions, and b."""
        loadings, grams = self._prepared()
        counts = put(np.column_stack([stats.counts, np.ones(len(stats), np.float32)]))
        offsets = put(stats.supervectors)
        return counts, offsets, counts @ grams, offsets @ loadings

    def factors(self, stats: Stats) -> Floats:
        """The posterior means (N, R)."""
        _, _, precisions, linear = self._natural(stats)
        return get(batched.solve(precisions, linear[:, None])[:, 0])

    def shifts(self, factors: Floats) -> Floats:
        """T y: (N, C, F)."""
        return get(put(factors) @ self._prepared()[0].T).reshape(len(factors), *self.loadings.shape[:2])

    def statistics(self, stats: Stats) -> FactorSums:
        counts, offsets, packed, linear = self._natural(stats)
        means, logdet = batched.gaussian_moments(packed, linear)
        log_likelihood = (float((means * linear).sum()) - logdet) / 2
        weighted, cross = Product(counts, packed), Product(offsets, means)
        return FactorSums(log_likelihood, float(stats.counts.sum()), len(stats), weighted, cross)

    def update(self, total: FactorSums) -> "FactorModel":
        release(self)
        weighted, cross = total.weighted.value, total.cross.value.reshape(self.loadings.shape)
        spread, loadings = weighted[-1:] / np.float32(total.recordings), np.empty_like(cross)
        restore = put(np.linalg.cholesky(batched.unpack(spread, self.rank)[0]))

        def solve(rows: slice) -> None:
            moments = weighted[rows] + 1e-3 * spread  # the second term keeps a Gaussian that saw no frames solvable
            loadings[rows] = get(batched.solve(put(moments), put(cross[rows])) @ restore)

        list(each(solve, self._batches(len(cross))))
        return FactorModel(loadings)


@dataclass
class _Projection(Sums):
    image: Product


def principal_start(shards: Sequence[Stats], rank: int, rng: np.random.Generator) -> FactorModel:
    """Loadings along the principal axes of the recordings' supervectors, found by subspace iteration.

    A pass costs a fraction of an EM iteration, and EM from here needs about half as many as from a random start.
    Supervectors are f_c / sqrt(n_c + r): their noise is then about equal in every coordinate.
    """
    _, gaussians, dimension = shards[0].offsets.shape
    counts = sum(each(lambda stats: np.append(stats.counts.sum(axis=0, dtype=float), len(stats)), shards), np.zeros(1))
    recordings, usual = float(counts[-1]), (counts[:-1] / counts[-1]).astype(np.float32)

    def times_covariance(basis: Floats) -> Floats:
        on_device = put(basis)

        def project(stats: Stats) -> _Projection:
            scales = put((stats.counts + _START_RELEVANCE) ** -0.5)
            vectors = namespace(scales).reshape(put(stats.offsets) * scales[:, :, None], (len(stats), -1))
            return _Projection(0, len(stats), Product(vectors, vectors @ on_device))

        return total_of(project, shards).image.value / recordings

    variances, axes = leading_axes(times_covariance, gaussians * dimension, rank, _START_PASSES, rng)
    loadings = (axes * np.sqrt(variances, dtype=np.float32)).reshape(gaussians, dimension, rank)
    return FactorModel(loadings / np.sqrt(usual + _START_RELEVANCE)[:, None, None])
