"""Entry-wise work on Gram matrices of unit atoms, real or complex.

A strip is some consecutive rows of a Gram matrix. Constants are given as ``np.float32`` to keep
the loops in single precision.
"""

import numpy as np

from cssim.core.jit import inlined, kernel
from cssim.core.validation import Array

#: The largest modulus is taken to be at least this, so that one may divide by it.
_LEAST_PEAK = 1e-6
#: Weights below this become zero, as arithmetic on subnormal numbers is slow.
_LEAST_WEIGHT = 1e-12
#: This is added to squared lengths, to keep the penalties on an unseen atom finite.
_LEAST_SQUARE = 1e-6


@inlined
def _squared_modulus(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag


@kernel
def off_diagonal_peak(G: Array, first: int) -> float:
    """Clear the diagonal of a strip that starts at row `first`, and return its largest modulus."""
    squares = np.empty(G.shape[1], np.float32)
    # Non-negative floats sort as their bits do, and only a maximum of integers is vectorised.
    bits = squares.view(np.int32)
    peak = np.int32(0)
    for i in range(len(G)):
        G[i, first + i] = 0
        for j in range(len(squares)):
            squares[j] = _squared_modulus(G[i, j])
        for j in range(len(squares)):
            peak = max(peak, bits[j])
    bits[0] = peak
    return max(np.sqrt(np.float64(squares[0])), _LEAST_PEAK)


@kernel
def power_weights(G: Array, peak: float, squarings: int) -> float:
    """Return the sum of ``t^(q + 1)`` for ``t = |G / peak|^2`` and ``q = 2^squarings``.

    Each entry of G is multiplied by its ``t^q``, which makes G proportional to the gradient.
    """
    scale = np.float32(peak**-2)
    least_t = np.float32(_LEAST_WEIGHT ** (0.5**squarings))
    width = G.shape[1]
    weights = np.empty(width, np.float32)
    total = 0.0
    for i in range(len(G)):
        for j in range(width):
            t = _squared_modulus(G[i, j]) * scale
            weights[j] = t if t > least_t else np.float32(0)
        for _ in range(squarings):
            for j in range(width):
                weights[j] *= weights[j]
        row_total = np.float32(0)
        for j in range(width):
            row_total += weights[j] * _squared_modulus(G[i, j])
            G[i, j] *= weights[j]
        total += np.float64(row_total)
    return total / peak**2


@kernel
def modulus_weights(G: Array, smoothing: float, barrier: float) -> float:
    """Return the sum of ``sqrt(|G|^2 + smoothing^2) + barrier |G|^8``; G becomes its gradient."""
    offset = np.float32(smoothing**2)
    barrier_weight = np.float32(barrier)
    total = 0.0
    for i in range(len(G)):
        row_total = np.float32(0)
        for j in range(G.shape[1]):
            square = _squared_modulus(G[i, j])
            modulus = np.sqrt(square + offset)
            sixth_power = barrier_weight * square * square * square
            row_total += modulus + sixth_power * square
            G[i, j] *= np.float32(1) / modulus + np.float32(8) * sixth_power
        total += np.float64(row_total)
    return total


@kernel
def normalise(E: Array, lengths: Array) -> None:
    """Scale real rows to unit length in place, and record their lengths. Zero rows stay zero."""
    for i in range(len(E)):
        square = np.float32(1e-24)
        for j in range(E.shape[1]):
            square += E[i, j] * E[i, j]
        lengths[i] = np.sqrt(square)
        factor = np.float32(1) / lengths[i]
        for j in range(E.shape[1]):
            E[i, j] *= factor


@kernel
def gradient_before_normalising(
    gradient: Array, factor: float, U: Array, lengths: Array, evenness: float, noise: float
) -> float:
    """Apply the chain rule through `normalise`, and add the penalties on the lengths.

    On entry ``factor * gradient`` is the gradient with respect to the unit rows U. On exit
    `gradient` is that with respect to the rows before they were normalised.

    With s for the squared `lengths`, the penalties are ``evenness * mean(s + 1 / (3 s^3))``, which
    is least at s = 1, and ``noise * log(sum(1 / s))``. Their sum is returned. They keep the
    descent from making some atoms so short that noise would hide them.
    """
    weight = evenness / len(U)
    scale = np.float32(factor)
    sum_of_inverses = 0.0
    for i in range(len(U)):
        sum_of_inverses += 1 / (np.float64(lengths[i]) ** 2 + _LEAST_SQUARE)
    unevenness = 0.0
    for i in range(len(U)):
        square = np.float64(lengths[i]) ** 2 + _LEAST_SQUARE
        inverse_cube = 1 / (square * square * square)
        unevenness += square + inverse_cube / 3
        # Along the row itself only the penalties act, so the rest is projected out.
        radial = np.float32(
            2 * weight * (inverse_cube - square) + 2 * noise / (sum_of_inverses * square)
        )
        for j in range(U.shape[1]):
            radial += scale * gradient[i, j] * U[i, j]
        inverse_length = np.float32(1) / lengths[i]
        for j in range(U.shape[1]):
            gradient[i, j] = (scale * gradient[i, j] - radial * U[i, j]) * inverse_length
    return weight * unevenness + noise * np.log(sum_of_inverses)


@kernel
def shrink(G: Array, threshold: float, factor: float) -> None:
    """Apply Elad's shrinkage in place, and restore the unit diagonal.

    A modulus above `threshold` is multiplied by `factor`, one below ``factor * threshold`` stays,
    and one in between becomes ``factor * threshold``.
    """
    least_factor = np.float32(factor)
    plateau = np.float32(factor * threshold)
    for i in range(len(G)):
        for j in range(len(G)):
            modulus = np.sqrt(_squared_modulus(G[i, j])) + np.float32(1e-30)
            G[i, j] *= min(np.float32(1), max(least_factor, plateau / modulus))
        G[i, i] = 1


@kernel
def count_moduli(G: Array, upper_only: bool, counts: Array) -> tuple[float, float]:
    """Add a tile's moduli to a histogram over [0, 1], and return their maximum and their sum.

    The last of the `counts` is an extra bin, for moduli that round to 1 or just above.
    """
    n_bins = len(counts) - 1
    peak = 0.0
    total = 0.0
    for i in range(len(G)):
        first = i + 1 if upper_only else 0
        for value in G[i, first:]:
            modulus = abs(value.real) if value.imag == 0 else np.sqrt(_squared_modulus(value))
            peak = max(peak, modulus)
            total += modulus
            counts[np.uint64(int(modulus * n_bins))] += 1
    return peak, total
