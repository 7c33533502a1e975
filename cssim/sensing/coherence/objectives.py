"""Smooth measures of the coherence of projected atoms, with their gradients."""

import math
from collections.abc import Sequence

import numpy as np

from cssim.core.linalg import as_real, inner, product
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array
from cssim.sensing.coherence import _kernels as kernels

#: A thread holds about this many entries of the Gram matrix at a time, in a strip of whole rows.
_STRIP_ENTRIES = 2**17
#: A strip has at least this many rows, as BLAS is slow on thinner ones.
_LEAST_STRIP_ROWS = 64
#: The weight of `MeanModulus`'s steep term: negligible below a coherence of 0.5, large above 0.7.
_BARRIER = 10.0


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

    noise_weight = 0.0

    def __init__(self, Q: Array, squarings: int, evenness: float) -> None:
        self.Q = Q
        self.squarings = squarings
        self.evenness = evenness
        self.p = 2 + 2 ** (squarings + 1)
        self._strips = blocks(len(Q), max(_LEAST_STRIP_ROWS, _STRIP_ENTRIES // len(Q)))

    def __call__(self, W: Array) -> tuple[float, Array]:
        """Return the value and the (r, M) gradient."""
        U = product(self.Q, W)
        lengths = np.empty(len(U), np.float32)
        kernels.normalise(as_real(U), lengths)
        adjoint = U.conj().T.copy()
        gradient = np.empty_like(U)

        def strip(rows: slice) -> tuple[float, float]:
            G = U[rows] @ adjoint
            peak = kernels.off_diagonal_peak(G, rows.start)
            total = self._weigh(G, peak)
            np.matmul(G, U, out=gradient[rows])
            return peak, total

        # Each strip is scaled by its own peak, so that high powers neither overflow nor vanish.
        # Afterwards the strips are brought to one scale.
        peaks, totals = zip(*thread_map(strip, self._strips), strict=True)
        self.mutual = max(peaks)
        value, factors = self._combine(peaks, totals)
        common = max(factors)
        for rows, factor in zip(self._strips, factors, strict=True):
            if factor != common:
                gradient[rows] *= factor / common
        value += kernels.gradient_before_normalising(
            as_real(gradient), common, as_real(U), lengths, self.evenness, self.noise_weight
        )
        return value, inner(self.Q, gradient)

    def preconditioner(self, M: int) -> Array:
        """Return for each row of an (r, M) factor the inverse of its relative curvature."""
        return np.ones(self.Q.shape[1])

    def _weigh(self, G: Array, peak: float) -> float:
        """Return a strip's sum, and turn its entries into the weights of the gradient."""
        return kernels.power_weights(G, peak, self.squarings)

    def _combine(
        self, peaks: Sequence[float], totals: Sequence[float]
    ) -> tuple[float, list[float]]:
        """Return the value, and the factor that turns each strip's product into its gradient."""
        scales = [(peak / self.mutual) ** (self.p - 2) for peak in peaks]
        strips = zip(totals, scales, peaks, strict=True)
        total = max(sum(part * scale * peak**2 for part, scale, peak in strips), self.mutual**2)
        value = math.log(self.mutual) + math.log(total / self.mutual**2) / self.p
        return value, [2 * scale / total for scale in scales]


class NormAndNoise(PowerNorm):
    """The logarithm of the 4-norm, plus `weight` times that of the noise gain.

    The gain is ``||Phi||_F^2 mean(1 / ||Phi d||^2)``. Under a power budget, it is the error that
    noise leaves in the coefficient of a known atom d.
    """

    def __init__(self, Q: Array, singular_values: Array, weight: float, evenness: float) -> None:
        super().__init__(Q, 0, evenness)
        self.noise_weight = weight
        # What a unit entry in each row of W adds to ||Phi||_F^2.
        self._costs = (singular_values**-2).astype(np.float32)

    def __call__(self, W: Array) -> tuple[float, Array]:
        """Return the value and the (r, M) gradient."""
        value, gradient = super().__call__(W)  # This includes the gain's second factor.
        weighted = self._costs[:, None] * W
        power = float(np.vdot(W, weighted).real)
        gradient += (2 * self.noise_weight / power) * weighted
        return value + self.noise_weight * math.log(power), gradient

    def preconditioner(self, M: int) -> Array:
        """Return for each row of an (r, M) factor the inverse of its relative curvature."""
        return 1 / (1 + self.noise_weight * self._costs / self._costs[:M].mean())


class MeanModulus(PowerNorm):
    """The logarithm of the smoothed mean modulus of the same inner products.

    The mean alone is least when atoms coincide, so a steep term holds them apart.
    """

    def __init__(self, Q: Array, smoothing: float, evenness: float) -> None:
        super().__init__(Q, 0, evenness)
        self.smoothing = smoothing

    def _weigh(self, G: Array, peak: float) -> float:
        return kernels.modulus_weights(G, self.smoothing, _BARRIER)

    def _combine(
        self, peaks: Sequence[float], totals: Sequence[float]
    ) -> tuple[float, list[float]]:
        total = sum(totals)
        return math.log(total), [2 / total] * len(totals)
