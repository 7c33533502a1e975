"""Differences between signals, on real C-ordered rows."""

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array


@kernel
def project_secants(A: Array, B: Array, columns: Array, height: int, out: Array) -> None:
    """Write ``|v @ columns|^2 / |v|^2`` for each row v of ``A - B``, forming `height` at a time."""
    n, N = A.shape
    secants, measured = np.empty((height, N)), np.empty((height, columns.shape[1]))
    for first in range(0, n, height):
        count = min(height, n - first)
        for i in range(count):
            before = 0.0
            for j in range(N):
                step = secants[i, j] = A[first + i, j] - B[first + i, j]
                before += step * step
            if not 1e-200 < before < 1e200:  # squares overflow or vanish
                unit, before = 2.0**-600 if before > 1 else 2.0**600, 0.0
                for j in range(N):
                    step = secants[i, j] = secants[i, j] * unit
                    before += step * step
            out[first + i] = before
        np.dot(secants[:count], columns, measured[:count])
        for i in range(count):
            after = 0.0
            for j in range(measured.shape[1]):
                after += measured[i, j] * measured[i, j]
            out[first + i] = after / out[first + i]


@kernel
def compare(A: Array, B: Array, errors: Array, energies: Array) -> None:
    """Write the squared length of each row of ``A - B``, and of B."""
    for i in range(len(A)):
        error = energy = 0.0
        for j in range(A.shape[1]):
            step = A[i, j] - B[i, j]
            error, energy = error + step * step, energy + B[i, j] * B[i, j]
        errors[i], energies[i] = error, energy
