"""Functions of covariance matrices. These are small and fitted once, so they stay on the host in float64."""

from collections.abc import Callable

import numpy as np

from voxshift.compute.arrays import Floats, blocks

_RELATIVE_FLOOR = 1e-12


def eigen(matrix: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues, largest first, and eigenvectors (columns) of a symmetric matrix."""
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], vectors[:, ::-1]


def rebuild(values: Floats, vectors: Floats) -> Floats:
    """vectors diag(values) vectors'."""
    return (vectors * values) @ vectors.T


def power(covariance: Floats, exponent: float) -> Floats:
    """The symmetric power. Eigenvalues at rounding level are floored, so negative powers stay finite."""
    values, vectors = eigen(covariance)
    return rebuild(np.maximum(values, _RELATIVE_FLOOR * values[0]) ** exponent, vectors)


def diagonalise(matrix: Floats, reference: Floats) -> tuple[Floats, Floats]:
    """Ratios e, largest first, and a basis V with V' reference V = I and V' matrix V = diag(e)."""
    whitener = _inverse_of_lower(np.linalg.cholesky(reference))
    ratios, rotation = eigen(whitener @ matrix @ whitener.T)
    return ratios, whitener.T @ rotation


def _inverse_of_lower(triangle: Floats) -> Floats:
    """By halves, so that nearly all the work is matrix products."""
    if len(triangle) <= 48:
        return np.linalg.inv(triangle)
    half, inverse = len(triangle) // 2, np.zeros_like(triangle)
    inverse[:half, :half] = _inverse_of_lower(triangle[:half, :half])
    inverse[half:, half:] = _inverse_of_lower(triangle[half:, half:])
    inverse[half:, :half] = -inverse[half:, half:] @ (triangle[half:, :half] @ inverse[:half, :half])
    return inverse


def excess(matrix: Floats, reference: Floats) -> Floats:
    """The variance that `matrix` has beyond `reference`. Their joint upper bound is reference + excess."""
    ratios, basis = diagonalise(matrix, reference)
    return rebuild(np.maximum(ratios - 1, 0), reference @ basis)


def leading_axes(
    times: Callable[[Floats], Floats], size: int, rank: int, passes: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The largest eigenvalues and their eigenvectors (size, rank), by subspace iteration.

    The matrix is never formed: `times` multiplies a basis by it.
    """
    basis: Floats = rng.standard_normal((size, rank), np.float32)
    for _ in range(passes):
        image = times(basis)
        squares, rotation = eigen(np.sum([_gram(image[rows]) for rows in blocks(size, 16384)], axis=0))
        values = np.sqrt(np.maximum(squares, _RELATIVE_FLOOR * squares[0] + 1e-300))
        basis = (image @ (rotation / values).astype(image.dtype)).astype(np.float32, copy=False)
    return values, basis


def _gram(rows: Floats) -> Floats:
    rows = rows.astype(np.float64, copy=False)
    return rows.T @ rows


def complement(directions: Floats) -> Floats:
    """An orthonormal basis (D, D - rank) of what is orthogonal to the columns of `directions`."""
    basis, singular, _ = np.linalg.svd(directions)
    return basis[:, np.count_nonzero(singular > 1e-8 * singular.max(initial=0)) :]
