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
from cssim.core.validation import Array, check_count
from cssim.reconstruction.sparse._support_kernels import Block
from cssim.reconstruction.sparse.matrices import (
    DenseSystem,
    OperatorSystem,
    as_floats,
    as_operand,
    normalised,
)

#: Below this many multiply-adds, neither BLAS nor a second thread repays its set-up.
_SHARED_WORK = 2**20


@dataclass(frozen=True)
class SparseResult:
    """What a sparse solver reached. For one signal, (M,), the axis n is left out.

    Attributes
    ----------
    coef : ndarray of shape (n, K)
        The coefficients, in the scale of the given A and Y.
    residual : ndarray of shape (n,)
        ``||y - A coef||``, recomputed from `coef`.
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


class Problem:
    """The checked pair (A, Y). Methods see unit columns and unit signals, so scale never matters.

    Attributes
    ----------
    system : System
        The matrix.
    Y, norms : ndarray of shape (n, M) and (n,)
        The unit signals, and their norms as given.
    """

    system: DenseSystem | OperatorSystem

    def __init__(self, A: Any, Y: ArrayLike) -> None:
        Y = as_floats(Y, "Y")
        A = as_operand(A, Y.dtype.kind == "c")
        M = A.shape[0]
        if Y.ndim not in (1, 2) or Y.shape[-1] != M:
            raise InputError(
                f"Y has shape {Y.shape}, but A has {M} rows: "
                f"Y must be ({M},), or (n, {M}) with one signal a row"
            )
        self.single = Y.ndim == 1
        self.Y, self.norms = normalised(Y.astype(A.dtype, copy=False), "Y")
        self._surveyed = isinstance(A, np.ndarray) and len(self.Y) == 1
        if isinstance(A, np.ndarray):
            A = DenseSystem(A, self.Y[0] if self._surveyed else None)
        self.system = A

    def correlations(self, block: Block) -> Array:
        """Return ``A^H y`` for a block's signals, (n, K), which the caller may overwrite."""
        system: Any = self.system
        return system.first[None] if self._surveyed else system.correlate(block.Y)

    def solve(
        self,
        method: Callable[[Block], None],
        steps: float,
        gap: bool = False,
        limited: bool = False,
    ) -> SparseResult:
        """Run `method`, which takes about `steps` products a signal, on blocks of the batch."""
        system, n, (M, K) = self.system, len(self.Y), self.system.shape
        require_memory(n * K * system.dtype.itemsize, f"an answer of {n:,} x {K:,} coefficients")
        X, residual, gaps = np.zeros((n, K), system.dtype), np.zeros(n), np.zeros(n)
        n_iter, converged = np.zeros(n, np.int64), np.zeros(n, bool)
        whole = Block(0, self.Y, self.norms, X, residual, n_iter, converged, gaps)
        if isinstance(system, DenseSystem) and (
            n * steps * M * K < _SHARED_WORK or (n == 1 and not system.repays_gram(steps))
        ):
            method(whole)
        else:
            self._share_out(method, whole, steps)
        if self.single:
            X, residual, n_iter, converged, gaps = (part[0] for part in whole[3:])
        return SparseResult(X, residual, n_iter, converged, gaps if gap else None, limited)

    @serial_blas()  # BLAS's own threads would change the last bits
    def _share_out(self, method: Callable[[Block], None], whole: Block, steps: float) -> None:
        system, n, (M, K) = self.system, len(self.Y), self.system.shape

        def work(rows: slice) -> None:
            method(Block(rows.start, *(part[rows] for part in whole[1:])))

        if isinstance(system, DenseSystem):
            system.expect(n * steps)
            work_a_signal = int(K * steps * (steps if len(system.matrix.gram) else M)) + 1
            size = min(2**16 // K + 32, 2**25 // work_a_signal + 1)
            pairs = math.ceil(n / size / 2)  # an odd block would leave a core idle
            thread_map(work, blocks(n, n if n <= size else math.ceil(n / pairs / 2)))
        else:  # a user's operator may not be safe to share between threads
            for rows in blocks(n, 1):
                work(rows)


def check_sparsity(sparsity: object, n_atoms: int) -> int:
    """Return `sparsity` if it is a whole number of at most `n_atoms`."""
    count = check_count(sparsity, "sparsity", least=0)
    if count > n_atoms:
        raise InputError(f"sparsity {count} is above the number of atoms, {n_atoms}")
    return count
