"""The published solver: ADMM on the split ``P = L``, ``A(L) = q``."""

import numpy as np

from cssim.core.linalg import as_real, inner, product
from cssim.core.memory import require_memory
from cssim.core.validation import Array
from cssim.sensing.numax import _admm_kernels
from cssim.sensing.numax.factored import SecantProgramme

#: The penalty on ``P = L``. That on ``A(L) = q``, beta times this, is balanced between rounds.
_RHO = 0.5


class ADMMProgramme(SecantProgramme):
    """The convex programme with ADMM iterations on each working set.

    An iteration thresholds a spectrum for P, clips for q, and solves least squares for L. That
    last step is exact: with G the squared moduli of the secants' Gram matrix, it is one solve
    with the cached Cholesky factor of ``G + I / beta``. All of it happens in the span of the
    working set.
    """

    def _solve(
        self,
        W: Array,
        new: Array,
        low: Array,
        high: Array,
        multipliers: Array,
        penalty: float,
        steps: int,
    ) -> tuple[Array, Array]:
        V = self.pool.frame.secants(self.pool.pairs[self.chosen])
        S, r = V.shape
        require_memory(32 * S * S + 400 * min(S, r) ** 2, f"ADMM on {S:,} secants")
        span = np.linalg.qr(V.conj().T)[0] if r > S else np.eye(r, dtype=V.dtype)
        V, W = product(V, span), inner(span, W.astype(V.dtype))
        rho, beta = _RHO, penalty / _RHO
        gram = np.abs(product(V, V.conj().T)) ** 2
        ratios = (np.abs(V @ W) ** 2).sum(1)
        X = W @ W.conj().T - inner(V, V * (multipliers / rho)[:, None])
        z = np.clip(ratios + multipliers / (rho * beta), low, high) + multipliers / (rho * beta)
        state = np.r_[as_real(X).ravel(), z * np.sqrt(beta), ratios - gram @ multipliers / rho]
        gram[np.diag_indices(S)] += 1 / beta
        limits = np.ascontiguousarray(low), np.ascontiguousarray(high)
        problem = V, np.ascontiguousarray(V.conj().T), np.linalg.cholesky(gram), *limits, rho, beta
        W, state = _admm_kernels.run(problem, state, steps)
        z = state[-2 * S : -S] / np.sqrt(beta)
        return (span @ W).astype(self.dtype), rho * beta * (z - np.clip(z, low, high))
