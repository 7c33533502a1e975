"""What the greedy solvers share: their limits, their test of convergence and their settings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import LinearOperator

from cssim.core.bounds import Count, NonNegative, Whole, checked
from cssim.core.validation import Array
from cssim.reconstruction.sparse._support_kernels import ROUNDING, Block, restore_scale
from cssim.reconstruction.sparse.base import SparseSolver
from cssim.reconstruction.sparse.batch import SparseBatch, SparseResult, check_sparsity
from cssim.reconstruction.sparse.greedy._rule_kernels import Limits, target_misfit
from cssim.reconstruction.sparse.matrices import DenseMatrix, MatrixFree, PreparedMatrix
from cssim.reconstruction.sparse.training import Pursuit, SparseModel, learn_model
from cssim.signals.base import Samples
from cssim.signals.dictionaries.base import Dictionary

#: ``on_matrix(matrix, block, correlations, limits)`` finishes a block. It marks as converged the
#: signals that stopped by themselves.
OnMatrix = Callable[[DenseMatrix, Block, Array, Limits], None]
#: ``on_operator(matrix, y, target, limits)`` takes one unit signal down to a target misfit. It
#: returns the coefficients, the iterations, and whether they stopped by themselves.
OnOperator = Callable[[MatrixFree, Array, float, Limits], tuple[Array, int, bool]]

#: A residual below this share of its signal's norm has vanished.
_VANISHED = 1e3 * ROUNDING
#: Where the sparsity is not known, it is taken as M divided by this. Greedy recovery needs about
#: four measurements an atom at the usual ratios of M to K.
_ROWS_PER_ATOM = 4


def pursue(
    on_matrix: OnMatrix,
    on_operator: OnOperator,
    A: Any,
    Y: ArrayLike,
    sparsity: int | None,
    tol: float | None,
    max_iter: int | None,
) -> SparseResult:
    """Run the form of a greedy solver that suits A, and judge its answer."""
    batch = SparseBatch(A, Y)
    matrix = batch.matrix
    M, K = matrix.shape
    asked = min(M, K) if sparsity is None else sparsity
    check_sparsity(asked, K)
    most = min(asked, M)
    limits = Limits(
        tol=tol or 0.0,
        first_atoms=1 if sparsity is None else most,
        most_atoms=most,
        max_iter=max_iter or 1000 + 20 * most,
    )

    def method(block: Block) -> None:
        if isinstance(matrix, DenseMatrix):
            on_matrix(matrix, block, matrix.correlate(block.Y), limits)
        else:
            target = target_misfit(limits, block.norms[0])
            found = on_operator(matrix, matrix.extend(block.Y[0]), target, limits)
            block.X[0], block.n_iter[0], block.converged[0] = found
            restore_scale(block, matrix.scales)

    likely_atoms = most // _ROWS_PER_ATOM if sparsity is None else most
    answer = batch.solve(method, max(likely_atoms, 1))
    residual = batch.true_residuals(answer)
    converged = residual <= np.maximum(limits.tol, _VANISHED * batch.norms)
    if tol is None and sparsity is not None:
        converged |= answer.converged
    answer = answer._replace(residual=residual, converged=converged)
    return batch.report(answer, limited=asked > most)


@checked
@dataclass(frozen=True)
class GreedySolver(SparseSolver):
    """A greedy solver as a component of a study. A subclass names its `function`."""

    function: ClassVar[Pursuit]

    sparsity: Whole | None = None
    tol: NonNegative | None = None
    max_iter: Count | None = None
    adapt: bool = True

    def check(self, model: Any) -> None:
        """Refuse a sparsity above the number of atoms, too."""
        super().check(model)
        check_sparsity(self.sparsity or 0, model.dictionary.n_atoms)

    def learn_data_set(
        self, X: Array, dictionary: Dictionary, Phi: Array | LinearOperator
    ) -> SparseModel | None:
        """Learn what is left of the signals after as many atoms as the solver will use."""
        if not self.adapt:
            return None
        rank = min(Phi.shape[0], dictionary.n_atoms)
        sparsity = min(self.sparsity or _usual_sparsity(rank), rank)
        return learn_model(X, dictionary, Phi, sparsity, type(self).function)

    def regularise(self, A: PreparedMatrix, ridge: Array) -> PreparedMatrix:
        """Choose and fit atoms by ridge regression."""
        return A.with_ridge(ridge)

    def solve(
        self, A: PreparedMatrix, Y: Array, noise_power: float, model: Any, truth: Samples
    ) -> SparseResult:
        """Stop by the given rule, or else at the model's sparsity, or else at M / 4 atoms."""
        sparsity = self.sparsity
        if sparsity is None and self.tol is None:
            sparsity = getattr(model, "sparsity", _usual_sparsity(min(A.shape)))
        return type(self).function(A, Y, sparsity, self.tol, self.max_iter)


def _usual_sparsity(rank: int) -> int:
    return max(1, rank // _ROWS_PER_ATOM)
