"""The search that bounds every pair's distance, by a float32 matrix product."""

from collections.abc import Callable

import numpy as np

from cssim.core.linalg import UNPACKED, pieces
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array
from cssim.search._kernels import TILE, sweep
from cssim.search.sketch import Sketch

#: A tile holds a multiple of this many samples, which fill a vector register.
LINE = 16
_GAPS = 2**21  # bounds that a thread holds at once


class Tiles:
    """The sketches of samples, laid out for matrix products.

    Parameters
    ----------
    samples : ndarray of shape (n, N), real
    scale : float
        That of their sketch.
    points : ndarray of shape (n_tiles, size, depth)
        Their sketches.
    order : ndarray of shape (n_tiles, size)
        The samples of each tile. An index past the last sample is padding.
    """

    def __init__(self, samples: Array, scale: float, points: Array, order: Array) -> None:
        self._shape = _, size, depth = points.shape
        # Short sketches are multiplied fastest as columns, by few queries at a time.
        turned = 32 * TILE * depth <= UNPACKED
        self._height = min(128, UNPACKED // (depth * size)) if turned else 1024
        self._data = samples, order, points.mT.copy() if turned else points, turned, scale

    def fill(
        self,
        rows: Array,
        sketches: Callable[[Array], Array],
        waiting: Array,
        homes: Array | None,
        found: Array,
        distances: Array,
    ) -> None:
        """Answer the `waiting` rows.

        `sketches` returns a new array for some of them, and `homes` says how far along the tiles
        each row starts, in [0, 1).
        """
        (n_tiles, size, depth), k = self._shape, found.shape[1]
        span = min(k, n_tiles)
        height = min(self._height, _GAPS // (span * size) + 1, len(waiting))

        def answer(part: slice) -> None:
            mine = waiting[part]
            space = np.empty((span * min(height, len(mine)), size), np.float32)
            for block in blocks(len(mine), height):
                chosen = mine[block]
                home = 0 if homes is None else int(homes[chosen[len(chosen) // 2]] * n_tiles)
                gaps = space[: span * len(chosen)]
                sweep(*self._data, rows, sketches(chosen), home, chosen, gaps, found, distances)

        work = len(waiting) * (n_tiles * size * (depth + 8) // 2 + k * (2000 + 4 * rows.shape[1]))
        parts = pieces(len(waiting), work)
        while len(parts) > 2 and 2 * parts[0].stop <= height:  # low blocks make slow products
            parts = blocks(len(waiting), -(-len(waiting) // (len(parts) // 2)))
        thread_map(answer, parts)


class PlainSearch:
    """Real (n, N) samples of largest magnitude `peak`, in tiles as they come."""

    def __init__(self, samples: Array, peak: float) -> None:
        count = -(-len(samples) // TILE)
        order = np.arange(-(-len(samples) // (count * LINE)) * count * LINE).reshape(count, -1)
        self._sketch = sketch = Sketch(samples, peak)
        points = sketch(samples, order.size).reshape(*order.shape, -1)
        self._tiles = Tiles(samples, sketch.scale, points, order)

    def fill(self, rows: Array, found: Array, distances: Array) -> None:
        """Find the nearest samples of each row."""

        def sketches(run: Array) -> Array:
            return self._sketch(rows[run[0] : run[-1] + 1])

        self._tiles.fill(rows, sketches, np.arange(len(rows)), None, found, distances)
