"""The published solver: ADMM on the split ``P = L``, ``A(L) = q``.

Here ``A(L)`` lists the values ``v L v^H`` of the secants. The split gives each requirement its own
variable: P is positive semidefinite with a small trace, and q lies within the limits.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from cssim.core.linalg import as_real, inner, product, squared_norms
from cssim.core.memory import require_memory
from cssim.core.validation import Array
from cssim.sensing.numax.factored import FactoredProgramme

#: The penalty on ``P = L``. The one on ``A(L) = q`` is balanced between rounds.
_RHO = 0.5
#: Anderson acceleration mixes at most this many iterates.
_MEMORY = 9
#: Its least-squares problem is regularised by this share, as the residuals are nearly dependent.
_REGULARISATION = 1e-6
#: An extrapolation is undone if it makes the squared residual grow by more than this factor.
_SAFEGUARD = 2


class ADMMProgramme(FactoredProgramme):
    """The convex programme, with ADMM iterations in the span of each working set."""

    def _solve(
        self,
        W: Array,
        new: Array,
        low: Array,
        high: Array,
        multipliers: Array,
        penalty: float,
        steps: int,
    ) -> tuple[Array, Array, Array]:
        """Run ADMM, which needs no `new` columns, and no mean of its multipliers."""
        V = self.candidates.frame.secants(self.candidates.pairs[self.chosen])
        S, r = V.shape
        require_memory(32 * S * S + 400 * min(S, r) ** 2, f"ADMM on {S:,} secants")
        span = np.linalg.qr(V.conj().T)[0] if r > S else np.eye(r, dtype=V.dtype)
        iteration = _Iteration(product(V, span), low, high, penalty)
        state = iteration.first_state(inner(span, W.astype(V.dtype)), multipliers)
        W, state = _accelerate(iteration, state, steps)
        multipliers = iteration.multipliers(state)
        return (span @ W).astype(self.dtype), multipliers, multipliers


class _Iteration:
    """One ADMM iteration on (S, r) unit secants V, as a map from a real vector to the next.

    An iteration thresholds a matrix X to get P, clips a vector z to get q, and solves least squares
    for L. That last step is exact: with G the squared moduli of the secants' Gram matrix, it is one
    solve with the Cholesky factor of ``G + I / beta``, where beta is the ratio of the penalties.

    The state holds X, z and ``A(X)``. It holds z times the root of beta, so that the length of a
    residual is the one that ADMM reduces. ``A(X)`` follows from X, and is carried along only to
    save recomputing it.
    """

    def __init__(self, V: Array, low: Array, high: Array, penalty: float) -> None:
        self.V = V
        self.low = low
        self.high = high
        self.beta = penalty / _RHO
        self.gram = np.abs(product(V, V.conj().T)) ** 2
        regularised = self.gram + np.eye(len(V)) / self.beta
        self.cholesky = cho_factor(regularised, overwrite_a=True, check_finite=False)

    def first_state(self, W: Array, multipliers: Array) -> Array:
        """Return the state that stands for a factor and its multipliers."""
        scaled = multipliers / _RHO
        ratios = squared_norms(self.V @ W)
        z = np.clip(ratios + scaled / self.beta, self.low, self.high) + scaled / self.beta
        return self._pack(W @ W.conj().T - self._adjoint(scaled), z, ratios - self.gram @ scaled)

    def __call__(self, state: Array) -> tuple[Array, Array]:
        """Return the factor of P, and the next state."""
        X, z, AX = self._unpack(state)
        W = _threshold(X, 1 / _RHO)
        ratios = squared_norms(self.V @ W)
        q = np.clip(z, self.low, self.high)
        mismatch = (2 * ratios - AX) - (2 * q - z)
        correction = cho_solve(self.cholesky, mismatch, check_finite=False)
        X = W @ W.conj().T - self._adjoint(correction)
        shift = correction / self.beta
        return W, self._pack(X, q + shift, ratios - mismatch + shift)

    def multipliers(self, state: Array) -> Array:
        """Return the (S,) multipliers of the limits."""
        _, z, _ = self._unpack(state)
        return _RHO * self.beta * (z - np.clip(z, self.low, self.high))

    def residual(self, state: Array, next_state: Array) -> Array:
        """Return the change in X and z."""
        return (next_state - state)[: -len(self.V)]

    def _adjoint(self, weights: Array) -> Array:
        return inner(self.V, self.V * weights[:, None])

    def _pack(self, X: Array, z: Array, AX: Array) -> Array:
        return np.concatenate([as_real(X).ravel(), z * np.sqrt(self.beta), AX])

    def _unpack(self, state: Array) -> tuple[Array, Array, Array]:
        S, r = self.V.shape
        X = state[: -2 * S].view(self.V.dtype).reshape(r, r)
        return X, state[-2 * S : -S] / np.sqrt(self.beta), state[-S:]


def _threshold(X: Array, level: float) -> Array:
    """Lower the eigenvalues of X by `level`, and return a factor of the positive part."""
    values, vectors = np.linalg.eigh(X)
    rank = max(int((values > level).sum()), 1)
    return vectors[:, -rank:] * np.sqrt(np.maximum(values[-rank:] - level, 0))


def _accelerate(iteration: _Iteration, state: Array, steps: int) -> tuple[Array, Array]:
    """Iterate with Anderson acceleration, and return the factor of P and the last plain iterate.

    Each next state is the mix of the last few iterates whose mixed residual is the shortest.
    """
    iterates = np.empty((_MEMORY, len(state)))
    residuals = np.empty((_MEMORY, len(iteration.residual(state, state))))
    gram = np.zeros((_MEMORY, _MEMORY))
    accepted = state
    accepted_size = np.inf
    count = 0
    for _ in range(steps):
        W, iterate = iteration(state)
        slot = count % _MEMORY
        known = min(count + 1, _MEMORY)
        iterates[slot] = iterate
        residuals[slot] = iteration.residual(state, iterate)
        products = residuals[:known] @ residuals[slot]
        gram[slot, :known] = products
        gram[:known, slot] = products
        if count > 1 and not products[slot] <= _SAFEGUARD * accepted_size:
            state = accepted
            count = 0
            continue
        accepted = iterate
        accepted_size = products[slot]
        count += 1
        ridge = np.diag(_REGULARISATION * gram.diagonal()[:known] + 1e-300)
        mix = np.linalg.solve(gram[:known, :known] + ridge, np.ones(known))
        state = mix / mix.sum() @ iterates[:known]
    return W, accepted
