"""Loops that turn rows into the sketches and the tree that a search reads."""

import numpy as np

from cssim.core.jit import inlined, kernel
from cssim.core.validation import Array

#: The coordinate of padding: too far for any search to accept, yet float32 holds its square.
FAR = 1e18
#: The low half of a sort key, which holds the index of its point.
INDEX_BITS = 0xFFFFFFFF

#: Coordinates are clipped to this. That moves a far query toward the samples, whose coordinates
#: are at most 2, so its bounds stay lower bounds and stay finite.
_LARGEST = 1e12
#: A node is split along one of this many leading principal axes, as later ones are narrower.
_SPLIT_AXES = 16
#: The number of a node's points from which the widths of its axes are estimated.
_PROBES = 16


@kernel
def centre_and_scale(rows: Array, centre: Array, scale: float, out: Array) -> None:
    """Write ``(x, 1, |x|^2)`` to `out` for each row, with ``x = (row - centre) * scale``."""
    n, N = rows.shape
    for i in range(n):
        energy = 0.0
        for j in range(N):
            x = min(max((rows[i, j] - centre[j]) * scale, -_LARGEST), _LARGEST)
            out[i, j] = x
            energy += x * x
        out[i, N] = 1
        out[i, N + 1] = energy


@inlined
def _point_of(index: int, n: int) -> int:
    """Return the point at which an index lies. Padding, from n upward, repeats the first points."""
    return index - n if index >= n else index


@kernel
def make_sort_keys(points: Array, nodes: Array, axes: Array) -> None:
    """Write each node's widest axis to `axes`, and make its members sort along that axis.

    A row of `nodes` holds a node's members as 64-bit keys. The low half of a key is the point's
    index, and the high half becomes its coordinate.
    """
    n = len(points)
    width = points.shape[1] - 2
    size = nodes.shape[1]
    bits = points.view(np.int32)
    stride = max(1, size // _PROBES)
    for node in range(len(nodes)):
        widest = -1.0
        axis = 0
        for j in range(min(width, _SPLIT_AXES)):
            total = 0.0
            squares = 0.0
            for i in range(_PROBES):
                x = np.float64(points[_point_of(nodes[node, i * stride] & INDEX_BITS, n), j])
                total += x
                squares += x * x
            spread = _PROBES * squares - total * total
            if spread > widest:
                widest = spread
                axis = j
        axes[node] = axis
        for i in range(size):
            index = nodes[node, i] & INDEX_BITS
            key = np.int64(bits[_point_of(index, n), axis])
            # The bits of negative floats sort backward, so all but their sign are flipped.
            key ^= (key >> 31) & 0x7FFFFFFF
            nodes[node, i] = (key << 32) | index


@kernel
def fill_leaves(points: Array, members: Array, leaves: Array, boxes: Array) -> None:
    """Write each leaf's points as the columns of `leaves`, followed by padding.

    `boxes`, (2, n_leaves, width), gets the lowest and the highest coordinates of each leaf.
    """
    size = members.shape[1]
    for leaf in range(len(members)):
        for j in range(leaves.shape[1]):
            low = np.float32(np.inf)
            high = np.float32(-np.inf)
            for i in range(size):
                x = points[_point_of(members[leaf, i], len(points)), j]
                leaves[leaf, j, i] = x
                low = min(low, x)
                high = max(high, x)
            for i in range(size, leaves.shape[2]):
                leaves[leaf, j, i] = FAR
            boxes[0, leaf, j] = low
            boxes[1, leaf, j] = high
