"""Domain mismatch modelling."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from voxshift.backend.state import ADAPT, State
from voxshift.backend.step import Step
from voxshift.compute.arrays import Floats
from voxshift.compute.em import Sums, run_em
from voxshift.data.scatter import Moments
from voxshift.data.settings import Pools, Positive
from voxshift.transforms.chain import Affine
from voxshift.transforms.shrinkage import Shrinkage, regularised


@dataclass(frozen=True)
class Dmm(Step):
    """Takes each training vector's mismatch out of it (Rahman, Himawan, Dean and Sridharan, 2017).

    A training vector w is an in-domain vector, N(m_i, C_i), plus a mismatch, N(m_d, C_d). The mismatch's MAP estimate

        m_d + K (w - m_i - m_d),    K = C_d (C_d + C_i)^-1,

    is subtracted. This is the paper's equation 12 in a form that needs no inverse of C_d. It is affine in w, so the
    EM runs on the training set's moments. m_d stays at the difference of the means, and C_d starts as the training
    vectors' second moment about m_i.

    The printed M-step sets C_d to the covariance of the MAP estimates. That leaves out their uncertainty, and C_d
    collapses to zero wherever the training variance is under four times the in-domain variance, so converged DMM is
    little more than a shift. `m_step = "full"` adds the posterior covariance, and is a true EM. One round, the
    default, uses the starting C_d and is the same under both.
    """

    name = "dmm"
    needs_train = True

    data: Pools = (ADAPT,)
    rounds: Positive = 1
    m_step: Literal["paper", "full"] = "full"
    shrinkage: Shrinkage = "auto"

    def fit(self, state: State) -> State:
        source, target = state.pool().moments, state.pool(self.data).moments
        start = Mismatch(source.around(target.mean), regularised(target, self.shrinkage), self.m_step == "full")
        gain = run_em(start, [source], self.rounds - 1)[0].gain
        return state.moved(Affine.between(source.mean, np.eye(len(gain)) - gain.T, target.mean)).aligned_with(self.data)


@dataclass
class MismatchSums(Sums):
    scatter: Floats


@dataclass(frozen=True, eq=False)
class Mismatch:
    covariance: Floats  # C_d
    in_domain: Floats  # C_i
    with_uncertainty: bool

    @property
    def gain(self) -> Floats:
        return np.linalg.solve(self.covariance + self.in_domain, self.covariance).T

    def statistics(self, source: Moments) -> MismatchSums:
        gain, total = self.gain, self.covariance + self.in_domain
        scatter = gain @ source.covariance @ gain.T
        if self.with_uncertainty:
            scatter += gain @ self.in_domain
        fit = np.linalg.slogdet(2 * np.pi * total)[1] + np.trace(np.linalg.solve(total, source.covariance))
        return MismatchSums(-source.count * fit / 2, source.count, source.count * (scatter + scatter.T) / 2)

    def update(self, total: MismatchSums) -> "Mismatch":
        return Mismatch(total.scatter / total.count, self.in_domain, self.with_uncertainty)
