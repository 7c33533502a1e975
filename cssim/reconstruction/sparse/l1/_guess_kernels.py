"""Exact basis pursuit by a greedy guess and a proof, in the conventions of `_support_kernels`.

Where basis pursuit recovers a sparse vector, a greedy search that takes many atoms a round usually
finds it too, at a fraction of the cost of the homotopy path. The guess x is optimal if some dual
vector u has ``A' u = w sign(x)`` on its support and ``|A' u| <= w`` elsewhere. The constants here
change only how often that succeeds: the answer's duality gap is checked afterwards.
"""

import math

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array
from cssim.reconstruction.sparse._support_kernels import (
    ROUNDING,
    SUBTRACTION_ERROR,
    ZERO,
    Atoms,
    Fit,
    add_correlations,
    add_solution,
    append_atom,
    borrow_arrays,
    extend_fit,
    refine,
    squared_misfit_of,
)
from cssim.reconstruction.sparse._vector_kernels import add_rows, clear, copy_into, find_largest

#: The greedy search gives up after about so many rounds, each of which takes as many atoms.
_ROUNDS = 20
#: A correlation that exceeds its weight is fixed at this share of it, which leaves some slack.
_PINNED_SHARE = 0.8


@kernel
def _find_exact_fit(
    A: Atoms, fit: Fit, y: Array, initial: Array, max_rounds: int
) -> tuple[int, int]:
    """Return the size of a support on which y, with correlations `initial`, is fitted exactly.

    The size is zero if none was found. The number of rounds taken is returned too.
    """
    K = len(initial)
    capacity = len(fit.support)
    chosen = np.empty(capacity, np.int64)
    unused = np.ones(K, np.bool_)
    correlations = initial.copy()
    size = np.int64(0)
    rounds = 0
    while size < capacity and rounds < max_rounds:
        rounds += 1
        count = find_largest(chosen, capacity // _ROUNDS + 1, correlations, unused, ZERO)
        for atom in chosen[:count]:
            unused[atom] = False
        before = size
        size = extend_fit(A, fit, size, chosen[:count], y, initial, np.False_)
        may_be_exact = squared_misfit_of(fit, size, initial) < SUBTRACTION_ERROR
        if may_be_exact and refine(fit.coef, A, fit, size, y) <= ROUNDING:
            # The wrong guesses have coefficients of zero. Fit again without them.
            needed = fit.support[:size][np.abs(fit.coef[:size]) > 10 * ROUNDING]
            size = extend_fit(A, fit, np.int64(0), needed, y, initial, np.False_)
            refine(fit.coef, A, fit, size, y)
            return size, rounds
        if size == before:
            break
        copy_into(correlations, initial, K)
        add_correlations(correlations, A, fit.support, fit.coef, size, -1.0, fit.residual)
    return 0, rounds


@kernel
def _find_dual(u: Array, A: Atoms, fit: Fit, size: int, weights: Array) -> None:
    """Add to u a dual vector for the fit, feasible if one is found before the fit's room runs out.

    It is the shortest vector with the required correlations on the support. Wherever another
    correlation is too large, that one is fixed too, and the vector is found again.
    """
    K = len(weights)
    capacity = len(fit.support)
    required = np.empty(capacity)
    combination = np.empty(capacity)
    chosen = np.empty(capacity, np.int64)
    shares = np.empty(K)
    is_free = np.ones(K, np.bool_)
    for p in range(size):
        required[p] = math.copysign(weights[fit.support[p]], fit.coef[p])
        is_free[fit.support[p]] = False
    while True:
        clear(combination, size)
        add_solution(combination, fit.factor, size, required)
        clear(shares, K)
        add_correlations(shares, A, fit.support, combination, size, 1.0, fit.residual)
        for k in range(K):
            shares[k] /= weights[k]
        count = find_largest(chosen, capacity - size, shares, is_free, 1.0)
        if count == 0:
            break
        for atom in chosen[:count]:
            is_free[atom] = False
            if append_atom(atom, A, fit, size, np.False_):
                required[size] = math.copysign(_PINNED_SHARE * weights[atom], shares[atom])
                size += 1
    add_rows(u, A.rows, fit.support, combination, size, 1.0)


@kernel
def guess_and_prove(
    A: Atoms,
    fit: Fit,
    Y: Array,
    C: Array,
    weights: Array,
    max_iter: int,
    X: Array,
    U: Array,
    steps: Array,
) -> None:
    """Fill in X and U, which start at zero, for the signals that `fit` has room to fit exactly."""
    A, fit = borrow_arrays(A, fit)
    for b in range(len(Y)):
        size, steps[b] = _find_exact_fit(A, fit, Y[b], C[b], max_iter)
        for p in range(size):
            X[b, fit.support[p]] = fit.coef[p]
        _find_dual(U[b], A, fit, size, weights)
