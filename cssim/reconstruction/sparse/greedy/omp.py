"""Orthogonal matching pursuit."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import get_blas_funcs

from cssim.core.memory import require_memory
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.reconstruction.sparse._support_kernels import ROUNDING, ZERO, Block
from cssim.reconstruction.sparse.batch import SparseResult
from cssim.reconstruction.sparse.greedy import _omp_kernels as kernels
from cssim.reconstruction.sparse.greedy.stopping import GreedySolver, pursue
from cssim.reconstruction.sparse.matrices import DenseSystem, OperatorSystem

_CACHE_BYTES = 2**19
_NO_SKETCH = np.empty((0, 0), np.int16)


def omp(
    A: Any,
    Y: ArrayLike,
    sparsity: int | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
) -> SparseResult:
    """Recover sparse coefficients by orthogonal matching pursuit.

    Each step adds the column most correlated with the residual, and refits all the chosen ones
    by least squares. Columns are compared at unit norm, so their scale does not change the support.

    Parameters
    ----------
    A : array_like, sparse matrix or LinearOperator of shape (M, K)
        The sensing matrix times the dictionary, real or complex.
    Y : array_like of shape (n, M) or (M,)
        The measurements, one signal a row.
    sparsity : int, optional
        The most columns to use. Above M it is cut to M, and the result is marked ``limited``.
    tol : float, optional
        Stop once ``||y - A x|| <= tol``. Without either, stop when the residual vanishes.
    max_iter : int, optional
        The most steps to take.

    Returns
    -------
    SparseResult
        With `sparsity` alone, ``converged`` says that the pursuit ran to its end; otherwise, that
        the residual is within `tol`.
    """
    return pursue(_on_matrix, _on_operator, A, Y, sparsity, tol, max_iter)


def _on_matrix(
    system: DenseSystem, block: Block, C: Array, tol: float, sparsity: int, max_iter: int
) -> None:
    A = system.matrix
    screen = not len(A.gram) and A.entries.nbytes > _CACHE_BYTES and sparsity > 4
    kernels.omp(A, block, C, tol, sparsity, max_iter, system.sketch if screen else _NO_SKETCH)


def _on_operator(
    system: OperatorSystem, y: Array, tol: float, sparsity: int, max_iter: int
) -> tuple[Array, int, bool]:
    solve = get_blas_funcs("tpsv", dtype=system.dtype)
    factor = np.empty(0, system.dtype)  # the upper Cholesky factor, packed by columns
    support: list[int] = []
    x, r = np.zeros(system.shape[1], system.dtype), y
    for t in range(sparsity):
        c = system.adjoint(r)
        j = int(np.abs(c).argmax())
        if np.linalg.norm(r) <= tol or abs(c[j]) <= ZERO:
            return x, t, True
        if t == max_iter:
            return x, t, False
        g = system.adjoint(system.forward(np.eye(1, len(x), j, system.dtype)[0]))
        above = solve(t, factor, g[support], trans=2) if t else g[:0]
        pivot = g[j].real - np.vdot(above, above).real
        if pivot < ROUNDING * g[j].real:
            return x, t, True
        end = (t + 1) * (t + 2) // 2
        if end > len(factor):
            require_memory(3 * end * factor.itemsize, f"OMP with {t + 1:,} atoms")
            factor = np.resize(factor, 2 * end)
        factor[end - t - 1 : end] = np.append(above, np.sqrt(pivot))
        support.append(j)
        x[support] += solve(t + 1, factor, solve(t + 1, factor, c[support], trans=2))
        r = y - system.forward(x)
    return x, sparsity, True


@register("solver", "omp")
class OMPSolver(GreedySolver):
    """Orthogonal matching pursuit.

    Parameters
    ----------
    sparsity : int, optional
        The most atoms to use. Without it and `tol`: the signal model's sparsity, or else M / 4.
    tol : float, optional
        The residual norm at which to stop.
    max_iter : int, optional
        The most iterations for a signal.
    """

    function = omp
