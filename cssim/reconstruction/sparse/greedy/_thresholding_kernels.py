"""The solvers that keep the largest entries, with the arguments of `_omp_kernels`.

`distinct` masks out the atoms that repeat another, which would crowd the true ones out.
"""

import numpy as np

from cssim.core.jit import helper, inlined, kernel
from cssim.core.validation import Array
from cssim.reconstruction.sparse._matrix_kernels import Matrix, energy, fetch, square
from cssim.reconstruction.sparse._support_kernels import (
    ROUGH,
    ROUNDING,
    ZERO,
    Block,
    add_correlations,
    add_rows,
    append,
    deliver,
    index_mask,
    pack,
    refine,
    residual,
)

#: Iterations without a better residual before a pursuit that is not repeating itself stops.
_PATIENCE = 8


@helper
def largest(top: Array, count: int, values: Array, allowed: Array, least: float) -> int:
    """List in `top` up to `count` allowed values above `least`, largest first; return how many."""
    mask, found = index_mask(len(values)), 0
    floor = pack(least * least, np.int64(0), mask)
    for k in range(len(values) if count else 0):
        key = pack(square(values[k]), k, mask)
        if key > floor and allowed[k]:
            found = min(found + 1, count)
            place = found - 1
            while place and top[place - 1] < key:
                top[place] = top[place - 1]
                place -= 1
            top[place] = key
            if found == count:
                floor = top[count - 1]
    for p in range(found):
        top[p] = mask - (top[p] & mask)
    return found


@helper
def _fit(
    x: Array,
    r: Array,
    g: Array,
    A: Matrix,
    support: Array,
    T: Array,
    t: int,
    more: Array,
    y: Array,
    c: Array,
    rough: bool,
) -> int:
    """Extend the fit of y on t atoms by `more`, until it is exact; return the support's size.

    c holds the correlations ``A^H y``, and `rough` is `append`'s.
    """
    left = 1.0
    for p in range(t):
        left -= (x[p].conjugate() * c[support[p]]).real
    for j in more:
        if left < ROUGH and refine(x, r, g, A.atoms, support, T, t, y) <= ROUNDING:
            break
        if t < len(support) and append(j, r, g, A, support, T, t, rough):
            x[t] = z = T.dtype.type(0)
            for p in range(t + 1):
                z += T[t, p] * c[support[p]]
            for p in range(t + 1):
                x[p] += T[t, p].conjugate() * z
            left -= square(z)
            t += 1
    return t


