"""The same map-reduce on a Dask cluster. Workers read audio and the work folder from a shared file system."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from voxshift.compute.arrays import blocks, on_torch, torch_device
from voxshift.compute.parallel import alone, in_series, using_cluster
from voxshift.compute.progress import Advance
from voxshift.errors import VoxshiftError, extra

_FAN_IN = 4
_TASKS_A_THREAD, _FEWEST_TASKS = 2, 8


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

    def total(self, part: slice, add: Callable[[Any], Any]) -> Any:
        with in_series():
            return add(map(self.run, range(part.start, part.stop)))


@dataclass(frozen=True, eq=False)
class Cluster:
    client: Any

    def _shared(self, function: Callable[[Any], Any], shards: Sequence[Any]) -> Any:
        """The function, with the model in it, is one task's result, which each worker fetches once.

        Unlike scattered data, a task can be run again if its worker is lost.
        """
        return self.client.submit(_opened, [_Job(function, shards, torch_device())], pure=False)

    def each(self, function: Callable[[Any], Any], shards: Sequence[Any]) -> Iterator[Any]:
        jobs = [self._shared(function, shards)] * len(shards)
        futures = list(self.client.map(_Job.run, jobs, range(len(shards)), pure=False))[::-1]
        while futures:
            yield futures.pop().result()

    def total(
        self, function: Callable[[Any], Any], shards: Sequence[Any], add: Callable[[Any], Any], advance: Advance
    ) -> Any:
        """A task sums a run of shards, and the tasks' sums are added in a tree on the workers.

        A sum is as large as the model, so their number follows the cluster's size and not the corpus's.
        """
        tasks = max(_TASKS_A_THREAD * sum(self.client.nthreads().values()), _FEWEST_TASKS)
        job, parts = self._shared(function, shards), blocks(len(shards), -(-len(shards) // tasks))
        level = [self.client.submit(_Job.total, job, part, add, pure=False) for part in parts]
        finished = [self.client.submit(_done, own, pure=False) for own in level]
        while len(level) > 1:
            level = [self.client.submit(add, level[some], pure=False) for some in blocks(len(level), _FAN_IN)]
        for part, own in zip(parts, finished, strict=True):
            own.result()
            for _ in range(part.start, part.stop):
                advance()
        return level[0].result()


def _opened(wrapped: list[_Job]) -> _Job:
    return wrapped[0]


def _done(_: Any) -> None:
    return None
