"""Orthogonal matching pursuit on a block of signals, in the conventions of `_support_kernels`.

C holds the correlations ``A^H y``, and `tol` is the residual to stop at, in the caller's scale. The
kernel marks as converged the signals that stopped by themselves and not at `max_iter`.
"""

import math

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array
from cssim.reconstruction.sparse._matrix_kernels import Matrix, energy, fetch, four, square
from cssim.reconstruction.sparse._support_kernels import (
    ROUGH,
    ROUNDING,
    ZERO,
    Block,
    add_correlations,
    append,
    deliver,
    index_mask,
    pack,
    refine,
    residual,
)


@kernel
def _screen(c: Array, A: Matrix, sketch: Array, r: Array) -> None:
    """Set c to ``A^H r`` wherever the sketch leaves room for the largest, and to zero elsewhere."""
    real, imag = np.zeros(len(c), np.float32), np.zeros(len(c), np.float32)
    parts, slack, peak = r.view(np.float64), 0.0, np.int64(0)
    for m in range(len(parts)):
        slack += 4 * abs(parts[m])  # twice the most that the sketch can be off, and a margin
    for start in range(0, len(parts), 4):
        (m, n, p, q), (r0, r1, r2, r3) = four(parts, start, len(parts))
        u, v, w, z = np.float32(r0), np.float32(r1), np.float32(r2), np.float32(r3)
        for k in range(len(c)):
            s0, s1, s2, s3 = sketch[m, k], sketch[n, k], sketch[p, k], sketch[q, k]
            real[k] += u * s0 + v * s1 + w * s2 + z * s3
            if isinstance(r[0], complex):
                imag[k] += v * s0 - u * s1 + z * s2 - w * s3
    for k in range(len(c)):
        c[k] = size = np.float64(real[k]) ** 2 + np.float64(imag[k]) ** 2
        peak = max(peak, pack(size, 0, 0))
    least = max(math.sqrt(np.int64(peak).view(np.float64)) - slack, 0.0) ** 2
    for k in range(len(c)):
        total = c.dtype.type(0)
        if c[k].real >= least:
            fetch(A, k)
            for m in range(len(r)):
                total += A.atoms[k, m].conjugate() * r[m]
        c[k] = total


@kernel
def omp(
    A: Matrix, block: Block, C: Array, tol: float, sparsity: int, max_iter: int, sketch: Array
) -> None:
    """Orthogonal matching pursuit, screening atoms by `sketch` if it has rows. C is overwritten."""
    atoms, Y, finished, (K, M) = A.atoms, block.Y, block.converged, A.atoms.shape
    support, T = np.empty(sparsity, np.int64), np.empty((sparsity, sparsity + 8), Y.dtype)
    x, g, r = np.empty(sparsity, Y.dtype), np.empty(sparsity, Y.dtype), np.empty(M, Y.dtype)
    mask = index_mask(K)
    for b in range(len(Y)):
        y, c, t, enough = Y[b], C[b], np.int64(0), max(tol / block.norms[b], ROUNDING)
        left = energy(y)  # the squared residual
        finished[b] = True
        while t < sparsity:
            close = left < enough**2 + ROUGH
            if close and refine(x, r, g, atoms, support, T, t, y) <= enough:
                break
            best = 0
            for k in range(K):
                best = max(best, pack(square(c[k]), k, mask))
            j = mask - (best & mask)
            if abs(c[j]) <= ZERO or not append(j, r, g, A, support, T, t, False):
                break
            if t == max_iter:
                finished[b] = False
                break
            z = T[t, t] * c[j]
            left -= square(z)
            x[t] = 0
            for p in range(t + 1):
                g[p] = T[t, p].conjugate() * z
                x[p] += g[p]
            t += 1
            if t < sparsity and len(sketch):
                residual(r, atoms, support, x, t, y)
                _screen(c, A, sketch, r)
            elif t < sparsity:
                add_correlations(c, r, A, support, g, t, -1.0)
        block.n_iter[b] = t
        deliver(block, b, A.scales, support, x, t, refine(x, r, g, atoms, support, T, t, y))
