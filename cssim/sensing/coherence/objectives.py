"""Smooth measures of the coherence of projected atoms, with their gradients."""

import math

import numpy as np

from cssim.core.linalg import as_real, inner, product
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array
from cssim.sensing.coherence import _kernels as kernels

_TILE = 2**17  # Gram entries held at once by a thread
_BARRIER = 10.0  # negligible below a coherence of 0.5, and dominant above 0.7


class PowerNorm:
    """The logarithm of the p-norm of the inner products between unit projected atoms.

    Parameters
    ----------
    Q : ndarray of shape (K, r)
        Single-precision atoms; a factor W of shape (r, M) projects them to ``Q @ W``.
    squarings : int
        Sets ``p = 2 + 2^(squarings + 1)``: 4, 6, 10, 18, ..., which need only multiplications.
    evenness : float
        The weight of a penalty on projected lengths other than 1.

    Attributes
    ----------
    mutual : float
        The mutual coherence at the latest W.
    """

    noise = 0.0

    def __init__(self, Q: Array, squarings: int, evenness: float) -> None:
        self.Q, self.squarings, self.evenness = Q, squarings, evenness
        self.p = 2 + 2 ** (squarings + 1)
        self._parts = blocks(len(Q), max(64, _TILE // len(Q)))
        self._lengths = np.empty(len(Q), np.float32)

    def __call__(self, W: Array) -> tuple[float, Array]:
        """Return the value and the (r, M) gradient."""
        U = product(self.Q, W)
        kernels.normalise(as_real(U), self._lengths)
        adjoint, pull = U.conj().T.copy(), np.empty_like(U)

        def strip(rows: slice) -> tuple[float, float]:
            G = U[rows] @ adjoint
            peak = kernels.off_diagonal_peak(G, rows.start)
            total = self._weigh(G, peak)
            np.matmul(G, U, out=pull[rows])
            return peak, total

        peaks, totals = zip(*thread_map(strip, self._parts), strict=True)
        self.mutual = max(peaks)
        value, factors = self._combine(peaks, totals)
        common = max(factors)
        for rows, factor in zip(self._parts, factors, strict=True):
            if factor != common:
                pull[rows] *= factor / common
        penalties = self._lengths, self.evenness, self.noise
        value += kernels.before_normalising(as_real(pull), common, as_real(U), *penalties)
        return value, inner(self.Q, pull)

    def ease(self, M: int) -> Array:
        """Return for each row of an (r, M) factor the inverse of its relative curvature."""
        return np.ones(self.Q.shape[1])

    def _weigh(self, G: Array, peak: float) -> float:
        return kernels.power_weights(G, peak, self.squarings)

    def _combine(self, peaks: tuple, totals: tuple) -> tuple[float, list[float]]:
        """Return the value, and what turns each strip's product into its gradient."""
        shares = [(peak / self.mutual) ** (self.p - 2) for peak in peaks]
        total = sum(t * s * k**2 for t, s, k in zip(totals, shares, peaks, strict=True))
        total = max(total, self.mutual**2)
        value = math.log(self.mutual) + math.log(total / self.mutual**2) / self.p
        return value, [2 * share / total for share in shares]


class NormAndNoise(PowerNorm):
    """The logarithm of the 4-norm, plus `weight` times that of the noise gain.

    The gain is ``||Phi||_F^2 mean(1 / ||Phi d||^2)``: under a power budget, the error that noise
    leaves in the coefficient of a known atom d. `strengths` are the atoms' singular values.
    """

    def __init__(self, Q: Array, strengths: Array, weight: float, evenness: float) -> None:
        super().__init__(Q, 0, evenness)
        self.noise, self._costs = weight, (strengths**-2).astype(np.float32)

    def __call__(self, W: Array) -> tuple[float, Array]:
        """Return the value and the (r, M) gradient."""
        value, gradient = super().__call__(W)
        value += kernels.add_log_power(as_real(gradient), as_real(W), self._costs, self.noise)
        return value, gradient

    def ease(self, M: int) -> Array:
        """Return for each row of an (r, M) factor the inverse of its relative curvature."""
        return 1 / (1 + self.noise * self._costs / self._costs[:M].mean())


class MeanModulus(PowerNorm):
    """The logarithm of the smoothed mean modulus of the same inner products.

    The mean alone is least when atoms coincide, so a steep term holds them apart.
    """

    def __init__(self, Q: Array, smoothing: float, evenness: float) -> None:
        super().__init__(Q, 0, evenness)
        self.smoothing = smoothing

    def _weigh(self, G: Array, peak: float) -> float:
        return kernels.modulus_weights(G, self.smoothing, _BARRIER)

    def _combine(self, peaks: tuple, totals: tuple) -> tuple[float, list[float]]:
        total = sum(totals)
        return math.log(total), [2 / total] * len(totals)
