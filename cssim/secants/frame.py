"""Coordinates along the principal axes of a set of points, in which designs are computed."""

from functools import cached_property

import numpy as np
from scipy.linalg import get_lapack_funcs

from cssim.core.linalg import as_real, inner, measure, principal_axes, product
from cssim.core.memory import require_memory
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array
from cssim.secants._point_kernels import spanning_tree
from cssim.secants.points import Points, View, squared_distances, unit_differences

#: Entries in a temporary block of rows.
_BLOCK = 1 << 18
#: Below this share of two squared norms, a float32 distance from inner products is mostly rounding.
_UNRESOLVED = 1e-5
#: The share of a tree edge's energy that the basis may leave out; just above rounding.
_NEGLIGIBLE = 2e-13


class Frame(Points):
    """Points in an orthonormal basis that spans every secant, strongest directions first.

    The basis has r columns, at most min(n - 1, N). For wide data it is held as combinations of the
    edges of a tree through the points, and neither it nor any N x N array is ever formed.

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
        self._edges: Array | None = None
        self._resolved = False
        if n > self.varies.sum():
            self._axes = self._all_axes()
            return
        tree = self._tree()
        self._edges, lengths = unit_differences(self.X, tree)
        self._axes, Z = self._span(self._edges, tree, lengths / self.size)
        if ordered:
            turn = principal_axes(inner(Z, Z))[1]
            self._axes, Z = product(self._axes, turn), product(Z, turn)
        self.__dict__["Z"] = Z
        # A close pair is joined through tree edges that are as close.
        self._resolved = not self.are_close(tree, (lengths / self.size) ** 2 / 4).any()

    def _all_axes(self) -> Array:
        """Keep every feature that varies, so that no direction is lost, however weak."""
        V = self.centred(slice(None, None, len(self) // 4000 + 1))
        axes = principal_axes(inner(V, V)[np.ix_(self.varies, self.varies)])[1]
        basis = np.zeros((len(self.varies), len(axes)), axes.dtype)
        basis[self.varies] = axes
        return basis

    def _span(self, edges: Array, tree: Array, lengths: Array) -> tuple[Array, Array]:
        """Return the mix of a tree's unit edges that gives the basis, ``edges^H mix``, and Z.

        Every secant is a sum of tree edges that are no longer than itself, so what is negligible
        in those is negligible in all, even with clusters or features of very different sizes.
        """
        gram = inner(columns := edges.T, columns).conj()
        pstrf, trtri = get_lapack_funcs(("pstrf", "trtri"), [gram])
        factor, pivots, r, _ = pstrf(gram, _NEGLIGIBLE, lower=True)
        factor, order = np.tril(factor[:, :r]), pivots - 1
        mix, steps = np.zeros((2, len(tree), r), gram.dtype)
        mix[order[:r]] = trtri(factor[:r], lower=True)[0].conj().T
        steps[order] = factor * lengths[order, None]
        Z = np.zeros((len(self), r), gram.dtype)
        for (child, parent), step in zip(tree.tolist(), steps, strict=True):
            np.add(Z[parent], step, out=Z[child])
        Z = Z[self.twin]
        return mix, Z - Z.mean(axis=0)

    def _tree(self) -> Array:
        """Return a spanning tree of the distinct points that is the shortest, up to rounding."""
        columns, distinct = as_real(self.centred(slice(None), single=True)).T, self.distinct
        gram = inner(columns, columns)[distinct][:, distinct].astype(float, order="C")
        norms = gram.diagonal() + gram.diagonal()[:, None]
        distances = norms - 2 * gram
        close = np.argwhere(np.triu(distances <= _UNRESOLVED * norms + 1e-30, 1))
        if len(close):
            exact = squared_distances(self.X / self.size, np.ascontiguousarray(distinct[close]))
            distances[*close.T] = distances[*close.T[::-1]] = exact
        return distinct[spanning_tree(distances)]

    @property
    def width(self) -> int:
        """The number r of coordinates."""
        return self._axes.shape[1]

    @cached_property
    def Z(self) -> Array:
        """The (n, r) coordinates."""
        return self.project(self._axes.T)

    def scatter(self) -> Array:
        """Return the (r, r) matrix ``Z^H Z``."""
        return inner(self.Z, self.Z)

    def outline(self, tail: float) -> tuple[Array, Array]:
        """Return in float32 all but a `tail` of the variance, and each point's length in that."""
        Z = as_real(self.Z)
        left = np.cumsum(np.einsum("ij,ij->j", Z, Z)[::-1])[::-1]
        width = int((left > tail * left[0]).sum())
        rest = np.sqrt(np.einsum("ij,ij->i", Z[:, width:], Z[:, width:]))
        return Z[:, :width].astype(np.float32), rest

    def coordinates(self, V: Array) -> Array:
        """Return the (S, r) coordinates of (S, N) vectors."""
        if self._edges is not None:
            V = product(V.conj(), self._edges.T).conj()
        return product(V, self._axes)

    def lift(self, W: Array) -> Array:
        """Return the (M, N) matrix that measures signals as (r, M) W measures coordinates."""
        mixed = product(self._axes, W.astype(self._axes.dtype))
        if self._edges is not None:
            mixed = product(self._edges.T, mixed.conj()).conj()
        return np.ascontiguousarray(mixed.T)

    def project(self, Phi: Array) -> Array:
        """Return the (n, M) measurements of the centred, scaled signals, with no copy of them."""
        out = np.empty((len(self), len(Phi)), np.result_type(self.X, Phi))

        def fill(rows: slice) -> None:
            out[rows] = measure(self.centred(rows), Phi)

        thread_map(fill, blocks(len(self), max(min(4 * len(Phi), 128), _BLOCK // Phi.shape[1])))
        return out

    def view_through(self, W: Array) -> View:
        """Return the `view` under an (r, M) factor, without the signals where they add nothing."""
        if not self._resolved:
            return self.view(self.lift(W))
        W = W.astype(self.Z.dtype)
        return self._view(self.Z, product(self.Z, W), np.ascontiguousarray(W.T))

    def cost(self, M: int) -> float:
        """Return roughly how many float32 multiply-adds `view_through` takes for M columns."""
        return 4 * M * (self.Z.size if self._resolved else self.X.size)

    def secants(self, pairs: Array) -> Array:
        """Return the (S, r) coordinates of some pairs' unit secants."""
        V, lengths = unit_differences(self.Z, pairs)
        close = np.flatnonzero(self.are_close(pairs, lengths**2))
        for part in blocks(len(close), 8 * _BLOCK // self.X.shape[1]):
            V[close[part]] = self.coordinates(super().secants(pairs[close[part]]))
        return V
