"""The same map-reduce on a Dask cluster. Workers read audio and the work folder from a shared file system."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from voxshift.compute.arrays import on_torch, torch_device
from voxshift.compute.parallel import alone, using_cluster
from voxshift.compute.progress import Advance
from voxshift.errors import VoxshiftError, extra

_FAN_IN = 4


@contextmanager
def connected(address: str) -> Iterator[None]:
    distributed = extra("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise VoxshiftError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client, using_cluster(Cluster(client)):
        yield


@dataclass(frozen=True, eq=False)
class _Job:
    function: Callable[[Any], Any]
    shards: Sequence[Any]
    device: str | None

    def run(self, index: int) -> Any:
        with ExitStack() as stack:
            if self.device:
                stack.enter_context(on_torch(self.device))
            return alone(self.function, self.shards, index, limit=True)


@dataclass(frozen=True, eq=False)
class Cluster:
    client: Any

    def _futures(self, function: Callable[[Any], Any], shards: Sequence[Any]) -> list[Any]:
        """The function, with the model in it, is one task's result, which each worker fetches once.

        Unlike scattered data, a task can be run again if its worker is lost.
        """
        job = self.client.submit(_opened, [_Job(function, shards, torch_device())], pure=False)
        return list(self.client.map(_Job.run, [job] * len(shards), range(len(shards)), pure=False))

    def each(self, function: Callable[[Any], Any], shards: Sequence[Any]) -> Iterator[Any]:
        futures = self._futures(function, shards)[::-1]
        while futures:
            yield futures.pop().result()

    def total(
        self, function: Callable[[Any], Any], shards: Sequence[Any], add: Callable[[Any], Any], advance: Advance
    ) -> Any:
        """Sums are made on the workers, in a tree, and only the last one comes back."""
        level = self._futures(function, shards)
        lowest: list[Any] = []
        while len(level) > 1 or not lowest:
            level = [
                self.client.submit(add, level[at : at + _FAN_IN], pure=False) for at in range(0, len(level), _FAN_IN)
            ]
            lowest = lowest or [self.client.submit(_done, own, pure=False) for own in level]
        for index, own in enumerate(lowest):
            own.result()
            for _ in range(min(_FAN_IN, len(shards) - index * _FAN_IN)):
                advance()
        return level[0].result()


def _opened(wrapped: list[_Job]) -> _Job:
    return wrapped[0]


def _done(_: Any) -> None:
    return None
