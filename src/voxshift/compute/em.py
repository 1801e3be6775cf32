"""The one EM loop. A model gives `statistics(shard)`, the statistics add, and `update(total)` gives a new model."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from voxshift.compute.parallel import cluster_for, each
from voxshift.compute.products import Product
from voxshift.compute.progress import Advance, tracking

_log = logging.getLogger(__name__)


@dataclass
class Sums:
    """Base of EM statistics: every field is a sum over the data, so shards add field by field."""

    log_likelihood: float
    count: float  # what the log-likelihood is averaged over: frames or vectors


_Sums = TypeVar("_Sums", bound=Sums)


def add(parts: Iterable[_Sums]) -> _Sums:
    """The sum of at least one set of statistics, accumulated in float64 except for each `Product`."""
    totals: dict[str, Any] = {}
    for part in parts:
        kind = type(part)
        for name, value in vars(part).items():
            if isinstance(value, Product):
                totals[name] = value.added_to(totals.get(name))
            elif name in totals:
                totals[name] += value
            else:
                totals[name] = np.array(value, np.float64)[()]
        del part, value  # a shard can be large, and the next is awaited
    return kind(**totals)


def total_of(function: Callable[[Any], _Sums], shards: Sequence[Any], advance: Advance = lambda: None) -> _Sums:
    """The sum of `function` over the shards."""
    if cluster := cluster_for(shards):
        total: _Sums = cluster.total(function, shards, add, advance)
        return total

    def counted(part: _Sums) -> _Sums:
        advance()
        return part

    return add(map(counted, each(function, shards)))


class Trainable(Protocol):
    def statistics(self, shard: Any, /) -> Sums: ...

    def update(self, total: Any, /) -> Self: ...


_Model = TypeVar("_Model", bound=Trainable)


Checkpoint = Callable[[str, Callable[[], Any]], Any]  # gives what was made under this name before, or else makes it


def no_checkpoint(name: str, make: Callable[[], Any]) -> Any:
    return make()


def run_em(
    model: _Model, shards: Sequence[Any], iterations: int, label: str = "", checkpoint: Checkpoint = no_checkpoint
) -> tuple[_Model, list[float]]:
    """The model after `iterations`, and the mean log-likelihood before each of them."""
    objectives = []
    with tracking(label, iterations * len(shards)) as advance:

        def iterate() -> tuple[_Model, float]:
            total = total_of(model.statistics, shards, advance)
            return model.update(total), float(total.log_likelihood / total.count)

        for iteration in range(iterations):
            model, objective = checkpoint(f"{label} {iteration}", iterate)
            objectives.append(objective)
            _log.debug("%s, iteration %d: log-likelihood %.4f", label or "EM", iteration + 1, objective)
    return model, objectives
