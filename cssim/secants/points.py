"""A set of points, prepared so that their secants can be measured without cancellation."""

from functools import cached_property
from typing import Any

import numpy as np

from cssim.core.errors import InputError
from cssim.core.linalg import as_real, measure, pieces, real_form, scatter, squared_norms
from cssim.core.parallel import thread_map
from cssim.core.validation import Array, read_only
from cssim.secants import _kernels, _point_kernels

#: Signals, their coordinates, squared lengths, measurements and the design, all as real arrays.
View = tuple[Array, Array, Array, Array, Array]


def squared_distances(A: Array, pairs: Array) -> Array:
    """Return the (S,) squared distances between pairs of rows, from their differences."""
    out = np.empty(len(pairs))
    thread_map(
        lambda part: _kernels.squared_distances(as_real(A), pairs[part], out[part]),
        pieces(len(pairs), 10 * len(pairs) * A.shape[1]),
    )
    return out


def listed_ratios(view: View, pairs: Array) -> Array:
    """Return ``||Phi v||^2`` for the unit secant v of each pair; NaN for identical points."""
    out = np.empty(len(pairs))
    thread_map(
        lambda part: _kernels.pair_ratios(view, pairs[part], out[part]),
        pieces(len(pairs), 10 * len(pairs) * view[1].shape[1]),
    )
    return out


def unit_differences(A: Array, pairs: Array) -> tuple[Array, Array]:
    """Return the (S, N) unit secants between pairs of rows, and the (S,) distances."""
    out, lengths = np.empty((len(pairs), A.shape[1]), A.dtype), np.empty(len(pairs))
    A, V, pairs = as_real(A), as_real(out), np.ascontiguousarray(pairs)
    thread_map(
        lambda s: _point_kernels.unit_differences(A, pairs[s], V[s], lengths[s]),
        pieces(len(pairs), 20 * V.size),
    )
    return out, lengths


class Points:
    """Signals, with coordinates that are centred and of size about 1.

    Parameters
    ----------
    X : ndarray of shape (n, N)
        Validated signals. They are kept, unchanged, for the differences of close points.
    """

    def __init__(self, X: Array) -> None:
        self.X = read_only(X)
        low, high, mean = _point_kernels.extent(as_real(self.X))
        self.varies = (high > low).reshape(X.shape[1], -1).any(1)
        self.centre = np.where(self.varies, mean.view(X.dtype), X[0])
        self.size = max(float((high - low).max()), _point_kernels.TINY)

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
        _point_kernels.centre(as_real(X), as_real(self.centre), self.size, as_real(out))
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
    def twin(self) -> Array:
        """For each point, the index of the first one that is identical to it."""
        return _point_kernels.twins(as_real(self.X))

    @property
    def distinct(self) -> Array:
        """The indices of the points that are not copies of earlier ones."""
        return np.flatnonzero(self.twin == np.arange(len(self)))

    def lift(self, W: Array) -> Array:
        """Return the (M, N) matrix that measures signals as (r, M) W measures coordinates."""
        return np.ascontiguousarray(W.T)

    def project(self, Phi: Array) -> Array:
        """Return the (n, M) measurements of the centred, scaled signals."""
        return measure(self.Z, Phi)

    def view(self, Phi: Array) -> View:
        """Return what the kernels need to measure any secant under Phi."""
        return self._view(self.X, self.project(Phi), Phi)

    def _view(self, X: Array, Y: Array, Phi: Array) -> View:
        Phi = np.array(real_form(Phi, X.dtype.kind == "c"), order="C")
        return read_only(as_real(X)), as_real(self.Z), self.norms, as_real(Y), Phi

    def are_close(self, pairs: Array, distances: Array, share: float = _kernels.CLOSE) -> Array:
        """Return which squared `distances` are at most a `share` of their points' squared norms."""
        return distances <= share * (self.norms[pairs[:, 0]] + self.norms[pairs[:, 1]])

    def secants(self, pairs: Array) -> Array:
        """Return the (S, r) coordinates of some pairs' unit secants."""
        return unit_differences(self.X, pairs)[0]
