"""A fitted calibration, and the evidence that it rests on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxshift.calibration.logistic import fit_logistic
from voxshift.calibration.quality import Term
from voxshift.calibration.thresholds import Reliability
from voxshift.compute.arrays import Floats, Integers, Mask

LEAST_RIDGE = 1e-6
_QUALITY_RIDGE = 1e-3


@dataclass(frozen=True, eq=False)
class Evidence:
    """Scored trials whose truth is known or guessed."""

    scores: Floats  # (N, systems)
    qualities: Floats  # (N, K)
    target: Mask
    speakers: Integers  # (N, 2) the two sides' speakers, which a bootstrap draws

    @classmethod
    def join(cls, parts: Sequence["Evidence"]) -> "Evidence":
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.__dataclass_fields__))

    def sample(self, limit: int, rng: np.random.Generator) -> "Evidence":
        """At most `limit` trials of each kind."""
        rows = np.concatenate([rng.permutation(np.flatnonzero(own))[:limit] for own in (self.target, ~self.target)])
        return Evidence(self.scores[rows], self.qualities[rows], self.target[rows], self.speakers[rows])


@dataclass(frozen=True, eq=False)
class Calibration:
    """llr = w . [scores, q, q * mean score, 1], so that qualities q change both the offset and the slope.

    With the scores of several systems, it is their fusion.
    """

    weights: Floats
    terms: tuple[Term, ...]
    bounds: Floats  # (2, K): qualities beyond those that were seen count as the nearest that was
    basis: str  # what it rests on
    reliability: Reliability | None = None

    @classmethod
    def fit(
        cls,
        evidence: Evidence,
        terms: tuple[Term, ...],
        basis: str,
        prior: float = 0.5,
        ridge: Floats | float = LEAST_RIDGE,
    ) -> "Calibration":
        """`ridge` penalises the weights of the scores."""
        design = _design(evidence.scores, evidence.qualities)
        penalties = np.full(design.shape[1], _QUALITY_RIDGE * min(prior, 1 - prior))
        penalties[: evidence.scores.shape[1]] = ridge
        bounds = np.array([evidence.qualities.min(axis=0), evidence.qualities.max(axis=0)])
        return cls(fit_logistic(design, evidence.target, prior, ridge=penalties), terms, bounds, basis)

    def __call__(self, scores: Floats, qualities: Floats) -> Floats:
        return np.asarray(_design(scores, qualities.clip(*self.bounds)) @ self.weights[:-1] + self.weights[-1])


def calibration_note(calibration: Calibration | None) -> str:
    return (
        f"calibrated on {calibration.basis}"
        if calibration
        else "not calibrated: the in-domain data makes too few trials"
    )


def _design(scores: Floats, qualities: Floats) -> Floats:
    return np.hstack([scores, qualities, qualities * scores.mean(axis=1, keepdims=True)])
