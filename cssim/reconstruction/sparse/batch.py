"""A batch of sparse problems: checking it, scaling it, sharing it out, and reporting on it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.memory import require_memory
from cssim.core.parallel import blocks, serial_blas, thread_map
from cssim.core.validation import Array, as_numbers
from cssim.reconstruction.sparse._support_kernels import Block
from cssim.reconstruction.sparse.matrices import DenseMatrix, prepare_matrix, to_unit_rows

#: Below this many multiply-adds, a second thread does not repay its start.
_SHARED_WORK = 2**20
#: A block's correlations have about this many entries, so that they stay in the cache.
_BLOCK_ENTRIES = 2**16
#: A block takes at most about this many multiply-adds, so that the threads finish together.
_BLOCK_WORK = 2**25
#: It may have this many signals all the same, so that one pass over the matrix serves several.
_SIGNALS_PER_PASS = 32


@dataclass(frozen=True)
class SparseResult:
    """What a sparse solver reached. For one signal, (M,), the axis n is left out.

    Attributes
    ----------
    coef : ndarray of shape (n, K)
        The coefficients, in the scale of the given A and Y.
    residual : ndarray of shape (n,)
        ``||y - A coef||``, recomputed from `coef`; for an operator, by its own ``matvec``.
    n_iter : ndarray of shape (n,)
        The iterations used.
    converged : ndarray of shape (n,)
        Whether the answer passes the solver's test, which its docstring states.
    gap : ndarray of shape (n,), or None
        The relative duality gap of an l1 solver.
    limited : bool
        Whether the sparsity asked for was cut to M, the most that M measurements determine.
    """

    coef: Array
    residual: Array
    n_iter: Array
    converged: Array
    gap: Array | None = None
    limited: bool = False


class SparseBatch:
    """The checked pair (A, Y). Methods see unit columns and unit signals, so scale never matters.

    Attributes
    ----------
    matrix : DenseMatrix or MatrixFree
    Y, norms : ndarray of shape (n, M) and (n,)
        The unit signals, and the norms that they were given with.
    """

    def __init__(self, A: Any, Y: ArrayLike) -> None:
        given = as_numbers(Y, "Y", check=False)
        matrix = prepare_matrix(A)
        is_split = matrix.operator is not None and matrix.operator.splits_measurements
        M = matrix.shape[0] // 2 if is_split else matrix.shape[0]
        if given.ndim not in (1, 2) or given.shape[-1] != M:
            raise InputError(
                f"Y has shape {given.shape}, but A has {M} rows: "
                f"Y must be ({M},), or (n, {M}) with one signal a row"
            )
        rows = given.reshape(-1, M)
        if is_split:
            rows = rows.astype(complex).view(float)
        elif rows.dtype.kind == "c" and matrix.dtype.kind != "c":
            matrix = matrix.as_complex()
        self.matrix = matrix
        self.Y, self.norms = to_unit_rows(rows.astype(matrix.dtype, copy=False), given, "Y")
        self._is_single = given.ndim == 1

    @serial_blas()  # BLAS's own threads would change the last bits.
    def solve(self, method: Callable[[Block], None], products: float) -> Block:
        """Run `method` on blocks of the batch, and return all the answers as one block.

        `products` is about how many products with ``A^H`` the method takes for each signal.
        """
        n = len(self.Y)
        K = self.matrix.shape[1]
        dtype = self.matrix.dtype
        require_memory(n * K * dtype.itemsize, f"an answer of {n:,} x {K:,} coefficients")
        answer = Block(
            start=0,
            Y=self.Y,
            norms=self.norms,
            X=np.zeros((n, K), dtype),
            residual=np.zeros(n),
            n_iter=np.zeros(n, np.int64),
            converged=np.zeros(n, bool),
            gap=np.zeros(n),
        )

        def work(rows: slice) -> None:
            method(Block(rows.start, *(array[rows] for array in answer[1:])))

        if isinstance(self.matrix, DenseMatrix):
            self.matrix.expect_products(n * products)
            thread_map(work, blocks(n, _block_size(self.matrix, n, products)))
        else:
            for rows in blocks(n, 1):  # A user's operator may not be safe to share among threads.
                work(rows)
        return answer

    @serial_blas()
    def true_residuals(self, answer: Block) -> Array:
        """Return ``||y - A x||`` for each answer, by the user's own operator if A is one.

        A method's own figure is kept only if it is that very norm, computed from the user's array.
        """
        matrix = self.matrix
        if matrix.operator is None and not matrix.has_ridge:
            return answer.residual
        unit_residuals = np.empty(len(self.Y))
        for rows in blocks(len(self.Y), _BLOCK_ENTRIES // matrix.shape[1] + 1):
            X = answer.X[rows] / self.norms[rows, None]
            if matrix.operator is None:
                R = matrix.residuals(self.Y[rows], X / matrix.scales)
            else:
                R = self.Y[rows] - matrix.operator.products.forward(X)
            unit_residuals[rows] = np.linalg.norm(R, axis=1)
        return unit_residuals * self.norms

    def confirm(self, answer: Block, tol: float) -> Block:
        """Put the true residuals into an answer.

        Where one differs from the method's own by more than `tol` of the signal's norm, the method
        has solved some other problem, and the answer is no longer called converged.
        """
        residual = self.true_residuals(answer)
        agrees = np.abs(residual - answer.residual) <= tol * self.norms
        return answer._replace(residual=residual, converged=answer.converged & agrees)

    def report(self, answer: Block, has_gap: bool = False, limited: bool = False) -> SparseResult:
        """Return an answer as the user gets it."""
        signals = 0 if self._is_single else slice(None)
        return SparseResult(
            answer.X[signals],
            answer.residual[signals],
            answer.n_iter[signals],
            answer.converged[signals],
            answer.gap[signals] if has_gap else None,
            limited,
        )


def _block_size(matrix: DenseMatrix, n: int, products: float) -> int:
    """Return how many of n signals go into a block. It does not depend on the number of threads."""
    M, K = matrix.shape
    if n * products * M * K < _SHARED_WORK:
        return n
    # With a Gram matrix, a product takes one of its rows for each atom in use.
    product_work = K * (products if len(matrix.atoms.gram) else M)
    size = min(_BLOCK_ENTRIES // K, _BLOCK_WORK // (products * product_work + 1))
    size = max(size, min(_SIGNALS_PER_PASS, n // 8), 1)
    if n <= size:
        return n
    even_count = 2 * math.ceil(n / size / 2)  # An odd block would leave a core idle.
    return math.ceil(n / even_count)


def check_sparsity(sparsity: int, n_atoms: int) -> None:
    """Refuse a sparsity above the number of atoms."""
    if sparsity > n_atoms:
        raise InputError(f"sparsity {sparsity} is above the number of atoms, {n_atoms}")
