"""The homotopy method for real l1 problems, in the conventions of `_support_kernels`.

On a support S with signs s, the minimiser of ``||A x - y||^2 / 2 + penalty * sum(w |x|)`` is linear
in the penalty, and so are the correlations of its residual::

    x = coef - penalty * direction          coef is the least-squares fit on S
                                            direction = inv(G) (s w)
    A' (y - A x) = base + penalty * slope   base = A' (y - A_S coef)
                                            slope = A' A_S direction

The penalty falls from one event to the next. At each, an atom joins because its correlation has
reached ``penalty * w``, or leaves because its coefficient has reached zero. The answer is exact.
"""

import math

import numpy as np

from cssim.core.jit import inlined, kernel
from cssim.core.validation import Array
from cssim.reconstruction.sparse._support_kernels import (
    SUBTRACTION_ERROR,
    Atoms,
    Fit,
    add_correlations,
    add_solution,
    append_atom,
    borrow_arrays,
    refine,
)
from cssim.reconstruction.sparse._vector_kernels import (
    add_rows,
    clear,
    copy_into,
    energy,
    index_in,
    index_mask,
    make_key,
)

#: Correlations and coefficients below this cause no event, which settles ties.
_NEGLIGIBLE = 1e-12


@inlined
def _joining_penalty(base: float, slope: float, weight: float, penalty: float) -> float:
    """Return the penalty, at most the present one, at which an atom joins; zero for never."""
    margin = weight - (slope if base > 0 else -slope)
    crossing = min(abs(base) / max(margin, 1e-300), penalty)
    return crossing if abs(base) > _NEGLIGIBLE else 0.0


@kernel
def _remove_atom(place: int, fit: Fit, signed_weights: Array, size: int) -> None:
    """Take the atom at `place` out of the support.

    Givens rotations move its column of the factor into the last row, which is then dropped.
    """
    factor = fit.factor
    for i in range(place, size - 1):
        radius = math.hypot(factor[i, place], factor[i + 1, place])
        cosine = factor[i + 1, place] / radius
        sine = factor[i, place] / radius
        factor[i, i + 1] = 0.0
        for p in range(i + 2):
            upper = factor[i, p]
            lower = factor[i + 1, p]
            factor[i, p] = cosine * upper - sine * lower
            factor[i + 1, p] = sine * upper + cosine * lower
        for p in range(place, i + 1):
            factor[i, p] = factor[i, p + 1]
        fit.support[i] = fit.support[i + 1]
        fit.coef[i] = fit.coef[i + 1]
        signed_weights[i] = signed_weights[i + 1]


@kernel
def follow_paths(
    A: Atoms,
    fit: Fit,
    Y: Array,
    C: Array,
    weights: Array,
    penalties: Array,
    sigmas: Array,
    max_iter: int,
    X: Array,
    U: Array,
    steps: Array,
) -> None:
    """Follow each signal's path down to its penalty, or until its residual falls to its sigma.

    C holds the correlations ``A' y``. X gets the coefficients, and U the dual vectors, which are
    the residuals divided by the last penalty.
    """
    A, fit = borrow_arrays(A, fit)
    K, M = A.rows.shape
    capacity = len(fit.support)
    mask = index_mask(K)
    support = fit.support
    coef = fit.coef
    direction = np.empty(capacity)
    signed_weights = np.empty(capacity)
    base = np.empty(K)
    slope = np.empty(K)
    overlaps = np.empty(K)
    entry_weights = np.empty(K)  # The weights, but infinite for the atoms that cannot join.
    for b in range(len(Y)):
        y = Y[b]
        size = np.int64(0)
        penalty = 1e300
        allowed_energy = sigmas[b] ** 2
        # The squared residual on the path is fit_energy + penalty^2 * direction_energy.
        fit_energy = energy(y, M)
        direction_energy = 0.0
        copy_into(base, C[b], K)
        copy_into(entry_weights, weights, K)
        clear(slope, K)
        while fit_energy > allowed_energy or size:
            final_penalty = penalties[b]
            if allowed_energy and fit_energy < allowed_energy + SUBTRACTION_ERROR:
                fit_energy = refine(coef, A, fit, size, y) ** 2
                spare_energy = max(allowed_energy - fit_energy, 0.0)
                final_penalty = math.sqrt(spare_energy / direction_energy) if size else 0.0

            # The next event is the one at the largest penalty. Ties go to the lowest atom.
            best_key = 0
            for k in range(K):
                crossing = _joining_penalty(base[k], slope[k], entry_weights[k], penalty)
                best_key = max(best_key, make_key(crossing, k, mask))
            atom = index_in(best_key, mask)
            event = _joining_penalty(base[atom], slope[atom], entry_weights[atom], penalty)
            leaving = -1
            for p in range(size):
                if coef[p] * signed_weights[p] < -_NEGLIGIBLE * abs(signed_weights[p]):
                    is_shrinking = direction[p] * signed_weights[p] < 0
                    crossing = min(coef[p] / direction[p], penalty) if is_shrinking else penalty
                    if crossing > event or (crossing == event and support[p] < atom):
                        event = crossing
                        leaving = p
                        atom = support[p]
            if event <= final_penalty or steps[b] >= max_iter:
                penalty = min(penalty, max(event, final_penalty))
                break

            if leaving >= 0:
                _remove_atom(leaving, fit, signed_weights, size)
                size -= 1
                # Everything is computed afresh, so that errors do not build up along the path.
                fit_energy = refine(coef, A, fit, size, y) ** 2
                clear(direction, size)
                direction_energy = add_solution(direction, fit.factor, size, signed_weights)
                copy_into(base, C[b], K)
                add_correlations(base, A, support, coef, size, -1.0, fit.residual)
                clear(slope, K)
                add_correlations(slope, A, support, direction, size, 1.0, fit.residual)
                copy_into(entry_weights, weights, K)
                for p in range(size):
                    entry_weights[support[p]] = np.inf
            else:
                entry_weights[atom] = np.inf
                if size == capacity or not append_atom(atom, A, fit, size, np.False_):
                    continue
                # The new row of the factor combines the atoms into a unit vector that is orthogonal
                # to the earlier ones. The fit and the direction each gain a multiple of it.
                row = fit.factor[size]
                signed_weights[size] = math.copysign(weights[atom], base[atom])
                coef[size] = 0.0
                direction[size] = 0.0
                fit_gain = row[size] * base[atom]
                size += 1
                direction_gain = 0.0
                for p in range(size):
                    direction_gain += row[p] * signed_weights[p]
                for p in range(size):
                    coef[p] += fit_gain * row[p]
                    direction[p] += direction_gain * row[p]
                fit_energy -= fit_gain**2
                direction_energy += direction_gain**2
                clear(overlaps, K)
                add_correlations(overlaps, A, support, row, size, 1.0, fit.residual)
                for k in range(K):
                    base[k] -= fit_gain * overlaps[k]
                    slope[k] += direction_gain * overlaps[k]
            penalty = event
            steps[b] += 1

        misfit = refine(coef, A, fit, size, y)
        has_residual = misfit > _NEGLIGIBLE and penalty > 0 and size > 0
        for m in range(M):
            U[b, m] = fit.residual[m] / penalty if has_residual else 0.0
        add_rows(U[b], A.rows, support, direction, size, 1.0)
        clear(X[b], K)
        for p in range(size):
            value = coef[p] - penalty * direction[p]
            X[b, support[p]] = value if abs(value) > 0.01 * _NEGLIGIBLE else 0.0
