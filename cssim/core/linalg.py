"""Matrix products that give the same bits on any number of cores, and small helpers for rows."""

import math
from collections.abc import Callable
from functools import reduce
from operator import iadd

import numpy as np

from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array

#: The fewest multiply-adds that repay handing a piece to another thread.
_PIECE = 4_000_000
_MOST_PIECES = 64
#: Reading an entry from memory takes about as long as this many multiply-adds.
_READING_COST = 8


def as_real(A: Array) -> Array:
    """View a C-ordered complex (n, N) array as real (n, 2N); a real one is returned as it is."""
    return A.view(A.dtype.char.lower()) if A.dtype.kind == "c" else A


def real_form(Phi: Array, complex_signals: bool) -> Array:
    """Return the real matrix that maps the real and imaginary parts of x to those of Phi x."""
    if complex_signals:
        # Viewed as real, conj(p) gives the real part of p . x, and i conj(p) its imaginary part.
        conjugate = Phi.conj().astype(complex, copy=False)
        rows = np.concatenate([conjugate, 1j * conjugate], axis=1).reshape(2 * len(Phi), -1)
        return np.ascontiguousarray(rows).view(float)
    if Phi.dtype.kind == "c":
        return np.concatenate([Phi.real, Phi.imag], axis=1).reshape(2 * len(Phi), -1)
    return Phi


def squared_norms(A: Array) -> Array:
    """Return the squared length of each row."""
    A = as_real(np.ascontiguousarray(A))
    return np.einsum("ij,ij->i", A, A)


def trace_of(A: Array) -> float:
    """Return ``trace(A^H A)``, the squared Frobenius norm, in double precision."""
    return float(np.linalg.norm(A.astype(np.result_type(A, float), copy=False)) ** 2)


def unit_rows(V: Array) -> Array:
    """Return the rows scaled to length 1, however small or large; zero rows stay zero."""
    # Dividing by the largest entry first keeps the squares from overflowing or vanishing.
    largest = np.abs(V).max(axis=1, keepdims=True, initial=0)
    V = V / np.where(largest > 0, largest, 1)
    V /= np.sqrt(np.maximum(squared_norms(V), 1))[:, None]
    return V


def pieces(n: int, work: float) -> list[slice]:
    """Cut ``range(n)`` into slices for threads, for a job of `work` multiply-adds in all.

    Their number is a power of two, which usual numbers of cores share evenly. It grows as the
    root of the work, so a larger job gets both more pieces and larger ones.
    """
    if work < 2 * _PIECE:
        return blocks(n, n)
    count = 2 ** int(math.log2(math.sqrt(2 * work / _PIECE)))
    return blocks(n, -(-n // min(count, _MOST_PIECES)))


def product(A: Array, B: Array) -> Array:
    """Return ``A @ B``, with the rows of A shared among threads."""
    out = np.empty((len(A), B.shape[1]), np.result_type(A, B))
    work = A.size * (B.shape[1] + _READING_COST)
    thread_map(lambda rows: np.matmul(A[rows], B, out=out[rows]), pieces(len(A), work))
    return out


def inner(A: Array, B: Array) -> Array:
    """Return ``A^H @ B``, in C order."""
    if A is B:
        return scatter(A.__getitem__, *A.shape)
    if A.dtype.kind == "c":
        return product(A.T, B.conj()).conj()
    return product(A.T, B)


def scatter(rows: Callable[[slice], Array], n: int, N: int) -> Array:
    """Return ``A^H @ A`` for an (n, N) matrix A, whose `rows` are given a block at a time."""

    def scatter_of_block(part: slice) -> Array:
        A = rows(part)
        if A.dtype.kind != "c":
            return A.T @ A
        # NumPy halves the work by symmetry only in a real product.
        A = as_real(np.ascontiguousarray(A))
        R = A.T @ A
        return R[::2, ::2] + R[1::2, 1::2] + 1j * (R[::2, 1::2] - R[1::2, ::2])

    # Each block yields an N x N matrix, so it should have several times N rows to repay that.
    # Each thread adds up a group of blocks, so that few such matrices exist at once.
    n_groups = min(len(pieces(n, n * N * (N + 32) / 2)), max(2, n // (4 * N)))
    parts = blocks(n, min(max(4 * N, 2**15 // N), -(-n // n_groups)))
    groups = blocks(len(parts), -(-len(parts) // n_groups))
    sums = thread_map(lambda group: reduce(iadd, map(scatter_of_block, parts[group])), groups)
    return reduce(iadd, sums)


def principal_axes(moment: Array) -> tuple[Array, Array]:
    """Return a Hermitian matrix's eigenvalues, largest first, and its eigenvectors as columns."""
    values, vectors = np.linalg.eigh(moment)
    return values[::-1], fix_phases(vectors[:, ::-1])


def fix_phases(columns: Array) -> Array:
    """Multiply each column by the sign or phase that makes its largest entry positive.

    Eigenvectors then come out alike from any LAPACK. Symmetric data gives entries of equal size,
    so the first of those within 0.1% of the largest is used, which rounding does not change.
    """
    sizes = np.abs(columns)
    first_largest = (sizes >= 0.999 * sizes.max(axis=0)).argmax(axis=0)
    entries = columns[first_largest, np.arange(columns.shape[1])]
    return np.ascontiguousarray(columns * np.sign(np.where(entries == 0, 1, entries)).conj())


def complete_rows(rows: Array, M: int) -> Array:
    """Append unit rows, orthogonal to the others and to each other, until there are M."""
    if len(rows) >= M:
        return rows
    # Start from the coordinate axes that the rows use least.
    axes = np.argsort((np.abs(rows) ** 2).sum(axis=0), kind="stable")[: M - len(rows)]
    extra = np.zeros((len(axes), rows.shape[1]))
    extra[np.arange(len(axes)), axes] = 1
    orthonormal = np.linalg.qr(np.vstack([rows, extra]).T)[0]
    return np.vstack([rows, fix_phases(orthonormal[:, len(rows) :]).T])
