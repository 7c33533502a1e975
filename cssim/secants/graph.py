"""Listed secants as an operator that works on the points, never on an S x N array."""

from copy import copy
from functools import lru_cache

import numpy as np

from cssim.core.linalg import as_real, inner, pieces, product, scatter
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array
from cssim.secants import _graph_kernels
from cssim.secants._kernels import CLOSE
from cssim.secants.points import Points, squared_distances

#: In float32, a pair closer than this (see `Points.are_close`) keeps under five digits.
_CLOSE_IN_SINGLE = 1e-4
#: The energies serve only as a preconditioner, so about this many edges are enough for them.
_EDGES_FOR_ENERGIES = 2000
#: A product over this many points repays handing it to another thread.
_ROWS_PER_PRODUCT = 1000


def secant_moment(points: Points, pairs: Array) -> Array:
    """Return the (r, r) mean of ``v^H v`` over some pairs' unit secants v, in float64."""
    # The route through the graph costs as much for each point as the direct one for two secants.
    if len(pairs) > 2 * len(points):
        return Graph(points, pairs, single=False).moment(np.full(len(pairs), 1 / len(pairs)))
    total = scatter(lambda part: points.secants(pairs[part]), len(pairs), points.width)
    return total / len(pairs)


class Graph:
    """Unit secants ``v_s = (z_i - z_j) * sqrt(scale_s)``, as edges between the rows of Z.

    Z holds the points that are in use, and a last row of zeros. A pair that is too close for the
    precision gets a row of its own, which is its secant computed in float64. Its edge joins that
    row to the zeros.

    Parameters
    ----------
    points : Points
    pairs : ndarray of shape (S, 2)
        Pairs of points that are not equal.
    single : bool
        Whether to work in float32.
    distances : ndarray of shape (S,), optional
        The pairs' squared distances, if they are known.
    """

    def __init__(
        self, points: Points, pairs: Array, single: bool, distances: Array | None = None
    ) -> None:
        if distances is None:
            distances = squared_distances(points.Z, pairs)
        has_own_row = points.are_close(pairs, distances, _CLOSE_IN_SINGLE if single else CLOSE)
        used = np.zeros(len(points), bool)
        used[pairs.compress(~has_own_row, axis=0)] = True
        if used.sum() > (~has_own_row).sum():
            # With fewer secants than points, a row for each secant makes Z smaller.
            has_own_row[:] = True
            used[:] = False
        shared = np.flatnonzero(used)
        own = np.flatnonzero(has_own_row)
        self.Z = np.zeros((len(shared) + len(own) + 1, points.width), points.dtype(single))
        _graph_kernels.copy_rows(as_real(points.Z), shared, as_real(self.Z))
        self.Z[len(shared) : -1] = points.secants(pairs[own])
        self.edges = _renumber(used)[pairs]
        self.edges[own, 0] = len(shared) + np.arange(len(own))
        self.edges[own, 1] = len(self.Z) - 1
        self.scale = 1 / np.where(has_own_row, 1, distances)

    def __len__(self) -> int:
        return len(self.edges)

    def subset(self, chosen: Array) -> "Graph":
        """Return some of the secants, on just the rows that they use."""
        edges = self.edges.take(chosen, axis=0)
        used = np.zeros(len(self.Z), bool)
        used[edges] = True
        part = copy(self)
        part.Z = self.Z[used]
        part.scale = self.scale[chosen]
        part.edges = _renumber(used)[edges]
        return part

    def products(self, Y: Array, D: Array) -> tuple[Array, Array]:
        """Return ``Re <v A, v B>`` and ``||v B||^2`` for each v, given Y = Z A and D = Z B."""
        cross = np.empty(len(self))
        square = np.empty(len(self))
        Y = as_real(Y)
        D = as_real(D)

        def fill(part: slice) -> None:
            _graph_kernels.edge_products(
                Y, D, self.edges[part], self.scale[part], cross[part], square[part]
            )

        thread_map(fill, _edge_blocks(len(self), *Y.shape))
        return cross, square

    def ratios(self, W: Array) -> Array:
        """Return the (S,) values ``||v W||^2``."""
        Y = product(self.Z, W.astype(self.Z.dtype, copy=False))
        return self.products(Y, Y)[1]

    def gradient(self, Y: Array, weights: Array) -> Array:
        """Return half the gradient in W of ``sum(weights * ||v W||^2)``, given Y = Z W."""
        LY = self._laplacian(Y, weights).conj()
        # Z is tall and LY is thin, so the work is best shared by rows, and the small results added.
        parts = blocks(len(LY), max(_ROWS_PER_PRODUCT, self.Z.shape[1]))
        first, *others = thread_map(lambda rows: LY[rows].T @ self.Z[rows], parts)
        return np.ascontiguousarray(sum(others, first).T.conj())

    def moment(self, weights: Array) -> Array:
        """Return the (r, r) matrix ``sum(weights * v^H v)``."""
        LZ = np.empty_like(self.Z)

        def fill(columns: slice) -> None:
            LZ[:, columns] = self._laplacian(self.Z[:, columns].copy(), weights)

        # Edges visit rows at random, so take as many columns at a time as stay in the cache.
        thread_map(fill, blocks(self.Z.shape[1], max(64, 2**18 // len(self.Z))))
        return inner(self.Z, LZ)

    def moment_times(self, B: Array, weights: Array) -> Array:
        """Return ``moment(weights) @ B``, without forming the moment."""
        return self.gradient(product(self.Z, B), weights)

    def energies(self, Y: Array, weights: Array) -> Array:
        """Estimate the diagonal of ``A^H moment(weights) A`` from some edges, given Y = Z A."""
        active = np.flatnonzero(weights)
        stride = len(active) // _EDGES_FOR_ENERGIES + 1
        sample = active[::stride]
        edge_weights = self.scale[sample] * weights[sample]
        sums = _graph_kernels.column_energies(as_real(Y), self.edges[sample], edge_weights)
        # A complex column comes back as two real ones.
        return stride * sums.reshape(Y.shape[1], -1).sum(axis=1)

    def _laplacian(self, Y: Array, weights: Array) -> Array:
        Y = as_real(Y)

        def apply(part: slice) -> Array:
            return _graph_kernels.laplacian(Y, self.edges[part], self.scale[part], weights[part])

        first, *others = thread_map(apply, _edge_blocks(len(self), *Y.shape))
        return sum(others, first).view(self.Z.dtype)


def _renumber(used: Array) -> Array:
    """Return each used row's index among the used ones."""
    return (np.cumsum(used) - 1).astype(np.uint32)


@lru_cache(64)
def _edge_blocks(S: int, n: int, M: int) -> list[slice]:
    """Share S edges among threads, in blocks large enough to repay an (n, M) array for each."""
    count = len(pieces(S, 10 * S * (M + 20)))
    return blocks(S, max(S // count + 1, 4 * n))
