"""Linear algebra on stacks of symmetric positive definite matrices, each packed into a row of R(R+1)/2 values.

The packing is LAPACK's rectangular full packed format. Sums of matrices are then products with half the work, and
on the CPU LAPACK factorises the rows where they lie. NumPy would widen them to float64 and SciPy's wrappers hold the
GIL, so the routines are called through the pointers that SciPy exports for Cython.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from voxshift.compute.arrays import Array, Integers, namespace

_LAYOUT = b"N", b"L"


def pack(matrices: Array) -> Array:
    """(N, R, R) to (N, R(R+1)/2)."""
    xp, (count, size, _) = namespace(matrices), matrices.shape
    return xp.take(xp.reshape(matrices, (count, -1)), xp.asarray(_packing(size)[0], device=matrices.device), axis=1)


def unpack(packed: Array, size: int) -> Array:
    xp = namespace(packed)
    return xp.reshape(xp.take(packed, xp.asarray(_packing(size)[1], device=packed.device), axis=1), (-1, size, size))


def solve(packed: Array, right: Array) -> Array:
    """right P^-1 for each packed P and each (K, R) of `right`. `packed` may be overwritten."""
    size = right.shape[-1]
    if namespace(packed) is not np:
        return right.mT.cholesky_solve(namespace(packed).linalg.cholesky(unpack(packed, size))).mT
    solved = np.array(right, packed.dtype, order="C")
    for matrix, own in zip(packed, solved, strict=True):
        _factorise_and_solve(matrix, own)
    return solved


def gaussian_moments(packed: Array, linear: Array) -> tuple[Array, float]:
    """For Gaussians with packed precisions P and P mean = linear (N, R): the means, and the sum of log det P.

    `packed` is overwritten by the second moments, P^-1 + mean mean'.
    """
    xp, size = namespace(packed), linear.shape[-1]
    if xp is not np:
        factors = xp.linalg.cholesky(unpack(packed, size))
        means = linear[:, :, None].cholesky_solve(factors)
        packed[:] = pack(factors.cholesky_inverse() + means * means.mT)
        return means[:, :, 0], 2 * float(xp.sum(xp.log(xp.linalg.diagonal(factors))))
    means, diagonals = np.array(linear, packed.dtype, order="C"), np.empty(linear.shape)
    order, one, unit = _integer(size), _integer(1), np.ones(1, packed.dtype)
    diagonal = _packing(size)[1][:: size + 1]
    for index, (matrix, mean) in enumerate(zip(packed, means, strict=True)):
        _factorise_and_solve(matrix, mean[None])
        diagonals[index] = matrix[diagonal]
        _call("pftri", matrix, order, matrix, _integer(0))
        _call("sfrk", matrix, b"N", order, one, unit, mean, order, unit, matrix)
    return means, 2 * float(np.log(diagonals).sum())


def _factorise_and_solve(matrix: Array, right: Array) -> None:
    order, failed = _integer(right.shape[1]), ctypes.c_int()
    _call("pftrf", matrix, order, matrix, ctypes.byref(failed))
    if failed.value:
        raise np.linalg.LinAlgError("a matrix is not positive definite")
    _call("pftrs", matrix, order, _integer(right.shape[0]), matrix, right, order, _integer(0))


def _integer(value: int) -> Any:
    return ctypes.byref(ctypes.c_int(value))


def _call(name: str, matrix: Array, *arguments: Any) -> None:
    assert matrix.flags.c_contiguous
    pointers = [own.ctypes.data if isinstance(own, np.ndarray) else own for own in arguments]
    _routine({"f": "s", "d": "d"}[matrix.dtype.char] + name)(*_LAYOUT, *pointers)


@cache
def _routine(name: str) -> Callable[..., None]:
    from scipy.linalg import cython_lapack

    capsule = vars(cython_lapack)["__pyx_capi__"][name]
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    signature = get_name(capsule)
    assert b"int *" in signature, "LAPACK's integers must be C ints"
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * signature.count(b"*"))(get_pointer(capsule, signature))


@cache
def _packing(size: int) -> tuple[Integers, Integers]:
    """Each packed value's place in the flattened matrix, and the reverse."""
    from scipy.linalg import lapack

    flat = lapack.dtrttf(np.arange(size * size, dtype=float).reshape(size, size), "N", "L")[0].astype(np.int64)
    rows, columns = np.divmod(flat, size)
    position = np.empty((size, size), np.int64)
    position[rows, columns] = position[columns, rows] = np.arange(len(flat))
    return flat, position.ravel()
