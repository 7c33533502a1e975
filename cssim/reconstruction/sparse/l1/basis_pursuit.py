"""Basis pursuit, exact or with a bound on the noise."""

from typing import Any

from numpy.typing import ArrayLike

from cssim.core.validation import check_range
from cssim.reconstruction.sparse.batch import SparseResult
from cssim.reconstruction.sparse.l1.methods import minimise_l1


def basis_pursuit(
    A: Any,
    Y: ArrayLike,
    sigma: float = 0.0,
    tol: float = 1e-6,
    max_iter: int | None = None,
    refit: bool = False,
    normalize: bool = False,
) -> SparseResult:
    """Minimise ``||x||_1`` subject to ``||A x - y|| <= sigma``.

    A real matrix is solved exactly, by the homotopy method; a complex one by Newton's method; and
    a large operator by a primal-dual iteration.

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
    """
    sigma = check_range(sigma, "sigma", closed=True)
    return minimise_l1(A, Y, None, sigma, tol, max_iter, refit, normalize)
