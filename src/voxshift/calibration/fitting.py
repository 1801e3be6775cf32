"""Fitting a calibration to trials whose truth is known, or only guessed by clustering."""

from dataclasses import dataclass, replace

import numpy as np

from voxshift.calibration.model import Calibration, Evidence
from voxshift.calibration.quality import Term
from voxshift.calibration.thresholds import Reliability
from voxshift.compute.arrays import Floats

_MOST_TRIALS = 150_000  # of each kind
_TARGET_SPREAD = 1.1  # the least ratio of the targets' deviation to the non-targets' that is believed of clusters


@dataclass(frozen=True)
class Guess:
    """How clusters came to stand in for speakers."""

    recordings: int
    votes: tuple[float, ...] | None = None  # of the subsystems, if unequal


def calibration_from(
    evidence: Evidence, terms: tuple[Term, ...], prior: float, rng: np.random.Generator, guess: Guess | None = None
) -> Calibration:
    """Clusters are made of recordings that score alike, so their trials are too uniform, above all if they are few.

    With a `guess`, their scores are therefore spread to a plausible width, and the ratios drawn toward zero.
    """
    evidence = evidence.sample(_MOST_TRIALS, rng)
    voices, targets = len(np.unique(evidence.speakers)), np.count_nonzero(evidence.target)
    trials = f"{targets:,} target and {len(evidence.target) - targets:,} non-target trials"
    basis = f"{trials} among {voices:,} " + ("voice clusters, without labels" if guess else "labelled speakers")
    if guess:
        mix = _mix(evidence, guess.votes, prior)
        evidence = _spread(evidence, mix)
        calibration = Calibration.fit(evidence, terms, basis, prior, mix[:, None])
        shrinkage = 0.95 * guess.recordings / (guess.recordings + 50)
        calibration = replace(calibration, weights=shrinkage * calibration.weights)
    else:
        calibration = _without_negative_weights(evidence, terms, basis, prior)
    llrs = calibration(evidence.scores, evidence.qualities)
    return replace(calibration, reliability=Reliability.of(llrs, evidence.target, evidence.speakers, rng))


def _mix(evidence: Evidence, votes: tuple[float, ...] | None, prior: float) -> Floats:
    """The subsystems' relative weights: half their votes and half a fit, since clusters favour whatever made them."""
    if (systems := evidence.scores.shape[1]) == 1:
        return np.ones(1)
    deviations = np.maximum(evidence.scores[~evidence.target].std(axis=0), 1e-12)
    plain = replace(evidence, qualities=evidence.qualities[:, :0])
    fitted = np.maximum(Calibration.fit(plain, (), "", prior).weights[:systems] * deviations, 0)
    given = np.array(votes or np.ones(systems))
    return np.asarray((fitted / max(fitted.sum(), 1e-12) + given / given.sum()) / deviations)


def _spread(evidence: Evidence, mix: Floats) -> Evidence:
    scores, same = evidence.scores.copy(), evidence.scores[evidence.target]
    stretch = _TARGET_SPREAD * (scores[~evidence.target] @ mix).std() / max((same @ mix).std(), 1e-12)
    scores[evidence.target] += (max(stretch, 1) - 1) * (same - same.mean(axis=0))
    return replace(evidence, scores=scores)


def _without_negative_weights(evidence: Evidence, terms: tuple[Term, ...], basis: str, prior: float) -> Calibration:
    """A subsystem with a negative weight has been fitted to the accidents of a few speakers, and gets none."""
    kept = np.ones(evidence.scores.shape[1], bool)
    while True:
        calibration = Calibration.fit(evidence, terms, basis, prior, np.eye(len(kept))[:, kept])
        weights = calibration.weights[: len(kept)]
        if weights.min() >= 0 or kept.sum() == 1:
            return calibration
        kept[np.argmin(weights)] = False
