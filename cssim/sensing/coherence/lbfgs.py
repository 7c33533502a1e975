"""L-BFGS on a measure of coherence, in single precision.

SciPy's L-BFGS-B reaches the same coherence, but with it a design takes 1.5 to 2.4 times as long.
"""

from typing import NamedTuple

import numpy as np

from cssim.core.linalg import as_real
from cssim.core.validation import Array
from cssim.sensing.coherence.objectives import PowerNorm
from cssim.sensing.optim._kernels import direction

#: The number of past steps from which the curvature is estimated.
_MEMORY = 8
#: A step must gain this share of what its slope promises (Armijo's rule, with the usual constant).
_SUFFICIENT_DECREASE = 1e-4
#: Otherwise it is shortened by this factor, up to this many times, which is to rounding level.
_BACKTRACK = 0.3
_MOST_BACKTRACKS = 12
#: The descent ends once this many steps have together gained less than this. The objectives are
#: logarithms, so the gain is a relative one.
_PATIENCE = 10
_LEAST_GAIN = 1e-5


class Minimum(NamedTuple):
    """Where a descent ended, and whether that was because the mutual coherence met its target."""

    W: Array
    value: float
    on_target: bool


def minimise(objective: PowerNorm, W: Array, steps: int, target: float) -> Minimum:
    """Descend from an (r, M) factor for some steps, or until the mutual coherence is on target."""

    def as_factor(w: Array) -> Array:
        return w.view(W.dtype).reshape(W.shape)

    def evaluate(w: Array) -> tuple[float, Array]:
        value, gradient = objective(as_factor(w))
        return value, as_real(gradient).reshape(-1)

    w = as_real(W).reshape(-1)
    value, gradient = evaluate(w)
    if objective.mutual <= target:
        return Minimum(W, value, on_target=True)

    # A higher norm bends more sharply, so the first step changes W by a share of 1 / (4 p).
    first_step = np.linalg.norm(w) / (4 * objective.p * np.linalg.norm(gradient) + 1e-9)
    row_steps = first_step * objective.preconditioner(W.shape[1])
    metric = np.repeat(row_steps, len(w) // len(W)).astype(w.dtype)
    moves = np.empty((_MEMORY, len(w)), w.dtype)
    changes = np.empty_like(moves)
    curvatures = np.zeros(_MEMORY)
    history = [value]
    for count in range(steps):
        move = direction(gradient, metric, moves, changes, curvatures, count)
        slope = float(gradient @ move)
        for _ in range(_MOST_BACKTRACKS):
            trial = w + move
            value, new_gradient = evaluate(trial)
            if objective.mutual <= target:
                return Minimum(as_factor(trial), value, on_target=True)
            if value <= history[-1] + _SUFFICIENT_DECREASE * slope:
                break
            move *= _BACKTRACK
            slope *= _BACKTRACK
        else:
            break
        moves[count % _MEMORY] = move
        changes[count % _MEMORY] = gradient  # `direction` subtracts this from the next gradient.
        w = trial
        gradient = new_gradient
        history.append(value)
        if count >= _PATIENCE and history[-1 - _PATIENCE] - value < _LEAST_GAIN:
            break
    return Minimum(as_factor(w), history[-1], on_target=False)
