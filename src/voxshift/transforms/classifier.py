"""A linear classifier of embeddings by a label, such as gender."""

from dataclasses import dataclass

import numpy as np

from voxshift.compute.arrays import Integers, group_sums
from voxshift.data import Embeddings
from voxshift.data.labels import encode
from voxshift.data.scatter import SpeakerScatter
from voxshift.errors import VoxshiftError, listing
from voxshift.transforms.chain import Affine
from voxshift.transforms.shrinkage import sampling_intensity, shrink

_LEAST_SHRINKAGE = 0.3  # the classifier is used across domains, where low-variance directions are not to be trusted


@dataclass(frozen=True, eq=False)
class Classifier:
    """Gaussian classes with one shared covariance and equal priors."""

    label: str
    classes: tuple[str, ...]
    evidence: Affine  # vectors to class log-likelihoods

    @classmethod
    def fit(cls, data: Embeddings, label: str) -> "Classifier":
        codes, classes = encode(data.label(label))
        scatter = SpeakerScatter.of(data.vectors, codes)
        if not classes or scatter.freedom < 1:
            raise VoxshiftError(f"{data.source} has too few '{label}' labels to learn them from")
        intensity = max(sampling_intensity(scatter.within, scatter.freedom), _LEAST_SHRINKAGE)
        weights = np.linalg.solve(shrink(scatter.within, intensity), scatter.means.T)
        return cls(label, tuple(classes), Affine(weights, -np.vecdot(scatter.means, weights.T) / 2))

    def classify(self, data: Embeddings, owners: Integers | None = None) -> Integers:
        """The class of each row, or of each group of rows. A row's own label overrules its vector."""
        evidence, given = self.evidence(data.vectors), data.label(self.label)
        if strange := set(given) - {"", *self.classes}:
            raise VoxshiftError(
                f"{data.source}: the model knows the {self.label} labels {listing(self.classes)}, "
                f"not {listing(sorted(strange))}"
            )
        votes = (given[:, None] == np.array(self.classes, dtype=object)).astype(float)
        if owners is not None:
            evidence, votes = (group_sums(part, owners, int(owners.max()) + 1) for part in (evidence, votes))
        return np.asarray(np.where(votes.any(axis=1, keepdims=True), votes, evidence).argmax(axis=1))
