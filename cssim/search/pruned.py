"""The search among many samples, most of which are ruled out by their sketches."""

from functools import cached_property

import numpy as np

from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array
from cssim.search import _kernels
from cssim.search.sketch import Sketch
from cssim.search.tiles import LINE, Tiles
from cssim.search.tree import Tree, padded

_WALK_WIDTH = 48  # above this, a tree never rules out enough
_WALK_SHARE = 0.1  # nor does it, if a query reads more than this share of the leaves
_PROBES = 32


def repays(n: int, N: int, n_queries: int) -> bool:
    """Return whether comparing all pairs would take longer than pruning does, where it works."""
    # In nanoseconds: the axes, each row's sketch and place in the tree, and the walks.
    axes = 300_000 + 30_000 * min(N, 1000) * (N > 16)
    pruning = axes + (n + n_queries) * (100 + 3 * N) + 50 * n_queries * min(N, 8)
    return n * n_queries * (N + 10) / 110 > pruning


class PrunedSearch:
    """Real (n, N) samples of largest magnitude `peak`, prepared to find k neighbours."""

    def __init__(self, samples: Array, peak: float, k: int) -> None:
        self._samples, self._sketch = samples, Sketch(samples, peak, k)
        self._points = self._sketch(samples, len(samples) + 1)
        self._tree = Tree(self._points[:-1])

    @cached_property
    def _leaves(self) -> tuple[Array, ...]:
        return self._tree.leaves()

    @cached_property
    def _tiles(self) -> Tiles:
        leaves = self._tree.order
        order = leaves.reshape(max(1, len(leaves) * _kernels.FAN // _kernels.TILE), -1)
        order = padded(order, LINE, len(self._samples))
        points = self._points.take(order, axis=0, mode="clip")
        return Tiles(self._samples, self._sketch.scale, points, order)

    def fill(self, rows: Array, found: Array, distances: Array) -> None:
        """Find the nearest samples by the tree if it serves a few probes well, else by tiles."""
        points = self._sketch(rows)
        homes, width, n_leaves = self._tree.homes(points), self._sketch.width, len(self._tree.order)
        waiting = homes.argsort()

        def walk(chosen: Array) -> int:
            data = (self._samples, *self._leaves, self._sketch.scale, rows, points, homes)
            return _kernels.walk(*data, chosen, found, distances)

        # A walk meets neighbours out of order, so ranking k of them takes about k^2 moves.
        if width <= _WALK_WIDTH and found.shape[1] ** 2 <= len(self._samples):
            probes = slice(None, None, -(-len(waiting) // _PROBES))
            visits = walk(waiting[probes].copy()) / len(waiting[probes])
            waiting = np.delete(waiting, probes)
            if visits <= _WALK_SHARE * n_leaves or visits * width < 200 or not len(waiting):
                size = max(64, int(200_000 / (visits * width + 50)))
                thread_map(walk, [waiting[part] for part in blocks(len(waiting), size)])
                return
        self._tiles.fill(rows, points.__getitem__, waiting, homes / n_leaves, found, distances)
