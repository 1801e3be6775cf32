"""What the steps of a recipe hand to one another."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from voxshift.backend.fitted import Backend
from voxshift.backend.pool import Pool, VectorPool, join_pools
from voxshift.compute.arrays import Floats, Integers
from voxshift.data import Embeddings, Strings
from voxshift.data.labels import Selection
from voxshift.errors import VoxshiftError
from voxshift.scoring.plda import Plda
from voxshift.scoring.scorer import Scorer
from voxshift.transforms.chain import Affine, Chain, Transform

TRAIN, ADAPT = "train", "adapt"
GUESSED = "speaker is guessed"  # a label that is not empty where clustering gave the speaker


@dataclass(frozen=True, eq=False)
class State:
    """The pools (never evaluation data) and the back end so far.

    The training pool is the only one that a step may move on its own. Every other pool is kept as the extractor made
    it and is seen through the chain, exactly as test data will be.
    """

    train: Pool | None
    others: Mapping[str, Embeddings]
    origin: Floats  # the mean input that the chain was fitted for
    backend: Backend = field(default_factory=Backend)
    notes: tuple[str, ...] = ()  # what the steps chose, for the user
    seed: int = 0
    removed: Chain | None = None  # from an input to its coordinates in the subspace that IDVC took out
    gaussians: int = 0  # if the vectors are statistics
    trust: float = 0.0  # in the shape of the training covariances, from 0 to 1: see `auto.blend`
    refit: Callable[[str, Strings], Backend] | None = None  # the back end so far, had a pool held only these ids

    @classmethod
    def of(cls, pools: Mapping[str, Embeddings], seed: int = 0, gaussians: int = 0) -> "State":
        first = pools[TRAIN] if TRAIN in pools else next(iter(pools.values()))
        train = VectorPool(first) if TRAIN in pools else None
        others = {name: pool for name, pool in pools.items() if name != TRAIN}
        return cls(train, others, first.vectors.mean(axis=0, dtype=np.float64), seed=seed, gaussians=gaussians)

    @cached_property
    def _seen(self) -> dict[str, Pool]:
        return {TRAIN: self.train} if self.train else {}

    def has(self, selection: str) -> bool:
        name = Selection.parse(selection).pool
        return name in self.others or name in self._seen

    def pools(self, selections: Iterable[str]) -> list[Pool]:
        """Those of the named pools that exist, as they now are."""
        found = []
        for selection in map(Selection.parse, filter(self.has, selections)):
            if selection.pool not in self._seen:
                self._seen[selection.pool] = VectorPool(self.others[selection.pool]).mapped(self.backend.chain)
            pool = self._seen[selection.pool]
            if selection.conditions:
                pool = VectorPool(pool.embeddings.take(selection.rows(pool.embeddings.labels, len(pool.embeddings))))
            found.append(pool)
        if not found:
            raise VoxshiftError("it needs a training set")
        return found

    def pool(self, selections: Iterable[str] = (TRAIN,)) -> Pool:
        return join_pools(self.pools(selections))

    def inputs(self, selections: Iterable[str]) -> Embeddings:
        """In-domain pools before the chain."""
        return replace(self, train=None, backend=Backend()).pool(selections).embeddings

    @property
    def plda(self) -> Plda:
        if not isinstance(self.backend.scorer, Plda):
            raise VoxshiftError("it needs a PLDA, and so a training set")
        return self.backend.scorer

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def extended(self, transform: Transform) -> "State":
        """Apply a transform to all data, now and at test time."""
        backend = replace(self.backend, chain=self.backend.chain.then(transform))
        return replace(self, train=self.train and self.train.mapped(transform), backend=backend)

    def moved(self, transform: Affine) -> "State":
        """Apply a transform to the training pool alone."""
        return replace(self, train=self.pool().mapped(transform))

    def aligned_with(self, selections: Iterable[str]) -> "State":
        """Record that the training pool now has the mean of these pools."""
        return replace(self, origin=self.inputs(selections).vectors.mean(axis=0, dtype=np.float64))

    def scored_by(self, scorer: Scorer) -> "State":
        return replace(self, backend=replace(self.backend, scorer=scorer))

    def with_pool(self, name: str, embeddings: Embeddings) -> "State":
        return replace(self, others={**self.others, name: embeddings})

    def labelling(self, name: str, label: str, guesses: Strings) -> "State":
        """Fill the gaps in a pool's label."""
        if name not in self.others:
            raise VoxshiftError(f"it labels a whole in-domain pool, which '{name}' is not")
        given = self.others[name].label(label)
        return self.with_pool(name, self.others[name].labelled({label: np.where(given == "", guesses, given)}))

    def with_clusters(self, name: str, clusters: Integers) -> "State":
        """Make these the speakers of the pool's unlabelled rows."""
        unknown = self.inputs([name]).label("speaker") == ""
        guesses = np.full(len(unknown), "", dtype=object)
        guesses[unknown] = [f"cluster {own}" for own in clusters.tolist()]
        return self.labelling(name, "speaker", guesses).labelling(name, GUESSED, guesses)

    def noting(self, *notes: str) -> "State":
        return replace(self, notes=(*self.notes, *notes))

    def stored(self) -> "State":
        """What a model file keeps, so that `adapt` can continue from here: no vector and no id."""
        train = self.train.stored() if self.train and not self.gaussians else None  # their covariance would be huge
        return replace(self, train=train, others={}, refit=None)
