"""The convex programme on a dictionary: unit projected atoms, and bounded inner products."""

import numpy as np

from cssim.core.linalg import inner, product
from cssim.core.memory import require_memory
from cssim.core.validation import Array
from cssim.sensing.coherence import _gram_kernels
from cssim.sensing.optim.dual import Dual
from cssim.sensing.optim.lbfgs import minimise

#: L-BFGS steps between two updates of the multipliers.
_STEPS_A_ROUND = 30
#: The solver aims a margin below mu, so that an inexact answer is still within it. The margin may
#: cost this share of the tolerance on the trace, and is at most this share of mu.
_MARGIN_COST = 0.3
_WIDEST_MARGIN = 0.05
#: The constraints count as contradictory once the trace must be this many times the identity's.
_MOST_TRACE = 1e3


class GramPenalty:
    """``weight / 2`` times the squared excess of ``Y Y^H + shift`` over the constraints.

    Here ``Y = Z W`` holds the projected atoms. The methods are those of `optim.lbfgs.Penalty`.
    """

    def __init__(self, Z: Array, mu: float, shift: Array, weight: float) -> None:
        self.Z = Z
        self.mu = mu
        self.shift = shift
        self.weight = weight

    def gradient_weights(self) -> Array:
        """Return the (K, K) weighted excess."""
        return self.weight * _gram_kernels.excess(self.gram, self.mu)

    def start(self, Y: Array) -> None:
        """Move to Y."""
        self.gram = product(Y, Y.conj().T) + self.shift

    def hessian_diagonal(self, Y: Array) -> tuple[Array, Array]:
        """Return (r,) and (M,) factors of an estimate of half the Hessian's diagonal."""
        n_violated = max(int(np.count_nonzero(self.gradient_weights())), len(Y))
        row_factors = (np.abs(self.Z) ** 2).sum(axis=0)
        column_factors = self.weight * n_violated / self.gram.size * (np.abs(Y) ** 2).sum(axis=0)
        return row_factors, column_factors

    def gradient(self, Y: Array) -> Array:
        """Return half the gradient with respect to W."""
        return inner(self.Z, product(self.gradient_weights(), Y))

    def set_direction(self, Y: Array, D: Array) -> None:
        """Take the line ``Y + t D``, along which the Gram matrix is quadratic in t."""
        mixed = product(Y, D.conj().T)
        self.linear = mixed + mixed.conj().T
        self.quadratic = product(D, D.conj().T)

    def derivatives(self, t: float) -> tuple[float, float]:
        """Return the first and second derivative along the line."""
        first, second = _gram_kernels.line_derivatives(
            self.gram, self.linear, self.quadratic, self.mu, t
        )
        return self.weight * first, self.weight * second

    def advance(self, t: float) -> None:
        """Move along the line."""
        self.gram += t * (self.linear + t * self.quadratic)


class GramProgramme:
    """Least trace with ``G = Z P Z^H`` of unit diagonal and ``|G_ij| <= mu``; see `Programme`.

    An equality leaves no room, so a factor counts as feasible when its projected atoms' squared
    lengths are within a quarter of `tol` of 1, and their coherence is at most mu.

    Parameters
    ----------
    Z : ndarray of shape (K, r)
        Unit atoms in orthonormal coordinates.
    mu : float
    tol : float
        The tolerance on the trace.
    """

    def __init__(self, Z: Array, mu: float, tol: float) -> None:
        require_memory(5 * Z.itemsize * len(Z) ** 2, f"the Gram matrix of {len(Z):,} atoms")
        self.dtype = np.dtype(np.complex64 if Z.dtype.kind == "c" else np.float32)
        self.exact = Z
        self.Z = Z.astype(self.dtype)
        self.mu = mu
        self.tol = tol
        self.typical_limit = 1.0
        self.half_width = min(mu, 0.05)  # An equality has no width, so this stands in for it.
        self.max_trace = _MOST_TRACE * Z.shape[1]
        self.multipliers = np.zeros((len(Z), len(Z)), self.dtype)
        self._margin = tol * mu / 4

    def step(self, W: Array, new: Array, penalty: float) -> tuple[Array, float]:
        """Descend on the augmented Lagrangian, and update the multipliers."""
        before = self.multipliers
        gram = GramPenalty(self.Z, self.mu - self._margin, before / penalty, penalty)
        W = minimise(gram, np.hstack([W, new]), 1.0, _STEPS_A_ROUND)
        self.multipliers = gram.gradient_weights()
        residual = np.abs(self.multipliers - before).max() / penalty / self._margin
        # The multipliers say by what share the trace rises for each unit by which mu falls.
        sensitivity = self._off_diagonal() / float(np.linalg.norm(W)) ** 2
        affordable = _MARGIN_COST * self.tol / max(sensitivity, _MARGIN_COST)
        self._margin = min(affordable, _WIDEST_MARGIN * self.mu)
        return W, float(residual)

    def _off_diagonal(self) -> float:
        """Return the sum of the moduli of the multipliers on the inner products."""
        moduli = np.abs(self.multipliers.astype(self.exact.dtype))
        return float(moduli.sum() - moduli.trace())

    def dual(self) -> Dual:
        """Return the multipliers, valued at the mu that was asked for."""
        L = -(self.multipliers + self.multipliers.conj().T) / 2
        return Dual(
            value=float(L.diagonal().real.sum(dtype=float)) - self.mu * self._off_diagonal(),
            times=lambda B: inner(self.Z, product(L, product(self.Z, B))),
            matrix=lambda: inner(self.exact, product(L.astype(self.exact.dtype), self.exact)),
        )

    def feasibility(self, W: Array, thorough: bool) -> tuple[float, float]:
        """Return the factor that brings the shortest projected atom to 1, and the excess left."""
        Y = product(self.exact, W.astype(self.exact.dtype))
        gram = np.abs(product(Y, Y.conj().T))
        lengths = gram.diagonal().copy()
        np.fill_diagonal(gram, 0)
        scale = 1 / max(lengths.min(), 1e-30)
        length_excess = scale * lengths.max() - 1 - self.tol / 4
        coherence_excess = scale * gram.max() - self.mu + 1e-9  # Rounding must not pass mu either.
        return scale, max(length_excess, coherence_excess)
