"""The leading eigenvectors of a second-moment matrix, without the cost of all of them."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import ArpackError, eigsh

from cssim.core.linalg import fix_phases, principal_axes
from cssim.core.validation import Array, make_rng

#: From this size on, Lanczos's method is tried. LAPACK takes a third of a second here, and three
#: seconds at twice the size, where Lanczos's method finds 32 vectors in 0.4 seconds.
_LARGE = 2000
#: Lanczos's method finds the copies of a repeated eigenvalue late, and can miss them among the
#: last values that it is asked for. So it is asked for this many more than are needed.
_SPARE = 8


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
        vectors = None
        if max(_LARGE, 16 * count) <= N and np.isrealobj(moment):
            vectors = _by_lanczos(moment, count)
        if vectors is None:
            vectors = eigh(moment, subset_by_index=(N - count, N - 1), check_finite=False)[1]
        return fix_phases(vectors[:, ::-1])

    def axes(k: int) -> Array:
        count = 8
        while count < k:
            count *= 4
        return solve(count if 4 * count < N else N)[:, :k].copy()

    return axes


def _by_lanczos(moment: Array, count: int) -> Array | None:
    """Return the leading eigenvectors, the strongest last, or None where LAPACK must find them."""
    start = make_rng(0, "probe").standard_normal(len(moment))
    try:
        # ARPACK stops too early on tiny eigenvalues, so the units of the data are taken out.
        values, vectors = eigsh(
            moment / (moment.trace() or 1), count + _SPARE, which="LA", v0=start
        )
    except ArpackError:
        return None
    # In the null space ARPACK restarts from random vectors of its own, which cannot be repeated.
    return vectors[:, _SPARE:] if values[0] > 1e-10 * values[-1] else None
