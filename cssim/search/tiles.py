"""The search that bounds the distance of every pair, by float32 matrix products."""

import numpy as np

from cssim.core.linalg import pieces
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array
from cssim.search._kernels import TILE, search_tiles
from cssim.search.sketch import Sketch

#: A tile holds a multiple of this many samples, which fill a vector register.
LANES = 16
#: The most queries in one product. Fewer make BLAS slower, and more overflow the cache.
_BLOCK = 1024
#: The most bounds that a thread holds at once, which limits the memory of a search with large k.
_MOST_BOUNDS = 2**21
#: Ranking one neighbour takes about as long as this many multiply-adds of a product.
_RANKING_COST = 2000


class Tiles:
    """The sketches of samples, cut into tiles whose product with some queries fits the cache.

    Parameters
    ----------
    samples : ndarray of shape (n, N), real
    scale : float
        The scale of their `Sketch`.
    points : ndarray of shape (n_tiles, size, width + 2)
        Their sketches.
    members : ndarray of shape (n_tiles, size)
        The samples of each tile. An index of n or more is padding.
    """

    def __init__(self, samples: Array, scale: float, points: Array, members: Array) -> None:
        self._shape = points.shape
        self._arguments = (samples, members, points, scale)

    def fill(
        self,
        rows: Array,
        points: Array,
        waiting: Array,
        starts: Array,
        found: Array,
        distances: Array,
    ) -> None:
        """Write the nearest samples of some queries to their rows of `found` and `distances`.

        Parameters
        ----------
        rows, points : ndarray of shape (q, N) and (q, width + 2)
            All the queries, and their sketches.
        waiting : ndarray of int
            The queries to answer, in an order in which neighbours have similar `starts`.
        starts : ndarray of shape (q,)
            How far along the tiles each query's nearest samples are expected, in [0, 1).
        found, distances : ndarray of shape (q, k)
        """
        n_tiles, size, depth = self._shape
        k = found.shape[1]
        group_size = min(k, n_tiles)
        height = min(_BLOCK, _MOST_BOUNDS // (group_size * size) + 1, len(waiting))

        def answer(part: slice) -> None:
            share = waiting[part]
            space = np.empty((group_size * min(height, len(share)), size), np.float32)
            for block in blocks(len(share), height):
                chosen = share[block]
                home = int(starts[chosen[len(chosen) // 2]] * n_tiles)
                factors = _as_left_factors(points[chosen])
                bounds = space[: group_size * len(chosen)]
                search_tiles(
                    *self._arguments, rows, factors, home, chosen, bounds, found, distances
                )

        work = len(waiting) * (n_tiles * size * depth + k * _RANKING_COST)
        parts = pieces(len(waiting), work)
        while len(parts) > 2 and 2 * parts[0].stop <= height:
            # Halve the number of parts until each fills a block.
            parts = blocks(len(waiting), -(-len(waiting) // (len(parts) // 2)))
        thread_map(answer, parts)


def _as_left_factors(points: Array) -> Array:
    """Turn sketches ``(q, 1, |q|^2)`` into ``(-2 q, |q|^2, 1)``, in place."""
    points[:, :-2] *= -2
    points[:, -2] = points[:, -1]
    points[:, -1] = 1
    return points


class PlainSearch:
    """A search that needs little preparation: all coordinates, and the samples in their order.

    Parameters
    ----------
    samples : ndarray of shape (n, N), real
    peak : float
        Their largest magnitude.
    """

    def __init__(self, samples: Array, peak: float) -> None:
        n_tiles = -(-len(samples) // TILE)
        size = LANES * -(-len(samples) // (n_tiles * LANES))
        members = np.arange(n_tiles * size).reshape(n_tiles, size)
        self._sketch = Sketch(samples, peak)
        points = self._sketch(samples, padded_to=members.size).reshape(n_tiles, size, -1)
        self._tiles = Tiles(samples, self._sketch.scale, points, members)

    def fill(self, rows: Array, found: Array, distances: Array) -> None:
        """Write the nearest samples of each row to `found`, and their squared `distances`."""
        q = len(rows)
        self._tiles.fill(rows, self._sketch(rows), np.arange(q), np.zeros(q), found, distances)
