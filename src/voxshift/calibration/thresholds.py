"""Thresholds, with intervals from a bootstrap over speakers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from voxshift.calibration.logistic import fit_logistic
from voxshift.compute.arrays import Floats, Integers, Mask
from voxshift.errors import VoxshiftError
from voxshift.metrics import Cost
from voxshift.metrics.bootstrap import trial_weights

_REPLICATES = 100
_LEVELS = np.linspace(-15, 25, 161)
_BIN = 0.25
_FEWEST_ERRORS = 30  # false accepts that must be seen for their rate to be read off the trials


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, replicates: Floats) -> "Estimate":
        """The first of the replicates is the value itself."""
        return cls(float(replicates[0]), *np.percentile(replicates, [2.5, 97.5]).tolist())


@dataclass(frozen=True)
class Threshold:
    """Accept from `llr.value`. The rates are those of the calibration trials at that value."""

    llr: Estimate
    miss_rate: Estimate
    false_accept_rate: Estimate
    basis: str


@dataclass(frozen=True, eq=False)
class Reliability:
    """How the calibration trials behave: as they are in row 0, and under each draw of speakers in the rest."""

    lines: Floats  # (1 + B, 2) the slope and offset that would recalibrate the ratios
    misses: Floats  # (1 + B, levels) rates at each threshold of _LEVELS
    false_accepts: Floats
    nontargets: int

    @classmethod
    def of(cls, llrs: Floats, target: Mask, speakers: Integers, rng: np.random.Generator) -> "Reliability":
        bins = np.searchsorted(_LEVELS, llrs, side="right")
        centres = np.tile(np.append(_LEVELS, _LEVELS[-1] + _BIN) - _BIN / 2, 2)[:, None]
        truth = np.arange(len(centres)) > len(_LEVELS)

        def histograms() -> Iterator[Floats]:
            for weights in (np.ones(len(llrs)), *trial_weights(speakers, target, _REPLICATES, rng)):
                yield np.bincount(bins + target * (len(_LEVELS) + 1), weights, len(centres)).astype(float)

        counts = np.array(list(histograms()))
        lines = np.array([fit_logistic(centres, truth, weights=own) for own in counts])
        below = np.cumsum(counts.reshape(len(counts), 2, -1), axis=2)
        rates = (below[:, :, :-1] / below[:, :, -1:]).astype(np.float32)
        return cls(lines, rates[:, 1], 1 - rates[:, 0], int(np.count_nonzero(~target)))

    def for_cost(self, cost: Cost) -> Threshold:
        """The Bayes threshold. Its interval is where that threshold would lie had other speakers been drawn."""
        places = (cost.threshold - self.lines[:, 1]) / np.maximum(self.lines[:, 0], 1e-6)
        return self._at(cost.threshold + places - places[0], "from the prior and the costs")

    def for_false_accepts(self, rate: float) -> Threshold:
        """The lowest threshold with this false-accept rate.

        Where the trials are too few to show the rate, the bound P(llr >= t | non-target) <= exp(-t) gives one that is
        safe if the calibration holds.
        """
        if not 0 < rate < 1:
            raise VoxshiftError("a false-accept rate lies between 0 and 1: give 0.01 for 1%")
        seen = max(rate, min(_FEWEST_ERRORS / self.nontargets, 0.5))
        places = np.array([np.interp(-seen, -own, _LEVELS) for own in self.false_accepts])
        if seen == rate:
            return self._at(places, "read off the calibration trials")
        basis = f"a bound, since {self.nontargets:,} non-target trials cannot show so low a rate"
        return self._at(places - places[0] + max(-math.log(rate), places[0]), basis)

    def _at(self, places: Floats, basis: str) -> Threshold:
        misses, false_accepts = (
            Estimate.of(np.array([np.interp(places[0], _LEVELS, own) for own in rates]))
            for rates in (self.misses, self.false_accepts)
        )
        return Threshold(Estimate.of(places), misses, false_accepts, basis)
