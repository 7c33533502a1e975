"""Differences between signals, on real C-ordered rows."""

from cssim.core.jit import kernel
from cssim.core.validation import Array


@kernel
def subtract(A: Array, B: Array, out: Array, squares: Array) -> None:
    """Write ``A - B``, and the squared length of each of its rows."""
    for i in range(len(A)):
        total = 0.0
        for j in range(A.shape[1]):
            step = out[i, j] = A[i, j] - B[i, j]
            total += step * step
        squares[i] = total


@kernel
def compare(A: Array, B: Array, errors: Array, energies: Array) -> None:
    """Write the squared length of each row of ``A - B``, and of B."""
    for i in range(len(A)):
        error = energy = 0.0
        for j in range(A.shape[1]):
            step = A[i, j] - B[i, j]
            error, energy = error + step * step, energy + B[i, j] * B[i, j]
        errors[i], energies[i] = error, energy
