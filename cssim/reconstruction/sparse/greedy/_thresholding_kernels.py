"""CoSaMP, subspace pursuit and hard thresholding, with the arguments of `omp_block`.

`distinct` is false for the atoms that are multiples of earlier ones. They are never chosen, as
such copies would crowd the other atoms out of the largest entries.
"""

import math

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array
from cssim.reconstruction.sparse._support_kernels import (
    ZERO,
    Atoms,
    Block,
    Fit,
    add_correlations,
    borrow_arrays,
    extend_fit,
    find_residual,
    refine,
    ridge_energy,
    store_answer,
)
from cssim.reconstruction.sparse._vector_kernels import (
    add_rows,
    borrow,
    clear,
    copy_into,
    energy,
    find_largest,
)
from cssim.reconstruction.sparse.greedy._rule_kernels import (
    SHORTEST_STEP,
    Limits,
    candidate_count,
    escape_step,
    has_stalled,
    improves,
    next_sparsity,
    target_misfit,
)


@kernel
def pursuit_block(
    subspace: bool,
    A: Atoms,
    fit: Fit,
    scales: Array,
    block: Block,
    C: Array,
    limits: Limits,
    distinct: Array,
) -> None:
    """Run subspace pursuit, or else CoSaMP, and keep the best least-squares fit that it meets."""
    A, fit = borrow_arrays(A, fit)
    K, M = A.rows.shape
    most = limits.most_atoms
    candidates = np.empty(2 * most, np.int64)
    kept = np.empty(most, np.int64)
    kept_coef = np.empty(most, C.dtype)
    best = np.empty(most, np.int64)
    best_coef = np.empty(most, C.dtype)
    correlations = np.empty(K, C.dtype)
    unused = distinct.copy()
    allow_all = np.ones(len(fit.support), np.bool_)
    empty = np.int64(0)  # With a plain 0, Numba would compile each callee a second time.
    for b in range(len(C)):
        y = borrow(block.Y)[b]
        target = target_misfit(limits, block.norms[b])
        sparsity = limits.first_atoms
        size = best_size = empty
        best_misfit = math.sqrt(energy(y, M))
        lowest = np.inf
        failures = 0
        copy_into(correlations, C[b], K)
        finished = best_misfit <= target or most == 0
        while not finished and block.n_iter[b] < limits.max_iter:
            block.n_iter[b] += 1

            # Merge the support with the unused atoms that correlate best with the residual.
            for p in range(size):
                unused[fit.support[p]] = False
            wanted = candidate_count(subspace, sparsity, size, M)
            count = find_largest(candidates, wanted, correlations, unused, ZERO)
            for p in range(size):
                unused[fit.support[p]] = True
            size = extend_fit(A, fit, size, candidates[:count], y, C[b], np.True_)

            # Keep the largest coefficients, and fit their atoms again.
            count = find_largest(kept, sparsity, fit.coef[:size], allow_all, ZERO)
            for p in range(count):
                kept_coef[p] = fit.coef[kept[p]]
                kept[p] = fit.support[kept[p]]
            size = extend_fit(A, fit, empty, kept[:count], y, C[b], np.False_)
            misfit = refine(fit.coef, A, fit, size, y)
            if block.n_iter[b] == 1 or improves(misfit, best_misfit, sparsity):
                best_misfit = misfit
                best_size = size
                copy_into(best, fit.support, size)
                copy_into(best_coef, fit.coef, size)
            if best_misfit <= target:
                finished = True
                break

            # Subspace pursuit goes on from that fit, and CoSaMP from the coefficients before it.
            if subspace:
                count = size
                copy_into(kept, fit.support, size)
                copy_into(kept_coef, fit.coef, size)
            else:
                misfit = find_residual(fit.residual, A, kept, kept_coef, count, y)
            failures = 0 if improves(misfit, lowest, sparsity) else failures + 1
            lowest = min(lowest, misfit)
            if has_stalled(misfit, lowest, failures, sparsity, limits):
                finished = sparsity == most
                sparsity = next_sparsity(sparsity, limits)
                failures = 0
            if not finished:
                copy_into(correlations, C[b], K)
                add_correlations(correlations, A, kept, kept_coef, count, -1.0, fit.residual)
        block.converged[b] = finished
        store_answer(block, b, scales, best, best_coef, best_size, best_misfit)


