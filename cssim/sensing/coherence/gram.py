"""The convex programme on a dictionary: unit projected atoms, and bounded inner products."""

import numpy as np

from cssim.core.linalg import inner, product
from cssim.core.memory import require_memory
from cssim.core.validation import Array
from cssim.sensing.coherence import _gram_kernels
from cssim.sensing.optim.dual import Dual
from cssim.sensing.optim.lbfgs import minimise


class GramPenalty:
    """``weight / 2`` times the squared excess of ``Y Y^H + shift``; see `lbfgs.Penalty`."""

    def __init__(self, Z: Array, mu: float, shift: Array, weight: float) -> None:
        self.Z, self.mu, self.shift, self.weight = Z, mu, shift, weight

    def gradient_weights(self) -> Array:
        """Return the (K, K) weighted excess."""
        return self.weight * _gram_kernels.excess(self.gram, self.mu)

    def start(self, Y: Array) -> None:
        """Move to Y."""
        self.gram = product(Y, Y.conj().T) + self.shift

    def hessian_diagonal(self, Y: Array) -> tuple[Array, Array]:
        """Return (r,) and (M,) factors of an estimate of half the Hessian's diagonal."""
        share = max(int(np.count_nonzero(self.gradient_weights())), len(Y)) / self.gram.size
        return (np.abs(self.Z) ** 2).sum(0), self.weight * share * (np.abs(Y) ** 2).sum(0)

    def gradient(self, Y: Array) -> Array:
        """Return half the gradient with respect to W."""
        return inner(self.Z, product(self.gradient_weights(), Y))

    def set_direction(self, Y: Array, D: Array) -> None:
        """Take the line ``Y + t D``."""
        mixed = product(Y, D.conj().T)
        self.line = mixed + mixed.conj().T, product(D, D.conj().T)

    def derivatives(self, t: float) -> tuple[float, float]:
        """Return the first and second derivative along the line."""
        first, second = _gram_kernels.slope(self.gram, *self.line, self.mu, t)
        return self.weight * first, self.weight * second

    def advance(self, t: float) -> None:
        """Move along the line."""
        self.gram += t * (self.line[0] + t * self.line[1])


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
        self.exact, self.Z, self.mu, self.tol = Z, Z.astype(self.dtype), mu, tol
        self.typical_limit, self.half_width, self.max_trace = 1.0, min(mu, 0.05), 1e3 * Z.shape[1]
        self.multipliers = np.zeros((len(Z), len(Z)), self.dtype)
        self._margin = tol * mu / 4

    def step(self, W: Array, new: Array, penalty: float) -> tuple[Array, float]:
        """Descend on the augmented Lagrangian, and update the multipliers."""
        before = self.multipliers
        gram = GramPenalty(self.Z, self.mu - self._margin, before / penalty, penalty)
        W = minimise(gram, np.hstack([W, new]), 1.0, 30)
        self.multipliers = gram.gradient_weights()
        residual = np.abs(self.multipliers - before).max() / penalty / self._margin
        pressure = self._off_diagonal() / float(np.linalg.norm(W)) ** 2
        self._margin = min(0.3 * self.tol / max(pressure, 0.3), self.mu / 20)
        return W, float(residual)

    def _off_diagonal(self) -> float:
        sizes = np.abs(self.multipliers.astype(self.exact.dtype))
        return float(sizes.sum() - sizes.trace())

    def dual(self) -> Dual:
        """Return the multipliers, valued at the mu that was asked for."""
        L, Z, exact = -(self.multipliers + self.multipliers.conj().T) / 2, self.Z, self.exact
        return Dual(
            value=float(L.diagonal().real.sum(dtype=float)) - self.mu * self._off_diagonal(),
            times=lambda B: inner(Z, product(L, product(Z, B))),
            matrix=lambda: inner(exact, product(L.astype(exact.dtype), exact)),
        )

    def feasibility(self, W: Array, thorough: bool) -> tuple[float, float]:
        """Return the factor that brings the shortest projected atom to 1, and the excess left."""
        Y = product(self.exact, W.astype(self.exact.dtype))
        gram = np.abs(product(Y, Y.conj().T))
        lengths = gram.diagonal().copy()
        np.fill_diagonal(gram, 0)
        scale = 1 / max(lengths.min(), 1e-30)
        uneven = scale * lengths.max() - 1 - self.tol / 4
        return scale, max(uneven, scale * gram.max() - self.mu + 1e-9)
