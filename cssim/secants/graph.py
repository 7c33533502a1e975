"""Listed secants as an operator that works on points, never on an S x N array."""

from copy import copy
from functools import lru_cache

import numpy as np

from cssim.core.linalg import as_real, inner, pieces, product, scatter
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array
from cssim.secants import _graph_kernels as kernels
from cssim.secants._kernels import CLOSE
from cssim.secants.points import Points, squared_distances

#: In float32, a pair closer than this (see `Points.are_close`) keeps under five digits.
_CLOSE_IN_SINGLE = 1e-4


def _places(used: Array) -> Array:
    """Return each used row's index among the used ones."""
    return (np.cumsum(used) - 1).astype(np.uint32)


@lru_cache(64)
def _cut(S: int, n: int, M: int) -> list[slice]:
    """Cut S edges into few enough pieces that each can have its own (n, M) array."""
    return blocks(S, max(S // len(pieces(S, 10 * S * (M + 20))) + 1, 4 * n))


def secant_moment(points: Points, pairs: Array) -> Array:
    """Return the (r, r) mean of ``v^H v`` over some pairs' unit secants v, in float64."""
    if len(pairs) > 2 * len(points):  # a product over the points costs as much as two a secant
        return Graph(points, pairs, single=False).moment(np.full(len(pairs), 1 / len(pairs)))
    return scatter(lambda s: points.secants(pairs[s]), len(pairs), points.width) / len(pairs)


class Graph:
    """Unit secants ``v_s = (z_i - z_j) * sqrt(scale_s)``, as edges between the rows of Z.

    Z holds the points in use. A pair too close for the precision gets a row of its own: its
    secant, computed in float64, joined to a row of zeros.

    Parameters
    ----------
    points : Points
    pairs : ndarray of shape (S, 2)
        Pairs of points that are not identical.
    single : bool
        Whether to work in float32.
    distances : ndarray of shape (S,), optional
        The pairs' squared distances, if they are known.
    """

    def __init__(
        self, points: Points, pairs: Array, single: bool, distances: Array | None = None
    ) -> None:
        distances = squared_distances(points.Z, pairs) if distances is None else distances
        own = points.are_close(pairs, distances, _CLOSE_IN_SINGLE if single else CLOSE)
        used = np.zeros(len(points), bool)
        used[pairs.compress(~own, axis=0)] = True
        if used.sum() > (~own).sum():  # fewer secants than points
            own[:], used[:] = True, False
        shared, extra = np.flatnonzero(used), np.flatnonzero(own)
        self.Z = np.zeros((len(shared) + len(extra) + 1, points.Z.shape[1]), points.dtype(single))
        kernels.gather(as_real(points.Z), shared, as_real(self.Z))
        self.Z[len(shared) : -1] = points.secants(pairs[extra])
        self.edges = _places(used)[pairs]
        self.edges[extra, 0] = len(shared) + np.arange(len(extra))
        self.edges[extra, 1] = len(self.Z) - 1
        self.scale = 1 / np.where(own, 1, distances)

    def __len__(self) -> int:
        return len(self.edges)

    def subset(self, chosen: Array) -> "Graph":
        """Return some of the secants, on the rows that they use."""
        part, edges = copy(self), self.edges.take(chosen, axis=0)
        used = np.zeros(len(self.Z), bool)
        used[edges] = True
        part.Z, part.scale = self.Z[used], self.scale[chosen]
        part.edges = _places(used)[edges]
        return part

    def products(self, Y: Array, D: Array) -> tuple[Array, Array]:
        """Return each ``Re <v A, v B>`` and ``||v B||^2``, for ``Y = Z A`` and ``D = Z B``."""
        b, c = np.empty(len(self)), np.empty(len(self))
        Y, D = as_real(Y), as_real(D)
        thread_map(
            lambda s: kernels.pair_products(Y, D, self.edges[s], self.scale[s], b[s], c[s]),
            _cut(len(self.edges), *Y.shape),
        )
        return b, c

    def ratios(self, W: Array) -> Array:
        """Return the (S,) values ``||v W||^2``."""
        Y = product(self.Z, W.astype(self.Z.dtype, copy=False))
        return self.products(Y, Y)[1]

    def _laplacian(self, Y: Array, weights: Array) -> Array:
        real = as_real(Y)
        parts = thread_map(
            lambda s: kernels.laplacian(real, self.edges[s], self.scale[s], weights[s]),
            _cut(len(self.edges), *real.shape),
        )
        return sum(parts[1:], parts[0]).view(self.Z.dtype)

    def pull(self, Y: Array, weights: Array) -> Array:
        """Return ``sum(weights * v^H v) @ A``, of shape (r, M), for ``Y = Z A``."""
        return inner(self.Z, self._laplacian(Y, weights))

    def apply(self, B: Array, weights: Array) -> Array:
        """Return ``sum(weights * v^H v) @ B``."""
        return self.pull(product(self.Z, B), weights)

    def moment(self, weights: Array) -> Array:
        """Return the (r, r) matrix ``sum(weights * v^H v)``."""
        pulled = np.empty_like(self.Z)

        def fill(columns: slice) -> None:
            pulled[:, columns] = self._laplacian(self.Z[:, columns].copy(), weights)

        # Edges visit rows at random, so take as many columns at a time as stay in the cache.
        thread_map(fill, blocks(self.Z.shape[1], max(64, 2**18 // len(self.Z))))
        return inner(self.Z, pulled)

    def energies(self, Y: Array, weights: Array) -> Array:
        """Estimate the diagonal of ``A^H moment(weights) A`` for ``Y = Z A``, from some edges."""
        chosen = np.flatnonzero(weights)
        step = len(chosen) // 2000 + 1
        chosen = chosen[::step]
        sums = kernels.energies(as_real(Y), self.edges[chosen], (self.scale * weights)[chosen])
        return step * sums.reshape(Y.shape[1], -1).sum(1)
