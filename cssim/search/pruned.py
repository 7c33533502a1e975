"""The search among many samples, most of which are ruled out by their sketches."""

import numpy as np

from cssim.core.forking import cached_property
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array
from cssim.search._kernels import FAN, TILE, search_tree
from cssim.search.sketch import Sketch
from cssim.search.tiles import LANES, Tiles
from cssim.search.tree import Leaves, Tree, pad_rows

# These constants affect only the speed. The answers are exact whatever their values.

#: Preparing one row for pruning takes about as long as comparing it with this many others.
_PREPARATION_COST = 1000
#: The tree is tried for sketches up to this width. In more dimensions it never rules out enough.
_WIDEST_FOR_TREE = 48
#: The number of queries on which the tree is tried.
_PROBES = 32
#: A matrix product beats the tree once a query reads more than this share of the leaves.
_MOST_LEAVES_READ = 0.1
#: The number of queries that a thread takes to the tree at a time.
_BLOCK = 1024


def pruning_pays(n_samples: int, n_queries: int) -> bool:
    """Say whether preparing for a `PrunedSearch` costs less than comparing all pairs."""
    return n_samples * n_queries > _PREPARATION_COST * (n_samples + n_queries)


class PrunedSearch:
    """A search in leading principal coordinates, by a k-d tree where that prunes, else by tiles.

    Parameters
    ----------
    samples : ndarray of shape (n, N), real
    peak : float
        Their largest magnitude.
    k : int
        The number of neighbours for which the sketch is tuned. Any number may be asked for.
    """

    def __init__(self, samples: Array, peak: float, k: int) -> None:
        self._samples = samples
        self._sketch = Sketch(samples, peak, k)
        self._points = self._sketch(samples, padded_to=len(samples) + 1)
        self._tree = Tree(self._points[:-1])

    @cached_property
    def _leaves(self) -> Leaves:
        return self._tree.leaves()

    @cached_property
    def _tiles(self) -> Tiles:
        """Tiles of neighbouring leaves, so that a query can start with its likeliest tile."""
        n_tiles = max(1, len(self._tree.members) * FAN // TILE)
        members = pad_rows(self._tree.members.reshape(n_tiles, -1), LANES, len(self._samples))
        points = self._points.take(members, axis=0, mode="clip")  # The last point is padding.
        return Tiles(self._samples, self._sketch.scale, points, members)

    def fill(self, rows: Array, found: Array, distances: Array) -> None:
        """Write the nearest samples of each row to `found`, and their squared `distances`."""
        points = self._sketch(rows)
        homes = self._tree.homes(points)
        n_leaves = len(self._tree.members)
        waiting = homes.argsort()  # Neighbouring queries read the same samples, from the cache.

        def ask_tree(chosen: Array) -> int:
            tree = (self._samples, *self._leaves, self._sketch.scale)
            return search_tree(*tree, rows, points, homes, chosen, found, distances)

        # The tree meets neighbours out of order, so ranking k of them takes about k^2 moves.
        k = found.shape[1]
        if self._sketch.width <= _WIDEST_FOR_TREE and k**2 <= len(self._samples):
            probes = waiting[:: -(-len(waiting) // _PROBES)].copy()
            leaves_read = ask_tree(probes) / len(probes)
            distances[probes] = np.inf  # The probes are answered again with the others.
            if leaves_read <= _MOST_LEAVES_READ * n_leaves:
                thread_map(ask_tree, [waiting[part] for part in blocks(len(waiting), _BLOCK)])
                return
        self._tiles.fill(rows, points, waiting, homes / n_leaves, found, distances)
