"""Entry-wise work on Gram matrices of unit atoms, real or complex."""

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array


@kernel
def off_diagonal_peak(G: Array, first: int) -> float:
    """Clear the diagonal of a strip that starts at row `first`, and return its largest modulus."""
    squares = np.empty(G.shape[1], np.float32)
    bits, peak = squares.view(np.int32), np.int32(0)  # as integers they sort alike, and vectorise
    for i in range(len(G)):
        G[i, first + i] = 0
        for j in range(len(squares)):
            squares[j] = G[i, j].real * G[i, j].real + G[i, j].imag * G[i, j].imag
        for j in range(len(squares)):
            peak = max(peak, bits[j])
    bits[0] = peak
    return max(np.sqrt(np.float64(squares[0])), 1e-6)


@kernel
def power_weights(G: Array, peak: float, squarings: int) -> float:
    """Return the sum of ``t^(q + 1)`` for ``t = |G / peak|^2`` and ``q = 2^squarings``.

    Each entry of G is multiplied by its ``t^q``. What would be below 1e-12 becomes zero, as
    denormal numbers are slow.
    """
    scale, floor = np.float32(peak**-2), np.float32(1e-12 ** (0.5**squarings))
    width = G.shape[1]
    weights, total = np.empty(width, np.float32), 0.0
    for i in range(len(G)):
        for j in range(width):
            t = (G[i, j].real * G[i, j].real + G[i, j].imag * G[i, j].imag) * scale
            weights[j] = t if t > floor else np.float32(0)
        for _ in range(squarings):
            for j in range(width):
                weights[j] *= weights[j]
        row = np.float32(0)
        for j in range(width):
            g = G[i, j]
            row += weights[j] * (g.real * g.real + g.imag * g.imag)
            G[i, j] = g * weights[j]
        total += np.float64(row)
    return total / peak**2


@kernel
def modulus_weights(G: Array, smoothing: float, barrier: float) -> float:
    """Return the sum of ``sqrt(|G|^2 + smoothing^2) + barrier |G|^8``; G becomes its gradient."""
    offset, wall, total = np.float32(smoothing**2), np.float32(barrier), 0.0
    for i in range(len(G)):
        row = np.float32(0)
        for j in range(G.shape[1]):
            g = G[i, j]
            t = g.real * g.real + g.imag * g.imag
            root, steep = np.sqrt(t + offset), wall * t * t * t
            row += root + steep * t
            G[i, j] = g * (np.float32(1) / root + np.float32(8) * steep)
        total += np.float64(row)
    return total


@kernel
def normalise(E: Array, lengths: Array) -> None:
    """Scale real rows to unit length in place, and record their lengths."""
    for i in range(len(E)):
        square = np.float32(1e-24)
        for j in range(E.shape[1]):
            square += E[i, j] * E[i, j]
        lengths[i] = np.sqrt(square)
        factor = np.float32(1) / lengths[i]
        for j in range(E.shape[1]):
            E[i, j] *= factor


@kernel
def before_normalising(
    pull: Array, factor: float, U: Array, lengths: Array, evenness: float, noise: float
) -> float:
    """Turn the gradient ``factor * pull`` at unit rows U into the one at rows of these lengths.

    Two penalties on the squared lengths s join it, and are returned: ``evenness * mean(s + 1 /
    (3 s^3))`` and ``noise * log(sum(1 / s))``. They keep atoms from fading away into noise.
    """
    penalty, faintness, weight, scale = 0.0, 0.0, evenness / len(U), np.float32(factor)
    for i in range(len(U)):
        faintness += 1 / (np.float64(lengths[i]) ** 2 + 1e-6)
    for i in range(len(U)):
        square = np.float64(lengths[i]) ** 2 + 1e-6
        steep = 1 / (square * square * square)
        penalty += square + steep / 3
        along = np.float32(2 * weight * (steep - square) + 2 * noise / (faintness * square))
        for j in range(U.shape[1]):
            along += scale * pull[i, j] * U[i, j]
        inverse = np.float32(1) / lengths[i]
        for j in range(U.shape[1]):
            pull[i, j] = (scale * pull[i, j] - along * U[i, j]) * inverse
    return weight * penalty + noise * np.log(faintness)


@kernel
def add_log_power(gradient: Array, W: Array, costs: Array, weight: float) -> float:
    """Return ``weight * log(sum(costs * W^2))``, with one cost a row, and add its gradient."""
    power = 0.0
    for i in range(len(W)):
        for j in range(W.shape[1]):
            power += costs[i] * W[i, j] * W[i, j]
    for i in range(len(W)):
        factor = np.float32(2 * weight * costs[i] / power)
        for j in range(W.shape[1]):
            gradient[i, j] += factor * W[i, j]
    return weight * np.log(power)


@kernel
def shrink(G: Array, threshold: float, factor: float) -> None:
    """Apply Elad's shrinkage in place, and restore the unit diagonal."""
    gamma, level = np.float32(factor), np.float32(factor * threshold)
    for i in range(len(G)):
        for j in range(len(G)):
            g = G[i, j]
            size = np.sqrt(g.real * g.real + g.imag * g.imag) + np.float32(1e-30)
            G[i, j] = g * min(np.float32(1), max(gamma, level / size))
        G[i, i] = 1


@kernel
def tally(G: Array, upper_only: bool, counts: Array) -> tuple[float, float]:
    """Count a tile's moduli into equal bins, the last for 1; return the largest and the sum."""
    peak, total, bins = 0.0, 0.0, len(counts) - 1
    for i in range(len(G)):
        for g in G[i, i + 1 if upper_only else 0 :]:
            size = abs(g.real) if g.imag == 0 else np.sqrt(g.real * g.real + g.imag * g.imag)
            peak, total = max(peak, size), total + size
            counts[np.uint64(int(size * bins))] += 1
    return peak, total
