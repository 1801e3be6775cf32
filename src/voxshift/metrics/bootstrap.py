"""Resampling trials by speaker. Trials that share a speaker are far from independent, so they are drawn together."""

from collections.abc import Iterator

import numpy as np

from voxshift.compute.arrays import Floats, Integers, Mask


def trial_weights(speakers: Integers, target: Mask, replicates: int, rng: np.random.Generator) -> Iterator[Floats]:
    """How often each trial occurs in each draw of speakers with replacement. `speakers` is (trials, 2).

    A draw that leaves no trial of one kind, as can happen with very few speakers, is passed over.
    """
    present, codes = np.unique(speakers, return_inverse=True)
    first, second = codes.reshape(speakers.shape).T
    second = np.where(first == second, len(present), second)  # one speaker counts once
    for _ in range(replicates):
        drawn = np.append(np.bincount(rng.integers(len(present), size=len(present)), minlength=len(present)), 1.0)
        weights = drawn[first] * drawn[second]
        if weights.any(where=target) and weights.any(where=~target):
            yield weights
