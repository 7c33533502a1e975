"""Basis pursuit, exact or with a bound on the noise."""

import math
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from cssim.core.bounds import Count, NonNegative, Share, checked
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.reconstruction.sparse.batch import SparseResult
from cssim.reconstruction.sparse.l1.base import L1Solver
from cssim.reconstruction.sparse.l1.methods import minimise_l1
from cssim.reconstruction.sparse.l1.transition import l1_transition
from cssim.reconstruction.sparse.matrices import PreparedMatrix
from cssim.signals.base import Samples, SignalModel
from cssim.signals.sparse import Sparse


@checked
def basis_pursuit(
    A: Any,
    Y: ArrayLike,
    sigma: NonNegative = 0.0,
    tol: Share = 1e-6,
    max_iter: Count | None = None,
    refit: bool = False,
    normalize: bool = False,
) -> SparseResult:
    """Minimise ``||x||_1`` subject to ``||A x - y|| <= sigma``.

    A real matrix is solved by the homotopy method or coordinate descent, a complex one by
    coordinate descent and Newton's method, and a large operator by a primal-dual iteration.

    Parameters
    ----------
    A : array_like, sparse matrix or LinearOperator of shape (M, K)
        The sensing matrix times the dictionary, real or complex.
    Y : array_like of shape (n, M) or (M,)
        The measurements, one signal a row.
    sigma : float
        The largest residual norm allowed.
    tol : float
        The relative duality gap to reach. The residual may exceed sigma by this share of sigma,
        or of ``||y||`` when sigma is zero.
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
        ``converged`` says that the answer is feasible and optimal within `tol`. If no x comes
        within sigma of y it is false, and the answer is a least-squares fit.

    References
    ----------
    S. S. Chen, D. L. Donoho and M. A. Saunders, "Atomic decomposition by basis pursuit", SIAM
    Journal on Scientific Computing 20(1), 1998.

    M. R. Osborne, B. Presnell and B. A. Turlach, "A new approach to variable selection in least
    squares problems", IMA Journal of Numerical Analysis 20(3), 2000, for the homotopy method.

    Examples
    --------
    >>> result = basis_pursuit([[1, 0, 1], [0, 1, 1]], [3, 2])
    >>> result.coef.round(6).tolist(), bool(result.converged)
    ([1.0, 0.0, 2.0], True)
    """
    return minimise_l1(A, Y, None, sigma, tol, max_iter, refit, normalize)


@register("solver", "basis_pursuit")
@checked
@dataclass(frozen=True)
class BasisPursuitSolver(L1Solver):
    """The coefficients of least l1 norm that explain the measurements.

    Parameters
    ----------
    sigma : float, optional
        The residual norm allowed; by default the root of the noise's expected energy.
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

    sigma: NonNegative | None = None

    def solve(
        self, A: PreparedMatrix, Y: Array, noise_power: float, model: Any, truth: Samples
    ) -> SparseResult:
        """Allow the residual that the noise explains."""
        sigma = math.sqrt(noise_power) if self.sigma is None else self.sigma
        return basis_pursuit(A, Y, sigma, **self.options(A))

    def transition(self, model: SignalModel, rows: Array) -> Array | None:
        """Return the Donoho-Tanner curve."""
        if not isinstance(model, Sparse):
            return None
        return rows * l1_transition(rows / model.dictionary.n_atoms, model.dtype is complex)
