"""Map-reduce over shards.

Each shard runs on its own thread with BLAS on one thread, so element-wise work is parallel too. Results come back
in the shards' order, so sums do not depend on the number of jobs.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from voxshift.compute.progress import shown_by, tracking
from voxshift.errors import VoxshiftError

_Shard = TypeVar("_Shard")
_Result = TypeVar("_Result")

_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)


@contextmanager
def using_jobs(jobs: int | None) -> Iterator[None]:
    """Run the work of this block on `jobs` threads. None means every core that the process may use."""
    if jobs is not None and jobs < 1:
        raise VoxshiftError(f"the number of jobs must be at least 1, not {jobs}")
    token = _jobs.set(jobs)
    try:
        with nullcontext() if jobs is None else _blas().limit(limits=jobs):
            yield
    finally:
        _jobs.reset(token)


def job_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _jobs.get() or cores or 1


def each(function: Callable[[_Shard], _Result], shards: Sequence[_Shard], label: str = "") -> Iterator[_Result]:
    """`function` of every shard, in order. Only a few results are in memory at a time."""
    jobs = min(job_count(), len(shards))
    with tracking(label, len(shards)) as advance:
        for result in _threaded(function, shards, jobs) if jobs > 1 else map(function, shards):
            advance()
            yield result


def _threaded(function: Callable[[_Shard], _Result], shards: Sequence[_Shard], jobs: int) -> Iterator[_Result]:
    def alone(index: int) -> _Result:
        _jobs.set(1)
        with shown_by(None):
            return function(shards[index])  # a lazy sequence loads its shard here, on the worker

    pending: deque[Future[_Result]] = deque()
    with _blas().limit(limits=1), ThreadPoolExecutor(jobs) as pool:
        try:
            for index in range(len(shards)):
                pending.append(pool.submit(copy_context().run, alone, index))
                if len(pending) > jobs + 1:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class Lazy(Sequence[_Result]):
    """Shards that are made or loaded each time that they are asked for, so only those in use take memory."""

    def __init__(self, function: Callable[[_Shard], _Result], items: Sequence[_Shard]) -> None:
        self._function: Callable[[Any], _Result] = function
        self._items = items

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._function(self._items[index])
