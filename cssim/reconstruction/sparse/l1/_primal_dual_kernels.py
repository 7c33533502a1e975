"""The passes over all K coefficients that the primal-dual method makes, fused and in place."""

import math

from cssim.core.jit import kernel
from cssim.core.validation import Array
from cssim.reconstruction.sparse._vector_kernels import square


@kernel
def primal_step(
    x: Array, correlations: Array, weights: Array, step: float, new: Array, reflected: Array
) -> float:
    """Soft-threshold ``x + step * correlations`` at ``step * weights``, into `new`.

    `reflected` gets ``2 new - x``, and the result is ``||new - x||``.
    """
    squared_change = 0.0
    for k in range(len(x)):
        value = x[k] + step * correlations[k]
        threshold = step * weights[k]
        if isinstance(value, complex):
            new[k] = value * (1 - threshold / max(math.sqrt(square(value)), threshold))
        else:
            new[k] = value - max(-threshold, min(value.real, threshold))
        move = new[k] - x[k]
        reflected[k] = new[k] + move
        squared_change += square(move)
    return math.sqrt(squared_change)


@kernel
def blend(out: Array, point: Array, anchor: Array, share: float) -> None:
    """Set `out` to `point`, moved a share of the way to `anchor`."""
    for k in range(len(out)):
        out[k] = point[k] + share * (anchor[k] - point[k])
