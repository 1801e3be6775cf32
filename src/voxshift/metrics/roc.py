"""The receiver operating characteristic, and everything that depends only on the order of the scores.

Scores are gathered into bins: one for each distinct target score, and one for the non-targets between each two. The
curve is straight within a bin, so nothing is lost, and equal scores are never separated.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from voxshift.compute.arrays import Floats, Mask
from voxshift.errors import VoxshiftError
from voxshift.metrics.costs import Cost


@dataclass(frozen=True, eq=False)
class Roc:
    targets: Floats  # the share of the target trials in each bin, lowest scores first
    nontargets: Floats

    @classmethod
    def of(cls, scores: Floats, target: Mask, weights: Floats | None = None) -> "Roc":
        if target.all() or not target.any():
            raise VoxshiftError(f"errors cannot be measured without {'non-' * bool(target.any())}target trials")
        levels = np.unique(scores[target])
        shares = []
        for own in (target, ~target):
            values = scores[own]
            if weights is None:
                values.sort()
            else:
                order = np.argsort(values)
                values, running = values[order], np.concatenate([[0], np.cumsum(weights[own][order])])
            ends = np.column_stack([np.searchsorted(values, levels, side) for side in ("left", "right")]).ravel()
            ends = np.concatenate([[0], ends, [len(values)]])
            mass = np.diff(ends if weights is None else running[ends])
            shares.append(mass / mass.sum())
        used = shares[0] + shares[1] > 0
        return cls(shares[0][used], shares[1][used])

    @cached_property
    def curve(self) -> tuple[Floats, Floats]:
        """Miss and false-accept rates, from accepting everything to accepting nothing."""
        return np.append(0, np.cumsum(self.targets)), np.append(np.cumsum(self.nontargets[::-1])[::-1], 0)

    @cached_property
    def hull(self) -> "Roc":
        """The convex hull: neighbouring bins are pooled until the share of targets never falls."""
        from scipy.optimize import isotonic_regression

        mass = self.targets + self.nontargets
        starts = isotonic_regression(self.targets / mass, weights=mass).blocks[:-1]
        return Roc(np.add.reduceat(self.targets, starts), np.add.reduceat(self.nontargets, starts))

    @property
    def eer(self) -> float:
        """The rate at which the curve, interpolated linearly, has as many misses as false accepts."""
        misses, false_accepts = self.curve
        return float(np.interp(0, misses - false_accepts, misses))

    def min_cost(self, cost: Cost) -> float:
        """The cost, not normalised, at the best threshold."""
        return float(cost.of(*self.curve).min())

    @property
    def min_cllr(self) -> float:
        """Cllr after the best monotone map of the scores, in which a hull bin's ratio is that of its shares."""
        mass = self.hull.targets + self.hull.nontargets
        sides = (self.hull.targets, self.hull.nontargets)
        return float(sum(side[side > 0] @ np.log2(mass[side > 0] / side[side > 0]) for side in sides) / 2)
