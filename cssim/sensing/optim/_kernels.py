"""The vector loops of the factored solver."""

import numpy as np

from cssim.core.jit import inlined, kernel
from cssim.core.validation import Array


@kernel
def forces(q: Array, low: Array, high: Array, weights: Array) -> Array:
    """Return each value's weighted excess over its limits, negative below them."""
    out = np.empty(len(q))
    for s in range(len(q)):
        out[s] = weights[s] * (max(q[s] - high[s], 0.0) + min(q[s] - low[s], 0.0))
    return out


@kernel
def slope(
    q: Array, b: Array, c: Array, low: Array, high: Array, weights: Array, t: float
) -> tuple[float, float]:
    """Return two derivatives of ``sum(weights * excess(q + 2 t b + t^2 c)^2) / 2`` in t."""
    first = second = 0.0
    for s in range(len(q)):
        value = q[s] + t * (2 * b[s] + t * c[s])
        excess = max(value - high[s], 0.0) + min(value - low[s], 0.0)
        rate = 2 * (b[s] + t * c[s])
        first += weights[s] * excess * rate
        second += weights[s] * ((rate * rate if excess != 0 else 0.0) + 2 * excess * c[s])
    return first, second


@kernel
def advance(q: Array, b: Array, c: Array, t: float) -> None:
    """Add ``2 t b + t^2 c`` to q."""
    for s in range(len(q)):
        q[s] += t * (2 * b[s] + t * c[s])


@inlined
def _dot(x: Array, y: Array) -> float:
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
    """Return the L-BFGS direction, from a ring of `count` steps and their changes of gradient.

    The newest change comes in as the previous gradient, and is completed here. The first guess
    of the inverse Hessian is the diagonal `metric`, scaled to fit the newest step.
    """
    memory, out = len(steps), -gradient
    alpha, scale = np.zeros(memory), 1.0
    if count:
        last = (count - 1) % memory
        change, bend = changes[last], gradient.dtype.type(0)
        for k in range(len(out)):
            change[k] = gradient[k] - change[k]
            bend += change[k] * change[k] * metric[k]
        curvature[last] = _dot(steps[last], change)
        if curvature[last] > 0 and bend > 0:
            scale = curvature[last] / bend
    for age in range(count - 1, max(count - memory, 0) - 1, -1):
        m = age % memory
        if curvature[m] > 0:
            alpha[m] = _dot(steps[m], out) / curvature[m]
            add_scaled(out, -alpha[m], changes[m])
    factor = out.dtype.type(scale)
    for k in range(len(out)):
        out[k] *= factor * metric[k]
    for age in range(max(count - memory, 0), count):
        m = age % memory
        if curvature[m] > 0:
            add_scaled(out, alpha[m] - _dot(changes[m], out) / curvature[m], steps[m])
    return out


@kernel
def along(d: Array, gradient: Array, w: Array) -> tuple[float, float, float]:
    """Return the inner products of a direction with the gradient, the position and itself."""
    return _dot(d, gradient), _dot(d, w), _dot(d, d)


@kernel
def take_step(
    w: Array, t: float, d: Array, gradient: Array, steps: Array, changes: Array, count: int
) -> None:
    """Add ``t d`` to w, and record the step and the gradient before it for `direction`."""
    slot, length = count % len(steps), w.dtype.type(t)
    for k in range(len(w)):
        steps[slot, k], changes[slot, k] = length * d[k], gradient[k]
        w[k] += length * d[k]


@kernel
def vote(
    q: Array, b: Array, c: Array, t: float, starts: Array, right: Array, each: bool, out: Array
) -> tuple[float, float]:
    """Return two derivatives in t of `boosting.Vote`'s loss, and set `out` to its gradient.

    The squared distances are ``q + 2 t b + t^2 c``, and point i's begin at ``starts[i]``.
    """
    first = second = 0.0
    for i in range(len(starts) - 1):
        nearest, total, wanted = np.inf, 0.0, 0.0
        for s in range(starts[i], starts[i + 1]):
            out[s] = q[s] + t * (2 * b[s] + t * c[s])
            nearest = min(nearest, out[s])
        for s in range(starts[i], starts[i + 1]):
            out[s] = np.exp(nearest - out[s])
            total += out[s]
            wanted += right[s] * (1.0 if each else out[s])
        mean = square = mean_wanted = square_wanted = 0.0
        for s in range(starts[i], starts[i + 1]):
            share, target = out[s] / total, right[s] * (1.0 if each else out[s]) / wanted
            rate, out[s] = 2 * (b[s] + t * c[s]), target - share
            mean, square = mean + share * rate, square + share * rate**2
            mean_wanted, square_wanted = (
                mean_wanted + target * rate,
                square_wanted + target * rate**2,
            )
            second += 2 * c[s] * out[s]
        first += mean_wanted - mean
        second += square - mean**2 - (0.0 if each else square_wanted - mean_wanted**2)
    return first, second
