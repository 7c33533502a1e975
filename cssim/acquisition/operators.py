"""Applying a sensing matrix that is given either as an array or as an operator."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import norm
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from cssim.acquisition.row_operator import RowOperator
from cssim.core.linalg import as_real, product, real_form
from cssim.core.memory import require_memory
from cssim.core.parallel import blocks
from cssim.core.validation import Array, as_matrix, as_rows, make_rng

#: An (M, N) array, or a SciPy ``LinearOperator`` of that shape.
Operator = Any

#: An operator is applied to about this many numbers at a time.
_BLOCK_NUMBERS = 2**22
#: Random probes that estimate an operator's norm. The relative error of its square is at most
#: ``sqrt(2 / (8 rank))`` if the singular values are alike, and zero if the rows are orthogonal.
_PROBES = 8
#: Up to this many rows, the norm is summed exactly.
_EXACT_ROWS = 64


def as_operator(Phi: Any) -> Operator:
    """Return a SciPy or PyLops operator as a ``LinearOperator``, and anything else as a matrix.

    The entries of a matrix are not checked here: `project` does that in passing.
    """
    if hasattr(Phi, "matvec"):
        return aslinearoperator(Phi)
    return as_matrix(Phi, check=False)


def project(X: ArrayLike, Phi: Operator, name: str = "X") -> Array:
    """Return the (n, M) noise-free readings ``X @ Phi.T`` of (n, N) signals, which are checked."""
    if isinstance(Phi, LinearOperator):
        rows = as_rows(X, name, Phi.shape[1])
        parts = blocks(len(rows), _BLOCK_NUMBERS // rows.shape[1])
        return np.ascontiguousarray(np.vstack([Phi.matmat(rows[part].T).T for part in parts]))
    # NaN and infinity always reach the product, so its factors are searched only if it has any.
    rows = as_rows(X, name, Phi.shape[1], check=False)
    with np.errstate(invalid="ignore"):
        Y = product(rows, Phi.T)
    if not np.isfinite(as_real(Y)).all():
        as_matrix(Phi)
        as_rows(rows, name)
    return Y


def dense(Phi: Operator) -> Array:
    """Return the (M, N) matrix of an operator, or refuse one that is too large for memory."""
    if not isinstance(Phi, LinearOperator):
        return as_matrix(Phi)
    M, N = Phi.shape
    require_memory(M * N * Phi.dtype.itemsize, f"a matrix of {M:,} x {N:,}")
    by_rows = RowOperator(
        (M, N),
        np.result_type(Phi.dtype, float),
        forward=lambda X: Phi.matmat(X.T).T,
        adjoint=lambda Y: Phi.rmatmat(Y.T).T,
    )
    return as_matrix(by_rows.matrix())


def frobenius_norm(Phi: Operator) -> float:
    """Return ``||Phi||_F``; for a large operator whose rows are not orthogonal, an estimate."""
    if not isinstance(Phi, LinearOperator):
        entries = as_matrix(Phi).ravel()
        return float(norm(entries, check_finite=False))  # BLAS's norm cannot overflow.
    M = Phi.shape[0]
    if M <= _EXACT_ROWS:
        probes = np.eye(M)
    else:
        probes = make_rng(0, "probe").choice([-1.0, 1.0], (_PROBES, M)) / math.sqrt(_PROBES)
    return math.hypot(*(norm(Phi.rmatvec(probe)) for probe in probes))


def has_orthonormal_rows(Phi: LinearOperator) -> bool:
    """Return whether ``Phi Phi^H`` is the identity, as a random probe shows."""
    probe = make_rng(0, "probe").standard_normal(Phi.shape[0])
    return np.allclose(Phi.matvec(Phi.rmatvec(probe)), probe)


def as_counted_rows(Phi: Array, complex_signals: bool, M: int | None) -> Array:
    """Return the first M rows, or all, where each gives one number of the signals' own type.

    A complex row measures two numbers of a real signal, so it becomes two real rows.
    """
    rows = Phi if complex_signals else real_form(Phi, False)
    return rows[:M]
