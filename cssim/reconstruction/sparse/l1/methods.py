"""The choice of method for basis pursuit and the lasso."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.linalg import norm
from numpy.typing import ArrayLike

from cssim.core.validation import Array
from cssim.reconstruction.sparse._support_kernels import Block, new_fit, restore_scale
from cssim.reconstruction.sparse.batch import SparseBatch, SparseResult
from cssim.reconstruction.sparse.l1._descent_kernels import descend
from cssim.reconstruction.sparse.l1._guess_kernels import guess_and_prove
from cssim.reconstruction.sparse.l1._homotopy_kernels import follow_paths
from cssim.reconstruction.sparse.l1.newton import newton
from cssim.reconstruction.sparse.l1.primal_dual import primal_dual
from cssim.reconstruction.sparse.l1.problem import L1Problem
from cssim.reconstruction.sparse.matrices import DenseMatrix, PreparedMatrix
from cssim.reconstruction.sparse.oracle import refit_supports

#: ``method(problem, X, U, steps, max_iter)`` improves the primal X and the dual U in place, and
#: counts its iterations in `steps`.
Method = Callable[[L1Problem, Array, Array, Array, int], None]

#: A duality gap below this changes a photograph's PSNR by hundredths of a decibel.
IMAGE_TOL = 1e-3

#: The default limit on a signal's iterations. A matrix gets ten more for each row, for its path.
_ITERATIONS = 5000
#: Coordinate descent and Newton's method each leave some of those to the method after them.
_SWEEPS = 2000
_NEWTON_STEPS = 1500
#: On real data, descent hands over to the path after so many sweeps. With Gaussian columns it needs
#: 20 to 100 and beats the path. With coherent ones it needs thousands, and is five times slower.
_REAL_SWEEPS = 150
#: If most of a block's first few signals are handed over, descent does not try the others.
_TRIAL_SIGNALS = 3
#: From this many entries in A, a long path costs more than coordinate descent or a greedy guess.
_PATH_ENTRIES = 2**16
#: Coordinate descent crawls at a penalty below this share of the one that gives zero.
_LOWEST_PENALTY = 1e-3
#: For exact basis pursuit it only finds a start, at this share of that penalty and this tolerance.
_START_PENALTY = 0.03
_START_TOL = 0.1


def minimise_l1(
    A: Any,
    Y: ArrayLike,
    penalty: float | None,
    sigma: float,
    tol: float,
    max_iter: int | None,
    refit: bool,
    normalize: bool,
) -> SparseResult:
    """Solve the lasso, or basis pursuit if `penalty` is None, and certify the answer."""
    batch = SparseBatch(A, Y)
    matrix = batch.matrix
    rank = min(matrix.shape)
    if max_iter is None:
        max_iter = _ITERATIONS + 10 * rank if isinstance(matrix, DenseMatrix) else _ITERATIONS

    # These weights make the l1 norm on unit columns that of the given problem. The methods expect
    # weights near 1, so their geometric mean moves into the penalty.
    if matrix.l1_weights is not None:
        weights = matrix.l1_weights / matrix.norms
    else:
        weights = np.ones_like(matrix.norms) if normalize else 1 / matrix.norms
    mean_weight = math.exp(np.log(weights).mean())
    weights = weights / mean_weight
    methods = _methods_for(matrix, penalty, sigma)

    def solve_block(block: Block) -> None:
        problem = L1Problem(
            matrix,
            block.Y,
            matrix.correlate(block.Y),
            weights,
            penalties=(penalty or 0.0) * mean_weight / block.norms,
            sigmas=sigma / block.norms,
            is_lasso=penalty is not None,
            tol=tol,
        )
        _try_in_turn(methods, problem, block, max_iter)
        if refit:
            refit_supports(matrix, block)
        else:
            restore_scale(block, matrix.scales)

    answer = batch.solve(solve_block, products=max(rank // 6, 1))
    return batch.report(batch.confirm(answer, tol), has_gap=True)


def _methods_for(matrix: PreparedMatrix, penalty: float | None, sigma: float) -> list[Method]:
    """Return the methods to try, each on the signals that the earlier ones left unconverged."""
    if not isinstance(matrix, DenseMatrix):
        return [_least_squares if penalty == 0 else _primal_dual]
    M, K = matrix.shape
    methods: list[Method]
    if matrix.dtype.kind == "c":
        methods = [] if penalty == 0 else [_descend]
    elif M * K < _PATH_ENTRIES or penalty == 0:
        methods = [_follow_paths]
    else:
        methods = [_descend_if_quick if penalty or sigma else _guess, _follow_paths]
    if penalty is not None:
        return [*methods, _newton if penalty else _least_squares]
    if M > K:  # Then y is probably out of reach, which least squares shows quickly.
        return [*methods, _least_squares, _newton]
    return [*methods, _newton, _least_squares]


def _try_in_turn(methods: list[Method], problem: L1Problem, block: Block, max_iter: int) -> None:
    """Leave in a block the answers to its unit problems, and their certificates."""
    U = np.zeros_like(block.Y)
    methods[0](problem, block.X, U, block.n_iter, max_iter)
    block.residual[:], block.gap[:], block.converged[:] = problem.judge(block.X, U)
    for method in methods[1:]:
        left = np.flatnonzero(~block.converged & (block.n_iter < max_iter))
        if not len(left):
            break
        rest = problem[left]
        primal, dual, steps = block.X[left], U[left], block.n_iter[left]
        method(rest, primal, dual, steps, max_iter)
        block.X[left], U[left], block.n_iter[left] = primal, dual, steps
        block.residual[left], block.gap[left], block.converged[left] = rest.judge(primal, dual)


def _follow_paths(problem: L1Problem, X: Array, U: Array, steps: Array, max_iter: int) -> None:
    atoms = problem.matrix.atoms
    fit = new_fit(atoms, min(problem.matrix.shape))
    data = problem.Y, problem.correlations, problem.weights
    follow_paths(atoms, fit, *data, problem.penalties, problem.sigmas, max_iter, X, U, steps)


def _guess(problem: L1Problem, X: Array, U: Array, steps: Array, max_iter: int) -> None:
    atoms = problem.matrix.atoms
    # A greedy search that has not ended within half of the dimensions has lost its way.
    fit = new_fit(atoms, min(problem.matrix.shape) // 2)
    data = problem.Y, problem.correlations, problem.weights
    guess_and_prove(atoms, fit, *data, max_iter, X, U, steps)


def _descend(problem: L1Problem, X: Array, U: Array, steps: Array, max_iter: int) -> None:
    """Descend to the answer or, where its penalty is too low for that, to a start for the next."""
    is_exact = not (problem.penalties.any() or problem.sigmas.any())
    share = _START_PENALTY if is_exact else _LOWEST_PENALTY
    tol = _START_TOL if is_exact else problem.tol
    penalty_for_zero = (np.abs(problem.correlations) / problem.weights).max(axis=1)
    penalties = np.maximum(problem.penalties, share * penalty_for_zero + 1e-100)
    data = problem.matrix.atoms, problem.correlations, problem.weights
    descend(*data, penalties, problem.sigmas, tol, min(max_iter, _SWEEPS), X, steps)
    if not problem.is_lasso or X.dtype.kind == "c":  # No other step reads the dual.
        U[:] = problem.matrix.residuals(problem.Y, X) / penalties[:, None]


def _descend_if_quick(problem: L1Problem, X: Array, U: Array, steps: Array, max_iter: int) -> None:
    sweeps = min(max_iter, _REAL_SWEEPS)
    first = slice(_TRIAL_SIGNALS)
    rest = slice(_TRIAL_SIGNALS, None)
    _descend(problem[first], X[first], U[first], steps[first], sweeps)
    if len(X) > _TRIAL_SIGNALS and np.median(steps[first]) < sweeps:
        _descend(problem[rest], X[rest], U[rest], steps[rest], sweeps)


def _newton(problem: L1Problem, X: Array, U: Array, steps: Array, max_iter: int) -> None:
    for i in range(len(X)):
        single = problem[i : i + 1]
        x, u, taken = newton(single, X[i], U[i], min(max_iter - steps[i], _NEWTON_STEPS))
        steps[i] += taken
        # Where neither method has settled a real problem, the end of its path is the safer guess.
        if X.dtype.kind == "c" or single.is_settled(x, u):
            X[i], U[i] = x, u


def _primal_dual(problem: L1Problem, X: Array, U: Array, steps: Array, max_iter: int) -> None:
    X[0], U[0], steps[0] = primal_dual(problem, max_iter)


def _least_squares(problem: L1Problem, X: Array, U: Array, steps: Array, max_iter: int) -> None:
    """Take the least-squares fit at zero penalty, or if nothing is feasible."""
    matrix = problem.matrix
    if not isinstance(matrix, DenseMatrix):
        X[0], steps[0] = matrix.fit(problem.Y[0], np.arange(X.shape[1]), X[0], max_iter)
        return
    fits = X + np.linalg.lstsq(matrix.atoms.rows.T, matrix.residuals(problem.Y, X).T)[0].T
    out_of_reach = norm(matrix.residuals(problem.Y, fits), axis=1) > problem.sigmas + problem.tol
    np.copyto(X, fits, where=(out_of_reach | problem.is_lasso)[:, None])
    steps += 1
