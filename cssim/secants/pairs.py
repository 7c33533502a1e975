"""Sets of pairs, as (S, 2) arrays of indices."""

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.memory import require_memory
from cssim.core.validation import Array
from cssim.search.nearest import nearest
from cssim.secants._point_kernels import pairs_at

NO_PAIRS = np.zeros((0, 2), np.int64)


def sample_pairs(
    n: int, count: int | None, rng: np.random.Generator, labels: Array | None = None
) -> Array:
    """Draw different pairs uniformly, in memory that grows with `count` and not with n squared.

    Parameters
    ----------
    n : int
        The number of points.
    count : int or None
        How many pairs to draw. With None, or more than there are, all of them come in order.
    rng : numpy.random.Generator
        The source of randomness.
    labels : ndarray of shape (n,), optional
        Class indices. If they are given, only pairs of different classes are drawn.

    Returns
    -------
    ndarray of shape (S, 2)
    """
    if labels is None:
        labels = np.arange(n)
    order = np.argsort(labels, kind="stable")
    class_ends = np.searchsorted(labels[order], labels[order], side="right")
    total = n * n - int(class_ends.sum())
    count = total if count is None else min(count, total)
    require_memory(64 * count, f"a list of {count:,} pairs")
    if count == total:
        return pairs_at(np.arange(total), order, class_ends)
    return pairs_at(np.sort(rng.choice(total, count, replace=False)), order, class_ends)


def neighbor_pairs(Z: Array, k: int, queries: Array, among: Array) -> Array:
    """Pair each row of Z listed in `queries` with its k nearest other rows listed in `among`.

    Either all the queries are in `among`, or none is.
    """
    if queries[0] in among:
        k += 1  # Each query also finds itself.
    k = min(k, len(among))
    partners = among[nearest(Z[among], Z[queries], k)[0].reshape(len(queries), k)]
    pairs = np.column_stack([np.repeat(queries, k), partners.ravel()])
    return pairs[pairs[:, 0] != pairs[:, 1]]


def class_neighbor_pairs(Z: Array, k: int, labels: Array, among: Array, within: bool) -> Array:
    """Pair each row in `among` with its k nearest of other classes and, if `within`, of its own."""
    found = []
    for label in np.unique(labels[among]):
        in_class = labels[among] == label
        found.append(neighbor_pairs(Z, k, among[in_class], among[~in_class]))
        if within:
            found.append(neighbor_pairs(Z, k, among[in_class], among[in_class]))
    return np.vstack(found)


def pair_keys(pairs: Array) -> Array:
    """Return one integer for each ordered pair. They sort by the first index, then the second."""
    return pairs[:, 0] << 32 | pairs[:, 1]


def pairs_among(pairs: Array, others: Array) -> Array:
    """Return which of some ordered pairs are also listed in `others`."""
    return np.isin(pair_keys(pairs), pair_keys(others))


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
    valid = (array >= 0) & (array < n)
    if array.dtype.kind == "f":
        valid &= array == np.floor(array)
    if not valid.all():
        s = valid.all(axis=1).argmin()
        raise InputError(
            f"pairs[{s}] is {array[s].tolist()}, but indices are whole numbers from 0 to {n - 1}"
        )
    return np.array(array, np.int64, order="C")
