"""The terms of an affine fit."""

from cssim.core.jit import kernel
from cssim.core.validation import Array


@kernel
def affine_terms(rows: Array, offset: Array, out: Array) -> None:
    """Write ``(row - offset, 1)`` for each row; NumPy is slow on such short rows."""
    for i in range(len(rows)):
        for j in range(len(offset)):
            out[i, j] = rows[i, j] - offset[j]
        out[i, len(offset)] = 1
