"""Selection of typical adaptation speakers."""

from dataclasses import dataclass

import numpy as np

from voxshift.backend.pool import VectorPool
from voxshift.backend.state import ADAPT, State
from voxshift.backend.step import Phase, Step
from voxshift.compute.arrays import Floats
from voxshift.data.settings import Share


@dataclass(frozen=True)
class SelectSpeakers(Step):
    """Keeps the adaptation speakers whose vectors lie closest to the rest, by the test of Bai and Saranadasa (1996).

    Rahman and others (2017) give no threshold, but keep 72% of their speakers. A speaker's recordings are not the
    independent draws that the test assumes, which inflates every statistic, so speakers are ranked and no
    significance level is used. Rows without a speaker label are kept.
    """

    name = "select-speakers"
    phase = Phase.ANY

    data: tuple[str] = (ADAPT,)
    keep: Share = 0.72

    def fit(self, state: State) -> State:
        pool = VectorPool(state.pool(self.data).embeddings)
        count = len(pool.scatter.counts)
        if count < 3 or pool.moments.count < 4:
            return state
        kept = np.argsort(bai_saranadasa(pool))[: max(2, round(self.keep * count))]
        rows = (pool.speakers < 0) | np.isin(pool.speakers, kept)
        note = f"kept the {len(kept)} most typical of {count} adaptation speakers"
        return state.with_pool(self.data[0], state.inputs(self.data).take(rows)).noting(note)


def bai_saranadasa(pool: VectorPool) -> Floats:
    """The statistic Z of each speaker's vectors against all the others.

    With d the difference of the two means, k = n1 n2 / (n1 + n2), n = n1 + n2 - 2 and S the pooled covariance,

        Z = (k |d|^2 - tr S) / sqrt(2 n (n + 1) / ((n - 1) (n + 2)) * (tr S^2 - (tr S)^2 / n)).

    n S is the total scatter less k d d', so no matrix is formed for a speaker.
    """
    size, counts = pool.moments.count, pool.scatter.counts
    total, n = size * pool.moments.covariance, size - 2
    gaps = (pool.scatter.means - pool.moments.mean) * np.sqrt(size * counts / (size - counts))[:, None]  # sqrt(k) d
    distances = np.vecdot(gaps, gaps)
    trace = (np.trace(total) - distances) / n
    squares = (np.sum(total**2) - 2 * np.vecdot(gaps @ total, gaps) + distances**2) / n**2
    variance = 2 * n * (n + 1) / ((n - 1) * (n + 2)) * (squares - trace**2 / n)
    return np.asarray((distances - trace) / np.sqrt(np.maximum(variance, 1e-30)))
