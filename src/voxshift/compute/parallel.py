"""Map-reduce over shards.

Each shard runs on its own thread with BLAS on one thread, so element-wise work is parallel too. Results come back
in the shards' order, so sums do not depend on the number of jobs. Under a scheduler, `Lazy` shards go to the cluster,
whose workers can load them for themselves; shards that are already in memory are not worth sending.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from voxshift.compute.progress import shown_by, tracking
from voxshift.compute.scope import setting
from voxshift.errors import VoxshiftError, extra

_Shard = TypeVar("_Shard")
_Result = TypeVar("_Result")

_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)
_cluster: ContextVar[Any] = ContextVar("cluster", default=None)


class Lazy(Sequence[_Result]):
    """Shards that are made or loaded each time that they are asked for, so only those in use take memory."""

    def __init__(self, function: Callable[[_Shard], _Result], items: Sequence[_Shard]) -> None:
        self._function: Callable[[Any], _Result] = function
        self._items = items

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._function(self._items[index])


@contextmanager
def using_jobs(jobs: int | None) -> Iterator[None]:
    """Run the work of this block on `jobs` threads. None leaves it as it is: at first, every core."""
    if jobs is not None and jobs < 1:
        raise VoxshiftError(f"the number of jobs must be at least 1, not {jobs}")
    with setting(_jobs, jobs or _jobs.get()), nullcontext() if jobs is None else _blas().limit(limits=jobs):
        yield


@contextmanager
def in_series() -> Iterator[None]:
    """Run shards one after another on the calling thread, and leave the libraries' own threads alone."""
    with using_threads(1), using_cluster(None):
        yield


def using_threads(count: int) -> AbstractContextManager[None]:
    """At most this many shards at a time. Unlike `using_jobs`, it leaves the libraries' own threads alone."""
    return setting(_jobs, count)


def using_cluster(cluster: Any) -> AbstractContextManager[None]:
    return setting(_cluster, cluster)


def on_cluster() -> bool:
    return _cluster.get() is not None


def cluster_for(shards: Sequence[Any]) -> Any:
    return _cluster.get() if isinstance(shards, Lazy) else None


def job_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _jobs.get() or cores or 1


def pytorch() -> Any:
    """PyTorch, on no more threads than there are jobs."""
    torch = extra("torch", "torch")
    torch.set_num_threads(job_count())
    return torch


def each(function: Callable[[_Shard], _Result], shards: Sequence[_Shard], label: str = "") -> Iterator[_Result]:
    """`function` of every shard, in order. Only a few results are in memory at a time."""
    jobs = min(job_count(), len(shards))
    if cluster := cluster_for(shards):
        results = cluster.each(function, shards)
    else:
        results = _threaded(function, shards, jobs) if jobs > 1 else map(function, shards)
    with tracking(label, len(shards)) as advance:
        for result in results:
            advance()
            yield result
            del result


def alone(
    function: Callable[[_Shard], _Result], shards: Sequence[_Shard], index: int, *, limit: bool = False
) -> _Result:
    """One shard, as a worker runs it. A lazy sequence loads the shard here."""
    if limit:
        _blas().limit(limits=1)
    with in_series(), shown_by(None):
        return function(shards[index])


def _threaded(function: Callable[[_Shard], _Result], shards: Sequence[_Shard], jobs: int) -> Iterator[_Result]:
    pending: deque[Future[_Result]] = deque()
    _keep_freed_memory()
    with _blas().limit(limits=1), ThreadPoolExecutor(jobs) as pool:
        try:
            for index in range(len(shards)):
                pending.append(pool.submit(copy_context().run, alone, function, shards, index))
                if len(pending) > jobs:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


@cache
def _keep_freed_memory() -> None:
    """Once glibc has seen a block this large freed, it reuses smaller ones and does not fault them in anew."""
    import numpy as np

    np.empty(31 << 20, np.uint8)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
