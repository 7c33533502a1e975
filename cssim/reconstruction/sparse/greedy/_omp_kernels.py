"""Orthogonal matching pursuit on a block of signals, in the conventions of `_support_kernels`."""

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array
from cssim.reconstruction.sparse._support_kernels import (
    SUBTRACTION_ERROR,
    ZERO,
    Atoms,
    Block,
    Fit,
    add_correlations,
    append_atom,
    borrow_arrays,
    refine,
    store_answer,
)
from cssim.reconstruction.sparse._vector_kernels import (
    borrow,
    energy,
    index_in,
    index_mask,
    make_key,
    square,
)
from cssim.reconstruction.sparse.greedy._rule_kernels import Limits, target_misfit


@kernel
def omp_block(A: Atoms, fit: Fit, scales: Array, block: Block, C: Array, limits: Limits) -> None:
    """Solve a block whose correlations ``A^H y`` are the rows of C, which is overwritten.

    A signal is marked as converged if it stopped by itself, and not at the limit on iterations.
    """
    A, fit = borrow_arrays(A, fit)
    K, M = A.rows.shape
    change = fit.work
    mask = index_mask(K)
    for b in range(len(C)):
        y = borrow(block.Y)[b]
        correlations = borrow(C)[b]
        target = target_misfit(limits, block.norms[b])
        squared_misfit = energy(y, M)
        size = np.int64(0)
        block.converged[b] = True
        while size < limits.most_atoms:
            may_be_done = squared_misfit < target**2 + SUBTRACTION_ERROR
            if may_be_done and refine(fit.coef, A, fit, size, y) <= target:
                break

            best_key = 0
            for k in range(K):
                best_key = max(best_key, make_key(square(correlations[k]), k, mask))
            atom = index_in(best_key, mask)
            if abs(correlations[atom]) <= ZERO or not append_atom(atom, A, fit, size, np.False_):
                break
            if size == limits.max_iter:
                block.converged[b] = False
                break

            # The new row of the factor combines the atoms into a unit vector that is orthogonal to
            # the earlier ones. The fit gains the residual's component along that vector.
            component = fit.factor[size, size] * correlations[atom]
            squared_misfit -= square(component)
            fit.coef[size] = 0
            for p in range(size + 1):
                change[p] = fit.factor[size, p].conjugate() * component
                fit.coef[p] += change[p]
            size += 1
            if size < limits.most_atoms:
                add_correlations(correlations, A, fit.support, change, size, -1.0, fit.residual)
        block.n_iter[b] = size
        misfit = refine(fit.coef, A, fit, size, y)
        store_answer(block, b, scales, fit.support, fit.coef, size, misfit)
