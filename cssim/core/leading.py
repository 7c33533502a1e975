"""The leading eigenvectors of a moment, without the cost of all of them."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.linalg import eigh

from cssim.core.linalg import fix_phases, inner, principal_axes, product
from cssim.core.validation import Array

#: Products with the moment between two orthogonalisations.
_DEGREE = 4


def leading_axes(moment: Array) -> Callable[[int], Array]:
    """Return a function from k to the k leading eigenvectors of a semidefinite matrix, as columns.

    They are found 8, 32, 128, ... at a time, so that a sweep over k repeats little, and no answer
    depends on what was asked before. A k above the matrix's size gives them all.
    """
    N = len(moment)

    @cache
    def solve(count: int) -> Array:
        if count == N:
            return principal_axes(moment)[1]
        vectors = _iterate(moment, count)
        if vectors is None:
            vectors = eigh(moment, subset_by_index=(N - count, N - 1), check_finite=False)[1]
        return fix_phases(vectors[:, ::-1])

    def axes(k: int) -> Array:
        count = 8
        while count < k:
            count *= 4
        return solve(count if 4 * count < N else N)[:, :k].copy()

    return axes


def _iterate(moment: Array, count: int) -> Array | None:
    """Run subspace iteration with a Chebyshev filter; return the vectors, the leading one last.

    Unlike Lanczos's single vector, a block finds repeated eigenvalues, which symmetric data has.
    The answer is None once LAPACK would have been as quick.
    """
    N, width = len(moment), count + max(16, count // 2)
    if 16 * width > N:
        return None
    V = product(moment, np.random.default_rng(0).standard_normal((N, width)))
    for _ in range(2 * N // (width * _DEGREE)):
        V = np.linalg.qr(V)[0]
        image = product(moment, V)
        values, turn = np.linalg.eigh(inner(V, image))
        V, image = V @ turn, image @ turn
        if np.linalg.norm((image - V * values)[:, -count:], axis=0).max() <= 1e-13 * values[-1]:
            return V[:, -count:]
        shift = values[0] / 2  # damps everything from 0 to the weakest value in the block
        before, V = V, image - shift * V
        for _ in range(_DEGREE - 1):
            before, V = V, 2 * (product(moment, V) - shift * V) - shift**2 * before
        V = V[:, ::-1]
    return None
