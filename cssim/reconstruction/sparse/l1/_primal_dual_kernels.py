"""The passes over all K coefficients that the primal-dual method makes, fused and in place."""

import math

from cssim.core.jit import kernel
from cssim.core.validation import Array


@kernel
def primal_step(
    x: Array, c: Array, weights: Array, step: float, new: Array, reflected: Array
) -> float:
    """Set ``new = shrink(x + step c, step w)`` and ``2 new - x``; return ``||new - x||``."""
    change = 0.0
    for k in range(len(x)):
        z, wall = x[k] + step * c[k], step * weights[k]
        if isinstance(z, complex):
            new[k] = z * (1 - wall / max(math.sqrt(z.real**2 + z.imag**2), wall))
        else:
            new[k] = z - max(-wall, min(z.real, wall))
        move = new[k] - x[k]
        reflected[k] = new[k] + move
        change += move.real**2 + move.imag**2
    return math.sqrt(change)


@kernel
def blend(out: Array, point: Array, anchor: Array, share: float) -> None:
    """Set `out` to `point`, moved a share of the way to `anchor`."""
    for k in range(len(out)):
        out[k] = point[k] + share * (anchor[k] - point[k])
