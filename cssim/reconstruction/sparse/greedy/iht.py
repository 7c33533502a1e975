"""Iterative hard thresholding."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.reconstruction.sparse.batch import SparseResult
from cssim.reconstruction.sparse.greedy import _thresholding_kernels as kernels
from cssim.reconstruction.sparse.greedy.stopping import GreedySolver
from cssim.reconstruction.sparse.greedy.thresholding import prune, threshold
from cssim.reconstruction.sparse.matrices import OperatorSystem


def iht(
    A: Any,
    Y: ArrayLike,
    sparsity: int | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
) -> SparseResult:
    """Recover sparse coefficients by normalised iterative hard thresholding.

    An iteration keeps the k largest entries of ``x + step * A^H (y - A x)``. The step is the exact
    line search on the support, halved until the residual falls, so A may have any norm
    (Blumensath and Davies). The parameters and the result are those of `cosamp`.
    """
    return threshold(kernels.iht, _update, A, Y, sparsity, tol, max_iter)


def _update(system: OperatorSystem, y: Array, x: Array, c: Array, k: int) -> Array:
    direction = c * (x != 0) if np.count_nonzero(x) == k else prune(c, k)
    step = (np.linalg.norm(direction) / (np.linalg.norm(system.forward(direction)) + 1e-150)) ** 2
    while True:
        move = prune(x + step * c, k) - x
        moved = system.forward(move)
        if np.vdot(moved, moved).real <= 2 * np.vdot(move, c).real or step < 1e-9:
            return x + move  # the residual has not grown
        step /= 2


@register("solver", "iht")
class IHTSolver(GreedySolver):
    """Normalised iterative hard thresholding.

    Parameters
    ----------
    sparsity : int, optional
        The most atoms to use. Without it and `tol`: the signal model's sparsity, or else M / 4.
    tol : float, optional
        The residual norm at which to stop.
    max_iter : int, optional
        The most iterations for a signal.
    """

    function = iht
