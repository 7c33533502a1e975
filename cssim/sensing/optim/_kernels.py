"""The vector loops of L-BFGS and of the band penalty.

Along a line ``W + t D``, a ratio ``||v W||^2`` is the parabola ``ratio + 2 t cross + t^2 square``.
"""

import numpy as np

from cssim.core.jit import inlined, kernel
from cssim.core.validation import Array


@inlined
def _excess(value: float, low: float, high: float) -> float:
    return max(value - high, 0.0) + min(value - low, 0.0)


@kernel
def weighted_excess(ratios: Array, low: Array, high: Array, weights: Array) -> Array:
    """Return how far each ratio is above its band, or minus how far below, times its weight."""
    out = np.empty(len(ratios))
    for s in range(len(ratios)):
        out[s] = weights[s] * _excess(ratios[s], low[s], high[s])
    return out


@kernel
def band_derivatives(
    ratios: Array, cross: Array, square: Array, low: Array, high: Array, weights: Array, t: float
) -> tuple[float, float]:
    """Return the first and second derivative in t of ``sum(weights * excess^2) / 2``."""
    first = 0.0
    second = 0.0
    for s in range(len(ratios)):
        excess = _excess(ratios[s] + t * (2 * cross[s] + t * square[s]), low[s], high[s])
        rate = 2 * (cross[s] + t * square[s])
        first += weights[s] * excess * rate
        second += weights[s] * ((rate * rate if excess != 0 else 0.0) + 2 * excess * square[s])
    return first, second


@kernel
def advance(ratios: Array, cross: Array, square: Array, t: float) -> None:
    """Move the ratios along their parabolas to t."""
    for s in range(len(ratios)):
        ratios[s] += t * (2 * cross[s] + t * square[s])


@inlined
def dot(x: Array, y: Array) -> float:
    """Return the inner product of two real vectors, summed in their own precision."""
    total = x.dtype.type(0)
    for k in range(len(x)):
        total += x[k] * y[k]
    return total


@kernel
def add_scaled(x: Array, factor: float, y: Array) -> None:
    """Add ``factor * y`` to x."""
    scale = x.dtype.type(factor)
    for k in range(len(x)):
        x[k] += scale * y[k]


@kernel
def direction(
    gradient: Array, metric: Array, steps: Array, changes: Array, curvature: Array, count: int
) -> Array:
    """Return the L-BFGS direction after `count` steps, by the two-loop recursion.

    `steps`, `changes` and `curvature` are rings that hold the last few steps, the changes of the
    gradient over them, and the inner products of the two. The newest change comes in as the
    previous gradient, and is completed here. The first guess of the inverse Hessian is the diagonal
    `metric`, scaled to fit the newest step.
    """
    memory = len(steps)
    oldest = max(count - memory, 0)
    out = -gradient
    scale = 1.0
    if count:
        newest = (count - 1) % memory
        change = changes[newest]
        change_in_metric = gradient.dtype.type(0)
        for k in range(len(out)):
            change[k] = gradient[k] - change[k]
            change_in_metric += change[k] * change[k] * metric[k]
        curvature[newest] = dot(steps[newest], change)
        if curvature[newest] > 0 and change_in_metric > 0:
            scale = curvature[newest] / change_in_metric
    # A step without positive curvature is passed over, which keeps the Hessian positive definite.
    alpha = np.zeros(memory)
    for step in range(count - 1, oldest - 1, -1):
        slot = step % memory
        if curvature[slot] > 0:
            alpha[slot] = dot(steps[slot], out) / curvature[slot]
            add_scaled(out, -alpha[slot], changes[slot])
    factor = out.dtype.type(scale)
    for k in range(len(out)):
        out[k] *= factor * metric[k]
    for step in range(oldest, count):
        slot = step % memory
        if curvature[slot] > 0:
            beta = dot(changes[slot], out) / curvature[slot]
            add_scaled(out, alpha[slot] - beta, steps[slot])
    return out


@kernel
def take_step(
    w: Array, t: float, d: Array, gradient: Array, steps: Array, changes: Array, count: int
) -> None:
    """Add ``t d`` to w, and record the step and the gradient before it for `direction`."""
    slot = count % len(steps)
    length = w.dtype.type(t)
    for k in range(len(w)):
        steps[slot, k] = length * d[k]
        changes[slot, k] = gradient[k]
        w[k] += length * d[k]
