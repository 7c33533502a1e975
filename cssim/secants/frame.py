"""Coordinates along the principal axes of a set of points, in which designs are computed."""

import numpy as np
from scipy.linalg import get_lapack_funcs

from cssim.core.forking import cached_property
from cssim.core.linalg import as_real, inner, principal_axes, product
from cssim.core.memory import require_memory
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array
from cssim.secants._point_kernels import spanning_tree
from cssim.secants.points import Points, View, squared_distances, unit_differences

#: The number of entries in a temporary block of rows.
_BLOCK = 1 << 18
#: The axes are found from at most this many points. They stay a complete basis, so a rough order
#: loses nothing.
_POINTS_FOR_AXES = 4000
#: Below this share of two squared norms, a float32 distance from inner products is mostly rounding.
_UNRESOLVED = 1e-5
#: The share of a tree edge's energy that the basis may leave out, which is just above rounding.
_NEGLIGIBLE = 2e-13


class Frame(Points):
    """Points in an orthonormal basis that spans every secant, strongest directions first.

    The basis has r vectors, at most min(n - 1, N). Data is *wide* if it has no more points than
    varying features. Then the basis is kept as combinations of the edges of a tree through the
    points, and neither the basis itself nor any N x N array is ever formed.

    Parameters
    ----------
    X : ndarray of shape (n, N)
        Validated signals, not all equal.
    ordered : bool
        Whether the axes must be the principal ones. Wide data is quicker without.
    """

    def __init__(self, X: Array, ordered: bool = True) -> None:
        super().__init__(X)
        self.require_secants()
        n, N = X.shape
        r = min(n, N)
        require_memory(X.itemsize * r * (n + N + 4 * r), f"a design for {n:,} x {N:,} data")
        self._tree_edges: Array | None = None
        self._wide_coordinates: Array | None = None
        self._has_no_close_pairs = False
        if n > self.varies.sum():
            self._axes = self._principal_axes()
        else:
            self._span_wide_data(ordered)

    def _principal_axes(self) -> Array:
        """Return an axis for every feature that varies, so that no weak direction is lost."""
        sample = self.centred(slice(None, None, len(self) // _POINTS_FOR_AXES + 1))
        axes = principal_axes(inner(sample, sample)[np.ix_(self.varies, self.varies)])[1]
        basis = np.zeros((len(self.varies), len(axes)), axes.dtype)
        basis[self.varies] = axes
        return basis

    def _span_wide_data(self, ordered: bool) -> None:
        """Take the basis from the unit edges of a minimum spanning tree.

        Every secant is a sum of tree edges that are no longer than itself. So a direction that is
        negligible in those edges is negligible in all secants, even where clusters lie far apart
        or features have very different sizes.
        """
        tree = self._spanning_tree()
        self._tree_edges, lengths = unit_differences(self.X, tree)
        lengths = lengths / self.unit
        self._axes, edge_coordinates = _orthonormalise(self._tree_edges)
        edge_coordinates *= lengths[:, None]
        Z = np.zeros((len(self), self.width), edge_coordinates.dtype)
        for (child, parent), step in zip(tree.tolist(), edge_coordinates, strict=True):
            np.add(Z[parent], step, out=Z[child])
        Z = Z[self.first_copy]
        Z -= Z.mean(axis=0)
        if ordered:
            rotation = principal_axes(inner(Z, Z))[1]
            self._axes = product(self._axes, rotation)
            Z = product(Z, rotation)
        self._wide_coordinates = Z
        # If any pair were close, the tree edges on the path between its points would be too.
        self._has_no_close_pairs = not self.are_close(tree, lengths**2 / 4).any()

    def _spanning_tree(self) -> Array:
        """Return a spanning tree of the distinct points that is the shortest, up to rounding."""
        distinct = self.distinct
        columns = as_real(self.centred(slice(None), single=True)).T
        gram = inner(columns, columns)[distinct][:, distinct].astype(float, order="C")
        norm_sums = gram.diagonal() + gram.diagonal()[:, None]
        distances = norm_sums - 2 * gram
        i, j = np.nonzero(np.triu(distances <= _UNRESOLVED * norm_sums + 1e-30, 1))
        if len(i):
            exact = squared_distances(self.X / self.unit, distinct[np.column_stack([i, j])])
            distances[i, j] = exact
            distances[j, i] = exact
        return distinct[spanning_tree(distances)]

    @property
    def width(self) -> int:
        """The number r of coordinates."""
        return self._axes.shape[1]

    @cached_property
    def Z(self) -> Array:
        """The (n, r) coordinates."""
        if self._wide_coordinates is not None:
            return self._wide_coordinates
        return self.project(self._axes.T)

    def scatter(self) -> Array:
        """Return the (r, r) matrix ``Z^H Z``."""
        return inner(self.Z, self.Z)

    def leading_coordinates(self, tail: float) -> tuple[Array, Array]:
        """Split off the last coordinates, which together hold a share `tail` of the variance.

        Returns the other coordinates, real and in float32, and each point's length in the tail.
        """
        Z = as_real(self.Z)
        remaining_variance = np.cumsum(np.einsum("ij,ij->j", Z, Z)[::-1])[::-1]
        count = int((remaining_variance > tail * remaining_variance[0]).sum())
        tail_lengths = np.sqrt(np.einsum("ij,ij->i", Z[:, count:], Z[:, count:]))
        return Z[:, :count].astype(np.float32), tail_lengths

    def coordinates(self, V: Array) -> Array:
        """Return the (S, r) coordinates of (S, N) vectors."""
        if self._tree_edges is not None:
            V = product(V.conj(), self._tree_edges.T).conj()
        return product(V, self._axes)

    def lift(self, W: Array) -> Array:
        """Return the (M, N) matrix that measures signals as the (r, M) W measures coordinates."""
        columns = product(self._axes, W.astype(self._axes.dtype))
        if self._tree_edges is not None:
            columns = product(self._tree_edges.T, columns.conj()).conj()
        return np.ascontiguousarray(columns.T)

    def project(self, Phi: Array) -> Array:
        """Return the (n, M) measurements of the centred, scaled signals, with no copy of them."""
        out = np.empty((len(self), len(Phi)), np.result_type(self.X, Phi))

        def fill(rows: slice) -> None:
            out[rows] = self.centred(rows) @ Phi.T

        # A block stays in the cache, unless that leaves too few signals to repay reading Phi.
        block_rows = max(min(4 * len(Phi), 128), _BLOCK // Phi.shape[1])
        thread_map(fill, blocks(len(self), block_rows))
        return out

    def view_through(self, W: Array) -> View:
        """Return the `view` under an (r, M) factor.

        Only close pairs need the signals themselves. Where there are none, the far narrower
        coordinates stand in for them.
        """
        if not self._has_no_close_pairs:
            return self.view(self.lift(W))
        W = W.astype(self.Z.dtype)
        return self._view(self.Z, product(self.Z, W), np.ascontiguousarray(W.T))

    def view_cost(self, M: int) -> float:
        """Return roughly how many float32 multiply-adds `view_through` takes for M columns."""
        return 4 * M * (self.Z.size if self._has_no_close_pairs else self.X.size)

    def secants(self, pairs: Array) -> Array:
        """Return the (S, r) coordinates of some pairs' unit secants."""
        V, lengths = unit_differences(self.Z, pairs)
        close = np.flatnonzero(self.are_close(pairs, lengths**2))
        for part in blocks(len(close), 8 * _BLOCK // self.X.shape[1]):
            V[close[part]] = self.coordinates(super().secants(pairs[close[part]]))
        return V


def _orthonormalise(edges: Array) -> tuple[Array, Array]:
    """Find an orthonormal basis for (E, N) unit vectors, by a pivoted Cholesky factorisation.

    Returns the (E, r) combinations that give the basis as ``edges^H @ combinations``, and the
    (E, r) coordinates of the vectors in it.
    """
    columns = edges.T
    gram = inner(columns, columns).conj()
    pivoted_cholesky, invert_triangle = get_lapack_funcs(("pstrf", "trtri"), [gram])
    factor, pivots, rank, _ = pivoted_cholesky(gram, _NEGLIGIBLE, lower=True)
    factor = np.tril(factor[:, :rank])
    order = pivots - 1  # LAPACK counts from 1.
    combinations = np.zeros((len(edges), rank), gram.dtype)
    combinations[order[:rank]] = invert_triangle(factor[:rank], lower=True)[0].conj().T
    coordinates = np.empty_like(combinations)
    coordinates[order] = factor
    return combinations, coordinates
