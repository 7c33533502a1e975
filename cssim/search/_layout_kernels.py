"""Loops that turn rows into the sketches and trees that a search reads."""

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array

#: Padding that no search accepts, and whose square float32 still holds.
FAR = 1e18
_SPLIT_AXES = 16  # only the leading coordinates are split


@kernel
def peak(values: Array) -> float:
    """Return the largest magnitude, or NaN if there is one, by comparing the bits."""
    bits, top = values.view(np.int64), 0
    for i in range(len(bits)):
        top = max(top, bits[i] & (2**63 - 1))
    return np.int64(top).view(np.float64)


@kernel
def shift(rows: Array, centre: Array, scale: float, out: Array) -> None:
    """Write ``(x, 1, |x|^2)`` for each row x, once it is centred and scaled.

    Clipping moves a far query toward the samples: the bounds hold, and stay finite.
    """
    n, N = rows.shape
    for i in range(n):
        energy = 0.0
        for j in range(N):
            x = min(max((rows[i, j] - centre[j]) * scale, -1e12), 1e12)
            out[i, j] = x
            energy += x * x
        out[i, N], out[i, N + 1] = 1, energy


@kernel
def key_nodes(points: Array, nodes: Array, axes: Array) -> None:
    """Choose each node's widest axis, and put that coordinate above each index, to sort by.

    An index i >= n stands where point i - n does.
    """
    (n, width), size, bits = points.shape, nodes.shape[1], points.view(np.int32)
    stride = max(1, size // 16)
    for node in range(len(nodes)):
        widest, axis = -1.0, 0
        for j in range(min(width - 2, _SPLIT_AXES)):
            total = squares = 0.0
            for i in range(16):
                index = nodes[node, i * stride] & 0xFFFFFFFF
                x = np.float64(points[index - n * (index >= n), j])
                total, squares = total + x, squares + x * x
            if 16 * squares - total * total > widest:
                widest, axis = 16 * squares - total * total, j
        axes[node] = axis
        for i in range(size):
            index = nodes[node, i] & 0xFFFFFFFF
            key = np.int64(bits[index - n * (index >= n), axis])
            nodes[node, i] = (key ^ ((key >> 31) & 0x7FFFFFFF)) << 32 | index


@kernel
def lay_leaves(points: Array, order: Array, size: int, leaves: Array, boxes: Array) -> None:
    """Write the first `size` points of each leaf as columns, then padding, and the leaf's box."""
    n, width = len(points), leaves.shape[1]
    for leaf in range(len(order)):
        for j in range(width):
            low, high = np.float32(np.inf), np.float32(-np.inf)
            for i in range(size):
                index = order[leaf, i]
                x = leaves[leaf, j, i] = points[index - n * (index >= n), j]
                low, high = min(low, x), max(high, x)
            for i in range(size, order.shape[1]):
                leaves[leaf, j, i] = FAR
            boxes[0, leaf, j], boxes[1, leaf, j] = low, high
