"""Whether two systems differ by more than chance on the same trials."""

from dataclasses import dataclass

import numpy as np

from voxshift.compute.arrays import Floats, Mask
from voxshift.metrics.uncertainty import Interval


@dataclass(frozen=True)
class Change:
    """A system's figure minus the baseline's, with its 95% interval and two-sided p-value over draws of speakers."""

    value: float
    low: float
    high: float
    p: float

    @classmethod
    def of(cls, value: float, baseline_draws: Floats, draws: Floats) -> "Change":
        with np.errstate(invalid="ignore"):  # both may be infinite
            changes = draws - baseline_draws
        interval = Interval.of(changes)
        rarer = min(np.count_nonzero(changes <= 0), np.count_nonzero(changes >= 0))
        p = np.nan if np.isnan(interval.low) else min(2 * (rarer + 1) / (len(changes) + 1), 1)
        return cls(value, interval.low, interval.high, float(p))


@dataclass(frozen=True)
class SignTest:
    """The errors that only one of two systems makes, tested against flips of a fair coin.

    It takes trials to be independent. They share speakers, so it overstates significance.
    """

    only_baseline: int
    only_system: int
    p: float

    @classmethod
    def of(cls, baseline_errors: Mask, errors: Mask) -> "SignTest":
        from scipy.special import bdtr

        first, second = (int(np.count_nonzero(own)) for own in (baseline_errors & ~errors, errors & ~baseline_errors))
        return cls(first, second, min(2 * float(bdtr(min(first, second), first + second, 0.5)), 1.0))


def errors_at_eer(scores: Floats, target: Mask) -> Mask:
    """Which trials are decided wrongly at the threshold that brings the two error rates closest."""
    targets, nontargets = np.sort(scores[target]), np.sort(scores[~target])
    levels = np.unique(scores)
    gaps = np.searchsorted(targets, levels) / len(targets) + np.searchsorted(nontargets, levels) / len(nontargets) - 1
    return np.asarray((scores >= levels[np.argmin(np.abs(gaps))]) != target)
