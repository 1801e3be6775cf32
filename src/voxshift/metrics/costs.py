"""What errors cost in an application."""

import math
from dataclasses import dataclass

from voxshift.compute.arrays import Floats
from voxshift.errors import VoxshiftError


@dataclass(frozen=True)
class Cost:
    """A prior probability of a target trial, and the costs of the two errors."""

    prior: float = 0.01
    miss: float = 1.0
    false_accept: float = 1.0

    def __post_init__(self) -> None:
        if not (0 < self.prior < 1 and 0 < self.miss < math.inf and 0 < self.false_accept < math.inf):
            raise VoxshiftError("the target prior must lie between 0 and 1, and costs must be positive")

    @property
    def threshold(self) -> float:
        """The log-likelihood ratio from which accepting is cheaper than rejecting."""
        return math.log(self.false_accept * (1 - self.prior) / (self.miss * self.prior))

    @property
    def blind(self) -> float:
        """The cost of the better fixed decision, by which a normalised cost is divided."""
        return min(self.miss * self.prior, self.false_accept * (1 - self.prior))

    def of(self, misses: Floats, false_accepts: Floats) -> Floats:
        return self.miss * self.prior * misses + self.false_accept * (1 - self.prior) * false_accepts


# A preset with several operating points reports their mean, as NIST's C_primary does.
COSTS = {
    "sre08": (Cost(0.01, 10, 1),),
    "sre10": (Cost(0.001),),
    "sre16": (Cost(0.01), Cost(0.005)),
    "sre21": (Cost(0.01), Cost(0.05)),
}
