"""What the steps of a recipe hand to one another."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from voxshift.backend.fitted import Backend
from voxshift.backend.pool import Pool, VectorPool, join_pools
from voxshift.compute.arrays import Floats
from voxshift.data import Embeddings
from voxshift.data.labels import Selection
from voxshift.errors import VoxshiftError
from voxshift.scoring.plda import Plda
from voxshift.scoring.scorer import Scorer
from voxshift.transforms.chain import Affine, Transform

TRAIN, ADAPT = "train", "adapt"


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

    @classmethod
    def of(cls, pools: Mapping[str, Embeddings], seed: int = 0) -> "State":
        first = pools[TRAIN] if TRAIN in pools else next(iter(pools.values()))
        train = VectorPool(first) if TRAIN in pools else None
        others = {name: pool for name, pool in pools.items() if name != TRAIN}
        return cls(train, others, first.vectors.mean(axis=0, dtype=np.float64), seed=seed)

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
        assert isinstance(self.backend.scorer, Plda), "recipes are checked for this"
        return self.backend.scorer

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def extended(self, transform: Transform) -> "State":
        """Apply a transform to all data, now and at test time."""
        backend = replace(self.backend, chain=self.backend.chain.then(transform))
        return replace(self, train=self.train and self.train.mapped(transform), backend=backend)

    def moved(self, transform: Affine, onto: Iterable[str] = ()) -> "State":
        """Apply a transform to the training pool alone. `onto` names the pools whose mean it then has."""
        origin = self.inputs(onto).vectors.mean(axis=0, dtype=np.float64) if onto else self.origin
        return replace(self, train=self.pool().mapped(transform), origin=origin)

    def scored_by(self, scorer: Scorer) -> "State":
        return replace(self, backend=replace(self.backend, scorer=scorer))

    def with_pool(self, name: str, embeddings: Embeddings) -> "State":
        return replace(self, others={**self.others, name: embeddings})

    def noting(self, note: str) -> "State":
        return replace(self, notes=(*self.notes, note))

    def stored(self) -> "State":
        """What a model file keeps, so that `adapt` can continue from here: no vector and no id."""
        return replace(self, train=self.train and self.train.stored(), others={})
