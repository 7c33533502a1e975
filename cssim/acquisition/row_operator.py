"""Matrix-free linear maps that work on batches of rows."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse.linalg import LinearOperator

from cssim.core.parallel import blocks
from cssim.core.validation import Array

RowMap = Callable[[Array], Array]

#: An operator's matrix is formed this many entries at a time, so that it takes no more memory.
_BLOCK_ENTRIES = 2**18


def map_rows(function: RowMap, rows: Array, dtype: DTypeLike) -> Array:
    """Apply a linear map that takes only C-ordered rows of `dtype` to any real or complex rows."""
    if rows.dtype.kind == "c" and np.dtype(dtype).kind != "c":
        # A real map acts on the real and the imaginary parts separately.
        parts = function(np.ascontiguousarray(np.concatenate([rows.real, rows.imag]), float))
        return parts[: len(rows)] + 1j * parts[len(rows) :]
    return function(np.ascontiguousarray(rows, dtype))


class RowOperator(LinearOperator):
    """A SciPy ``LinearOperator`` A, given by what it and its adjoint do to a batch of rows.

    Parameters
    ----------
    shape : tuple of int
        The shape (M, N) of A.
    dtype : data-type
        float or complex. The maps of a real operator are only ever given real rows.
    forward, adjoint : callable
        From C-ordered (n, N) rows to (n, M), and back. They leave their argument unchanged.
    """

    def __init__(
        self, shape: tuple[int, int], dtype: DTypeLike, forward: RowMap, adjoint: RowMap
    ) -> None:
        super().__init__(np.dtype(dtype), shape)
        self._forward = forward
        self._backward = adjoint

    def forward(self, rows: Array) -> Array:
        """Return ``rows @ A.T``: (n, N) to (n, M)."""
        return self._apply(self._forward, rows, self.shape[1])

    def backward(self, rows: Array) -> Array:
        """Return ``rows @ A.conj()``, the adjoint: (n, M) to (n, N)."""
        return self._apply(self._backward, rows, self.shape[0])

    def matrix(self) -> Array:
        """Return A as an (M, N) array."""
        M, N = self.shape
        A = np.empty((M, N), self.dtype)
        for rows in blocks(M, _BLOCK_ENTRIES // N):
            unit_vectors = np.eye(rows.stop - rows.start, M, rows.start)
            np.conj(self.backward(unit_vectors), out=A[rows])
        return A

    def _apply(self, function: RowMap, rows: Array, width: int) -> Array:
        if rows.ndim != 2 or rows.shape[1] != width:
            raise ValueError(f"expected rows of length {width}, not an array of shape {rows.shape}")
        return map_rows(function, rows, self.dtype)

    def _matmat(self, X: Array) -> Array:
        return self.forward(X.T).T

    def _rmatmat(self, Y: Array) -> Array:
        return self.backward(Y.T).T

    def _adjoint(self) -> "RowOperator":
        return RowOperator(self.shape[::-1], self.dtype, self._backward, self._forward)
