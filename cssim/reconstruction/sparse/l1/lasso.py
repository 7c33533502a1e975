"""The lasso."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.bounds import Count, NonNegative, Share, checked
from cssim.core.problem import Candidates, Problem
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.reconstruction.sparse.batch import SparseResult
from cssim.reconstruction.sparse.l1.base import L1Solver
from cssim.reconstruction.sparse.l1.basis_pursuit import basis_pursuit
from cssim.reconstruction.sparse.l1.methods import minimise_l1
from cssim.reconstruction.sparse.matrices import PreparedMatrix
from cssim.signals.base import Samples


@checked
def lasso(
    A: Any,
    Y: ArrayLike,
    penalty: NonNegative,
    tol: Share = 1e-6,
    max_iter: Count | None = None,
    refit: bool = False,
    normalize: bool = False,
) -> SparseResult:
    """Minimise ``||A x - y||^2 / 2 + penalty * ||x||_1``.

    The methods are those of `basis_pursuit`.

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

    References
    ----------
    R. Tibshirani, "Regression shrinkage and selection via the lasso", Journal of the Royal
    Statistical Society B 58(1), 1996.

    X. Li, D. Sun and K.-C. Toh, "A highly efficient semismooth Newton augmented Lagrangian method
    for solving Lasso problems", SIAM Journal on Optimization 28(1), 2018.

    Examples
    --------
    On orthonormal columns the lasso is soft thresholding.

    >>> lasso(np.eye(3), [3, -2, 0.5], penalty=1).coef.round(6).tolist()
    [2.0, -1.0, 0.0]
    """
    return minimise_l1(A, Y, penalty, 0.0, tol, max_iter, refit, normalize)


@register("solver", "lasso")
@checked
@dataclass(frozen=True)
class LassoSolver(L1Solver):
    """Least squares with an l1 penalty.

    Parameters
    ----------
    penalty : float, optional
        By default the noise's standard deviation times ``sqrt(2 ln K)`` and the median column
        norm. Without noise, and on a data set, the default is the penalty at which the residual is
        as large as the noise, as in basis pursuit.
    refit : bool
        Whether to refit by least squares on the support found.
    normalize : bool
        Whether to weight the l1 norm by the column norms, as designs of low coherence assume.
    tol : float, optional
        The relative duality gap to reach: by default 1e-6, or 1e-3 where no matrix is formed.
    max_iter : int, optional
        The most iterations for a signal.
    adapt : bool
        On a data set, whether to learn from the training signals a centre, the weights of the l1
        norm, and the energy that M atoms leave out, which then counts as noise.
    """

    penalty: NonNegative | None = None

    @classmethod
    def candidates(cls, problem: Problem) -> Candidates:
        """Suit signals that have a dictionary."""
        return [{}] if problem.has_dictionary else []

    def regularise(self, A: PreparedMatrix, ridge: Array) -> PreparedMatrix:
        """Keep the meaning of a given penalty, but make no atom almost free by `normalize`."""
        if self.penalty is None:
            return super().regularise(A, ridge)
        if self.normalize:
            A = copy.copy(A)
            A.l1_weights = np.hypot(A.norms, np.sqrt(ridge))
        return A

    def solve(
        self, A: PreparedMatrix, Y: Array, noise_power: float, model: Any, truth: Samples
    ) -> SparseResult:
        """Set the penalty just above the noise's correlations with the columns."""
        options = self.options(A)
        if self.penalty is not None:
            return lasso(A, Y, self.penalty, **options)
        if not noise_power or A.l1_weights is not None:
            return basis_pursuit(A, Y, math.sqrt(noise_power), **options)
        M, K = A.shape
        column_norm = 1.0 if self.normalize else float(np.median(A.norms))
        penalty = math.sqrt(2 * math.log(K) * noise_power / M) * column_norm
        return lasso(A, Y, penalty, **options)
