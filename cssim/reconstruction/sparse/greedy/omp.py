"""Orthogonal matching pursuit."""

from typing import Any

import numpy as np
from numpy.linalg import norm
from numpy.typing import ArrayLike
from scipy.linalg import get_blas_funcs

from cssim.core.bounds import Count, NonNegative, Whole, checked
from cssim.core.memory import require_memory
from cssim.core.problem import Candidates, Problem
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.reconstruction.sparse._support_kernels import ROUNDING, ZERO, Block, new_fit
from cssim.reconstruction.sparse.batch import SparseResult
from cssim.reconstruction.sparse.greedy._omp_kernels import omp_block
from cssim.reconstruction.sparse.greedy._rule_kernels import Limits
from cssim.reconstruction.sparse.greedy.base import GreedySolver, pursue
from cssim.reconstruction.sparse.matrices import DenseMatrix, MatrixFree


@checked
def omp(
    A: Any,
    Y: ArrayLike,
    sparsity: Whole | None = None,
    tol: NonNegative | None = None,
    max_iter: Count | None = None,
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

    References
    ----------
    Y. C. Pati, R. Rezaiifar and P. S. Krishnaprasad, "Orthogonal matching pursuit: recursive
    function approximation with applications to wavelet decomposition", Asilomar Conference, 1993.

    J. A. Tropp and A. C. Gilbert, "Signal recovery from random measurements via orthogonal
    matching pursuit", IEEE Transactions on Information Theory 53(12), 2007.

    Examples
    --------
    >>> A = np.random.default_rng(0).standard_normal((20, 50))
    >>> result = omp(A, 3 * A[:, 7] - 2 * A[:, 30], sparsity=2)
    >>> result.coef[[7, 30]].round(6).tolist(), bool(result.converged)
    ([3.0, -2.0], True)
    """
    return pursue(_on_matrix, _on_operator, A, Y, sparsity, tol, max_iter)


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
    adapt : bool
        On a data set, whether to learn a centre and a ridge from the training signals.
    """

    function = omp

    @classmethod
    def candidates(cls, problem: Problem) -> Candidates:
        """Suit signals that have a dictionary."""
        return [{}] if problem.has_dictionary else []


def _on_matrix(matrix: DenseMatrix, block: Block, correlations: Array, limits: Limits) -> None:
    fit = new_fit(matrix.atoms, limits.most_atoms)
    omp_block(matrix.atoms, fit, matrix.scales, block, correlations, limits)


def _on_operator(
    matrix: MatrixFree, y: Array, target: float, limits: Limits
) -> tuple[Array, int, bool]:
    """Do what `omp_block` does, by products with A."""
    factor = _GrowingCholesky(matrix.dtype)
    support: list[int] = []
    x = np.zeros(matrix.shape[1], matrix.dtype)
    r = y
    while len(support) < limits.most_atoms and norm(r) > target:
        correlations = matrix.adjoint(r)
        atom = int(np.abs(correlations).argmax())
        if abs(correlations[atom]) <= ZERO:
            break
        if len(support) == limits.max_iter:
            return x, len(support), False
        if matrix.operator.is_complex_linear:
            impulse = np.zeros_like(x)
            impulse[atom] = 1
            overlaps = matrix.adjoint(matrix.forward(impulse))
            if not factor.append(overlaps[support], overlaps[atom].real):
                break
            support.append(atom)
            x[support] += factor.solve(correlations[support])
        else:  # Such an operator has no complex Gram matrix.
            support.append(atom)
            x = matrix.fit(y, np.unique(support), x)[0]
        r = y - matrix.forward(x)
    return x, len(support), True


class _GrowingCholesky:
    """The upper Cholesky factor of a Gram matrix that gains an atom at a time, in packed form."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._size = 0
        self._packed = np.empty(0, dtype)
        self._solve_triangle = get_blas_funcs("tpsv", dtype=dtype)

    def append(self, overlaps: Array, energy: float) -> bool:
        """Add an atom with these inner products and this energy, unless it depends on the rest."""
        column = self._solve_lower(overlaps) if self._size else overlaps
        pivot = energy - np.vdot(column, column).real
        if pivot < ROUNDING * energy:
            return False
        self._size += 1
        end = self._size * (self._size + 1) // 2
        if end > len(self._packed):
            require_memory(3 * end * self._packed.itemsize, f"OMP with {self._size:,} atoms")
            self._packed = np.resize(self._packed, 2 * end)
        self._packed[end - self._size : end] = np.append(column, np.sqrt(pivot))
        return True

    def solve(self, right_side: Array) -> Array:
        """Return the inverse of the Gram matrix times a vector."""
        return self._solve_triangle(self._size, self._packed, self._solve_lower(right_side))

    def _solve_lower(self, right_side: Array) -> Array:
        return self._solve_triangle(self._size, self._packed, right_side, trans=2)
