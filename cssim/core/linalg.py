"""Matrix products on all cores, with the same bits for any number of them."""

import math
from collections.abc import Callable
from functools import reduce
from operator import iadd

import numpy as np
from numba.core.codegen import get_host_cpu_features

from cssim.core import _kernels
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array

#: The fewest multiply-adds that repay handing a piece to another thread.
_PIECE = 4_000_000
#: Up to this many, OpenBLAS can multiply without packing, which is twice as fast for a thin matrix.
UNPACKED = 1_000_000
#: Up to this many rows of a matrix, `measure`'s kernel beats BLAS. Its tile needs 32 registers.
_THIN = 32 if "+avx512f" in get_host_cpu_features() else 4


def as_real(A: Array) -> Array:
    """View a C-ordered complex (n, N) array as real (n, 2N); a real one is returned as it is."""
    return A.view(A.dtype.char.lower()) if A.dtype.kind == "c" else A


def real_form(Phi: Array, complex_signals: bool) -> Array:
    """Return the real matrix that maps the real and imaginary parts of x to those of Phi x."""
    if complex_signals:
        first = Phi.conj().astype(complex, copy=False)
        rows = np.concatenate([first, 1j * first], axis=1).reshape(2 * len(Phi), -1)
        return np.ascontiguousarray(rows).view(float)
    if Phi.dtype.kind == "c":
        return np.concatenate([Phi.real, Phi.imag], axis=1).reshape(2 * len(Phi), -1)
    return Phi


def squared_norms(A: Array) -> Array:
    """Return the squared length of each row."""
    A = as_real(np.ascontiguousarray(A))
    _kernels.row_squares(A, out := np.empty(len(A), A.dtype))
    return out


def trace_of(A: Array) -> float:
    """Return ``trace(A^H A)``, the squared Frobenius norm, in double precision."""
    return float(np.linalg.norm(A.astype(np.result_type(A, float), copy=False)) ** 2)


def unit_rows(V: Array) -> Array:
    """Return the rows scaled to length 1, however small or large; zero rows stay zero."""
    size = np.abs(V).max(axis=1, keepdims=True, initial=0)
    V = V / np.where(size > 0, size, 1)
    V /= np.sqrt(np.maximum(squared_norms(V), 1))[:, None]
    return V


def pieces(n: int, work: float) -> list[slice]:
    """Cut ``range(n)`` for a job of `work` multiply-adds, into a power of two of slices."""
    if work < 2 * _PIECE:
        return blocks(n, n)
    count = 1 << int(math.log2((2 * work / _PIECE) ** 0.5))
    return blocks(n, -(-n // min(count, 64)))


def product(A: Array, B: Array) -> Array:
    """Return ``A @ B``, shared out by rows of A."""
    work = A.size * B.shape[1]
    if work <= UNPACKED:
        return A @ B
    out = np.empty((len(A), B.shape[1]), np.result_type(A, B))
    step = len(A)
    if 60 * B.size <= UNPACKED and out.dtype.kind == "f":
        B, step = np.ascontiguousarray(B), UNPACKED // B.size // 4 * 4

    def fill(part: slice) -> None:
        for first in range(part.start, part.stop, step):
            rows = slice(first, min(first + step, part.stop))
            np.matmul(A[rows], B, out=out[rows])

    thread_map(fill, pieces(len(A), work))
    return out


def measure(X: Array, Phi: Array) -> Array:
    """Return ``X @ Phi.T``: as `product`, but faster for float64 and few rows of Phi."""
    if X.dtype == float and Phi.dtype == complex:
        return measure(X, real_form(Phi, False)).view(complex)
    (n, N), M = X.shape, len(Phi)
    if M > _THIN or N < 48 or not X.dtype == Phi.dtype == float:
        return product(X, Phi.T)
    X, Phi, out = np.ascontiguousarray(X), np.ascontiguousarray(Phi), np.empty((n, M))
    parts = pieces(n, n * N * (M + 8))  # reading X costs as much as eight rows
    thread_map(lambda rows: _kernels.row_products(X[rows], Phi, out[rows]), parts)
    return out


def inner(A: Array, B: Array) -> Array:
    """Return ``A^H @ B``, in C order."""
    if A is B:
        return scatter(A.__getitem__, *A.shape)
    if A.dtype.kind == "c":
        return product(A.T, B.conj()).conj()
    return product(A.T, B)


def scatter(rows: Callable[[slice], Array], n: int, N: int) -> Array:
    """Return ``A^H @ A`` for an (n, N) matrix A that `rows` gives a block at a time."""

    def square(part: slice) -> Array:
        A = rows(part)
        if A.dtype.kind != "c":
            return A.T @ A
        A = as_real(np.ascontiguousarray(A))  # NumPy exploits symmetry only in a real product
        R = A.T @ A
        return R[::2, ::2] + R[1::2, 1::2] + 1j * (R[::2, 1::2] - R[1::2, ::2])

    # A block fits the cache if it can, and a thread sums many, as each result is N x N.
    count = min(len(pieces(n, n * N * (N + 32) / 2)), max(2, n // (4 * N)))
    parts = blocks(n, min(max(4 * N, 2**15 // N), -(-n // count)))
    sums = thread_map(
        lambda group: reduce(iadd, map(square, parts[group])),
        blocks(len(parts), -(-len(parts) // count)),
    )
    return reduce(iadd, sums)


def principal_axes(moment: Array) -> tuple[Array, Array]:
    """Return a Hermitian matrix's eigenvalues, largest first, and its eigenvectors as columns."""
    values, vectors = np.linalg.eigh(moment)
    return values[::-1], fix_phases(vectors[:, ::-1])


def fix_phases(columns: Array) -> Array:
    """Turn each column so that its largest entry (the first, among near ties) is positive."""
    size = np.abs(columns)
    lead = columns[(size >= 0.999 * size.max(0)).argmax(0), np.arange(columns.shape[1])]
    return np.ascontiguousarray(columns * np.sign(np.where(lead == 0, 1, lead)).conj())


def complete_rows(rows: Array, M: int) -> Array:
    """Append unit rows, orthogonal to the others and to each other, until there are M."""
    if len(rows) >= M:
        return rows
    axes = np.argsort((np.abs(rows) ** 2).sum(0), kind="stable")[: M - len(rows)]
    extra = np.zeros((len(axes), rows.shape[1]))
    extra[np.arange(len(axes)), axes] = 1
    orthonormal = np.linalg.qr(np.vstack([rows, extra]).T)[0]
    return np.vstack([rows, fix_phases(orthonormal[:, len(rows) :]).T])