@kernel
def _line_search(A: Atoms, fit: Fit, atoms: Array, correlations: Array) -> float:
    """Return the step that minimises the misfit along the correlations with the given atoms."""
    count = len(atoms)
    direction = fit.work
    for p in range(count):
        direction[p] = correlations[atoms[p]]
    image = fit.residual
    clear(image, len(image))
    add_rows(image, A.rows, atoms, direction, count, 1.0)
    curvature = energy(image, len(image)) + ridge_energy(A, atoms, direction, count)
    return energy(direction, count) / max(curvature, 1e-300)


@kernel
def iht_block(
    A: Atoms, fit: Fit, scales: Array, block: Block, C: Array, limits: Limits, distinct: Array
) -> None:
    """Run normalised iterative hard thresholding.

    Once a step keeps the support, the iteration jumps to its limit there, the least-squares fit.
    """
    A, fit = borrow_arrays(A, fit)
    K, M = A.rows.shape
    most = limits.most_atoms
    kept = np.empty(most, np.int64)
    kept_coef = np.empty(most, C.dtype)
    correlations = np.empty(K, C.dtype)
    trial = np.empty(K, C.dtype)
    empty = np.int64(0)
    for b in range(len(C)):
        y = borrow(block.Y)[b]
        x = block.X[b]
        target = target_misfit(limits, block.norms[b])
        sparsity = limits.first_atoms
        size = empty
        misfit = math.sqrt(energy(y, M))
        is_fitted = False
        finished = misfit <= target or most == 0
        while not finished and block.n_iter[b] < limits.max_iter:
            block.n_iter[b] += 1
            copy_into(correlations, C[b], K)
            add_correlations(correlations, A, fit.support, fit.coef, size, -1.0, fit.residual)
            if is_fitted or size == 0:
                count = find_largest(kept, sparsity, correlations, distinct, ZERO)
                step = _line_search(A, fit, kept[:count], correlations)
            else:
                step = _line_search(A, fit, fit.support[:size], correlations)
            if is_fitted:
                step = escape_step(step)

            # Halve the step until it improves the misfit or keeps the support.
            while True:
                for k in range(K):
                    trial[k] = x[k] + step * correlations[k]
                count = find_largest(kept, sparsity, trial, distinct, ZERO)
                same_support = count == size
                for p in range(count):
                    kept_coef[p] = trial[kept[p]]
                    same_support = same_support and x[kept[p]] != 0
                trial_misfit = find_residual(fit.residual, A, kept, kept_coef, count, y)
                is_better = improves(trial_misfit, misfit, sparsity)
                if same_support or is_better or step < SHORTEST_STEP:
                    break
                step *= 0.5

            has_settled = same_support or not is_better
            if has_settled and is_fitted:
                finished = sparsity == most
                sparsity = next_sparsity(sparsity, limits)
                continue
            for p in range(size):
                x[fit.support[p]] = 0
            if has_settled or trial_misfit <= target:
                size = extend_fit(A, fit, empty, kept[:count], y, C[b], np.False_)
                misfit = refine(fit.coef, A, fit, size, y)
            else:
                size = count
                misfit = trial_misfit
                copy_into(fit.support, kept, size)
                copy_into(fit.coef, kept_coef, size)
            for p in range(size):
                x[fit.support[p]] = fit.coef[p]
            is_fitted = has_settled
            finished = misfit <= target
        block.converged[b] = finished
        store_answer(block, b, scales, fit.support, fit.coef, size, misfit)
