"""The figures that `eval` reports."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxshift.compute.arrays import Floats, Integers, Mask, blocks
from voxshift.compute.parallel import each
from voxshift.metrics.costs import Cost
from voxshift.metrics.roc import Roc

_BLOCK = 1 << 17


@dataclass(frozen=True)
class Metrics:
    """`act_dcf` and `cllr` read the scores as natural log-likelihood ratios. The rest depend only on their order."""

    eer_percent: float
    rocch_eer_percent: float
    min_dcf: float
    act_dcf: float
    min_dcf_unnormalised: float
    act_dcf_unnormalised: float
    cllr: float
    min_cllr: float
    targets: int
    nontargets: int


def equalising(target: Mask, cells: Integers | None) -> Floats | None:
    """Weights for trials, such that within each class of trial each cell has the same total."""
    if cells is None:
        return None
    kinds = 2 * cells + target
    return 1 / np.bincount(kinds)[kinds]


def log_loss(scores: Floats, target: Mask) -> Floats:
    """What each trial adds to Cllr, in nats."""
    against = np.where(target, -scores, scores)
    return np.asarray(np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against))))


def measure(scores: Floats, target: Mask, costs: Sequence[Cost] = (Cost(),), cells: Integers | None = None) -> Metrics:
    """All metrics. A score equal to a threshold is accepted, and scores may be infinite.

    With `cells`, every figure is equalised as in SRE16: within each class of trial, each cell has the same weight.
    """
    weights = equalising(target, cells)
    roc = Roc.of(scores, target, weights)
    thresholds = np.array([cost.threshold for cost in costs])[:, None]

    def sums(rows: slice) -> Floats:
        """For targets and for non-targets: total weight, log loss, and the errors at each threshold."""
        values, is_target = scores[rows], target[rows]
        terms = np.vstack([np.ones(len(values)), log_loss(values, is_target), (values >= thresholds) != is_target])
        if weights is not None:
            terms *= weights[rows]
        return np.stack([terms.sum(axis=1, where=is_target), terms.sum(axis=1, where=~is_target)])

    totals = np.sum(list(each(sums, blocks(len(scores), _BLOCK))), axis=0)
    losses, (misses, false_accepts) = totals[:, 1] / totals[:, 0], totals[:, 2:] / totals[:, :1]
    least = np.array([roc.min_cost(cost) for cost in costs])
    actual = np.array([cost.of(misses, false_accepts)[index] for index, cost in enumerate(costs)])
    blind, targets = np.array([cost.blind for cost in costs]), int(np.count_nonzero(target))
    return Metrics(
        eer_percent=100 * roc.eer,
        rocch_eer_percent=100 * roc.hull.eer,
        min_dcf=float(np.mean(least / blind)),
        act_dcf=float(np.mean(actual / blind)),
        min_dcf_unnormalised=float(least.mean()),
        act_dcf_unnormalised=float(actual.mean()),
        cllr=float(losses.mean() / np.log(2)),
        min_cllr=roc.min_cllr,
        targets=targets,
        nontargets=len(target) - targets,
    )
