"""A set of points, prepared so that their secants can be measured without cancellation."""

from typing import Any, NamedTuple

import numpy as np

from cssim.core.errors import InputError
from cssim.core.forking import cached_property
from cssim.core.linalg import as_real, pieces, product, real_form, scatter, squared_norms
from cssim.core.parallel import thread_map
from cssim.core.rows import equal_rows
from cssim.core.validation import Array, read_only
from cssim.secants import _kernels, _point_kernels


class View(NamedTuple):
    """Points as a matrix sees them: all that the kernels need to compute any secant's ratio.

    Complex arrays are viewed as real ones of twice the width.

    Attributes
    ----------
    X, Phi : ndarray
        The signals as they were given, and the matrix. Only close pairs need these.
    Z, norms : ndarray
        The centred coordinates, and their squared lengths.
    Y : ndarray
        The measurements of the centred signals.
    """

    X: Array
    Z: Array
    norms: Array
    Y: Array
    Phi: Array


def squared_distances(A: Array, pairs: Array) -> Array:
    """Return the (S,) squared distances between pairs of rows, from their differences."""
    out = np.empty(len(pairs))
    thread_map(
        lambda part: _kernels.squared_distances(as_real(A), pairs[part], out[part]),
        pieces(len(pairs), 10 * len(pairs) * A.shape[1]),
    )
    return out


def listed_ratios(view: View, pairs: Array) -> Array:
    """Return ``||Phi v||^2`` for the unit secant v of each pair, or NaN for equal points."""
    out = np.empty(len(pairs))
    thread_map(
        lambda part: _kernels.pair_ratios(view, pairs[part], out[part]),
        pieces(len(pairs), 10 * len(pairs) * view.Z.shape[1]),
    )
    return out


def unit_differences(A: Array, pairs: Array) -> tuple[Array, Array]:
    """Return the (S, N) unit secants between pairs of rows, and the (S,) distances."""
    secants = np.empty((len(pairs), A.shape[1]), A.dtype)
    lengths = np.empty(len(pairs))
    pairs = np.ascontiguousarray(pairs)
    out = as_real(secants)

    def fill(part: slice) -> None:
        _point_kernels.unit_differences(as_real(A), pairs[part], out[part], lengths[part])

    thread_map(fill, pieces(len(pairs), 20 * out.size))
    return secants, lengths


class Points:
    """Signals, with coordinates that are centred and of size about 1.

    Everything is computed from those coordinates, so no result depends on the signals' units or
    offset.

    Parameters
    ----------
    X : ndarray of shape (n, N)
        Validated signals. They are kept, unchanged, for the differences of close points.

    Attributes
    ----------
    varies : ndarray of shape (N,)
        Which features are not constant.
    centre : ndarray of shape (N,)
        The mean signal.
    unit : float
        The widest range of any feature, by which the coordinates are divided.
    """

    def __init__(self, X: Array) -> None:
        self.X = read_only(X)
        least, greatest, mean = _point_kernels.column_statistics(as_real(self.X))
        self.varies = (greatest > least).reshape(X.shape[1], -1).any(axis=1)
        # A constant feature is centred on its own value, as its mean may be off by rounding.
        self.centre = np.where(self.varies, mean.view(X.dtype), X[0])
        self.unit = max(float((greatest - least).max()), _point_kernels.TINY)

    def __len__(self) -> int:
        return len(self.X)

    @property
    def width(self) -> int:
        """The number r of coordinates."""
        return self.X.shape[1]

    def require_secants(self) -> None:
        """Refuse a set that has no secant."""
        if len(self) < 2:
            raise InputError("the data has 1 sample, and a secant needs two different points")
        if not self.varies.any():
            raise InputError(f"all {len(self)} points are equal, so there is no secant")

    def dtype(self, single: bool) -> np.dtype[Any]:
        """Return the type of the coordinates in single or double precision."""
        if not single:
            return self.X.dtype
        return np.dtype(np.complex64 if self.X.dtype.kind == "c" else np.float32)

    def centred(self, rows: slice, single: bool = False) -> Array:
        """Return some of the signals, centred and scaled."""
        X = np.ascontiguousarray(self.X[rows])
        out = np.empty(X.shape, self.dtype(single))
        _point_kernels.centre(as_real(X), as_real(self.centre), self.unit, as_real(out))
        return out

    def scatter(self) -> Array:
        """Return the (r, r) matrix ``Z^H Z``."""
        return scatter(self.centred, *self.X.shape)

    @cached_property
    def Z(self) -> Array:
        """The (n, r) coordinates."""
        return self.centred(slice(None))

    @cached_property
    def norms(self) -> Array:
        """The (n,) squared lengths of the coordinates."""
        return squared_norms(self.Z)

    @cached_property
    def first_copy(self) -> Array:
        """For each point, the index of the first one that equals it."""
        return equal_rows(self.X)

    def first_copy_in_class(self, labels: Array | None) -> Array:
        """Return for each point the index of the first that has both its values and its label."""
        if labels is None:
            return self.first_copy
        keys = self.first_copy * (labels.max() + 1) + labels
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        return first[group]

    @property
    def distinct(self) -> Array:
        """The indices of the points that are not copies of earlier ones."""
        return self.distinct_in_class(None)

    def distinct_in_class(self, labels: Array | None) -> Array:
        """Return the indices of the points that are not copies of earlier ones of their class."""
        return np.flatnonzero(self.first_copy_in_class(labels) == np.arange(len(self)))

    def differ(self, pairs: Array) -> Array:
        """Return which pairs join two different points, and so have a secant."""
        return self.first_copy[pairs[:, 0]] != self.first_copy[pairs[:, 1]]

    def are_close(self, pairs: Array, distances: Array, share: float = _kernels.CLOSE) -> Array:
        """Return which squared `distances` are at most a `share` of their points' squared norms."""
        return distances <= share * (self.norms[pairs[:, 0]] + self.norms[pairs[:, 1]])

    def secants(self, pairs: Array) -> Array:
        """Return the (S, r) coordinates of some pairs' unit secants."""
        return unit_differences(self.X, pairs)[0]

    def lift(self, W: Array) -> Array:
        """Return the (M, N) matrix that measures signals as the (r, M) W measures coordinates."""
        return np.ascontiguousarray(W.T)

    def project(self, Phi: Array) -> Array:
        """Return the (n, M) measurements of the centred, scaled signals."""
        return product(self.Z, Phi.T)

    def view(self, Phi: Array) -> View:
        """Return the points as an (M, N) matrix sees them."""
        return self._view(self.X, self.project(Phi), Phi)

    def _view(self, X: Array, Y: Array, Phi: Array) -> View:
        Phi = np.array(real_form(Phi, X.dtype.kind == "c"), order="C")
        return View(read_only(as_real(X)), as_real(self.Z), self.norms, as_real(Y), Phi)
