"""The shifts of secant avoidance, real or complex."""

import numpy as np

from cssim.core.jit import helper, inlined, kernel
from cssim.core.validation import Array


@inlined
def _square(x: complex) -> float:
    return x.real * x.real + x.imag * x.imag


@kernel
def _times(A: Array, x: Array) -> Array:
    out = np.empty(len(A), A.dtype)
    for i in range(len(A)):
        total = A.dtype.type(0)
        for k in range(len(x)):
            total += A[i, k] * x[k]
        out[i] = total
    return out


@helper
def _add_outer(A: Array, column: Array, mix: Array) -> None:
    for i in range(len(A)):
        for m in range(len(mix)):
            A[i, m] += column[i] * mix[m].conjugate()


@kernel
def shift(Z: Array, edges: Array, lengths: Array, Y: Array, W: Array, sizes: Array) -> None:
    """Turn the orthonormal W, and ``Y = Z W``, once for each size, toward the shortest edge.

    `lengths` are the edges' squared lengths in Z. A shift moves one direction of the measurements,
    so each edge's ratio is updated at the cost of one coordinate.
    """
    ratios, mix, s = np.zeros(len(edges)), np.empty(W.shape[1], W.dtype), 0
    for e in range(len(edges)):
        for m in range(len(mix)):
            ratios[e] += _square(Y[edges[e, 0], m] - Y[edges[e, 1], m]) / lengths[e]
        s = e if ratios[e] < ratios[s] else s
    for alpha in sizes:
        i, j, seen, total = edges[s, 0], edges[s, 1], 0.0, 0.0
        for m in range(len(mix)):
            mix[m] = (Y[i, m] - Y[j, m]).conjugate()
            seen += _square(mix[m])
        for m in range(len(mix)):  # an edge that is not seen at all takes the last direction
            mix[m] = mix[m] / seen**0.5 if seen > 1e-18 * lengths[s] else 1.0 * (m == len(mix) - 1)
        old = _times(W, mix)
        change = np.empty_like(old)
        for k in range(len(old)):
            change[k] = (1 - 2 * alpha) * seen**0.5 * old[k]
            change[k] += alpha * (Z[i, k] - Z[j, k]).conjugate()
            total += _square(change[k])
        for k in range(len(old)):
            change[k] = change[k] / total**0.5 - old[k]
        before, moved, least = _times(Y, mix), _times(Z, change), np.inf
        _add_outer(W, change, mix)
        _add_outer(Y, moved, mix)
        for e in range(len(edges)):
            i, j = edges[e, 0], edges[e, 1]
            was = before[i] - before[j]
            ratios[e] += (_square(was + moved[i] - moved[j]) - _square(was)) / lengths[e]
            if ratios[e] < least:
                least, s = ratios[e], e
