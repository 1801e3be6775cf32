"""How far to shrink the speaker covariances: the one estimate behind whitening, LDA, WCCN and PLDA.

Formulas for the intensity correct only for sampling noise. They ask for almost none on thousands of neural
embeddings, whose weakest directions are then amplified and ruin the scores. So the intensity is chosen by what it is
for: the equal error rate on held-out speakers. The formula remains for pools too small to divide, and stored ones.
"""

from dataclasses import dataclass

import numpy as np

from voxshift.backend.pairs import balanced_rows, realistic_pairs, speaker_folds
from voxshift.backend.pool import Pool, VectorPool, speaker_scatter
from voxshift.compute.arrays import Floats, Integers, Mask
from voxshift.compute.parallel import each
from voxshift.data.scatter import SpeakerScatter
from voxshift.metrics import Roc
from voxshift.scoring.plda import Plda
from voxshift.scoring.plda_training import moment_estimate
from voxshift.transforms.shrinkage import Shrinkage, sampling_intensity, shrink

_CANDIDATES = (1.0, 0.9, 0.7, 0.5, 0.3, 0.1, 0.01)
_TOLERANCE = 1.02  # of errors this close to the least, take the most shrinkage: it is the safer in a new domain
_FOLDS = 3
_HELD_OUT_ROWS = 1000  # scored in each fold
_MOST_ROWS = 60_000
_FEWEST_SPEAKERS = 4 * _FOLDS  # with two or more recordings


@dataclass(frozen=True)
class Intensities:
    within: float
    between: float
    basis: str

    def __str__(self) -> str:
        return f"shrinkage {self.within:.2g} within and {self.between:.2g} between speakers ({self.basis})"


def intensities(pool: Pool, within: Shrinkage = "auto", between: Shrinkage = "auto") -> Intensities:
    """The given intensities, with those that are `auto` chosen from the pool."""
    scatter = speaker_scatter(pool)
    if within != "auto" and between != "auto":
        return Intensities(within, between, "as set")
    if not isinstance(pool, VectorPool) or not (folds := _folds(pool)):
        return Intensities(
            sampling_intensity(scatter.within, scatter.freedom) if within == "auto" else within,
            sampling_intensity(scatter.between, scatter.speakers) if between == "auto" else between,
            "from the sample size",
        )

    def best(candidates: list[tuple[float, float]]) -> tuple[float, float]:
        errors = np.array(list(each(lambda pair: sum(fold.error(*pair) for fold in folds), candidates)))
        return candidates[int(np.argmax(errors <= _TOLERANCE * errors.min()))]

    if within == "auto":
        within, _ = best([(candidate, 0.5 if between == "auto" else between) for candidate in _CANDIDATES])
    if between == "auto":
        _, between = best([(within, candidate) for candidate in _CANDIDATES[1:]])
    return Intensities(within, between, "best on held-out speakers")


@dataclass(frozen=True, eq=False)
class _Fold:
    mean: Floats
    between: Floats
    within: Floats
    vectors: Floats
    pairs: Integers
    target: Mask

    def error(self, within: float, between: float) -> float:
        model = Plda.of(self.mean, shrink(self.between, between), shrink(self.within, within), rescale=True)
        enrolled, tests = (rows(self.vectors).astype(np.float32) for rows in (model.enrol, model.test))
        return Roc.of(model.matrix(enrolled, tests).ravel()[self.pairs], self.target).eer


def _folds(pool: VectorPool) -> list[_Fold]:
    if np.count_nonzero(pool.scatter.counts > 1) < _FEWEST_SPEAKERS:
        return []
    rng = np.random.default_rng(0)
    kept = rng.random(len(pool.scatter.counts)) < _MOST_ROWS / pool.scatter.recordings
    speakers = np.where(kept[pool.speakers], pool.speakers, -1)
    assigned, folds = speaker_folds(speakers, _FOLDS, rng), []
    for fold in range(_FOLDS):
        rest = SpeakerScatter.of(pool.embeddings.vectors, np.where(assigned == fold, -1, speakers))
        held = pool.embeddings.take(balanced_rows(np.where(assigned == fold, speakers, -1), _HELD_OUT_ROWS, rng))
        chosen, target = realistic_pairs(held)
        if rest.freedom and 0 < np.count_nonzero(target[chosen]) < np.count_nonzero(chosen):
            model = moment_estimate(rest, 1e-3)
            pairs = np.flatnonzero(chosen)
            folds.append(_Fold(model.mean, model.between, model.within, held.vectors, pairs, target[chosen]))
    return folds
