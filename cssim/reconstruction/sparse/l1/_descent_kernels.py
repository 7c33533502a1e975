"""Coordinate descent for l1 problems, in the conventions of `_support_kernels`.

The constants here change how soon an answer is reached, but not the answer: its duality gap is
checked afterwards, and an exact method takes over where the gap is too large.
"""

import math

import numpy as np

from cssim.core.jit import inlined, kernel
from cssim.core.validation import Array
from cssim.reconstruction.sparse._support_kernels import ROUNDING, Atoms, add_correlations, gram_row
from cssim.reconstruction.sparse._vector_kernels import (
    borrow,
    copy_into,
    find_largest,
    from_bits,
    square,
    to_bits,
)

#: The most atoms in a working set, whose Gram matrix is kept.
_LARGEST_SET = 2048
#: A stage's penalty is this share of the largest correlation outside the working set.
_STAGE_SHARE = 0.1
#: A stage before the last ends when no coefficient moves by more than this share of its threshold.
_ROUGH_MOVE = 0.1


@inlined
def _sweep(
    coef: Array, correlations: Array, gram: Array, weights: Array, size: int, penalty: float
) -> float:
    """Minimise over each coefficient of the working set in turn, updating the correlations.

    The result is the largest move, as a share of its coefficient's threshold.
    """
    largest_move = 0.0
    for p in range(size):
        value = coef[p] + correlations[p]
        threshold = penalty * weights[p]
        if isinstance(value, complex):
            power = square(value)
            shrunk = value * (1 - threshold / math.sqrt(power)) if power > threshold**2 else 0j
        else:
            shrunk = value - max(-threshold, min(value.real, threshold))
        move = shrunk - coef[p]
        if move != 0:
            coef[p] += move
            for q in range(size):
                correlations[q] -= move * gram[p, q]
            largest_move = max(largest_move, square(move) / threshold**2)
    return math.sqrt(largest_move)


@inlined
def _residual_norm(coef: Array, correlations: Array, initial: Array, size: int) -> float:
    """Return ``||y - A x||`` for a unit y, from the correlations of the residual and of y."""
    explained = 0.0
    for p in range(size):
        explained += (coef[p].conjugate() * (initial[p] + correlations[p])).real
    return math.sqrt(max(1 - explained, 1e-16))


@kernel
def descend(
    A: Atoms,
    C: Array,
    weights: Array,
    penalties: Array,
    sigmas: Array,
    tol: float,
    max_iter: int,
    X: Array,
    steps: Array,
) -> None:
    """Minimise ``||A x - y||^2 / 2 + penalty * sum(w |x|)`` on a working set that only grows.

    C holds the correlations ``A^H y``. The penalty falls by stages to its value in `penalties`.
    If the residual norm comes down to sigma first, the penalty is steered to keep it there.
    `penalties` gets the last penalty of each signal.
    """
    A = Atoms(borrow(A.rows), borrow(A.gram), borrow(A.ridge))
    K, M = A.rows.shape
    capacity = min(K, 4 * M, _LARGEST_SET)
    # These have an entry for each atom of the working set.
    members = np.empty(capacity, np.int64)
    member_weights = np.empty(capacity)
    coef = np.empty(capacity, C.dtype)
    correlations = np.empty(capacity, C.dtype)
    initial = np.empty(capacity, C.dtype)
    gram = np.empty((capacity, capacity + 8), C.dtype)
    # These have an entry for every atom.
    all_correlations = np.empty(K, C.dtype)
    scores = np.empty(K)
    is_outside = np.empty(K, np.bool_)
    # These are working space.
    chosen = np.empty(capacity, np.int64)
    chosen_coef = np.empty(capacity, C.dtype)
    work = np.empty(M, C.dtype)
    for b in range(len(C)):
        sigma = sigmas[b]
        size = np.int64(0)
        penalty = np.inf
        is_last_stage = False
        for k in range(K):
            is_outside[k] = True
        while steps[b] < max_iter and sigma < 1:
            # Correlate the residual with every atom, to find those that should join.
            count = np.int64(0)
            for p in range(size):
                chosen[count] = members[p]
                chosen_coef[count] = coef[p]
                count += coef[p] != 0
            copy_into(all_correlations, C[b], K)
            add_correlations(all_correlations, A, chosen, chosen_coef, count, -1.0, work)
            for p in range(size):
                correlations[p] = all_correlations[members[p]]
            best_bits = 0
            for k in range(K):
                scores[k] = square(all_correlations[k]) / weights[k] ** 2 if is_outside[k] else 0.0
                best_bits = max(best_bits, to_bits(scores[k]))
            strongest = math.sqrt(from_bits(best_bits))
            if is_last_stage and strongest <= penalty * (1 + 0.1 * tol) + ROUNDING:
                break

            # The residual norm is roughly proportional to the penalty, which tells where to aim.
            residual_norm = _residual_norm(coef, correlations, initial, size)
            goal = max(penalties[b], (penalty if size else strongest) * sigma / residual_norm)
            penalty = max(goal, min(penalty, _STAGE_SHARE * strongest))

            wanted = min(capacity - size, 16 + size // 7)
            count = find_largest(chosen, wanted, scores, is_outside, penalty**2)
            for atom in chosen[:count]:
                is_outside[atom] = False
                members[size] = atom
                member_weights[size] = weights[atom]
                coef[size] = 0
                initial[size] = C[b, atom]
                correlations[size] = all_correlations[atom]
                gram_row(gram[size], A, members, size)
                for p in range(size):
                    gram[p, size] = gram[size, p].conjugate()
                size += 1

            # Only a working set that has almost stopped growing is worth solving precisely.
            is_last_stage = penalty == goal and count <= size // 16
            while steps[b] < max_iter:
                steps[b] += 1
                move = _sweep(coef, correlations, gram, member_weights, size, penalty)
                if is_last_stage and sigma and move < _ROUGH_MOVE:
                    residual_norm = _residual_norm(coef, correlations, initial, size)
                    steered = max(penalties[b], penalty * sigma / residual_norm)
                    move = max(move, abs(steered / penalty - 1))
                    penalty = steered
                    is_last_stage = penalty > 0.5 * goal
                if move <= (0.3 * tol if is_last_stage else _ROUGH_MOVE):
                    break
        penalties[b] = penalty
        for p in range(size):
            X[b, members[p]] = coef[p]
