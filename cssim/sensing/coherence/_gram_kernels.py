"""Loops over the Gram matrix of projected atoms. One body serves real and complex ones."""

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array


@kernel
def excess(G: Array, mu: float) -> Array:
    """Return each entry's excess: over 1 on the diagonal, and over the disc of radius mu off it."""
    out = np.empty_like(G)
    for i in range(len(G)):
        for j in range(len(G)):
            size = np.sqrt(G[i, j].real ** 2 + G[i, j].imag ** 2)
            out[i, j] = G[i, j] * (1 - mu / max(size, mu))
        out[i, i] = G[i, i].real - 1
    return out


@kernel
def slope(G: Array, B: Array, C: Array, mu: float, t: float) -> tuple[float, float]:
    """Return two derivatives in t of half the squared excess of ``G + t B + t^2 C``."""
    first = second = 0.0
    for i in range(len(G)):
        for j in range(i):
            value, rate = G[i, j] + t * (B[i, j] + t * C[i, j]), B[i, j] + 2 * t * C[i, j]
            size = max(np.sqrt(value.real**2 + value.imag**2), mu)
            share, along = 1 - mu / size, (np.conj(value) * rate).real
            bend = rate.real**2 + rate.imag**2 + 2 * (np.conj(value) * C[i, j]).real
            first += 2 * share * along
            second += 2 * (share * bend + (mu * along**2 / size**3 if size > mu else 0.0))
        error = (G[i, i] + t * (B[i, i] + t * C[i, i])).real - 1
        speed = (B[i, i] + 2 * t * C[i, i]).real
        first += error * speed
        second += speed**2 + 2 * error * C[i, i].real
    return first, second
