"""The inner loop of secant avoidance, for real or complex signals."""

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array


@kernel
def update_ratios(edges: Array, lengths: Array, before: Array, after: Array, ratios: Array) -> int:
    """Update each edge's ``||Phi v||^2`` after a shift, and return the edge with the least.

    A shift changes one coordinate of the measurements: `before` and `after` hold its value at each
    point. `lengths` are the edges' squared lengths before projection.
    """
    shortest = 0
    least = np.inf
    for edge in range(len(edges)):
        i = edges[edge, 0]
        j = edges[edge, 1]
        old = before[i] - before[j]
        new = after[i] - after[j]
        ratios[edge] += (new.real**2 + new.imag**2 - old.real**2 - old.imag**2) / lengths[edge]
        if ratios[edge] < least:
            shortest = edge
            least = ratios[edge]
    return shortest
