"""The lasso."""

from typing import Any

from numpy.typing import ArrayLike

from cssim.core.validation import check_range
from cssim.reconstruction.sparse.batch import SparseResult
from cssim.reconstruction.sparse.l1.methods import minimise_l1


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
