"""What the greedy solvers share: their stopping rules and their test of convergence."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.validation import Array, check_count, check_range
from cssim.reconstruction.sparse._support_kernels import ROUNDING, Block, judge_pursuit, rescale
from cssim.reconstruction.sparse.base import SparseSolver
from cssim.reconstruction.sparse.batch import Problem, SparseResult, check_sparsity
from cssim.reconstruction.sparse.matrices import DenseSystem, OperatorSystem, System
from cssim.signals.base import Samples

#: ``on_matrix(system, block, C, tol, most, max_iter)`` finishes a block, whose correlations are C,
#: and marks as converged the signals that stopped before `max_iter`.
OnMatrix = Callable[[DenseSystem, Block, Array, float, int, int], None]
#: ``on_operator(system, y, tol, most, max_iter)`` returns a unit signal's coefficients, the steps
#: taken, and whether they stopped before `max_iter`.
OnOperator = Callable[[OperatorSystem, Array, float, int, int], tuple[Array, int, bool]]


def pursue(
    on_matrix: OnMatrix,
    on_operator: OnOperator,
    A: Any,
    Y: ArrayLike,
    sparsity: int | None,
    tol: float | None,
    max_iter: int | None,
) -> SparseResult:
    """Check the arguments of a greedy solver, run it, and judge its answer."""
    problem = Problem(A, Y)
    system, (M, K) = problem.system, problem.system.shape
    asked = min(M, K) if sparsity is None else check_sparsity(sparsity, K)
    most, by_sparsity = min(asked, M), tol is None and sparsity is not None
    enough = 0.0 if tol is None else check_range(tol, "tol", closed=True)
    max_iter = 1000 + 20 * most if max_iter is None else check_count(max_iter, "max_iter")

    def method(block: Block) -> None:
        if isinstance(system, DenseSystem):
            on_matrix(system, block, problem.correlations(block), enough, most, max_iter)
        else:
            y, own = block.Y[0], max(enough / block.norms[0], ROUNDING)
            block.X[0], block.n_iter[0], block.converged[0] = on_operator(
                system, y, own, most, max_iter
            )
            block.residual[0] = np.linalg.norm(y - system.forward(block.X[0]))
            rescale(block, system.scales)
        judge_pursuit(block.converged, block.residual, block.norms, enough, by_sparsity)

    steps = most if sparsity is not None else most // 4
    return problem.solve(method, max(steps, 1), limited=asked > most)


@dataclass(frozen=True)
class GreedySolver(SparseSolver):
    """What the greedy solvers share as components of a study."""

    function: ClassVar[Callable[..., SparseResult]]
    sparsity: int | None = None
    tol: float | None = None
    max_iter: int | None = None

    def solve(
        self, A: System, Y: Array, noise_power: float, model: Any, truth: Samples
    ) -> SparseResult:
        """Pursue to the given rule, or else to the model's sparsity, or else to M / 4 atoms."""
        sparsity = self.sparsity
        if sparsity is None and self.tol is None:
            sparsity = getattr(model, "sparsity", max(1, min(A.shape) // 4))
        return type(self).function(A, Y, sparsity, self.tol, self.max_iter)
