"""Least squares on a known support."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.reconstruction.sparse._oracle_kernels import fit_block
from cssim.reconstruction.sparse._support_kernels import ZERO, Block, new_fit, restore_scale
from cssim.reconstruction.sparse.base import SparseSolver
from cssim.reconstruction.sparse.batch import SparseBatch, SparseResult
from cssim.reconstruction.sparse.matrices import DenseMatrix, PreparedMatrix
from cssim.signals.base import Samples, SignalModel

#: A fit has converged if its unit signal's residual is orthogonal to the unit columns within this.
_TOL = 1e-8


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

    References
    ----------
    E. Candes and T. Tao, "The Dantzig selector: statistical estimation when p is much larger
    than n", Annals of Statistics 35(6), 2007, which measures a solver against this estimate.

    Examples
    --------
    >>> A = np.array([[1.0, 0, 1], [0, 1, 1]])
    >>> oracle(A, [5, 2], support=[0, 2]).coef.round(6).tolist()
    [3.0, 0.0, 2.0]
    """
    batch = SparseBatch(A, Y)
    n = len(batch.Y)
    M, K = batch.matrix.shape
    starts, columns = _as_lists(np.asarray(support), n, M, K)

    def method(block: Block) -> None:
        block.converged[:] = _fit(batch.matrix, block, starts[block.start :], columns) <= _TOL
        block.n_iter[:] = 1

    # The Gram matrix of a support of k columns costs as much as k^2 / K products with A.
    mean_size = len(columns) / max(n, 1)
    answer = batch.confirm(batch.solve(method, mean_size**2 / K), _TOL)
    return batch.report(answer, limited=bool(np.diff(starts).max(initial=0) > M))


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
        self, A: PreparedMatrix, Y: Array, noise_power: float, model: Any, truth: Samples
    ) -> SparseResult:
        """Look up the supports."""
        return oracle(A, Y, np.asarray(truth.coef) != 0)


def refit_supports(matrix: PreparedMatrix, block: Block) -> None:
    """Finish a block by least squares on the supports of its coefficients.

    Of dependent columns, those with the largest coefficients stay.
    """
    X = block.X
    signals, columns = np.nonzero(abs(X) > ZERO)
    largest_first = np.lexsort((-abs(X[signals, columns]), signals))
    X[:] = 0
    _fit(matrix, block, signals.searchsorted(np.arange(len(X) + 1)), columns[largest_first])


def _fit(matrix: PreparedMatrix, block: Block, starts: Array, columns: Array) -> Array:
    """Finish a block as `fit_block` does, with a matrix or with an operator."""
    if isinstance(matrix, DenseMatrix):
        longest = np.diff(starts[: len(block.Y) + 1]).max()
        fit = new_fit(matrix.atoms, min(matrix.shape[0], longest))
        return fit_block(matrix.atoms, fit, matrix.scales, block, starts, columns)
    y = block.Y[0]
    support = np.unique(columns[starts[0] : starts[1]])
    block.X[0] = matrix.fit(y, support, block.X[0])[0]
    r = y - matrix.forward(block.X[0])
    block.residual[0] = np.linalg.norm(r)
    restore_scale(block, matrix.scales)
    return np.array([np.linalg.norm(matrix.adjoint(r)[support])])


def _as_lists(support: Array, n: int, M: int, K: int) -> tuple[Array, Array]:
    """Return the (n + 1,) places at which each signal's columns start in one list, and the list."""
    if support.ndim not in (1, 2) or support.shape[:-1] not in ((), (1,), (n,)):
        raise InputError(f"support has shape {support.shape}, but there are {n} signals")
    k = support.shape[-1]
    support = np.broadcast_to(support, (n, k))
    if support.dtype == bool and k == K:
        places = np.flatnonzero(support)
    elif support.size and (
        support.dtype.kind not in "iu" or support.min() < 0 or support.max() >= K
    ):
        raise InputError(f"support must be a boolean mask of {K} columns, or indices below {K}")
    elif k <= min(M, K):
        return k * np.arange(n + 1), support.astype(np.int64).ravel()
    else:  # An index that is given twice must not count twice towards the size of the support.
        places = np.unique(support.astype(np.int64) + K * np.arange(n)[:, None])
    return places.searchsorted(K * np.arange(n + 1)), places % K
