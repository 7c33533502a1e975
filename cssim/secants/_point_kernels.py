"""Loops that prepare a set of points, on real arrays."""

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array

#: The least size that is divided by, as the reciprocal of a smaller one may overflow.
TINY = 1e-307


@kernel
def extent(X: Array) -> tuple[Array, Array, Array]:
    """Return each column's least, greatest and mean value, in one pass."""
    low, high, mean = X[0].copy(), X[0].copy(), np.zeros(X.shape[1])
    for i in range(0, len(X), 4):  # four rows to each store; past the end the last one repeats
        rest = min(len(X) - i, 4)
        a, b, c, d = i, i + min(1, rest - 1), i + min(2, rest - 1), i + rest - 1
        for k in range(X.shape[1]):
            w, x, y, z = X[a, k], X[b, k], X[c, k], X[d, k]
            low[k], high[k] = min(low[k], w, x, y, z), max(high[k], w, x, y, z)
            mean[k] += (w + x + y + z - (4 - rest) * z) / len(X)
    return low, high, mean


@kernel
def centre(X: Array, mean: Array, size: float, out: Array) -> None:
    """Set `out` to ``(X - mean) / size``, in its own precision."""
    for i in range(len(X)):
        for k in range(X.shape[1]):
            out[i, k] = (X[i, k] - mean[k]) / size


@kernel
def twins(X: Array) -> Array:
    """Return for each row the index of the first that equals it, by a hash table."""
    bits, half, odd = X.view(np.uint64), np.uint64(32), np.uint64(0x9E3779B97F4A7C15)
    slots = 4
    while slots < 4 * len(X):
        slots *= 2
    table, hashes, out = np.full(slots, -1), np.empty(len(X), np.uint64), np.arange(len(X))
    for i in range(len(X)):
        total = np.uint64(0)
        for k in range(X.shape[1]):
            word = bits[i, k] if bits[i, k] << np.uint64(1) else np.uint64(0)  # -0.0 is 0.0
            word = ((word ^ (word >> half)) + np.uint64(k) * odd) * odd
            total += word ^ (word >> half)
        hashes[i] = total
    for i in range(len(X)):
        slot = np.int64(hashes[i]) & (slots - 1)
        while table[slot] >= 0 and out[i] == i:
            j = table[slot]
            if hashes[j] == hashes[i]:
                differ = False
                for k in range(X.shape[1]):
                    differ |= X[i, k] != X[j, k]
                out[i] = i if differ else j
            slot = (slot + 1) & (slots - 1)
        if out[i] == i:
            table[slot] = i
    return out


@kernel
def unit_differences(X: Array, pairs: Array, out: Array, lengths: Array) -> None:
    """Set `out` to each pair's first row less its second, over their distance; 0 if they are equal.

    No square overflows or vanishes, however large or small the difference.
    """
    for s in range(len(pairs)):
        i, j, size, total = pairs[s, 0], pairs[s, 1], 0.0, 0.0
        for k in range(X.shape[1]):
            size += abs(X[i, k] - X[j, k])
        size = max(size, TINY)
        for k in range(X.shape[1]):
            out[s, k] = (X[i, k] - X[j, k]) / size
            total += out[s, k] * out[s, k]
        length = max(np.sqrt(total), TINY)
        for k in range(X.shape[1]):
            out[s, k] /= length
        lengths[s] = size * length


@kernel
def spanning_tree(distances: Array) -> Array:
    """Return a minimum spanning tree by Prim's method: each point after 0, and its parent."""
    n = len(distances)
    tree, parent, best = np.empty((n - 1, 2), np.int64), np.zeros(n, np.int64), np.full(n, np.inf)
    outside, i = np.ones(n, np.bool_), 0
    for edge in range(n - 1):
        outside[i], least, joined = False, np.inf, i
        for j in range(n):
            if outside[j]:
                if distances[joined, j] < best[j]:
                    best[j], parent[j] = distances[joined, j], joined
                if best[j] < least:
                    least, i = best[j], j
        tree[edge, 0], tree[edge, 1] = i, parent[i]
    return tree


@kernel
def ranked_pairs(ranks: Array, order: Array, ends: Array) -> Array:
    """Return the pairs at some sorted places in the list of all pairs between classes.

    `order` sorts the points by class, and ``order[a]`` pairs with all from ``order[ends[a]]`` on.
    """
    out, a, before = np.empty((len(ranks), 2), np.int64), 0, 0
    for s in range(len(ranks)):
        while ranks[s] - before >= len(order) - ends[a]:
            before += len(order) - ends[a]
            a += 1
        out[s, 0], out[s, 1] = order[a], order[ends[a] + ranks[s] - before]
    return out
