"""Error rates, detection costs and the cost of log-likelihood ratios."""

from voxshift.metrics.costs import COSTS, Cost
from voxshift.metrics.roc import Roc
from voxshift.metrics.summary import Metrics, measure

__all__ = ["COSTS", "Cost", "Metrics", "Roc", "measure"]