@inlined
def _widen(k: int, most: int) -> int:
    """Return the next sparsity to try when k atoms have stalled above the tolerance."""
    return min(most, k + 1 + k // 8)


@kernel
def pursuit(
    subspace: bool,
    A: Matrix,
    block: Block,
    C: Array,
    tol: float,
    first: int,
    most: int,
    max_iter: int,
    distinct: Array,
) -> None:
    """CoSaMP, or subspace pursuit, with a sparsity that may grow from `first` to `most`.

    The best iterate is kept, and is fitted by least squares on its support.
    """
    atoms, Y, steps, finished = A.atoms, block.Y, block.n_iter, block.converged
    K, M = atoms.shape
    room, none = min(3 * most, M, K), np.int64(0)
    support, T = np.empty(room, np.int64), np.empty((room, room + 8), Y.dtype)
    x, g, r = np.empty(room, Y.dtype), np.empty(room, Y.dtype), np.empty(M, Y.dtype)
    top, kept = np.empty(2 * most, np.int64), np.empty(most, np.int64)
    best, best_x = np.empty(most, np.int64), np.empty(most, Y.dtype)
    pruned, c = np.empty(most, Y.dtype), np.empty(K, Y.dtype)
    free, every = distinct.copy(), np.ones(room, np.bool_)
    for b in range(len(Y)):
        y, k, t, n_best, stalls = Y[b], first, none, none, 0
        least = lowest = np.inf  # of the refitted residuals, and of the iterates' own
        for j in range(K):
            c[j] = C[b, j]
        norm, enough = np.sqrt(energy(y)), max(tol / block.norms[b], ROUNDING)
        finished[b] = norm <= enough or most == 0
        while not finished[b] and steps[b] < max_iter:
            steps[b] += 1
            for p in range(t):
                free[support[p]] = False
            # Near M atoms the fit is ill-conditioned, and pruning it would keep noise.
            space = max(k - t, 3 * M // 4 - t, (M - t + 1) // 2)
            fresh = largest(top, min(k if subspace else 2 * k, space), c, free, ZERO)
            for p in range(t):
                free[support[p]] = True
            t = _fit(x, r, g, A, support, T, t, top[:fresh], y, C[b], np.True_)
            count = largest(kept, k, x[:t], every, ZERO)
            for p in range(count):
                pruned[p], kept[p] = x[kept[p]], support[kept[p]]
            t = _fit(x, r, g, A, support, T, none, kept[:count], y, C[b], np.False_)
            norm = refine(x, r, g, atoms, support, T, t, y)
            own = norm if subspace else residual(r, atoms, kept, pruned, count, y)
            stalls = 0 if own < lowest * (1 - 1e-9) else stalls + 1
            lowest = min(lowest, own)
            if norm < least * (1 - 1e-9):
                least, n_best = norm, t
                for p in range(t):
                    best[p], best_x[p] = support[p], x[p]
            if least <= enough:
                finished[b] = True
            elif stalls and (k < most or stalls == _PATIENCE or own < lowest * (1 + 1e-9)):
                finished[b], k, stalls = k == most, _widen(k, most), 0
            if not finished[b]:
                for j in range(K):
                    c[j] = C[b, j]
                if subspace:
                    add_correlations(c, r, A, support, x, t, -1.0)
                else:
                    add_correlations(c, r, A, kept, pruned, count, -1.0)
        deliver(block, b, A.scales, best, best_x, n_best, least if steps[b] else norm)


@kernel
def iht(
    A: Matrix,
    block: Block,
    C: Array,
    tol: float,
    first: int,
    most: int,
    max_iter: int,
    distinct: Array,
) -> None:
    """Normalised iterative hard thresholding, with a sparsity that may grow up to `most`.

    Once a step keeps the support, the iteration jumps to its limit there, the least-squares fit.
    """
    atoms, Y, X, steps, finished = A.atoms, block.Y, block.X, block.n_iter, block.converged
    K, M = atoms.shape
    none = np.int64(0)
    support, T = np.empty(most, np.int64), np.empty((most, most + 8), Y.dtype)
    x, g, r = np.empty(most, Y.dtype), np.empty(most, Y.dtype), np.empty(M, Y.dtype)
    top, c, trial = np.empty(most, np.int64), np.empty(K, Y.dtype), np.empty(K, Y.dtype)
    for b in range(len(Y)):
        y, k, t, fitted, norm = Y[b], first, none, False, np.sqrt(energy(Y[b]))
        enough = max(tol / block.norms[b], ROUNDING)
        finished[b] = norm <= enough or most == 0
        while not finished[b] and steps[b] < max_iter:
            steps[b] += 1
            for j in range(K):
                c[j] = C[b, j]
            add_correlations(c, r, A, support, x, t, -1.0)
            # The exact line search on the support, or on the best atoms if it is already fitted.
            count = largest(top, k, c, distinct, ZERO) if fitted or t == 0 else t
            for p in range(count):
                top[p] = top[p] if fitted or t == 0 else support[p]
                g[p] = c[top[p]]
                fetch(A, top[p])
            for m in range(M):
                r[m] = 0
            add_rows(r, atoms, top, g, count, 1.0)
            step = energy(g[:count]) / max(energy(r), 1e-300)
            step = max(step, 1.0) * 2 if fitted else step
            while True:
                for j in range(K):
                    trial[j] = X[b, j] + step * c[j]
                count = largest(top, k, trial, distinct, ZERO)
                same = count == t
                for p in range(count):
                    g[p] = trial[top[p]]
                    fetch(A, top[p])
                    same = same and X[b, top[p]] != 0
                after = residual(r, atoms, top, g, count, y)
                if same or after < norm * (1 - 1e-9) or step < 1e-3:
                    break
                step *= 0.5
            same = same or not after < norm * (1 - 1e-9)
            if same and fitted:
                finished[b], k = k == most, _widen(k, most)
                continue
            for p in range(t):
                X[b, support[p]] = 0
            if same or after <= enough:
                t = _fit(x, r, g, A, support, T, none, top[:count], y, C[b], np.False_)
                norm = refine(x, r, g, atoms, support, T, t, y)
            else:
                t, norm = count, after
                for p in range(t):
                    support[p], x[p] = top[p], g[p]
            for p in range(t):
                X[b, support[p]] = x[p]
            fitted = same
            finished[b] = norm <= enough
        deliver(block, b, A.scales, support, x, t, norm)
