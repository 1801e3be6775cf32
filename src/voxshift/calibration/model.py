"""A fitted calibration, and the evidence that it rests on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxshift.calibration.logistic import fit_logistic
from voxshift.calibration.quality import Term
from voxshift.calibration.thresholds import Reliability
from voxshift.compute.arrays import Floats, Integers, Mask

_SCORE_RIDGE = 1e-6
_QUALITY_RIDGE = 1e-3
_STRATA = 8
_ENOUGH = 30  # trials of its rarer kind, with which a stratum has half its say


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

    `conditions` changes only the offset: clusters hold too few targets across conditions to show a slope. With the
    scores of several systems, it is their fusion.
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
        mixes: Floats | None = None,
    ) -> "Calibration":
        """The weights of the scores are a combination of the columns of `mixes` (systems, M): by default, any."""
        systems, design = evidence.scores.shape[1], _design(evidence.scores, evidence.qualities, terms)
        mixes = np.eye(systems) if mixes is None else mixes
        design, free = np.hstack([evidence.scores @ mixes, design[:, systems:]]), mixes.shape[1]
        penalties = np.where(np.arange(design.shape[1]) < free, _SCORE_RIDGE, _QUALITY_RIDGE * min(prior, 1 - prior))
        balance = _balanced(evidence.qualities[:, -1], evidence.target) if "conditions" in terms else None
        found = fit_logistic(design, evidence.target, prior, balance, penalties)
        bounds = np.array([evidence.qualities.min(axis=0), evidence.qualities.max(axis=0)])
        return cls(np.append(mixes @ found[:free], found[free:]), terms, bounds, basis)

    def __call__(self, scores: Floats, qualities: Floats) -> Floats:
        return np.asarray(
            _design(scores, qualities.clip(*self.bounds), self.terms) @ self.weights[:-1] + self.weights[-1]
        )


def calibration_note(calibration: Calibration | None) -> str:
    return (
        f"calibrated on {calibration.basis}"
        if calibration
        else "not calibrated: the in-domain data makes too few trials"
    )


def _balanced(values: Floats, target: Mask) -> Floats:
    """Weights under which targets and non-targets have the same values, so that these alone say nothing of identity."""
    shares = np.where(target, 1 / max(target.sum(), 1), 1 / max((~target).sum(), 1))
    edges = np.quantile(values, np.arange(1, _STRATA) / _STRATA, weights=shares, method="inverted_cdf")
    cells = 2 * np.searchsorted(edges, values) + target
    counts = np.bincount(cells, minlength=2 * _STRATA)
    rarer = counts.reshape(-1, 2).min(axis=1) + 1
    weights = (rarer / (rarer + _ENOUGH))[cells // 2] / counts[cells]
    return np.asarray(weights / np.bincount(target, weights)[target.astype(int)] / shares)


def _design(scores: Floats, qualities: Floats, terms: tuple[Term, ...]) -> Floats:
    sloping = qualities[:, :-1] if "conditions" in terms else qualities
    return np.hstack([scores, qualities, sloping * scores.mean(axis=1, keepdims=True)])
