"""Compressive sampling matching pursuit, and its close relative subspace pursuit."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.reconstruction.sparse.batch import SparseResult
from cssim.reconstruction.sparse.greedy._thresholding_kernels import pursuit
from cssim.reconstruction.sparse.greedy.stopping import GreedySolver
from cssim.reconstruction.sparse.greedy.thresholding import largest, prune, threshold
from cssim.reconstruction.sparse.matrices import OperatorSystem

_LSQR_STEPS = 12


def cosamp(
    A: Any,
    Y: ArrayLike,
    sparsity: int | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
) -> SparseResult:
    """Recover sparse coefficients by CoSaMP (Needell and Tropp).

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
    """
    kernel, update = partial(pursuit, False), partial(_update, False)
    return threshold(kernel, update, A, Y, sparsity, tol, max_iter)


def subspace_pursuit(
    A: Any,
    Y: ArrayLike,
    sparsity: int | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
) -> SparseResult:
    """Recover sparse coefficients by subspace pursuit (Dai and Milenkovic).

    An iteration adds the k columns most correlated with the residual, fits them all by least
    squares, keeps the k largest and fits those again. The parameters and the result are those
    of `cosamp`.
    """
    kernel, update = partial(pursuit, True), partial(_update, True)
    return threshold(kernel, update, A, Y, sparsity, tol, max_iter)


def _update(subspace: bool, system: OperatorSystem, y: Array, x: Array, c: Array, k: int) -> Array:
    held = np.flatnonzero(x)
    count = min(k if subspace else 2 * k, max(k - len(held), (len(y) - len(held)) // 2, 1))
    merged = np.union1d(held, largest(c * (x == 0), count))
    x = prune(system.fit(y, merged, x, _LSQR_STEPS)[0], k)
    return system.fit(y, np.flatnonzero(x), x, _LSQR_STEPS)[0] if subspace else x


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
    """

    function = cosamp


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
    """

    function = subspace_pursuit
