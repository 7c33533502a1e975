"""Finding the rows of an array that repeat other rows.

`equal_rows` and `parallel_rows` name each group of rows by the index of its first member, so
``groups == np.arange(len(X))`` marks one row of each group.
"""

import hashlib
import math
from collections.abc import Callable

import numpy as np

from cssim.core.linalg import unit_rows
from cssim.core.parallel import blocks
from cssim.core.validation import Array, make_rng

#: Rows are worked on about this many entries at a time, so that the copies stay in the cache.
_BLOCK_ENTRIES = 2**16
#: Two rows count as parallel if the cosine of their angle is within this of 1 in magnitude.
_PARALLEL = 1e-12


def equal_rows(X: Array) -> Array:
    """Return for each of the (n, N) rows the index of the first row that equals it exactly.

    As in arithmetic, -0.0 equals 0.0. The entries must not be NaN.

    Examples
    --------
    >>> equal_rows(np.array([[1, 0.0], [2, 0], [1, -0.0]])).tolist()
    [0, 1, 0]
    """
    dtype = np.result_type(X, np.float32)
    weights = _hash_weights(X.shape[1] * dtype.itemsize // 4)
    hashes = np.empty(len(X), np.uint64)
    for part in _row_blocks(*X.shape):
        hashes[part] = _hash(np.array(X[part], dtype, order="C"), weights)

    # Equal rows have equal hashes. The few others that share a hash are left for the next round.
    groups = np.arange(len(X))
    unsettled = np.arange(len(X))
    while len(unsettled):
        matched = _join_first(
            X, unsettled, hashes[unsettled], groups, lambda A, B: (A == B).all(axis=1)
        )
        unsettled = unsettled[~matched]
    return groups


def parallel_rows(X: Array) -> Array:
    """Return for each of the (n, N) rows the index of the first row that it is a multiple of.

    The factor may be negative or complex. Rows of zeros form a group of their own.

    Examples
    --------
    >>> parallel_rows(np.array([[1.0, 2], [0, 0], [2, 1], [-3, -6]])).tolist()
    [0, 1, 2, 0]
    """
    U = unit_rows(X.astype(np.result_type(X, float), copy=False))
    is_zero = ~U.any(axis=1)
    groups = np.arange(len(U))
    groups[is_zero] = np.flatnonzero(is_zero)[:1]

    def are_parallel(A: Array, B: Array) -> Array:
        return np.abs(np.vecdot(A, B)) > 1 - _PARALLEL

    # Parallel unit rows have nearly the same inner product, in magnitude, with any unit vector.
    # Each round sorts the candidates by such a product, and parts them where it leaves a gap.
    widest_gap = math.sqrt(2 * _PARALLEL)
    rng = make_rng(0, "probe")
    unsettled = np.flatnonzero(~is_zero)
    buckets = np.zeros(len(unsettled), int)
    while len(unsettled):
        probe = rng.standard_normal(U.shape[1])
        products = np.abs(U[unsettled] @ probe) / np.linalg.norm(probe)
        order = np.lexsort((products, buckets))
        parted = (np.diff(buckets[order]) > 0) | (np.diff(products[order]) > widest_gap)
        buckets[order] = np.concatenate([[0], np.cumsum(parted)])
        matched = _join_first(U, unsettled, buckets, groups, are_parallel)
        unsettled = unsettled[~matched]
        buckets = buckets[~matched]
    return groups


def row_digests(X: Array) -> Array:
    """Return an (n,) uint64 digest of each row, by which a copy is known in another array.

    Entries are rounded to single precision first, so a row has the digest of its float32 copy, and
    of its copy as integers or as complex numbers. Rows that differ only past the seventh digit of
    each entry therefore share a digest; `equal_rows` tells those apart. A row too large or too
    small for float32 keeps its seven digits too.

    Design files store these digests, so they are the same on every machine and must never change.

    Examples
    --------
    >>> X = np.array([[0.1, 0.2], [0.2, 0.1]])
    >>> (row_digests(X) == row_digests(X.astype(np.float32))[0]).tolist()
    [True, False]
    """
    n, N = X.shape
    weights = _hash_weights(2 * N + 2)
    length_term, exponent_weight = weights[-2:]
    digests = np.full(n, length_term)
    for part in _row_blocks(n, N):
        rounded, exponents = _single_precision(X[part])
        digests[part] += exponents.astype(np.uint64) * exponent_weight
        digests[part] += _hash(np.ascontiguousarray(rounded.real), weights[:N])
        if rounded.dtype.kind == "c":  # Imaginary parts of zero add nothing.
            digests[part] += _hash(np.ascontiguousarray(rounded.imag), weights[N : 2 * N])
    return digests


def _single_precision(X: Array) -> tuple[Array, Array]:
    """Return a copy of the rows in single precision, and the power of two taken out of each.

    The power is 0 unless the row's largest entry is outside the range of float32.
    """
    with np.errstate(over="ignore", under="ignore"):
        rounded = X.astype(np.complex64 if X.dtype.kind == "c" else np.float32, order="C")
        largest = np.abs(rounded.view(np.float32)).max(axis=1)
        outside = np.isinf(largest) | (largest < np.finfo(np.float32).smallest_normal)
        exponents = np.zeros(len(X), int)
        if outside.any():
            rows = X[outside].astype(np.result_type(X, float), order="C")
            parts = rows.view(rows.real.dtype)
            exponents[outside] = np.frexp(np.abs(parts).max(axis=1))[1]
            rounded.view(np.float32)[outside] = np.ldexp(parts, -exponents[outside, None])
    return rounded, exponents


def _hash_weights(count: int) -> Array:
    """Return `count` fixed, random-looking, odd 64-bit numbers."""
    return np.frombuffer(hashlib.shake_128(b"cssim rows").digest(8 * count), "<u8") | np.uint64(1)


def _hash(rows: Array, weights: Array) -> Array:
    """Return each row's weighted sum of 32-bit words, modulo 2**64. The rows are overwritten."""
    rows += 0.0  # This turns -0.0 into 0.0.
    words = rows.view(np.uint32)
    words ^= words >> 16  # A product loses high bits, and round numbers differ only in those.
    return np.einsum("ij,j->i", words, weights)


def _join_first(
    X: Array, rows: Array, buckets: Array, groups: Array, match: Callable[[Array, Array], Array]
) -> Array:
    """Put each of `rows` in the group of the first row of its bucket, if the two `match`.

    `rows` are rising indices into X and `groups`. The result says which of them found a group.
    """
    _, first, bucket_index = np.unique(buckets, return_index=True, return_inverse=True)
    leaders = rows[first[bucket_index]]
    matched = leaders == rows
    followers = np.flatnonzero(~matched)
    for part in _row_blocks(len(followers), X.shape[1]):
        chosen = followers[part]
        matched[chosen] = match(X[rows[chosen]], X[leaders[chosen]])
    groups[rows[matched]] = leaders[matched]
    return matched


def _row_blocks(n: int, N: int) -> list[slice]:
    return blocks(n, max(1, _BLOCK_ENTRIES // N))
