"""How in-domain data differs from the training set."""

from dataclasses import dataclass

import numpy as np

from voxshift.compute.arrays import Floats, Integers, group_sums
from voxshift.compute.linalg import diagonalise
from voxshift.data.scatter import Moments
from voxshift.transforms.shrinkage import shrink

CHANCE, CERTAIN = 2.0, 5.0  # a `Shift.ratio` under the first means nothing; the second is sure
_SHRINKAGE = 0.2  # of the training covariance, in whose metric everything here is measured


@dataclass(frozen=True)
class Shift:
    """How far data is from the training set, beside how far a draw of as many training-domain speakers would be."""

    distance: float  # of the mean, in standard deviations, as a root mean square over the dimensions
    mean_ratio: float  # its square, over that of chance
    spread_ratio: float  # the variance in the strongest new direction, over that of chance

    @classmethod
    def of(cls, train: Moments, vectors: Floats, speakers: Integers) -> "Shift":
        precision, inside = np.linalg.inv(shrink(train.covariance, _SHRINKAGE)), Moments.of(vectors)
        sums = group_sums(vectors - inside.mean, speakers, int(speakers.max()) + 1) / len(vectors)
        chance = max(np.sum(sums @ precision * sums), np.sum(precision * train.covariance) / len(vectors))
        squared = float((inside.mean - train.mean) @ precision @ (inside.mean - train.mean))
        voices = len(vectors) ** 2 / np.sum(np.bincount(speakers).astype(float) ** 2)
        edge = (1 + np.sqrt(len(precision) / voices)) ** 2  # of the Marchenko-Pastur law
        strongest = novel_directions(train, inside)[0][0]
        return cls((squared / len(precision)) ** 0.5, squared / float(chance), float(strongest / edge))

    @property
    def ratio(self) -> float:
        """The stronger of the two kinds of evidence."""
        return max(self.mean_ratio, self.spread_ratio**2)


def novel_directions(train: Moments, inside: Moments) -> tuple[Floats, Floats]:
    """Ratios of in-domain to training variance, largest first, and axes A: the covariance is A diag(ratios) A'."""
    reference = shrink(train.covariance, _SHRINKAGE)
    ratios, basis = diagonalise(inside.covariance, reference)
    return ratios, reference @ basis
