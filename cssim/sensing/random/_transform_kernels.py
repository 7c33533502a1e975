"""Rows of the Hadamard and Fourier matrices, and the fast Walsh-Hadamard transform."""

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array

_IN_CACHE = 2048  # values; 8 times a power of 4, so that radix-4 passes go on from there


@kernel
def hadamard_rows(rows: Array, columns: Array, weights: Array, out: Array) -> None:
    """Fill `out` with entries of Sylvester's matrix, (-1)^(bits shared), times column weights."""
    for i in range(len(rows)):
        row = rows[i]
        for j in range(len(columns)):
            bits = row & columns[j]
            for shift in (32, 16, 8, 4, 2, 1):
                bits ^= bits >> shift
            out[i, j] = -weights[j] if bits & 1 else weights[j]


@kernel
def periodic_rows(
    frequencies: Array, kinds: Array, weights: Array, periods: Array, signs: Array, out: Array
) -> None:
    """Fill `out` with ``weights[i] * periods[kinds[i], frequencies[i] * j % N] * signs[j]``."""
    N = len(signs)
    for i in range(len(frequencies)):
        period, weight, step, phase = periods[kinds[i]], weights[i], frequencies[i], 0
        for j in range(N):
            out[i, j] = period[np.uint64(phase)] * (weight * signs[j])
            phase += step
            phase -= N if phase >= N else 0


@kernel
def _passes(x: Array, h: int) -> None:
    """Run the butterflies of strides h, 2h, ... in place, two strides a pass."""
    while 4 * h <= len(x):
        for start in range(0, len(x), 4 * h):
            p, q, r, s = x[start:], x[start + h :], x[start + 2 * h :], x[start + 3 * h :]
            for j in range(h):
                a, b, c, d = p[j] + q[j], p[j] - q[j], r[j] + s[j], r[j] - s[j]
                p[j], q[j], r[j], s[j] = a + c, b + d, a - c, b - d
        h *= 4
    if h < len(x):
        q = x[h:]
        for j in range(h):
            x[j], q[j] = x[j] + q[j], x[j] - q[j]


@kernel
def _walsh_hadamard(x: Array) -> None:
    if len(x) < 8:
        _passes(x, np.int64(1))
        return
    size = min(len(x), _IN_CACHE)
    for start in range(0, len(x), size):
        v = x[start : start + size]
        for k in range(size // 8):  # strides too short to vectorise along
            j = 8 * k
            a, b, c, d = v[j] + v[j + 1], v[j] - v[j + 1], v[j + 2] + v[j + 3], v[j + 2] - v[j + 3]
            e, f = v[j + 4] + v[j + 5], v[j + 4] - v[j + 5]
            g, h = v[j + 6] + v[j + 7], v[j + 6] - v[j + 7]
            a, b, c, d, e, f, g, h = a + c, b + d, a - c, b - d, e + g, f + h, e - g, f - h
            v[j], v[j + 1], v[j + 2], v[j + 3] = a + e, b + f, c + g, d + h
            v[j + 4], v[j + 5], v[j + 6], v[j + 7] = a - e, b - f, c - g, d - h
        _passes(v, np.int64(8))
    _passes(x, size)


@kernel
def hadamard_apply(
    X: Array, inputs: Array, before: Array, outputs: Array, after: Array, size: int, out: Array
) -> None:
    """Scatter each weighted row to `inputs`, transform it, and gather `outputs`, weighted."""
    work = np.empty(size)
    for i in range(len(X)):
        if len(inputs) == size:  # sorted, so they are every place in order
            for j in range(size):
                work[j] = X[i, j] * before[j]
        else:
            for j in range(size):
                work[j] = 0.0
            for j in range(len(inputs)):
                work[np.uint64(inputs[j])] = X[i, j] * before[j]
        _walsh_hadamard(work)
        for j in range(len(outputs)):
            out[i, j] = work[np.uint64(outputs[j])] * after[j]
