"""Fitting a calibration to trials whose truth is known, or only guessed by clustering."""

from dataclasses import replace

import numpy as np

from voxshift.calibration.model import LEAST_RIDGE, Calibration, Evidence
from voxshift.calibration.quality import Term
from voxshift.calibration.thresholds import Reliability

_MOST_TRIALS = 150_000  # of each kind
_TARGET_SPREAD = 1.1  # the least ratio of the targets' deviation to the non-targets' that is believed of clusters


def calibration_from(
    evidence: Evidence, terms: tuple[Term, ...], prior: float, rng: np.random.Generator, *, guessed_from: int = 0
) -> Calibration:
    """`guessed_from` is the number of recordings that were clustered, if the truth is a guess.

    Clusters are made of recordings that score alike, so their trials are too uniform, and the fewer the recordings
    the more so. Their scores are spread to a plausible width, and the ratios are then drawn toward zero.
    """
    evidence = evidence.sample(_MOST_TRIALS, rng)
    voices, targets = len(np.unique(evidence.speakers)), np.count_nonzero(evidence.target)
    trials = f"{targets:,} target and {len(evidence.target) - targets:,} non-target trials"
    basis = f"{trials} among {voices:,} " + ("voice clusters, without labels" if guessed_from else "labelled speakers")
    if guessed_from:
        scores, same = evidence.scores.copy(), evidence.scores[evidence.target]
        stretch = _TARGET_SPREAD * scores[~evidence.target].std(axis=0) / np.maximum(same.std(axis=0), 1e-12)
        scores[evidence.target] += (np.maximum(stretch, 1) - 1) * (same - same.mean(axis=0))
        evidence = replace(evidence, scores=scores)
    calibration = _without_negative_weights(evidence, terms, basis, prior)
    if guessed_from:
        calibration = replace(calibration, weights=calibration.weights * 0.95 * guessed_from / (guessed_from + 50))
    llrs = calibration(evidence.scores, evidence.qualities)
    return replace(calibration, reliability=Reliability.of(llrs, evidence.target, evidence.speakers, rng))


def _without_negative_weights(evidence: Evidence, terms: tuple[Term, ...], basis: str, prior: float) -> Calibration:
    """A subsystem with a negative weight has been fitted to the accidents of a few speakers, and gets none."""
    ridge = np.full(evidence.scores.shape[1], LEAST_RIDGE)
    while True:
        calibration = Calibration.fit(evidence, terms, basis, prior, ridge)
        weights = np.where(ridge == LEAST_RIDGE, calibration.weights[: len(ridge)], np.inf)
        if weights.min() >= 0 or np.count_nonzero(ridge == LEAST_RIDGE) == 1:
            return calibration
        ridge[np.argmin(weights)] = 1e6
