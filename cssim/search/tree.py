"""A balanced k-d tree, held in the arrays that the search kernels read."""

import numpy as np

from cssim.core.validation import Array
from cssim.search._kernels import FAN
from cssim.search._layout_kernels import key_nodes, lay_leaves


class Tree:
    """Points halved at the median of their widest coordinate until a leaf holds at most `FAN`.

    Attributes
    ----------
    order : ndarray of shape (n_leaves, leaf_size)
        The points of each leaf. An index i >= n is padding, which stands where point i - n does.
    """

    def __init__(self, points: Array) -> None:
        n = len(points)
        self.points = points
        depth = (-(-n // FAN) - 1).bit_length()
        order = np.arange(-(-n >> depth) << depth)
        self._cuts = []
        for level in range(depth):
            nodes, axes = order.reshape(1 << level, -1), np.empty(1 << level, np.intp)
            key_nodes(points, nodes, axes)
            nodes.partition(half := nodes.shape[1] // 2)
            self._cuts.append((axes, points[(nodes[:, half] & 0xFFFFFFFF) % n, axes]))
        self.order = order.reshape(1 << depth, -1) & 0xFFFFFFFF

    def homes(self, points: Array) -> Array:
        """Return the leaf in whose cell each point lies."""
        nodes = np.zeros(len(points), np.intp)
        starts = np.arange(0, points.size, points.shape[1])
        for axes, cuts in self._cuts:
            nodes = 2 * nodes + (points.take(starts + axes[nodes]) >= cuts[nodes])
        return nodes

    def leaves(self) -> tuple[Array, ...]:
        """Return the members of the leaves, their (n_leaves, width, FAN) points, and all boxes."""
        (n_leaves, size), (n, width) = self.order.shape, self.points[:, :-2].shape
        order = padded(self.order, FAN, n)
        leaves = np.empty((n_leaves, width, FAN), np.float32)
        boxes = np.empty((2, n_leaves, width), np.float32)
        lay_leaves(self.points, order, size, leaves, boxes)
        boxes = _group(*boxes)
        return order, leaves, boxes, _group(boxes[:, 0].min(2), boxes[:, 1].max(2))


def padded(order: Array, multiple: int, n: int) -> Array:
    """Lengthen rows of indices to a multiple, with the index n."""
    return np.pad(order, ((0, 0), (0, -order.shape[1] % multiple)), constant_values=n)


def _group(low: Array, high: Array) -> Array:
    """Lay out boxes in groups, (n_groups, 2, width, FAN); few boxes repeat to fill one."""
    shape = (-(-len(low) // FAN), FAN, low.shape[1])
    boxes = np.stack([np.resize(low, shape), np.resize(high, shape)], axis=1)
    return np.ascontiguousarray(boxes.transpose(0, 1, 3, 2))
