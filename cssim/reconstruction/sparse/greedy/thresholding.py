"""What CoSaMP, subspace pursuit and hard thresholding share, and their form for operators."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.validation import Array
from cssim.reconstruction.sparse._support_kernels import Block
from cssim.reconstruction.sparse.batch import SparseResult
from cssim.reconstruction.sparse.greedy.stopping import pursue
from cssim.reconstruction.sparse.matrices import DenseSystem, OperatorSystem

#: ``update(system, y, x, c, k)`` returns the k-sparse iterate after x, whose correlations are c.
Update = Callable[[OperatorSystem, Array, Array, Array, int], Array]


def threshold(
    kernel: Callable[..., None],
    update: Update,
    A: Any,
    Y: ArrayLike,
    sparsity: int | None,
    tol: float | None,
    max_iter: int | None,
) -> SparseResult:
    """Solve by `kernel` if A is a matrix, and by repeating `update` if it is an operator."""

    def on_matrix(
        system: DenseSystem, block: Block, C: Array, tol: float, most: int, max_iter: int
    ) -> None:
        first = 1 if sparsity is None else most
        kernel(system.matrix, block, C, tol, first, most, max_iter, system.distinct)

    return pursue(on_matrix, partial(_iterate, update, sparsity), A, Y, sparsity, tol, max_iter)


def largest(values: Array, k: int) -> Array:
    """Return the indices of the k entries of largest modulus, without any that are zero."""
    k = min(k, len(values))
    top = np.argpartition(np.abs(values), -k)[-k:]
    return top[values[top] != 0]


def prune(x: Array, k: int) -> Array:
    """Return x with all but its k largest entries set to zero."""
    top, pruned = largest(x, k), np.zeros_like(x)
    pruned[top] = x[top]
    return pruned


def _iterate(
    update: Update,
    sparsity: int | None,
    system: OperatorSystem,
    y: Array,
    tol: float,
    most: int,
    max_iter: int,
) -> tuple[Array, int, bool]:
    """Return the best iterate, refitted, the steps taken, and whether they ran to their end."""
    k = 1 if sparsity is None else most
    best = x = np.zeros(system.shape[1], y.dtype)
    r, least, stalls, steps = y, np.linalg.norm(y), 0, 0
    while (going := least > tol and most > 0 and stalls < 3) and steps < max_iter:
        steps += 1
        x = update(system, y, x, system.adjoint(r) * system.distinct, k)
        r = y - system.forward(x)
        norm = np.linalg.norm(r)
        stalls = 0 if norm < least * (1 - 1e-4) else stalls + 1
        if norm < least:
            best, least = x, norm
        if stalls and k < most:
            k, stalls = min(most, k + 1 + k // 4), 0
    return system.fit(y, np.flatnonzero(best), best)[0], steps, not going
