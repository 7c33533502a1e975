"""Least squares on given supports, in the conventions of `_support_kernels`."""

import math

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array
from cssim.reconstruction.sparse._support_kernels import (
    ROUNDING,
    Atoms,
    Block,
    Fit,
    add_solution,
    append_atom,
    borrow_arrays,
    refine,
    store_answer,
)
from cssim.reconstruction.sparse._vector_kernels import correlate, energy


@kernel
def fit_block(
    A: Atoms, fit: Fit, scales: Array, block: Block, starts: Array, columns: Array
) -> Array:
    """Fit signal b on the atoms ``columns[starts[b]:starts[b + 1]]``.

    An atom that depends on those before it is left out. The result holds, for each unit signal,
    the norm of its residual's correlations with all the given atoms.
    """
    A, fit = borrow_arrays(A, fit)
    n = len(block.Y)
    capacity = len(fit.support)
    correlations = np.empty(len(A.rows), block.Y.dtype)
    gradient_norms = np.zeros(n)
    for b in range(n):
        y = block.Y[b]
        given = columns[starts[b] : starts[b + 1]]
        size = np.int64(0)
        for atom in given:
            if size < capacity and append_atom(atom, A, fit, size, np.False_):
                fit.coef[size] = 0
                size += 1
        correlate(correlations, A.rows, fit.support, size, y)
        add_solution(fit.coef, fit.factor, size, correlations)
        misfit = refine(fit.coef, A, fit, size, y)
        if misfit > 10 * ROUNDING:
            correlate(correlations, A.rows, given, len(given), fit.residual)
            gradient_norms[b] = math.sqrt(energy(correlations, len(given)))
        store_answer(block, b, scales, fit.support, fit.coef, size, misfit)
    return gradient_norms
