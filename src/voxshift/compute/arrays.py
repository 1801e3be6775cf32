"""The array layer, and the only module that knows whether NumPy or PyTorch does the work.

Models and data rest on the host as NumPy arrays. A kernel takes them with `put`, computes through the array API
namespace that `namespace` returns, and hands its result back with `get`.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import wraps
from itertools import pairwise
from threading import RLock
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from voxshift.compute.scope import setting

Array: TypeAlias = Any  # on the current device
Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]

_Owner = TypeVar("_Owner")
_Value = TypeVar("_Value")

_torch_device: ContextVar[str | None] = ContextVar("torch_device", default=None)

_GPU_GROWTH = 128


def on_torch(device: str) -> AbstractContextManager[None]:
    """Run the kernels of this block through PyTorch, on one of its devices."""
    return setting(_torch_device, device)


def torch_device() -> str | None:
    return _torch_device.get()


def for_device(size: int) -> int:
    """A block size that was chosen to fit a CPU's cache. A GPU needs far more work at a time to be kept busy."""
    return size * _GPU_GROWTH if (_torch_device.get() or "").startswith("cuda") else size


def put(array: NDArray[Any]) -> Array:
    """A host array on the current device."""
    device = _torch_device.get()
    if device is None:
        return array
    import torch

    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device)


def get(array: Array) -> NDArray[Any]:
    """A device array on the host."""
    return np.asarray(array if isinstance(array, np.ndarray | np.generic) else array.cpu())


def namespace(array: Array) -> Any:
    """The array API functions for this array."""
    if isinstance(array, np.ndarray):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)


def per_device(prepare: Callable[[_Owner], _Value]) -> Callable[[_Owner], _Value]:
    """Cache a frozen model's prepared parameters, once for each device that it runs on."""

    lock = RLock()

    @wraps(prepare)
    def cached(owner: _Owner) -> _Value:
        store: dict[str, _Value] = vars(owner)
        key = f"{prepare.__name__}@{_torch_device.get()}"
        if key not in store:
            with lock:  # or every thread of the first pass would prepare a copy
                if key not in store:
                    store[key] = prepare(owner)
        return store[key]

    return cached


def release(owner: object) -> None:
    """Drop what `per_device` has cached for this model."""
    for key in [key for key in vars(owner) if "@" in key]:
        del vars(owner)[key]


def windows(signal: Array, size: int, step: int) -> Array:
    """A view of every `step`th run of `size` values."""
    if namespace(signal) is np:
        return np.lib.stride_tricks.sliding_window_view(signal, size)[::step]
    return signal.unfold(0, size, step)


def transposed(matrix: Array) -> Array:
    """A copy of the transpose, with its rows contiguous in memory."""
    return matrix.T.copy() if namespace(matrix) is np else matrix.new_empty(matrix.T.shape).copy_(matrix.T)


def rows_of(values: Array, indices: Array) -> Array:
    """values[indices], for indices of any shape. NumPy's `take` is twice as fast as its indexing."""
    return values.take(indices, axis=0) if namespace(values) is np else values[indices]


def largest(values: Array, count: int) -> Array:
    """The `count` largest values of each row. With NumPy the first is the least of them; the rest have no order."""
    if namespace(values) is np:
        return np.partition(values, -count, axis=-1)[..., -count:]
    return values.topk(count, dim=-1, sorted=False).values


def largest_places(values: Array, count: int) -> Array:
    """The columns of the `count` largest values of each row, in no particular order."""
    if namespace(values) is np:
        return np.argpartition(values, -count, axis=-1)[..., -count:]
    return values.topk(count, dim=-1, sorted=False).indices


def group_sums(rows: Floats, groups: Integers, count: int) -> Floats:
    """The sum of the rows in each group 0..count-1, on the host."""
    sums = np.zeros((count, *rows.shape[1:]), rows.dtype)
    order = np.argsort(groups, kind="stable")
    present, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    for size in np.unique(sizes):  # groups of one size make a regular array, which sums at memory speed
        alike = sizes == size
        sums[present[alike]] = rows[order[starts[alike, None] + np.arange(size)]].sum(axis=1)
    return sums


def runs(values: NDArray[Any], offset: int = 0) -> list[slice]:
    """Slices over each run of equal values, shifted by `offset`."""
    edges = [0, *(np.flatnonzero(np.diff(values)) + 1).tolist(), len(values)]
    return [slice(offset + start, offset + stop) for start, stop in pairwise(edges)]


def blocks(length: int, size: int) -> list[slice]:
    """Slices that cover range(length), each of at most `size` items."""
    size = max(size, 1)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
