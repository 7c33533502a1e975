"""A balanced k-d tree, held in the arrays that the search kernel reads."""

from typing import NamedTuple

import numpy as np

from cssim.core.validation import Array
from cssim.search._kernels import FAN
from cssim.search._layout_kernels import INDEX_BITS, fill_leaves, make_sort_keys


class Leaves(NamedTuple):
    """The leaves of a `Tree`, laid out so that `FAN` points or boxes are compared at once.

    Attributes
    ----------
    members : ndarray of shape (n_leaves, FAN)
        The index of each point. One past the last point is padding.
    points : ndarray of shape (n_leaves, width, FAN)
        Their coordinates.
    leaf_boxes, branch_boxes : ndarray of shape (n_groups, 2, width, FAN)
        The lowest and highest corner of each leaf, and of each branch of `FAN` leaves.
    """

    members: Array
    points: Array
    leaf_boxes: Array
    branch_boxes: Array


class Tree:
    """Points that are halved at the median of their widest axis, down to leaves of `FAN` or fewer.

    Parameters
    ----------
    points : ndarray of shape (n, width + 2)
        The sketches of the samples.

    Attributes
    ----------
    members : ndarray of shape (n_leaves, leaf_size)
        The points of each leaf. All leaves have one size, so some hold padding: an index i of n
        or more, which lies where point i - n does.
    """

    def __init__(self, points: Array) -> None:
        n = len(points)
        depth = (-(-n // FAN) - 1).bit_length()
        n_leaves = 2**depth
        keys = np.arange(-(-n // n_leaves) * n_leaves)
        self._points = points
        self._splits = []
        for level in range(depth):
            nodes = keys.reshape(2**level, -1)
            axes = np.empty(len(nodes), np.intp)
            make_sort_keys(points, nodes, axes)
            half = nodes.shape[1] // 2
            nodes.partition(half)
            medians = points[(nodes[:, half] & INDEX_BITS) % n, axes]
            self._splits.append((axes, medians))
        self.members = keys.reshape(n_leaves, -1) & INDEX_BITS

    def homes(self, points: Array) -> Array:
        """Return the leaf in whose cell each point lies."""
        nodes = np.zeros(len(points), np.intp)
        row_starts = np.arange(0, points.size, points.shape[1])
        for axes, medians in self._splits:
            goes_right = points.take(row_starts + axes[nodes]) >= medians[nodes]
            nodes = 2 * nodes + goes_right
        return nodes

    def leaves(self) -> Leaves:
        """Lay out the leaves for the search kernel."""
        n_leaves = len(self.members)
        width = self._points.shape[1] - 2
        points = np.empty((n_leaves, width, FAN), np.float32)
        boxes = np.empty((2, n_leaves, width), np.float32)
        fill_leaves(self._points, self.members, points, boxes)
        leaf_boxes = _group_boxes(*boxes)
        branch_boxes = _group_boxes(leaf_boxes[:, 0].min(axis=2), leaf_boxes[:, 1].max(axis=2))
        members = pad_rows(self.members, FAN, len(self._points))
        return Leaves(members, points, leaf_boxes, branch_boxes)


def pad_rows(members: Array, multiple: int, padding: int) -> Array:
    """Lengthen rows of indices with `padding`, until their length is a multiple of `multiple`."""
    return np.pad(members, ((0, 0), (0, -members.shape[1] % multiple)), constant_values=padding)


def _group_boxes(low: Array, high: Array) -> Array:
    """Return boxes in groups, (n_groups, 2, width, FAN). Too few boxes repeat to fill a group."""
    shape = (-(-len(low) // FAN), FAN, low.shape[1])
    boxes = np.stack([np.resize(low, shape), np.resize(high, shape)], axis=1)
    return np.ascontiguousarray(boxes.transpose(0, 1, 3, 2))
