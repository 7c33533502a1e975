"""Loops over the Gram matrix of projected atoms, real or complex, for the convex programme.

The excess of an entry is how far it lies outside what is allowed: away from 1 on the diagonal,
and outside the disc of radius mu elsewhere.
"""

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array


@kernel
def excess(G: Array, mu: float) -> Array:
    """Return the excess of each entry of G."""
    out = np.empty_like(G)
    for i in range(len(G)):
        for j in range(len(G)):
            modulus = np.sqrt(G[i, j].real ** 2 + G[i, j].imag ** 2)
            out[i, j] = G[i, j] * (1 - mu / max(modulus, mu))
        out[i, i] = G[i, i].real - 1
    return out


@kernel
def line_derivatives(G: Array, B: Array, C: Array, mu: float, t: float) -> tuple[float, float]:
    """Return the first two derivatives in t of half the squared excess of ``G + t B + t^2 C``."""
    first = 0.0
    second = 0.0
    for i in range(len(G)):
        for j in range(i):  # The matrices are Hermitian, so each of these entries counts twice.
            value = G[i, j] + t * (B[i, j] + t * C[i, j])
            rate = B[i, j] + 2 * t * C[i, j]
            modulus = max(np.sqrt(value.real**2 + value.imag**2), mu)
            excess_share = 1 - mu / modulus
            # These are the first and second derivatives of half the squared modulus.
            slope = (np.conj(value) * rate).real
            curvature = rate.real**2 + rate.imag**2 + 2 * (np.conj(value) * C[i, j]).real
            first += 2 * excess_share * slope
            second += 2 * excess_share * curvature
            second += 2 * mu * slope**2 / modulus**3 if modulus > mu else 0.0
        error = (G[i, i] + t * (B[i, i] + t * C[i, i])).real - 1
        error_rate = (B[i, i] + 2 * t * C[i, i]).real
        first += error * error_rate
        second += error_rate**2 + 2 * error * C[i, i].real
    return first, second
