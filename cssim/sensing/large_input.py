"""Signals as they are stored: sparse, in single precision, or mapped from a file.

Nothing here copies all of them, so the memory that is needed does not grow with their number.
"""

from typing import Any

import numpy as np
import scipy.sparse

from cssim.core.errors import InputError
from cssim.core.parallel import blocks
from cssim.core.validation import Array, as_rows

#: Dense signals are read about this many entries at a time.
_BLOCK_ENTRIES = 2**20


def as_stored(X: Any, name: str = "X") -> Any:
    """Return (n, N) signals as an array or a CSR array, with their type of number unchanged.

    Their values are not checked. Anything else, such as a list, is converted by `as_rows`.
    """
    if scipy.sparse.issparse(X) and X.ndim == 2 and 0 not in X.shape:
        return scipy.sparse.csr_array(X)
    if hasattr(X, "__array__") and not np.ma.isMaskedArray(X):
        array = np.asarray(X)
        if array.ndim == 2 and array.size and array.dtype.kind in "biufc":
            return array
    return as_rows(X, name, check=False)


def require_finite(signals: Any, name: str = "X") -> None:
    """Refuse stored signals that hold NaN or infinity, and name the first such entry."""
    is_sparse = scipy.sparse.issparse(signals)
    for rows in _row_blocks(signals):
        block = signals[rows]
        if not np.isfinite(block.data if is_sparse else block).all():
            block = block.toarray() if is_sparse else block
            row, column = np.argwhere(~np.isfinite(block))[0].tolist()
            found = "NaN" if np.isnan(block[row, column]) else "infinity"
            place = [rows.start + row, column]
            raise InputError(f"{name} contains {found}, first at index {place}")


def multiply(signals: Any, matrix: Array, name: str = "X") -> Array:
    """Return the dense ``signals @ matrix.T``, in single precision if the signals are."""
    dtype = np.dtype(np.float32 if signals.dtype.char in "fF" else np.float64)
    if "c" in (signals.dtype.kind, matrix.dtype.kind):
        dtype = np.result_type(dtype, np.complex64)
    columns = np.ascontiguousarray(matrix.T, dtype)
    out = np.empty((signals.shape[0], len(matrix)), dtype)
    for rows in _row_blocks(signals):
        with np.errstate(invalid="ignore"):
            out[rows] = signals[rows] @ columns
        # NaN and infinity carry over to the product, which is far quicker to check.
        if not np.isfinite(out[rows]).all():
            require_finite(signals, name)
    return out


def sample_rows(signals: Any, count: int, rng: np.random.Generator) -> Array:
    """Check all the stored signals, and return a random `count` of them as clean rows."""
    require_finite(signals)
    return as_rows(signals[np.sort(rng.choice(signals.shape[0], count, replace=False))])


def _row_blocks(signals: Any) -> list[slice]:
    n, N = signals.shape
    entries_per_row = signals.nnz // n + 1 if scipy.sparse.issparse(signals) else N
    return blocks(n, max(_BLOCK_ENTRIES // entries_per_row, 256))
