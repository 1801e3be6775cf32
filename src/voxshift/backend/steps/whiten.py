"""Whitening."""

from dataclasses import dataclass

from voxshift.backend.shrinkage import intensities
from voxshift.backend.state import State
from voxshift.backend.step import Step
from voxshift.compute.linalg import power
from voxshift.transforms.chain import Affine
from voxshift.transforms.shrinkage import Shrinkage, regularised


@dataclass(frozen=True)
class Whiten(Step):
    """x <- C^(-1/2) (x - mean), with the mean and shrunk covariance C of `data`.

    With `data = ["adapt"]` this is the in-domain whitening of Shon and Ko's SRE16 system.
    """

    name = "whiten"

    shrinkage: Shrinkage = "auto"

    def fit(self, state: State) -> State:
        pool, shrinkage = state.pool(self.data), self.shrinkage
        if shrinkage == "auto" and pool.scatter.freedom and pool.scatter.speakers > 1:
            shrinkage = intensities(pool, between=0.5).within
        return state.extended(Affine.between(pool.moments.mean, power(regularised(pool.moments, shrinkage), -0.5)))
