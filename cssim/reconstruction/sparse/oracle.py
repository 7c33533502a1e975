"""Least squares on a known support."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.reconstruction.sparse import _oracle_kernels
from cssim.reconstruction.sparse._support_kernels import ZERO, Block, rescale
from cssim.reconstruction.sparse.base import SparseSolver
from cssim.reconstruction.sparse.batch import Problem, SparseResult
from cssim.reconstruction.sparse.matrices import DenseSystem, System
from cssim.signals.base import Samples, SignalModel


def oracle(A: Any, Y: ArrayLike, support: ArrayLike) -> SparseResult:
    """Fit each signal by least squares on given columns: the best that a solver can hope for.

    Parameters
    ----------
    A : array_like, sparse matrix or LinearOperator of shape (M, K)
        The sensing matrix times the dictionary, real or complex.
    Y : array_like of shape (n, M) or (M,)
        The measurements, one signal a row.
    support : array_like
        A boolean mask, (n, K) or (K,), or column indices, (n, k) or (k,).

    Returns
    -------
    SparseResult
        ``converged`` says that the residual is orthogonal to the given columns, and ``limited``
        that some support has more than M of them.
    """
    problem = Problem(A, Y)
    system, (M, K), n = problem.system, problem.system.shape, len(problem.Y)
    starts, columns, most = _as_lists(np.asarray(support), n, M, K)

    def method(block: Block) -> None:
        np.less_equal(_fit(system, block, starts[block.start :], columns), 1e-8, block.converged)
        block.n_iter.fill(1)

    steps = (len(columns) / max(n, 1)) ** 2 / K  # a support's Gram matrix, in products with A
    return problem.solve(method, steps, limited=most > M)


def fit_supports(system: Any, block: Block) -> None:
    """Finish a block by least squares on the supports of its X.

    Of dependent columns, those with the largest coefficients stay.
    """
    X = block.X
    rows, columns = np.nonzero(abs(X) > ZERO)
    columns = columns[np.lexsort((-abs(X[rows, columns]), rows))]
    X[:] = 0
    _fit(system, block, rows.searchsorted(np.arange(len(X) + 1)), columns)


def _fit(system: Any, block: Block, starts: Array, columns: Array) -> Array:
    """Finish a block; return the norms of the residuals' correlations with the given columns."""
    pulls = np.empty(len(block.Y))
    if isinstance(system, DenseSystem):
        _oracle_kernels.fit(system.matrix, block, starts, columns, pulls)
        return pulls
    (y,), (x,), given = block.Y, block.X, np.unique(columns[starts[0] : starts[1]])
    x[:] = system.fit(y, given, x)[0]
    r = y - system.forward(x)
    block.residual[0], pulls[0] = np.linalg.norm(r), np.linalg.norm(system.adjoint(r)[given])
    rescale(block, system.scales)
    return pulls


def _as_lists(support: Array, n: int, M: int, K: int) -> tuple[Array, Array, int]:
    """Return where each signal's columns start in one list, that list, and the most of a signal."""
    if support.ndim not in (1, 2) or support.shape[:-1] not in ((), (1,), (n,)):
        raise InputError(f"support has shape {support.shape}, but there are {n} signals")
    k = support.shape[-1]
    if support.shape != (n, k):
        support = np.broadcast_to(support, (n, k))
    if support.dtype == bool and k == K:
        places = np.flatnonzero(support)
    elif support.size and (support.dtype.kind not in "iu" or support.astype(np.uint64).max() >= K):
        raise InputError(f"support must be a boolean mask of {K} columns, or indices below {K}")
    elif k <= M:
        return k * np.arange(n + 1), support.astype(np.int64).ravel(), k
    else:  # repeats do not count towards the limit
        places = np.unique(support.astype(np.int64) + K * np.arange(n)[:, None])
    starts = places.searchsorted(K * np.arange(n + 1))
    return starts, places % K, int(np.diff(starts).max(initial=0))


@register("solver", "oracle")
@dataclass(frozen=True)
class OracleSolver(SparseSolver):
    """Least squares on each signal's true support, a yardstick for the other solvers."""

    def check(self, model: SignalModel) -> None:
        """Refuse signals that have no true support."""
        super().check(model)
        if not hasattr(model, "sparsity"):
            raise InputError(f"the oracle needs exactly sparse signals, not {type(model).__name__}")

    def solve(
        self, A: System, Y: Array, noise_power: float, model: Any, truth: Samples
    ) -> SparseResult:
        """Look up the supports."""
        return oracle(A, Y, np.asarray(truth.coef) != 0)
