"""Prior-weighted logistic regression."""

import numpy as np

from voxshift.compute.arrays import Floats, Mask
from voxshift.errors import VoxshiftError

_MOST_STEPS = 100


def fit_logistic(
    terms: Floats, target: Mask, prior: float = 0.5, weights: Floats | None = None, ridge: Floats | float = 1e-6
) -> Floats:
    """Coefficients w, the last being the offset, for which [terms, 1] @ w is a log-likelihood ratio.

    Targets together weigh `prior`, whatever their number. `ridge` penalises each standardised coefficient. The labels
    are softened by one pseudo-count (Platt, 1999), so that separable scores give ratios no larger than their number
    can support, not infinite ones.
    """
    weights = np.ones(len(target)) if weights is None else weights
    totals = weights[target].sum(), weights[~target].sum()
    if not min(totals) > 0:
        raise VoxshiftError("calibration needs both target and non-target trials")
    if not np.isfinite(terms).all():
        raise VoxshiftError("infinite scores cannot be calibrated or fused")
    weights = weights * np.where(target, prior / totals[0], (1 - prior) / totals[1])
    doubt = 1 / (min(totals) + 2)
    goals = np.where(target, 1 - doubt * (1 - prior), doubt * prior)
    centre, spread = terms.mean(axis=0), np.maximum(terms.std(axis=0), 1e-12)
    design = np.column_stack([(terms - centre) / spread, np.ones(len(terms))])
    penalty, odds = np.append(np.broadcast_to(ridge, terms.shape[1]), 0), np.log(prior / (1 - prior))

    def loss(coefficients: Floats) -> float:
        logits = design @ coefficients + odds
        softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
        return float(weights @ (softplus - goals * logits) + penalty @ coefficients**2 / 2)

    found: Floats = np.zeros(design.shape[1])
    least = loss(found)
    for _ in range(_MOST_STEPS):  # Newton's method, halving any step that overshoots
        posteriors = (1 + np.tanh((design @ found + odds) / 2)) / 2
        gradient = (weights * (posteriors - goals)) @ design + penalty * found
        hessian = (design.T * (weights * posteriors * (1 - posteriors))) @ design + np.diag(penalty + 1e-12)
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 1e-13:
            break
        while (trial := loss(found - step)) > least and np.abs(step).max() > 1e-12:
            step /= 2
        found, least = found - step, trial
    slopes = found[:-1] / spread
    return np.append(slopes, found[-1] - slopes @ centre)
