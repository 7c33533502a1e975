"""Sets of pairs, as (S, 2) arrays of indices."""

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.memory import require_memory
from cssim.core.validation import Array
from cssim.secants._point_kernels import ranked_pairs


def sample_pairs(
    n: int, count: int | None, rng: np.random.Generator, labels: Array | None = None
) -> Array:
    """Draw different pairs uniformly, in memory that grows with `count` and not with n squared.

    Parameters
    ----------
    n : int
        The number of points.
    count : int or None
        How many pairs. With None, or more than there are, all of them in order.
    rng : numpy.random.Generator
        The source of randomness.
    labels : ndarray of shape (n,), optional
        Class indices. If given, only pairs of different classes are drawn.

    Returns
    -------
    ndarray of shape (S, 2)
    """
    if labels is None:
        order, ends = np.arange(n), np.arange(1, n + 1)
    else:
        order = np.argsort(labels, kind="stable")
        ends = np.searchsorted(labels[order], labels[order], side="right")
    total = n * n - int(ends.sum())
    count = total if count is None else min(count, total)
    require_memory(64 * count, f"a list of {count:,} pairs")
    if count == total:
        return ranked_pairs(np.arange(total), order, ends)
    return ranked_pairs(np.sort(rng.choice(total, count, replace=False)), order, ends)


def neighbor_pairs(Z: Array, k: int, queries: Array, among: Array) -> Array:
    """Pair each row of Z listed in `queries` with its k nearest other rows listed in `among`."""
    from cssim.search.nearest import nearest

    k = min(k + int(np.isin(queries[0], among)), len(among))
    partners = among[nearest(Z[among], Z[queries], k)[0].reshape(len(queries), k)]
    pairs = np.column_stack([np.repeat(queries, k), partners.ravel()])
    return pairs[pairs[:, 0] != pairs[:, 1]]


def class_neighbor_pairs(Z: Array, k: int, labels: Array, among: Array, within: bool) -> Array:
    """Pair each row in `among` with its k nearest of other classes and, if `within`, its own."""
    found = []
    for label in np.unique(labels[among]):
        own = labels[among] == label
        found.append(neighbor_pairs(Z, k, among[own], among[~own]))
        if within:
            found.append(neighbor_pairs(Z, k, among[own], among[own]))
    return np.vstack(found)


def pair_keys(pairs: Array) -> Array:
    """Return one integer for each ordered pair; they sort by the first index, then the second."""
    return pairs[:, 0] << 32 | pairs[:, 1]


def unique_pairs(pairs: Array) -> tuple[Array, Array]:
    """Return the different pairs, sorted, lower index first, and where each was first listed."""
    ordered = np.column_stack([np.minimum(*pairs.T), np.maximum(*pairs.T)])
    first = np.unique(pair_keys(ordered), return_index=True)[1]
    return ordered[first], first


def check_pairs(pairs: ArrayLike, n: int) -> Array:
    """Return a caller's pairs as an (S, 2) int64 array of indices into n points."""
    try:
        array = np.asarray(pairs)
    except ValueError:
        raise InputError("pairs must be an (S, 2) array, but its rows differ in length") from None
    if array.ndim != 2 or array.shape[1] != 2 or not len(array):
        raise InputError(f"pairs must be an (S, 2) array of indices, but has shape {array.shape}")
    if array.dtype.kind not in "iuf":
        raise InputError(f"pairs must hold whole numbers, not values of type {array.dtype}")
    right = (array >= 0) & (array < n) & (array.dtype.kind != "f" or array == np.floor(array))
    if not right.all():
        s = right.argmin() // 2
        raise InputError(
            f"pairs[{s}] is {array[s].tolist()}, but indices are whole numbers from 0 to {n - 1}"
        )
    return np.array(array, np.int64, order="C")
