"""Confidence intervals for the metrics, from a bootstrap over speakers.

A draw of speakers gives every trial of one pair of speakers the same weight, as in `bootstrap.trial_weights`. So the
trials are counted once into a sparse matrix of (score bins, pairs), and a draw's histogram is a product with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxshift.compute.arrays import Floats, Integers, Mask, blocks
from voxshift.metrics.costs import Cost
from voxshift.metrics.roc import Roc
from voxshift.metrics.summary import equalising, log_loss

FIGURES = ("eer_percent", "rocch_eer_percent", "min_dcf", "act_dcf", "min_cllr", "cllr")
REPLICATES = 500

_LEVELS = 500  # target scores at even ranks that bound the bins, and as many that crowd toward the lowest
_WEIGHTS = 1 << 23  # in memory at once


@dataclass(frozen=True)
class Interval:
    """The central 95% of the draws. It is NaN where the draws say nothing."""

    low: float
    high: float

    @classmethod
    def of(cls, draws: Floats) -> "Interval":
        if not len(draws) or np.isnan(draws).any():
            return cls(np.nan, np.nan)
        return cls(*np.percentile(draws, [2.5, 97.5], method="nearest").tolist())


def intervals(
    scores: Floats,
    target: Mask,
    speakers: Integers,
    costs: Sequence[Cost] = (Cost(),),
    cells: Integers | None = None,
    *,
    replicates: int = REPLICATES,
    seed: int = 0,
) -> dict[str, Interval]:
    """The 95% interval of each of FIGURES. `speakers` is (trials, 2), as `Conditions.speakers` gives it."""
    [draws] = resampled([scores], target, speakers, costs, cells, replicates=replicates, seed=seed)
    return {name: Interval.of(own) for name, own in draws.items()}


def resampled(
    systems: Sequence[Floats],
    target: Mask,
    speakers: Integers,
    costs: Sequence[Cost] = (Cost(),),
    cells: Integers | None = None,
    *,
    replicates: int = REPLICATES,
    seed: int = 0,
) -> list[dict[str, Floats]]:
    """For each system's scores, each of FIGURES under the same draws of speakers.

    Equalised trials keep the weights that they have in the whole list. Draws with no trial of one kind are left out.
    """
    present = np.bincount(speakers.ravel()) > 0
    count, codes = int(present.sum()), np.cumsum(present) - 1
    lower, higher = codes[np.minimum(*speakers.T)], codes[np.maximum(*speakers.T)]
    pairs, pair_of = np.unique(lower * (count + 1) + np.where(lower == higher, count, higher), return_inverse=True)
    first, second = np.divmod(pairs, count + 1)
    rng, drawn = np.random.default_rng(seed), np.ones((count + 1, replicates), np.float32)  # one speaker counts once
    for column in range(replicates):
        drawn[:count, column] = np.bincount(rng.integers(count, size=count), minlength=count)
    weights = equalising(target, cells)
    tallies = [_Tally(own, target, weights, pair_of, costs) for own in systems]
    figures: list[list[list[float]]] = [[] for _ in systems]
    for some in blocks(replicates, max(_WEIGHTS // len(pairs), 8)):
        own = np.ascontiguousarray(drawn[:, some])
        pair_weights = own.take(first, axis=0)
        pair_weights *= own.take(second, axis=0)
        for tally, found in zip(tallies, figures, strict=True):
            found += tally.figures(pair_weights)
    return [dict(zip(FIGURES, np.reshape(found, (-1, len(FIGURES))).T, strict=True)) for found in figures]


class _Tally:
    """One system's trials, summed for each pair of speakers."""

    def __init__(
        self, scores: Floats, target: Mask, weights: Floats | None, pair_of: Integers, costs: Sequence[Cost]
    ) -> None:
        from scipy.sparse import csc_array

        ordered = np.sort(scores[target])
        if len(ordered) > 2 * _LEVELS:
            ranks = np.concatenate([space(1, len(ordered), _LEVELS) for space in (np.linspace, np.geomspace)])
            ordered = ordered[ranks.round().astype(int) - 1]
        thresholds = [cost.threshold for cost in costs]
        levels = np.unique(np.append(ordered, thresholds))
        below = np.searchsorted(levels, scores)
        bins = 2 * below + (levels.take(below, mode="clip") == scores)  # as in Roc: a level has a bin of its own
        self.costs, self.size = costs, 2 * len(levels) + 1
        self.accepted_from = 2 * np.searchsorted(levels, thresholds) + 1
        weights = np.ones(len(scores)) if weights is None else weights
        self.counts = csc_array(
            (weights.astype(np.float32), (bins + self.size * target, pair_of)), (2 * self.size, pair_of.max() + 1)
        )
        loss = log_loss(scores, target)
        infinite = loss > 1e20  # kept apart, since a draw may give them no weight; their sums would overflow
        loss = np.where(infinite, 0, loss * weights)
        self.losses = np.array([np.bincount(pair_of, own) for own in (loss * ~target, loss * target, infinite)], "f4")

    def figures(self, pair_weights: Floats) -> list[list[float]]:
        """FIGURES for each column of (pairs, draws)."""
        found = []
        histograms = (self.counts @ pair_weights).T.astype(float).reshape(-1, 2, self.size)
        for counts, losses in zip(histograms, (self.losses @ pair_weights).T, strict=True):
            if not (totals := counts.sum(axis=1)).all():
                continue
            nontargets, targets = counts / totals[:, None]
            used = targets + nontargets > 0
            roc = Roc(targets[used], nontargets[used])
            least = [roc.min_cost(cost) / cost.blind for cost in self.costs]
            actual = [
                float(cost.of(targets[:start].sum(), nontargets[start:].sum())) / cost.blind
                for cost, start in zip(self.costs, self.accepted_from, strict=True)
            ]
            cllr = np.inf if losses[2] else float(np.sum(losses[:2] / totals) / np.log(4))
            costs = [sum(own) / len(own) for own in (least, actual)]
            found.append([100 * roc.eer, 100 * roc.hull.eer, *costs, roc.min_cllr, cllr])
        return found
