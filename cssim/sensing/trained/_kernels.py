"""The inner loops of `MixtureLoss`. A pair is one signal and one of its probable components.

Pairs are sorted by component, and those of component k are ``starts[k]`` to ``starts[k + 1]``.
"""

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array

#: The processor's vectors hold up to this many numbers in single precision.
_VECTOR_LENGTH = 16


@kernel
def invert(matrices: Array) -> Array:
    """Replace K positive definite matrices by their inverses, and return their log determinants.

    The matrices are laid side by side, so that each operation is done on all at once. For many
    small ones that is far quicker than LAPACK.
    """
    K, M, _ = matrices.shape
    width = K + -K % _VECTOR_LENGTH
    lower = np.empty((M, M, width), matrices.dtype)
    for i in range(M):
        for m in range(i + 1):
            for k in range(width):
                lower[i, m, k] = matrices[min(k, K - 1), i, m]
    log_determinants = _sweep(lower)
    for k in range(K):
        for i in range(M):
            for m in range(M):
                matrices[k, i, m] = -lower[max(i, m), min(i, m), k]
    return log_determinants[:K]


@kernel
def _sweep(lower: Array) -> Array:
    """Turn (M, M, K) lower triangles into those of minus the inverses; return log determinants.

    This is the sweep operator, which is Gauss-Jordan elimination that keeps a matrix symmetric.
    """
    M, _, K = lower.shape
    log_determinants = np.zeros(K)
    column = np.empty((M, K), lower.dtype)
    divided = np.empty((M, K), lower.dtype)
    for j in range(M):
        pivots = np.abs(lower[j, j])
        log_determinants += np.log(pivots)
        for i in range(M):
            entries = lower[max(i, j), min(i, j)]
            for k in range(K):
                column[i, k] = entries[k]
                divided[i, k] = entries[k] / pivots[k]
        for i in range(M):
            for m in range(i + 1):
                for k in range(K):
                    lower[i, m, k] -= divided[i, k] * column[m, k]
        for i in range(M):
            entries = lower[max(i, j), min(i, j)]
            for k in range(K):
                entries[k] = -1 / pivots[k] if i == j else divided[i, k]
    return log_determinants


@kernel
def mahalanobis(columns: Array, centres: Array, precisions: Array) -> Array:
    """Return the (K, n) squared distances of (M, n) columns from K Gaussians."""
    M, n = columns.shape
    distances = np.zeros((len(centres), n), columns.dtype)
    e = np.empty_like(columns)
    s = np.empty_like(columns)
    for k in range(len(centres)):
        for m in range(M):
            centre = centres[k, m]
            for i in range(n):
                e[m, i] = columns[m, i] - centre
        np.dot(precisions[k], e, s)
        for m in range(M):
            for i in range(n):
                distances[k, i] += e[m, i] * s[m, i]
    return distances


@kernel
def rows_times(vectors: Array, matrices: Array, starts: Array) -> Array:
    """Return each pair's vector times its component's matrix."""
    products = np.empty((len(vectors), matrices.shape[2]), vectors.dtype)
    for k in range(len(matrices)):
        pairs = slice(starts[k], starts[k + 1])
        np.dot(vectors[pairs], matrices[k], products[pairs])
    return products


@kernel
def times_rows(matrices: Array, vectors: Array, starts: Array) -> Array:
    """Return each pair's component's matrix times its vector."""
    products = np.empty((len(vectors), matrices.shape[1]), vectors.dtype)
    for k in range(len(matrices)):
        pairs = slice(starts[k], starts[k + 1])
        np.dot(vectors[pairs], matrices[k].T, products[pairs])
    return products


@kernel
def outer_products(left: Array, right: Array, starts: Array) -> Array:
    """Return for each component the sum of ``outer(left[p], right[p])`` over its pairs p."""
    sums = np.zeros((len(starts) - 1, left.shape[1], right.shape[1]), left.dtype)
    for k in range(len(sums)):
        pairs = slice(starts[k], starts[k + 1])
        np.dot(left[pairs].T, right[pairs], sums[k])
    return sums


@kernel
def sum_rows(rows: Array, which: Array, count: int) -> Array:
    """Return the `count` sums of the rows that have the same value of `which`."""
    sums = np.zeros((count, rows.shape[1]), rows.dtype)
    for p in range(len(which)):
        k = which[p]
        for b in range(rows.shape[1]):
            sums[k, b] += rows[p, b]
    return sums
