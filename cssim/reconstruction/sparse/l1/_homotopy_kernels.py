"""The homotopy method for real l1 problems, in the conventions of `_support_kernels`.

On a support S with signs s, the minimiser of ``||A x - y||^2 / 2 + level * sum(w |x|)`` is
``x - level * d`` and its correlations are ``e + level * a``, where x is the least-squares fit,
``e = A'(y - A_S x)``, ``d = inv(G) (s w)`` and ``a = A' A_S d``. The level falls from event to
event, an atom joining or leaving at each, and the answer is exact.
"""

import math

import numpy as np

from cssim.core.jit import helper, kernel
from cssim.core.validation import Array
from cssim.reconstruction.sparse._matrix_kernels import Matrix, energy
from cssim.reconstruction.sparse._support_kernels import (
    ROUGH,
    add_correlations,
    add_rows,
    add_solution,
    append,
    index_mask,
    pack,
    refine,
)

#: Correlations and coefficients below this start no event, which settles ties.
_NOISE = 1e-12


@helper
def _remove(p: int, support: Array, signs: Array, x: Array, T: Array, t: int) -> None:
    """Take entry p out of a support of t atoms, rotating its column of T into the last row."""
    for i in range(p, t - 1):
        size = math.hypot(T[i, p], T[i + 1, p])
        keep, move = T[i + 1, p] / size, T[i, p] / size
        T[i, i + 1] = 0.0
        for q in range(i + 2):
            upper, lower = T[i, q], T[i + 1, q]
            T[i, q], T[i + 1, q] = keep * upper - move * lower, move * upper + keep * lower
        for q in range(p, i + 1):
            T[i, q] = T[i, q + 1]
        support[i], signs[i], x[i] = support[i + 1], signs[i + 1], x[i + 1]


@kernel
def homotopy(
    A: Matrix,
    Y: Array,
    C: Array,
    weights: Array,
    levels: Array,
    sigmas: Array,
    max_iter: int,
    X: Array,
    U: Array,
    steps: Array,
) -> None:
    """Follow each signal's path down to its level, or until its residual falls to its sigma.

    X gets the coefficients and U the dual vector, the residual over the level.
    """
    atoms, (K, M) = A.atoms, A.atoms.shape
    room, mask = min(M, K), index_mask(K)
    support, T = np.empty(room, np.int64), np.empty((room, room + 8))
    x, d, g, signs = np.empty(room), np.empty(room), np.empty(room), np.empty(room)
    e, a, q, walls, r = np.empty(K), np.empty(K), np.empty(K), np.empty(K), np.empty(M)
    for b in range(len(Y)):
        y, t, level, bound = Y[b], np.int64(0), 1e300, sigmas[b] ** 2
        left, slope = energy(y), 0.0  # the squared residual is left + level^2 * slope
        for k in range(K):
            e[k], a[k], walls[k] = C[b, k], 0.0, weights[k]  # atoms that cannot join get wall inf
            X[b, k] = 0.0
        while left > bound or t:
            end = levels[b]
            if bound and left < bound + ROUGH:
                left = refine(x, r, g, atoms, support, T, t, y) ** 2
                end = math.sqrt(max(bound - left, 0.0) / slope) if t else 0.0
            best = 0
            for k in range(K):
                room_left = walls[k] - (a[k] if e[k] > 0 else -a[k])
                when = min(abs(e[k]) / max(room_left, 1e-300), level)
                best = max(best, pack(when if abs(e[k]) > _NOISE else 0.0, k, mask))
            j, out = mask - (best & mask), -1
            room_left = walls[j] - (a[j] if e[j] > 0 else -a[j])
            when = min(abs(e[j]) / max(room_left, 1e-300), level) if abs(e[j]) > _NOISE else 0.0
            for p in range(t):
                if x[p] * signs[p] < -_NOISE * abs(signs[p]):
                    zero_at = min(x[p] / d[p], level) if d[p] * signs[p] < 0 else level
                    if zero_at > when or (zero_at == when and support[p] < j):
                        when, out, j = zero_at, p, support[p]
            if when <= end or steps[b] >= max_iter:
                level = min(level, max(when, end))
                break
            if out >= 0:
                _remove(out, support, signs, x, T, t)
                t -= 1
                left = refine(x, r, g, atoms, support, T, t, y) ** 2
                for k in range(K):  # start afresh, so that errors do not build up along the path
                    e[k], a[k], walls[k] = C[b, k], 0.0, weights[k]
                for p in range(t):
                    d[p], walls[support[p]] = 0.0, np.inf
                slope = add_solution(d, T, t, signs)
                add_correlations(e, r, A, support, x, t, -1.0)
                add_correlations(a, r, A, support, d, t, 1.0)
            else:
                walls[j] = np.inf
                if t == room or not append(j, r, g, A, support, T, t, False):
                    continue
                signs[t], x[t], d[t] = math.copysign(weights[j], e[j]), 0.0, 0.0
                row, z, turn = T[t], T[t, t] * e[j], 0.0
                t += 1
                for p in range(t):
                    turn += row[p] * signs[p]
                for p in range(t):
                    x[p] += z * row[p]
                    d[p] += turn * row[p]
                left, slope = left - z * z, slope + turn * turn
                for k in range(K):
                    q[k] = 0.0
                add_correlations(q, r, A, support, row, t, 1.0)
                for k in range(K):
                    e[k] -= z * q[k]
                    a[k] += turn * q[k]
            level = when
            steps[b] += 1
        misfit = refine(x, r, g, atoms, support, T, t, y) > _NOISE and level > 0 and t > 0
        for m in range(M):
            U[b, m] = r[m] / level if misfit else 0.0
        add_rows(U[b], atoms, support, d, t, 1.0)
        for p in range(t):
            value = x[p] - level * d[p]
            X[b, support[p]] = value if abs(value) > 0.01 * _NOISE else 0.0
