"""The choice of method for basis pursuit and the lasso."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.linalg import norm
from numpy.typing import ArrayLike

from cssim.core.parallel import serial_blas
from cssim.core.validation import Array, check_count, check_range
from cssim.reconstruction.sparse._support_kernels import Block, rescale
from cssim.reconstruction.sparse.base import SparseSolver
from cssim.reconstruction.sparse.batch import Problem, SparseResult
from cssim.reconstruction.sparse.l1._descent_kernels import descend
from cssim.reconstruction.sparse.l1._homotopy_kernels import homotopy
from cssim.reconstruction.sparse.l1.newton import newton
from cssim.reconstruction.sparse.l1.primal_dual import primal_dual
from cssim.reconstruction.sparse.l1.problem import L1Problem
from cssim.reconstruction.sparse.matrices import DenseSystem, System
from cssim.reconstruction.sparse.oracle import fit_supports
from cssim.signals.base import SignalModel

#: ``stage(problem, X, U, steps, max_iter)`` improves the primal X and the dual U in place.
Stage = Callable[[L1Problem, Array, Array, Array, int], None]

_SWEEPS = 2000
_NEWTON_STEPS = 1500
_ITERATIONS = 5000
#: Above this many entries in A, a long path costs more than coordinate descent.
_PATH_ENTRIES = 2**16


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
    tol = check_range(tol, "tol", high=1)
    batch = Problem(A, Y)
    system, rank = batch.system, min(batch.system.shape)
    budget = _ITERATIONS + 10 * rank * isinstance(system, DenseSystem)
    budget = budget if max_iter is None else check_count(max_iter, "max_iter")
    norms = np.ones_like(system.norms) if normalize else system.norms
    typical = math.exp(np.log(norms).sum() / len(norms))
    weights = typical / norms
    first, *others = _stages(system, penalty, sigma)

    def method(block: Block) -> None:
        levels, sigmas = (penalty or 0.0) / typical / block.norms, sigma / block.norms
        C = batch.correlations(block)
        problem = L1Problem(system, block.Y, C, weights, levels, sigmas, penalty is not None, tol)
        U = np.zeros(block.Y.shape, system.dtype)
        first(problem, block.X, U, block.n_iter, budget)
        block.residual[:], block.gap[:], block.converged[:] = problem.judge(block.X, U)
        for stage in others:
            left = (~block.converged & (block.n_iter < budget)).nonzero()[0]
            if not len(left):
                break
            state = block.X[left], U[left], block.n_iter[left]
            stage(problem[left], *state, budget)
            block.X[left], U[left], block.n_iter[left] = state
            verdict = problem[left].judge(*state[:2])
            block.residual[left], block.gap[left], block.converged[left] = verdict
        if refit:
            fit_supports(system, block)
        else:
            rescale(block, system.scales)

    return batch.solve(method, max(rank // 6, 1), gap=True)


def _stages(system: System, penalty: float | None, sigma: float) -> list[Stage]:
    """Return the methods to try in turn on the signals that have not converged."""
    if not isinstance(system, DenseSystem):
        return [_least_squares if penalty == 0 else _primal_dual]
    if system.dtype.kind == "c":
        stages = [] if penalty == 0 else [_descend]
    elif math.prod(system.shape) > _PATH_ENTRIES and (penalty or sigma):
        stages = [_descend, _follow_path]
    else:
        stages = [_follow_path]
    if penalty is not None:
        return [*stages, _newton if penalty else _least_squares]
    tall = system.shape[0] > system.shape[1]  # then y is likely out of reach, which is quick to see
    return [*stages, *([_least_squares, _newton] if tall else [_newton, _least_squares])]


def _follow_path(problem: L1Problem, X: Array, U: Array, steps: Array, max_iter: int) -> None:
    data = problem.system.matrix, problem.Y, problem.C, problem.weights
    homotopy(*data, problem.levels, problem.sigmas, max_iter, X, U, steps)


def _descend(problem: L1Problem, X: Array, U: Array, steps: Array, max_iter: int) -> None:
    """Descend to the answer or, where its level is too low for that, to a start for the next."""
    system, C, weights = problem.system, problem.C, problem.weights
    exact = not (problem.levels.any() or problem.sigmas.any())
    lowest = (0.03 if exact else 1e-3) * (np.abs(C) / weights).max(axis=1)
    levels = np.maximum(problem.levels, lowest + 1e-100)
    limits = 0.1 if exact else problem.tol, min(max_iter, _SWEEPS)
    descend(system.matrix, C, weights, levels, problem.sigmas, *limits, X, steps)
    U[:] = system.subtract(problem.Y, X) / levels[:, None]


@serial_blas()
def _newton(problem: L1Problem, X: Array, U: Array, steps: Array, max_iter: int) -> None:
    for i in range(len(X)):
        one = problem[i : i + 1]
        x, u, taken = newton(one, X[i], U[i], min(max_iter - steps[i], _NEWTON_STEPS))
        steps[i] += taken
        if X.dtype.kind == "c" or one.settled(x, u):  # else the end of the path is the safer guess
            X[i], U[i] = x, u


def _primal_dual(problem: L1Problem, X: Array, U: Array, steps: Array, max_iter: int) -> None:
    X[0], U[0], steps[0] = primal_dual(problem, max_iter)


@serial_blas()
def _least_squares(problem: L1Problem, X: Array, U: Array, steps: Array, max_iter: int) -> None:
    """Take the least-squares fit at zero penalty, or if nothing is feasible."""
    system = problem.system
    if not isinstance(system, DenseSystem):
        X[0], steps[0] = system.fit(problem.Y[0], np.arange(X.shape[1]), X[0], max_iter)
        return
    fits = X + np.linalg.lstsq(system.atoms.T, system.subtract(problem.Y, X).T)[0].T
    out_of_reach = norm(system.subtract(problem.Y, fits), axis=1) > problem.sigmas + problem.tol
    np.copyto(X, fits, where=(out_of_reach | problem.penalised)[:, None])
    steps += 1


#: A duality gap below this changes a photograph's PSNR by hundredths of a decibel.
IMAGE_TOL = 1e-3


@dataclass(frozen=True, kw_only=True)
class L1Solver(SparseSolver):
    """What the l1 solvers share as components of a study."""

    refit: bool = False
    normalize: bool = False
    tol: float | None = None
    max_iter: int | None = None

    def check(self, model: SignalModel) -> None:
        """Refuse a gap that cannot be asked for, too."""
        super().check(model)
        if self.tol is not None:
            check_range(self.tol, "tol", high=1)

    def _options(self, A: System) -> dict[str, Any]:
        tol = self.tol or (1e-6 if isinstance(A, DenseSystem) else IMAGE_TOL)
        return {
            "tol": tol,
            "max_iter": self.max_iter,
            "refit": self.refit,
            "normalize": self.normalize,
        }
