"""The duality gap of an answer to the problems of `l1_problem`."""

import math

import numpy as np

from cssim.core.jit import inlined, kernel
from cssim.core.validation import Array
from cssim.reconstruction.sparse._matrix_kernels import energy, square
from cssim.reconstruction.sparse._support_kernels import ROUNDING, pack


@inlined
def _modulus(value: complex) -> float:
    """Return ``abs(value)`` in a way that vectorises."""
    return math.sqrt(square(value)) if isinstance(value, complex) else abs(value)


@kernel
def certify(
    X: Array,
    R: Array,
    U: Array,
    C: Array,
    Y: Array,
    weights: Array,
    bounds: Array,
    penalised: bool,
    tol: float,
) -> tuple[Array, Array, Array]:
    """Return the norms of the residuals R, the relative gaps, and whether each is within `tol`.

    C holds the correlations of the dual points U, and `bounds` the levels or else the sigmas.
    """
    residuals, gaps, converged = np.empty(len(X)), np.empty(len(X)), np.empty(len(X), np.bool_)
    for b in range(len(X)):
        residual, length, bound = math.sqrt(energy(R[b])), math.sqrt(energy(U[b])), bounds[b]
        rounding = ROUNDING * (1 + math.sqrt(energy(X[b])) if penalised else length)
        size, peak, reach = 0.0, 0, 0.0
        for k in range(len(weights)):
            size += weights[k] * _modulus(X[b, k])
            peak = max(peak, pack((_modulus(C[b, k]) - rounding) / weights[k], 0, 0))
        for m in range(Y.shape[1]):
            reach += (Y[b, m].conjugate() * U[b, m]).real
        pull, feasible = np.int64(peak).view(np.float64), True
        if penalised:
            shrink = bound / pull if pull > bound else 1.0
            primal = 0.5 * residual**2 + bound * size
            slack = abs(primal - shrink * (reach - 0.5 * shrink * residual**2))
            gap = max(slack - 0.01 * rounding, 0.0) / max(primal, 1e-300)
        else:
            dual = max(reach - bound * length, 0.0) / max(pull, 1.0)
            gap = abs(size - dual) / max(size, dual, 1e-300)
            feasible = residual <= bound + (tol * bound + 10 * ROUNDING if bound else tol)
        residuals[b], gaps[b], converged[b] = residual, gap, feasible and gap <= tol
    return residuals, gaps, converged
