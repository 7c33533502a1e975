"""Loops over the edges of a graph, on real arrays."""

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array


@kernel
def pair_products(Y: Array, D: Array, pairs: Array, scale: Array, b: Array, c: Array) -> None:
    """Set b to the scaled inner products of differences in Y and D, and c to those of D and D."""
    for s in range(len(pairs)):
        i, j = pairs[s, 0], pairs[s, 1]
        mixed = square = Y.dtype.type(0)
        for k in range(Y.shape[1]):
            d = D[i, k] - D[j, k]
            mixed += (Y[i, k] - Y[j, k]) * d
            square += d * d
        b[s], c[s] = mixed * scale[s], square * scale[s]


@kernel
def laplacian(Y: Array, pairs: Array, scale: Array, weights: Array) -> Array:
    """Return ``L @ Y`` for the Laplacian L of the pairs, with edges ``weights * scale``."""
    out = np.zeros(Y.shape, Y.dtype)
    for s in range(len(pairs)):
        if weights[s] != 0:
            i, j, edge = pairs[s, 0], pairs[s, 1], Y.dtype.type(weights[s] * scale[s])
            for k in range(Y.shape[1]):
                out[i, k] += edge * (Y[i, k] - Y[j, k])
            for k in range(Y.shape[1]):
                out[j, k] -= edge * (Y[i, k] - Y[j, k])
    return out


@kernel
def gather(source: Array, rows: Array, out: Array) -> None:
    """Copy some rows of `source` to the top of `out`, converting to its precision."""
    for a in range(len(rows)):
        for k in range(source.shape[1]):
            out[a, k] = source[rows[a], k]


@kernel
def energies(Y: Array, pairs: Array, weights: Array) -> Array:
    """Return the weighted sum of the pairs' squared differences, for each column of Y."""
    out = np.zeros(Y.shape[1])
    for s in range(len(pairs)):
        i, j, weight = pairs[s, 0], pairs[s, 1], weights[s]
        for k in range(Y.shape[1]):
            out[k] += weight * (Y[i, k] - Y[j, k]) ** 2
    return out
