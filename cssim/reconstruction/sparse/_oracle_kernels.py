"""Least squares on given supports, in the conventions of `_support_kernels`."""

import math

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array
from cssim.reconstruction.sparse._matrix_kernels import Matrix, energy, fetch
from cssim.reconstruction.sparse._support_kernels import (
    Block,
    add_solution,
    append,
    correlate,
    deliver,
    refine,
)


@kernel
def fit(A: Matrix, block: Block, starts: Array, columns: Array, pulls: Array) -> None:
    """Fit signal b on ``columns[starts[b]:starts[b + 1]]``; of dependent atoms the first stay.

    `pulls` gets the norm of the unit signal's residual's correlations with all those columns.
    """
    atoms, Y, M, most = A.atoms, block.Y, len(A.entries), 0
    for b in range(len(Y)):
        most = max(most, starts[b + 1] - starts[b])
    room = min(M, most)
    support, T = np.empty(room, np.int64), np.empty((room, room + 8), Y.dtype)
    x, g, r = np.empty(room, Y.dtype), np.empty(most, Y.dtype), np.empty(M, Y.dtype)
    for b in range(len(Y)):
        given, t = columns[starts[b] : starts[b + 1]], np.int64(0)
        for j in given:
            fetch(A, j)
            if t < room and append(j, r, g, A, support, T, t, False):
                x[t] = 0
                t += 1
        correlate(g, atoms, support, t, Y[b])
        add_solution(x, T, t, g)
        norm, pulls[b] = refine(x, r, g, atoms, support, T, t, Y[b]), 0.0
        if norm > 1e-12:
            correlate(g, atoms, given, len(given), r)
            pulls[b] = math.sqrt(energy(g[: len(given)]))
        deliver(block, b, A.scales, support, x, t, norm)
