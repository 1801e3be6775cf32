"""Statistics from only the frames that suit a text-dependent UBM (Aronowitz and Barkan, 2013).

They are meant for the out-of-domain data: sounds that the pass phrase lacks would otherwise blur the statistics of the
Gaussians that they fall into.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

from voxshift.compute.arrays import Floats, get, largest_places, namespace, put
from voxshift.data import Features, Stats
from voxshift.data.settings import Pools, Positive
from voxshift.errors import VoxshiftError
from voxshift.gmm.aligner import Aligned, Aligner


@dataclass(frozen=True)
class FrameSelection:
    """The `[selection]` table of a recipe. By default every frame is used."""

    per_gaussian: Positive | None = None  # each Gaussian takes its frames of highest posterior; the paper has 5
    share: Annotated[float, Interval(gt=0, le=1)] = 1.0  # of a recording's frames; the paper has 0.25
    ranking: Literal["likelihood", "posterior"] = "likelihood"  # under the whole UBM, or the top posterior
    data: Pools = ("train",)

    def collect(self, ubm: Aligner, features: Features) -> Stats:
        if self.share < 1 and len(features.frames):
            merits = np.concatenate([self._merit(block) for block in ubm.aligned(features)])
            owners = np.repeat(np.arange(len(features)), features.lengths)
            ranks = np.argsort(np.lexsort((-merits, owners))) - (np.cumsum(features.lengths) - features.lengths)[owners]
            features = features.thinned(ranks < self.share * features.lengths[owners])
        if not self.per_gaussian:
            return ubm.collect(features)
        classes, size = ubm.shape
        sums = put(np.zeros((len(features), classes, 1 + size), np.float32))
        for index, own in enumerate(features.recordings()):
            if parts := list(ubm.aligned(own)):
                xp = namespace(sums)
                weights = xp.concat([part.posteriors.matrix for part in parts]).T
                terms = xp.concat([part.terms for part in parts])
                best = largest_places(weights, min(self.per_gaussian, len(terms)))
                chosen = weights[put(np.arange(classes)[:, None]), best]
                sums[index] = (chosen[:, None] @ terms[:, : 1 + size][best])[:, 0]
        return ubm.finished(sums)

    def _merit(self, block: Aligned) -> Floats:
        if self.ranking == "posterior":
            return get(namespace(block.terms).max(block.posteriors.matrix, axis=1))
        if block.log_likelihoods is None:
            raise VoxshiftError("borrowed posteriors have no likelihood: set selection.ranking = posterior")
        return get(block.log_likelihoods)
