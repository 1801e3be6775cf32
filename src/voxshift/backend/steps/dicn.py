"""Whitening by a covariance that spans both domains: DICN and IDV."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from voxshift.backend.state import ADAPT, State
from voxshift.backend.step import Step
from voxshift.compute.linalg import power
from voxshift.data.scatter import Moments
from voxshift.data.settings import Pools
from voxshift.transforms.chain import Affine
from voxshift.transforms.shrinkage import Shrinkage, regularised


@dataclass(frozen=True)
class _JointWhitening(Step):
    """w <- D'w with D D' = S^-1, for a scatter S that includes the difference between the domains.

    The papers transform the out-of-domain vectors only (`apply = "train"`), with D from a Cholesky factorisation.
    Training and test vectors then lie in spaces that differ by D, which depends on the order of the coordinates
    unless the root is symmetric. With `apply = "all"` they share a space, but a following LDA undoes any invertible
    map except through its shrinkage; put the step after LDA, or leave LDA out.

    D is scaled to keep the mean variance, and acts about the joint mean, so the domains do not drift apart.
    """

    needs_train = True

    data: Pools = (ADAPT,)
    apply: Literal["train", "all"] = "all"
    root: Literal["cholesky", "symmetric"] = "symmetric"
    shrinkage: Shrinkage = "auto"

    @abstractmethod
    def scatter(self, source: Moments, target: Moments) -> Moments: ...

    def fit(self, state: State) -> State:
        joint = self.scatter(state.pool().moments, state.pool(self.data).moments)
        scatter = regularised(joint, self.shrinkage) * len(joint.mean) / np.trace(joint.covariance)
        matrix = np.linalg.cholesky(power(scatter, -1)) if self.root == "cholesky" else power(scatter, -0.5)
        transform = Affine.between(joint.mean, matrix, joint.mean)
        return state.extended(transform) if self.apply == "all" else state.moved(transform)


@dataclass(frozen=True)
class Dicn(_JointWhitening):
    """Dataset-invariant covariance normalisation (Rahman, Kanagasundaram, Dean and Sridharan, 2015).

    S is the covariance of the training and in-domain vectors together.
    """

    name = "dicn"

    def scatter(self, source: Moments, target: Moments) -> Moments:
        return Moments.join([source, target])


@dataclass(frozen=True)
class Idv(_JointWhitening):
    """Inter-dataset variability whitening (Kanagasundaram, Dean and Sridharan, 2015).

    S is the second moment of the training vectors about the in-domain mean. `mirrored` averages it with that of the
    in-domain vectors about the training mean. Unlike Aronowitz's IDVC it removes no subspace. The definition follows
    a summary of the paper, not the paper itself.
    """

    name = "idv"

    mirrored: bool = False

    def scatter(self, source: Moments, target: Moments) -> Moments:
        scatter = source.around(target.mean)
        if self.mirrored:
            scatter = (scatter + target.around(source.mean)) / 2
        return Moments(source.count, target.mean, scatter)
