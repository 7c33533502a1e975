"""The inner loops of `MixtureLoss`. A pair is one signal and one of its probable components."""

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array


@kernel
def invert(matrices: Array) -> Array:
    """Replace K positive definite matrices by their inverses, and return their log determinants.

    This is Gauss-Jordan elimination, which for many small matrices is far quicker than LAPACK.
    """
    K, M, _ = matrices.shape
    log_determinants = np.zeros(K)
    pivot_row = np.empty(M, matrices.dtype)
    for k in range(K):
        for j in range(M):
            pivot = abs(matrices[k, j, j])
            log_determinants[k] += np.log(pivot)
            matrices[k, j, j] = 1
            for m in range(M):
                pivot_row[m] = matrices[k, j, m] / pivot
            for i in range(M):
                factor = matrices[k, i, j]
                matrices[k, i, j] = 0
                for m in range(M):
                    matrices[k, i, m] -= factor * pivot_row[m]
            for m in range(M):
                matrices[k, j, m] = pivot_row[m]
    return log_determinants


@kernel
def times_rows(matrices: Array, which: Array, vectors: Array) -> Array:
    """Return ``matrices[which[p]] @ vectors[p]`` for each pair p."""
    _, height, width = matrices.shape
    products = np.empty((len(which), height), vectors.dtype)
    for p in range(len(which)):
        k = which[p]
        for a in range(height):
            total = vectors.dtype.type(0)
            for b in range(width):
                total += matrices[k, a, b] * vectors[p, b]
            products[p, a] = total
    return products


@kernel
def rows_times(vectors: Array, matrices: Array, which: Array) -> Array:
    """Return ``vectors[p] @ matrices[which[p]]`` for each pair p."""
    _, height, width = matrices.shape
    products = np.zeros((len(which), width), vectors.dtype)
    for p in range(len(which)):
        k = which[p]
        for a in range(height):
            factor = vectors[p, a]
            for b in range(width):
                products[p, b] += factor * matrices[k, a, b]
    return products


@kernel
def add_outer_products(left: Array, right: Array, which: Array, sums: Array) -> None:
    """Add ``outer(left[p], right[p])`` to ``sums[which[p]]`` for each pair p."""
    for p in range(len(which)):
        k = which[p]
        for a in range(left.shape[1]):
            factor = left[p, a]
            for b in range(right.shape[1]):
                sums[k, a, b] += factor * right[p, b]


@kernel
def sum_rows(rows: Array, which: Array, count: int) -> Array:
    """Return the `count` sums of the rows that have the same value of `which`."""
    sums = np.zeros((count, rows.shape[1]), rows.dtype)
    for p in range(len(which)):
        k = which[p]
        for b in range(rows.shape[1]):
            sums[k, b] += rows[p, b]
    return sums
