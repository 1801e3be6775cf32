"""Several back ends, each reading its own columns of the vectors, as one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxshift.backend.fitted import Backend
from voxshift.calibration.model import Calibration
from voxshift.calibration.quality import Term
from voxshift.compute.arrays import Floats, blocks
from voxshift.data import Comparison
from voxshift.scoring.clustering import View


@dataclass(frozen=True, eq=False)
class Fused:
    """`votes` weigh the parts in clustering and, without a calibration, in the average score. By default, equally."""

    parts: tuple[tuple[tuple[int, int], Backend], ...]
    calibration: Calibration | None = None
    votes: tuple[float, ...] | None = None

    def score(self, trials: Comparison) -> Floats:
        scores, qualities = self.uncalibrated(trials, self.calibration.terms if self.calibration else ())
        if not self.calibration:
            return np.asarray(np.average(scores, axis=1, weights=self.votes))
        return np.concatenate(
            [self.calibration(scores[rows], qualities[rows]) for rows in blocks(len(scores), 1 << 15)]
        )

    def uncalibrated(self, trials: Comparison, terms: Sequence[Term]) -> tuple[Floats, Floats]:
        """Scores (N, parts), and the qualities (N, K) of the first part."""
        found = [
            backend.uncalibrated(trials.columns(*columns), () if index else terms)
            for index, (columns, backend) in enumerate(self.parts)
        ]
        return np.hstack([scores for scores, _ in found]), found[0][1]

    def views(self, vectors: Floats) -> list[View]:
        return [
            view._replace(weight=self.votes[index] if self.votes else 1.0)
            for index, (columns, backend) in enumerate(self.parts)
            for view in backend.views(vectors[:, slice(*columns)])
        ]
