"""Loops that prepare a set of points, on real arrays."""

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array

#: The smallest number that is used as a divisor. The reciprocal of a smaller one may overflow.
TINY = 1e-307


@kernel
def column_statistics(X: Array) -> tuple[Array, Array, Array]:
    """Return each column's least, greatest and mean value, in one pass over the data."""
    least = X[0].copy()
    greatest = X[0].copy()
    mean = np.zeros(X.shape[1])
    for i in range(len(X)):
        for k in range(X.shape[1]):
            value = X[i, k]
            least[k] = min(least[k], value)
            greatest[k] = max(greatest[k], value)
            mean[k] += value / len(X)
    return least, greatest, mean


@kernel
def centre(X: Array, mean: Array, unit: float, out: Array) -> None:
    """Set `out` to ``(X - mean) / unit``, in its own precision."""
    for i in range(len(X)):
        for k in range(X.shape[1]):
            out[i, k] = (X[i, k] - mean[k]) / unit


@kernel
def unit_differences(X: Array, pairs: Array, out: Array, lengths: Array) -> None:
    """Set `out` to the pairs' unit secants, and `lengths` to their distances.

    Equal rows give zeros. Each difference is divided by its l1 norm before it is squared, so that
    no square overflows or vanishes.
    """
    for s in range(len(pairs)):
        i, j = pairs[s, 0], pairs[s, 1]
        l1_norm = 0.0
        for k in range(X.shape[1]):
            l1_norm += abs(X[i, k] - X[j, k])
        l1_norm = max(l1_norm, TINY)
        energy = 0.0
        for k in range(X.shape[1]):
            out[s, k] = (X[i, k] - X[j, k]) / l1_norm
            energy += out[s, k] * out[s, k]
        length = max(np.sqrt(energy), TINY)
        for k in range(X.shape[1]):
            out[s, k] /= length
        lengths[s] = l1_norm * length


@kernel
def spanning_tree(distances: Array) -> Array:
    """Return a minimum spanning tree by Prim's method, as (n - 1, 2) pairs of child and parent.

    The root is point 0, and each parent joins the tree before its children.
    """
    n = len(distances)
    tree = np.empty((n - 1, 2), np.int64)
    parent = np.zeros(n, np.int64)
    distance_to_tree = np.full(n, np.inf)
    outside = np.ones(n, np.bool_)
    newest = 0
    for edge in range(n - 1):
        outside[newest] = False
        nearest = newest
        least = np.inf
        for j in range(n):
            if outside[j]:
                if distances[newest, j] < distance_to_tree[j]:
                    distance_to_tree[j] = distances[newest, j]
                    parent[j] = newest
                if distance_to_tree[j] < least:
                    least = distance_to_tree[j]
                    nearest = j
        tree[edge, 0] = nearest
        tree[edge, 1] = parent[nearest]
        newest = nearest
    return tree


@kernel
def pairs_at(places: Array, order: Array, class_ends: Array) -> Array:
    """Return the pairs at some ascending places in the list of all pairs between classes.

    `order` sorts the points by class. The list pairs each ``order[a]`` in turn with all the points
    of later classes, which begin at ``order[class_ends[a]]``.
    """
    out = np.empty((len(places), 2), np.int64)
    a = 0
    pairs_before = 0
    for s in range(len(places)):
        while places[s] - pairs_before >= len(order) - class_ends[a]:
            pairs_before += len(order) - class_ends[a]
            a += 1
        out[s, 0] = order[a]
        out[s, 1] = order[class_ends[a] + places[s] - pairs_before]
    return out
