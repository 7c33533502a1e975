"""Iterative hard thresholding."""

from typing import Any

import numpy as np
from numpy.linalg import norm
from numpy.typing import ArrayLike

from cssim.core.bounds import Count, NonNegative, Whole, checked
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.reconstruction.sparse._support_kernels import Block, new_fit
from cssim.reconstruction.sparse.batch import SparseResult
from cssim.reconstruction.sparse.greedy._rule_kernels import (
    SHORTEST_STEP,
    Limits,
    escape_step,
    improves,
    next_sparsity,
)
from cssim.reconstruction.sparse.greedy._thresholding_kernels import iht_block
from cssim.reconstruction.sparse.greedy.base import GreedySolver, pursue
from cssim.reconstruction.sparse.greedy.thresholding import prune
from cssim.reconstruction.sparse.matrices import DenseMatrix, MatrixFree


@checked
def iht(
    A: Any,
    Y: ArrayLike,
    sparsity: Whole | None = None,
    tol: NonNegative | None = None,
    max_iter: Count | None = None,
) -> SparseResult:
    """Recover sparse coefficients by normalised iterative hard thresholding.

    An iteration keeps the k largest entries of ``x + step * A^H (y - A x)``. The step is the exact
    line search on the support, halved until the residual falls, so A may have any norm. Once a
    step keeps the support, the iteration jumps to the least-squares fit there. The parameters and
    the result are those of `cosamp`.

    References
    ----------
    T. Blumensath and M. E. Davies, "Normalized iterative hard thresholding: guaranteed stability
    and performance", IEEE Journal of Selected Topics in Signal Processing 4(2), 2010.

    Examples
    --------
    >>> A = np.random.default_rng(0).standard_normal((20, 50))
    >>> result = iht(A, 3 * A[:, 7] - 2 * A[:, 30], sparsity=2)
    >>> result.coef[[7, 30]].round(6).tolist(), bool(result.converged)
    ([3.0, -2.0], True)
    """
    return pursue(_on_matrix, _on_operator, A, Y, sparsity, tol, max_iter)


@register("solver", "iht")
class IHTSolver(GreedySolver):
    """Normalised iterative hard thresholding.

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

    function = iht


def _on_matrix(matrix: DenseMatrix, block: Block, correlations: Array, limits: Limits) -> None:
    fit = new_fit(matrix.atoms, limits.most_atoms)
    iht_block(matrix.atoms, fit, matrix.scales, block, correlations, limits, matrix.distinct)


def _on_operator(
    matrix: MatrixFree, y: Array, target: float, limits: Limits
) -> tuple[Array, int, bool]:
    """Do what `iht_block` does, by products with A."""
    sparsity = limits.first_atoms
    x = np.zeros(matrix.shape[1], matrix.dtype)
    r = y
    is_fitted = False
    steps = 0
    finished = norm(r) <= target or limits.most_atoms == 0
    while not finished and steps < limits.max_iter:
        steps += 1
        correlations = matrix.adjoint(r) * matrix.distinct
        if is_fitted or not x.any():
            direction = prune(correlations, sparsity)
        else:
            direction = correlations * (x != 0)
        curvature = float(norm(matrix.forward(direction))) ** 2
        step = float(norm(direction)) ** 2 / max(curvature, 1e-300)
        if is_fitted:
            step = escape_step(step)

        # Halve the step until it improves the misfit or keeps the support.
        while True:
            trial = prune(x + step * correlations, sparsity)
            trial_residual = y - matrix.forward(trial)
            same_support = np.array_equal(trial != 0, x != 0)
            is_better = improves(norm(trial_residual), norm(r), sparsity)
            if same_support or is_better or step < SHORTEST_STEP:
                break
            step /= 2

        has_settled = same_support or not is_better
        if has_settled and is_fitted:
            finished = sparsity == limits.most_atoms
            sparsity = next_sparsity(sparsity, limits)
            continue
        if has_settled or norm(trial_residual) <= target:
            x = matrix.fit(y, np.flatnonzero(trial), trial)[0]
            r = y - matrix.forward(x)
        else:
            x = trial
            r = trial_residual
        is_fitted = has_settled
        finished = norm(r) <= target
    return x, steps, bool(finished)
