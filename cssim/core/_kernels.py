"""Loops behind `cssim.core.linalg`, on real C-ordered arrays."""

from typing import Any

from cssim.core.jit import inlined, kernel
from cssim.core.validation import Array


@inlined
def _add(sums: Any, a: float, b: Any) -> Any:
    return sums[0] + a * b[0], sums[1] + a * b[1], sums[2] + a * b[2], sums[3] + a * b[3]


@inlined
def _four(first: int, n: int) -> Any:
    """Return four indices from `first`; those past the end repeat the last."""
    return first, min(first + 1, n - 1), min(first + 2, n - 1), min(first + 3, n - 1)


@kernel
def row_products(A: Array, B: Array, out: Array) -> None:
    """Set `out` to ``A @ B.T`` in 4 x 4 tiles, reading both in place where BLAS would copy them."""
    for top in range(0, len(A), 4):
        i = _four(top, len(A))
        for left in range(0, len(B), 4):
            j = _four(left, len(B))
            s0 = s1 = s2 = s3 = (0.0, 0.0, 0.0, 0.0)
            for k in range(A.shape[1]):
                b = B[j[0], k], B[j[1], k], B[j[2], k], B[j[3], k]
                s0, s1 = _add(s0, A[i[0], k], b), _add(s1, A[i[1], k], b)
                s2, s3 = _add(s2, A[i[2], k], b), _add(s3, A[i[3], k], b)
            for c in range(4):
                out[i[0], j[c]], out[i[1], j[c]] = s0[c], s1[c]
                out[i[2], j[c]], out[i[3], j[c]] = s2[c], s3[c]


@kernel
def row_squares(A: Array, out: Array) -> None:
    """Set `out` to the squared length of each row."""
    for i in range(len(A)):
        total = A.dtype.type(0)
        for k in range(A.shape[1]):
            total += A[i, k] * A[i, k]
        out[i] = total
