"""The in-domain PLDA of `auto`: the training model, plus what the in-domain data shows that training did not.

With `trust` = 1 - the within-speaker shrinkage that held-out training speakers chose, there are two regimes and a
straight line between them. Where trust is high, as for i-vectors, covariances mean what a Gaussian model says, and
they are interpolated. Where it is low, as for many neural embeddings, whitening by the within-speaker covariance hurts
even in the training domain, so only the part of it that is new is suppressed. The weights were chosen on trials among
adaptation speakers.
"""

from dataclasses import dataclass

import numpy as np

from voxshift.backend.auto.shift import novel_directions
from voxshift.backend.pool import Pool
from voxshift.compute.arrays import Floats, Integers
from voxshift.compute.linalg import eigen, excess, rebuild
from voxshift.data.scatter import Moments, SpeakerScatter
from voxshift.scoring.plda import Plda
from voxshift.transforms.shrinkage import shrink

# Each weight: at no trust, and at full trust.
NOVEL_TO_WITHIN = (0.03, 0.1)
NOVEL_TO_BETWEEN = (0.0, 0.25)
STRONGEST_TO_WITHIN = (0.25, 0.1)
NEW_WITHIN = (0.25, 0.0)
IN_DOMAIN_WITHIN = (0.1, 0.25)
IN_DOMAIN_BETWEEN = (0.3, 0.6)

STRONGEST_WITHOUT_TRAINING = 0.1  # they may then be speakers as well as channels
NOVEL_RATIO = 2.5  # variance counts as new from this multiple of the training set's
STRONGEST = 2  # directions that may divide the data into channels, and so are nuisance whatever clusters say
BETWEEN_SHRINKAGE = 0.6
REFERENCE_SHRINKAGE = 0.3
FULL_RECORDINGS = 100  # weights are halved with this many in-domain recordings


@dataclass(frozen=True, eq=False)
class Blend:
    """A training model, and changes to its covariances that can be applied at any strength."""

    base: Plda
    between: Floats
    within: Floats

    @classmethod
    def of(cls, base: Plda, train: Pool | None, trust: float, vectors: Floats, groupings: Integers) -> "Blend":
        """`groupings` (G, N) are alternative divisions of the vectors into speakers, over which the result averages."""

        def weight(ends: tuple[float, float]) -> float:
            return ends[0] + trust * (ends[1] - ends[0])

        between, within = np.zeros_like(base.basis), np.zeros_like(base.basis)
        if train:
            ratios, axes = novel_directions(train.moments, Moments.of(vectors))
            novel = np.maximum(ratios - NOVEL_RATIO, 0)
            strongest = np.minimum(_strongest(ratios), novel)
            between = rebuild(weight(NOVEL_TO_BETWEEN) * (novel - strongest), axes)
            within = rebuild(weight(NOVEL_TO_WITHIN) * novel + weight(STRONGEST_TO_WITHIN) * strongest, axes)
        else:
            variances, axes = eigen(Moments.of(vectors).covariance)
            within = rebuild(STRONGEST_WITHOUT_TRAINING * _strongest(variances), axes)
        scatters = [
            own for speakers in groupings if (own := SpeakerScatter.of(vectors, speakers)).freedom and own.speakers > 1
        ]
        if scatters:
            own_between = np.mean([own.between for own in scatters], axis=0)
            own_within = np.mean([own.within for own in scatters], axis=0)
            known = (
                shrink(train.scatter.within, REFERENCE_SHRINKAGE) if train and train.scatter.freedom else base.within
            )
            between += weight(IN_DOMAIN_BETWEEN) * (shrink(own_between, BETWEEN_SHRINKAGE) - base.between - between)
            if np.trace(own_within) > 1e-9:
                within += weight(IN_DOMAIN_WITHIN) * (shrink(own_within, 1 - 0.9 * trust) - base.within - within)
                within += weight(NEW_WITHIN) * excess(own_within, known)
        share = len(vectors) / (len(vectors) + FULL_RECORDINGS)
        return cls(base, share * between, share * within)

    def at(self, strength: float) -> Plda:
        between, within = self.base.between + strength * self.between, self.base.within + strength * self.within
        return self.base.with_covariances(between, within)


def _strongest(values: Floats) -> Floats:
    """By how much the leading values stand above the rest."""
    return np.asarray(np.maximum(values - values[min(STRONGEST, len(values) - 1)], 0))
