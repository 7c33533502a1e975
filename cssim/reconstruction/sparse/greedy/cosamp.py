"""Compressive sampling matching pursuit, and its close relative subspace pursuit."""

from functools import partial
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
    Limits,
    candidate_count,
    has_stalled,
    improves,
    next_sparsity,
)
from cssim.reconstruction.sparse.greedy._thresholding_kernels import pursuit_block
from cssim.reconstruction.sparse.greedy.base import GreedySolver, pursue
from cssim.reconstruction.sparse.greedy.thresholding import largest, prune
from cssim.reconstruction.sparse.matrices import DenseMatrix, MatrixFree

#: With an operator, each fit but the last takes at most so many LSQR iterations. It starts from the
#: previous one, so the fits grow exact as the support settles.
_LSQR_STEPS = 12


@checked
def cosamp(
    A: Any,
    Y: ArrayLike,
    sparsity: Whole | None = None,
    tol: NonNegative | None = None,
    max_iter: Count | None = None,
) -> SparseResult:
    """Recover sparse coefficients by compressive sampling matching pursuit.

    An iteration adds the 2k unused columns most correlated with the residual, fits them all by
    least squares, and keeps the k largest coefficients. Fewer are added where the fit would come
    near M columns and be ill-conditioned. Columns are compared at unit norm.

    Parameters
    ----------
    A : array_like, sparse matrix or LinearOperator of shape (M, K)
        The sensing matrix times the dictionary, real or complex.
    Y : array_like of shape (n, M) or (M,)
        The measurements, one signal a row.
    sparsity : int, optional
        The number of columns k. Above M it is cut to M, and the result is marked ``limited``.
        Without it, k grows from 1 whenever the residual stalls above `tol`.
    tol : float, optional
        Stop once ``||y - A x|| <= tol``.
    max_iter : int, optional
        The most iterations for a signal.

    Returns
    -------
    SparseResult
        The least-squares fit on the best support met. With `sparsity` alone, ``converged`` says
        that the residual stopped falling; otherwise, that it is within `tol`.

    References
    ----------
    D. Needell and J. A. Tropp, "CoSaMP: iterative signal recovery from incomplete and inaccurate
    samples", Applied and Computational Harmonic Analysis 26(3), 2009.

    Examples
    --------
    >>> A = np.random.default_rng(0).standard_normal((20, 50))
    >>> result = cosamp(A, 3 * A[:, 7] - 2 * A[:, 30], sparsity=2)
    >>> result.coef[[7, 30]].round(6).tolist(), bool(result.converged)
    ([3.0, -2.0], True)
    """
    forms = partial(_on_matrix, subspace=False), partial(_on_operator, subspace=False)
    return pursue(*forms, A, Y, sparsity, tol, max_iter)


@register("solver", "cosamp")
class CoSaMPSolver(GreedySolver):
    """Compressive sampling matching pursuit.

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

    function = cosamp


@checked
def subspace_pursuit(
    A: Any,
    Y: ArrayLike,
    sparsity: Whole | None = None,
    tol: NonNegative | None = None,
    max_iter: Count | None = None,
) -> SparseResult:
    """Recover sparse coefficients by subspace pursuit.

    An iteration adds the k columns most correlated with the residual, fits them all by least
    squares, keeps the k largest and fits those again. The parameters and the result are those
    of `cosamp`.

    References
    ----------
    W. Dai and O. Milenkovic, "Subspace pursuit for compressive sensing signal reconstruction",
    IEEE Transactions on Information Theory 55(5), 2009.

    Examples
    --------
    >>> A = np.random.default_rng(0).standard_normal((20, 50))
    >>> result = subspace_pursuit(A, 3 * A[:, 7] - 2 * A[:, 30], sparsity=2)
    >>> result.coef[[7, 30]].round(6).tolist(), bool(result.converged)
    ([3.0, -2.0], True)
    """
    forms = partial(_on_matrix, subspace=True), partial(_on_operator, subspace=True)
    return pursue(*forms, A, Y, sparsity, tol, max_iter)


@register("solver", "subspace_pursuit")
class SubspacePursuitSolver(GreedySolver):
    """Subspace pursuit.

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

    function = subspace_pursuit


def _on_matrix(
    matrix: DenseMatrix, block: Block, correlations: Array, limits: Limits, subspace: bool
) -> None:
    fit = new_fit(matrix.atoms, min(3 * limits.most_atoms, *matrix.shape))
    pursuit_block(
        subspace, matrix.atoms, fit, matrix.scales, block, correlations, limits, matrix.distinct
    )


def _on_operator(
    matrix: MatrixFree, y: Array, target: float, limits: Limits, subspace: bool
) -> tuple[Array, int, bool]:
    """Do what `pursuit_block` does, by products with A."""
    M, K = matrix.shape
    sparsity = limits.first_atoms
    best = fitted = np.zeros(K, matrix.dtype)
    best_misfit = norm(y)
    r = y
    lowest = np.inf
    failures = 0
    steps = 0
    finished = best_misfit <= target or limits.most_atoms == 0
    while not finished and steps < limits.max_iter:
        steps += 1

        # Merge the support with the unused atoms that correlate best with the residual.
        held = np.flatnonzero(fitted)
        correlations = matrix.adjoint(r) * (matrix.distinct & (fitted == 0))
        candidates = largest(correlations, candidate_count(subspace, sparsity, len(held), M))
        merged = matrix.fit(y, np.union1d(held, candidates), fitted, _LSQR_STEPS)[0]

        # Keep the largest coefficients, and fit their atoms again.
        pruned = prune(merged, sparsity)
        fitted = matrix.fit(y, np.flatnonzero(pruned), pruned, _LSQR_STEPS)[0]
        r = y - matrix.forward(fitted)
        if steps == 1 or improves(norm(r), best_misfit, sparsity):
            best = fitted
            best_misfit = norm(r)
        if best_misfit <= target:
            finished = True
            break

        # Subspace pursuit goes on from that fit, and CoSaMP from the coefficients before it.
        if not subspace:
            r = y - matrix.forward(pruned)
        misfit = float(norm(r))
        failures = 0 if improves(misfit, lowest, sparsity) else failures + 1
        lowest = min(lowest, misfit)
        if has_stalled(misfit, lowest, failures, sparsity, limits):
            finished = sparsity == limits.most_atoms
            sparsity = next_sparsity(sparsity, limits)
            failures = 0
    return matrix.fit(y, np.flatnonzero(best), best)[0], steps, bool(finished)
