"""Loops over the edges of a `Graph`, on real arrays."""

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array


@kernel
def edge_products(
    Y: Array, D: Array, edges: Array, scale: Array, cross: Array, square: Array
) -> None:
    """Fill `cross` with ``<dY, dD>`` and `square` with ``<dD, dD>``, each times the edge's scale.

    Here dY and dD are the differences between the two rows of Y, and of D, that an edge joins.
    """
    for s in range(len(edges)):
        i, j = edges[s, 0], edges[s, 1]
        cross_sum = Y.dtype.type(0)
        square_sum = Y.dtype.type(0)
        for k in range(Y.shape[1]):
            difference = D[i, k] - D[j, k]
            cross_sum += (Y[i, k] - Y[j, k]) * difference
            square_sum += difference * difference
        cross[s] = cross_sum * scale[s]
        square[s] = square_sum * scale[s]


@kernel
def laplacian(Y: Array, edges: Array, scale: Array, weights: Array) -> Array:
    """Return ``L @ Y``, for the Laplacian L of the graph with edge weights ``weights * scale``."""
    out = np.zeros(Y.shape, Y.dtype)
    for s in range(len(edges)):
        if weights[s] != 0:
            i, j = edges[s, 0], edges[s, 1]
            weight = Y.dtype.type(weights[s] * scale[s])
            # Each loop writes to one row only, which lets the compiler vectorise it.
            for k in range(Y.shape[1]):
                out[i, k] += weight * (Y[i, k] - Y[j, k])
            for k in range(Y.shape[1]):
                out[j, k] -= weight * (Y[i, k] - Y[j, k])
    return out


@kernel
def copy_rows(source: Array, rows: Array, out: Array) -> None:
    """Copy some rows of `source` to the top of `out`, converting them to its precision."""
    for place in range(len(rows)):
        for k in range(source.shape[1]):
            out[place, k] = source[rows[place], k]


@kernel
def column_energies(Y: Array, edges: Array, weights: Array) -> Array:
    """Return, for each column of Y, the weighted sum of the edges' squared differences."""
    out = np.zeros(Y.shape[1])
    for s in range(len(edges)):
        i, j = edges[s, 0], edges[s, 1]
        weight = weights[s]
        for k in range(Y.shape[1]):
            out[k] += weight * (Y[i, k] - Y[j, k]) ** 2
    return out
