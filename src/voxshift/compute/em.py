"""The one EM loop. A model gives `statistics(shard)`, the statistics add, and `update(total)` gives a new model."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from voxshift.compute.parallel import each
from voxshift.compute.progress import tracking

_log = logging.getLogger(__name__)


@dataclass
class Sums:
    """Base of EM statistics: every field is a sum over the data, so shards add field by field."""

    log_likelihood: float
    count: float  # what the log-likelihood is averaged over: frames or vectors


_Sums = TypeVar("_Sums", bound=Sums)


def add(parts: Iterable[_Sums]) -> _Sums:
    """The sum of at least one set of statistics, accumulated in float64."""
    totals: dict[str, Any] = {}
    for part in parts:
        for name, value in vars(part).items():
            if name in totals:
                totals[name] += value
            else:
                totals[name] = np.array(value, np.float64)[()]
    return type(part)(**totals)


class Trainable(Protocol):
    def statistics(self, shard: Any, /) -> Sums: ...

    def update(self, total: Any, /) -> Self: ...


_Model = TypeVar("_Model", bound=Trainable)


def run_em(model: _Model, shards: Sequence[Any], iterations: int, label: str = "") -> tuple[_Model, list[float]]:
    """The model after `iterations`, and the mean log-likelihood before each of them."""
    objectives = []
    with tracking(label, iterations * len(shards)) as advance:

        def counted(parts: Iterable[Sums]) -> Iterable[Sums]:
            for part in parts:
                advance()
                yield part

        for iteration in range(iterations):
            total = add(counted(each(model.statistics, shards)))
            objectives.append(float(total.log_likelihood / total.count))
            _log.debug("%s, iteration %d: log-likelihood %.4f", label or "EM", iteration + 1, objectives[-1])
            model = model.update(total)
    return model, objectives
