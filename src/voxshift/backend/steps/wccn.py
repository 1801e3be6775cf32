"""Within-class covariance normalisation."""

from dataclasses import dataclass

from voxshift.backend.pool import speaker_scatter
from voxshift.backend.shrinkage import intensities
from voxshift.backend.state import State
from voxshift.backend.step import Step
from voxshift.compute.linalg import power
from voxshift.transforms.chain import Affine
from voxshift.transforms.shrinkage import Shrinkage, shrink


@dataclass(frozen=True)
class Wccn(Step):
    """x <- W^(-1/2) x, with W the shrunk within-speaker covariance (Hatch, Kajarekar and Stolcke, 2006).

    W pools the speakers' scatter by degrees of freedom, so single recordings do not bias it toward zero.
    """

    name = "wccn"
    needs_labels = ("speaker",)

    shrinkage: Shrinkage = "auto"

    def fit(self, state: State) -> State:
        pool = state.pool(self.data)
        within = shrink(speaker_scatter(pool).within, intensities(pool, self.shrinkage, between=0.5).within)
        return state.extended(Affine(power(within, -0.5), 0 * pool.moments.mean))
