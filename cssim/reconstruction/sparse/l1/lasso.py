"""The lasso."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.registry import register
from cssim.core.validation import Array, check_range
from cssim.reconstruction.sparse.batch import SparseResult
from cssim.reconstruction.sparse.l1.basis_pursuit import basis_pursuit
from cssim.reconstruction.sparse.l1.methods import L1Solver, minimise_l1
from cssim.reconstruction.sparse.matrices import System
from cssim.signals.base import Samples


def lasso(
    A: Any,
    Y: ArrayLike,
    penalty: float,
    tol: float = 1e-6,
    max_iter: int | None = None,
    refit: bool = False,
    normalize: bool = False,
) -> SparseResult:
    """Minimise ``||A x - y||^2 / 2 + penalty * ||x||_1``.

    A real matrix is solved exactly, by the homotopy method; a complex one by coordinate descent
    and Newton's method; and a large operator by a primal-dual iteration.

    Parameters
    ----------
    A : array_like, sparse matrix or LinearOperator of shape (M, K)
        The sensing matrix times the dictionary, real or complex.
    Y : array_like of shape (n, M) or (M,)
        The measurements, one signal a row.
    penalty : float
        The weight of the l1 norm; scikit-learn's ``alpha`` is ``penalty / M``. Zero gives a
        least-squares solution.
    tol : float
        The duality gap to reach, as a share of the objective.
    max_iter : int, optional
        The most iterations for a signal.
    refit : bool
        Return the least-squares fit on the support found, which undoes the shrinkage. Then
        ``residual`` is the fit's, while ``gap`` and ``converged`` describe the l1 problem.
    normalize : bool
        Weight each coefficient in the l1 norm by its column's norm, so that their scale does not
        change the support. Designs of low coherence assume this.

    Returns
    -------
    SparseResult
        ``converged`` says that ``gap`` is within `tol`.
    """
    penalty = check_range(penalty, "penalty", closed=True)
    return minimise_l1(A, Y, penalty, 0.0, tol, max_iter, refit, normalize)


@register("solver", "lasso")
@dataclass(frozen=True)
class LassoSolver(L1Solver):
    """Least squares with an l1 penalty.

    Parameters
    ----------
    penalty : float, optional
        By default the noise's standard deviation times ``sqrt(2 ln K)`` and the typical column
        norm. Without noise that is the lasso's limit, basis pursuit.
    refit : bool
        Whether to refit by least squares on the support found.
    normalize : bool
        Whether to weight the l1 norm by the column norms, as designs of low coherence assume.
    tol : float, optional
        The relative duality gap to reach: by default 1e-6, or 1e-3 for an image with no matrix.
    max_iter : int, optional
        The most iterations for a signal.
    """

    penalty: float | None = None

    def solve(
        self, A: System, Y: Array, noise_power: float, model: Any, truth: Samples
    ) -> SparseResult:
        """Set the penalty just above the noise's correlations with the columns."""
        options = self._options(A)
        if self.penalty is not None:
            return lasso(A, Y, self.penalty, **options)
        if not noise_power:
            return basis_pursuit(A, Y, 0.0, **options)
        M, K = A.shape
        column = 1.0 if self.normalize else float(np.median(A.norms))
        penalty = math.sqrt(2 * math.log(K) * noise_power / M) * column
        return lasso(A, Y, penalty, **options)
