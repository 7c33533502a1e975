"""The fast Walsh-Hadamard transform.

The transform of length 2^k is k stages. The stage of stride h replaces each pair of entries that
lie h apart by their sum and their difference. Several stages are done in one pass over memory.
"""

import numpy as np

from cssim.core.jit import inlined, kernel
from cssim.core.validation import Array

#: The short strides are done on pieces of this many values, which stay in the cache. It is 8 times
#: a power of 4, so that the stages pair up without a remainder.
_IN_CACHE = 2048


@inlined
def _four_point(a: float, b: float, c: float, d: float) -> tuple[float, float, float, float]:
    """Return the transform of four values."""
    return (a + b) + (c + d), (a - b) + (c - d), (a + b) - (c + d), (a - b) - (c - d)


@kernel
def _first_three_stages(x: Array) -> None:
    """Transform each run of eight values in place. These strides are too short to vectorise."""
    for k in range(len(x) // 8):
        j = 8 * k
        a, b, c, d = _four_point(x[j], x[j + 1], x[j + 2], x[j + 3])
        e, f, g, h = _four_point(x[j + 4], x[j + 5], x[j + 6], x[j + 7])
        x[j], x[j + 1], x[j + 2], x[j + 3] = a + e, b + f, c + g, d + h
        x[j + 4], x[j + 5], x[j + 6], x[j + 7] = a - e, b - f, c - g, d - h


@kernel
def _stages_from(x: Array, stride: int) -> None:
    """Run in place the stage of this stride and all longer ones, two at a time."""
    while 4 * stride <= len(x):
        for start in range(0, len(x), 4 * stride):
            a = x[start:]
            b = x[start + stride :]
            c = x[start + 2 * stride :]
            d = x[start + 3 * stride :]
            for j in range(stride):
                a[j], b[j], c[j], d[j] = _four_point(a[j], b[j], c[j], d[j])
        stride *= 4
    if stride < len(x):
        upper = x[stride:]
        for j in range(stride):
            x[j], upper[j] = x[j] + upper[j], x[j] - upper[j]


@kernel
def _walsh_hadamard(x: Array) -> None:
    """Multiply in place by Sylvester's Hadamard matrix. The length is a power of two."""
    # Strides are given as np.int64, as Numba would compile once more for each literal number.
    if len(x) < 8:
        _stages_from(x, np.int64(1))
        return
    size = min(len(x), _IN_CACHE)
    for start in range(0, len(x), size):
        piece = x[start : start + size]
        _first_three_stages(piece)
        _stages_from(piece, np.int64(8))
    _stages_from(x, size)


@kernel
def hadamard_apply(
    X: Array,
    inputs: Array,
    input_weights: Array,
    outputs: Array,
    output_weights: Array,
    size: int,
    out: Array,
) -> None:
    """Multiply each row of X by a weighted submatrix of the Hadamard matrix of order `size`.

    `inputs` are the submatrix's columns and `outputs` its rows. They are unsigned, which
    spares Numba's test for a negative index.
    """
    work = np.empty(size)
    for i in range(len(X)):
        if len(inputs) < size:
            work[:] = 0.0
        for j in range(len(inputs)):
            work[inputs[j]] = X[i, j] * input_weights[j]
        _walsh_hadamard(work)
        for j in range(len(outputs)):
            out[i, j] = work[outputs[j]] * output_weights[j]
