"""Coordinate descent for l1 problems, in the conventions of `_support_kernels`."""

import math

import numpy as np

from cssim.core.jit import helper, kernel
from cssim.core.validation import Array
from cssim.reconstruction.sparse._matrix_kernels import Matrix, square
from cssim.reconstruction.sparse._support_kernels import (
    ROUNDING,
    add_correlations,
    inner_products,
    pack,
)
from cssim.reconstruction.sparse.greedy._thresholding_kernels import largest


@helper
def _sweep(x: Array, c: Array, G: Array, walls: Array, t: int, level: float) -> float:
    """Minimise over each of t coordinates in turn; return the largest move over its threshold."""
    largest_move = 0.0
    for p in range(t):
        z, wall = x[p] + c[p], level * walls[p]
        if isinstance(z, complex):
            size = square(z)
            move = z * (1 - wall / math.sqrt(size)) - x[p] if size > wall * wall else -x[p]
        else:
            move = z - max(-wall, min(z.real, wall)) - x[p]
        if move != 0:
            x[p] += move
            for q in range(t):
                c[q] -= move * G[p, q]
            largest_move = max(largest_move, square(move) / (wall * wall))
    return math.sqrt(largest_move)


@helper
def _misfit(x: Array, near: Array, start: Array, t: int) -> float:
    """Return the residual norm of a unit signal, from its correlations now and at the start."""
    explained = 0.0
    for p in range(t):
        explained += (x[p].conjugate() * (start[p] + near[p])).real
    return math.sqrt(max(1 - explained, 1e-16))


@kernel
def descend(
    A: Matrix,
    C: Array,
    weights: Array,
    levels: Array,
    sigmas: Array,
    tol: float,
    max_iter: int,
    X: Array,
    steps: Array,
) -> None:
    """Minimise ``||A x - y||^2 / 2 + level * sum(w |x|)`` on a working set that only grows.

    The level falls by stages to its value in `levels`; or, if that comes first, it is steered to
    where the residual is sigma, and `levels` gets it.
    """
    K, M = A.atoms.shape
    room, kind = min(K, 4 * M, 2048), C.dtype
    support, top, walls = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    x, near, start = np.empty(room, kind), np.empty(room, kind), np.empty(room, kind)
    c, pulls, free = np.empty(K, kind), np.empty(K), np.empty(K, np.bool_)
    G, r = np.empty((room, room + 8), kind), np.empty(M, kind)
    for b in range(len(C)):
        t, level, settled = np.int64(0), np.inf, False
        for k in range(K):
            free[k] = True
        while steps[b] < max_iter and sigmas[b] < 1:
            for k in range(K):
                c[k] = C[b, k]
            used = np.int64(0)
            for p in range(t):
                top[used], near[used] = support[p], x[p]
                used += x[p] != 0
            add_correlations(c, r, A, top, near, used, -1.0)
            for p in range(t):
                near[p] = c[support[p]]
            peak = 0
            for k in range(K):
                pulls[k] = square(c[k]) / weights[k] ** 2 if free[k] else 0.0
                peak = max(peak, pack(pulls[k], 0, 0))
            strongest = math.sqrt(np.int64(peak).view(np.float64))
            if settled and strongest <= level * (1 + 0.1 * tol) + ROUNDING:
                break
            before = level if t else strongest
            target = max(levels[b], before * sigmas[b] / _misfit(x, near, start, t))
            level = max(target, min(level, 0.1 * strongest))
            count = largest(top, min(room - t, 16 + t // 7), pulls, free, level**2)
            for j in top[:count]:
                x[t], walls[t], free[j] = 0, weights[j], False
                start[t], near[t] = C[b, j], c[j]
                inner_products(G[t], j, A, support, t)
                for p in range(t):
                    G[p, t] = G[t, p].conjugate()
                t += 1
            settled = level == target and count <= t // 16
            while steps[b] < max_iter:
                steps[b] += 1
                move = _sweep(x, near, G, walls, t, level)
                if settled and sigmas[b] and move < 0.1:
                    steered = max(levels[b], level * sigmas[b] / _misfit(x, near, start, t))
                    move, level = max(move, abs(steered / level - 1)), steered
                    settled = level > 0.5 * target
                if move <= (0.3 * tol if settled else 0.1):
                    break
        levels[b] = level
        for p in range(t):
            X[b, support[p]] = x[p]
