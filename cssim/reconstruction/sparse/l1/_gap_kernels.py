"""The duality gap of an answer to an `L1Problem`."""

import math

import numpy as np

from cssim.core.jit import inlined, kernel
from cssim.core.validation import Array
from cssim.reconstruction.sparse._support_kernels import ROUNDING
from cssim.reconstruction.sparse._vector_kernels import energy, from_bits, square, to_bits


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
    parameters: Array,
    is_lasso: bool,
    tol: float,
) -> tuple[Array, Array, Array]:
    """Return the norms of the residuals R, the relative gaps, and whether each answer converged.

    U holds the dual points, and C their correlations ``A^H u``. Each point is scaled down until it
    is feasible. `parameters` holds the penalties of the lasso, or the sigmas of basis pursuit.
    """
    n, M = Y.shape
    K = len(weights)
    residual_norms = np.empty(n)
    gaps = np.empty(n)
    converged = np.empty(n, np.bool_)
    for b in range(n):
        residual_norm = math.sqrt(energy(R[b], M))
        dual_norm = math.sqrt(energy(U[b], M))
        # The correlations are only known to within this.
        rounding = ROUNDING * (1 + math.sqrt(energy(X[b], K)) if is_lasso else dual_norm)
        l1_norm = 0.0
        best_bits = 0
        for k in range(K):
            l1_norm += weights[k] * _modulus(X[b, k])
            best_bits = max(best_bits, to_bits((_modulus(C[b, k]) - rounding) / weights[k]))
        largest_correlation = from_bits(best_bits)
        overlap = 0.0
        for m in range(M):
            overlap += (Y[b, m].conjugate() * U[b, m]).real

        if is_lasso:
            penalty = parameters[b]
            scale = penalty / largest_correlation if largest_correlation > penalty else 1.0
            primal = 0.5 * residual_norm**2 + penalty * l1_norm
            dual = scale * (overlap - 0.5 * scale * residual_norm**2)
            gap = max(abs(primal - dual) - 0.01 * rounding, 0.0) / max(primal, 1e-300)
            is_feasible = True
        else:
            sigma = parameters[b]
            dual = max(overlap - sigma * dual_norm, 0.0) / max(largest_correlation, 1.0)
            gap = abs(l1_norm - dual) / max(l1_norm, dual, 1e-300)
            allowance = tol * sigma + 10 * ROUNDING if sigma else tol
            is_feasible = residual_norm <= sigma + allowance
        residual_norms[b] = residual_norm
        gaps[b] = gap
        converged[b] = is_feasible and gap <= tol
    return residual_norms, gaps, converged
