"""The Levenberg-Marquardt method, on many small least-squares problems at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cssim.core.linalg import squared_norms
from cssim.core.validation import Array

#: Maps (k, d) parameters to real (k, M) rows.
Model = Callable[[Array], Array]

#: The step of the finite differences, as a share of a parameter's range. It is near the root of
#: float64's precision, where the errors of rounding and of curvature balance.
_DIFFERENCE_STEP = 1e-7
#: A fit has converged when its next step is below this share of every parameter's range...
_LEAST_STEP = 1e-9
#: ...or when that step promises to remove less than this share of the squared residual.
LEAST_GAIN = 1e-6
#: The first damping is slight, because a start from a fine grid is close to its minimum.
_FIRST_DAMPING = 1e-6


class Refined(NamedTuple):
    """The outcome of n fits.

    Attributes
    ----------
    parameters : ndarray of shape (n, d)
    residual : ndarray of shape (n,)
        The squared residual at those parameters.
    n_iter, converged : ndarray of shape (n,)
        The number of steps, and whether they reached a local minimum.
    """

    parameters: Array
    residual: Array
    n_iter: Array
    converged: Array

    def select(self, rows: Array) -> "Refined":
        """Return some of the fits."""
        return Refined(*(field[rows] for field in self))

    def improve(self, rows: Array, rivals: "Refined") -> None:
        """Replace the fits in `rows` by their `rivals`, where those have the lower residual."""
        wins = rivals.residual < self.residual[rows]
        for field, rival in zip(self, rivals, strict=True):
            field[rows[wins]] = rival[wins]


def refine(
    model: Model,
    targets: Array,
    start: Array,
    bounds: Array,
    periodic: Array,
    max_iter: int,
    check_last: bool = True,
) -> Refined:
    """Minimise ``||model(theta) - target||^2`` within a box, for every target.

    Derivatives come from forward differences. All unfinished fits step together, so that `model`
    is called on batches. No step raises a residual, and `model` is never called outside the box.

    Parameters
    ----------
    model : callable
        Maps (k, d) parameters to real (k, M) rows.
    targets : ndarray of shape (n, M)
    start : ndarray of shape (n, d)
    bounds : ndarray of shape (d, 2)
    periodic : ndarray of shape (d,)
        Whether a parameter wraps around instead of stopping at its bounds.
    max_iter : int
    check_last : bool
        Whether to take derivatives after the last allowed step, to learn if it has converged.
    """
    low, high = bounds.T
    n, d = start.shape

    # The descent works on places in the unit cube, so that all parameters have the same range.
    def parameters_at(places: Array) -> Array:
        return (low + (high - low) * places).clip(low, high)

    def values_at(places: Array) -> Array:
        return model(parameters_at(places))

    places = (start - low) / (high - low)
    values = values_at(places)
    cost = squared_norms(values - targets)
    curvature = np.empty((n, d, d))
    downhill = np.empty((n, d))
    damping = np.full(n, _FIRST_DAMPING)
    n_iter = np.zeros(n, int)
    active = np.arange(n)  # The fits that have not converged.
    moved = active  # The fits whose derivatives are out of date.
    for iteration in range(max_iter + 1 if check_last else max_iter):
        if moved.size:
            curvature[moved], downhill[moved] = _normal_equations(
                values_at, places[moved], values[moved], targets[moved], periodic
            )
        step = _damped_step(curvature[active], downhill[active], damping[active])
        promised = np.einsum("nd,nd->n", step, downhill[active])
        going = (np.abs(step).max(axis=1) > _LEAST_STEP) & (promised > LEAST_GAIN * cost[active])
        active = active[going]
        if not active.size or iteration == max_iter:
            break
        trial = places[active] + step[going]
        trial = np.where(periodic, trial % 1, trial.clip(0, 1))
        trial_values = values_at(trial)
        trial_cost = squared_norms(trial_values - targets[active])
        gain_ratio = (cost[active] - trial_cost) / promised[going]
        better = gain_ratio > 0
        moved = active[better]
        places[moved] = trial[better]
        values[moved] = trial_values[better]
        cost[moved] = trial_cost[better]
        damping[active] = _next_damping(damping[active], gain_ratio)
        n_iter[active] += 1
    converged = np.ones(n, bool)
    converged[active] = False
    return Refined(parameters_at(places), cost, n_iter, converged)


def _normal_equations(
    model: Model, places: Array, values: Array, targets: Array, periodic: Array
) -> tuple[Array, Array]:
    """Return ``J J^T`` and ``J (target - value)``, where the rows of J are the derivatives.

    A parameter that sits on a bound, and would gain by crossing it, is held there.
    """
    n, d = places.shape
    near_top = places + _DIFFERENCE_STEP > 1
    steps = np.where(near_top, -_DIFFERENCE_STEP, _DIFFERENCE_STEP)[:, :, None]
    neighbours = places[:, None] + steps * np.eye(d)
    J = (model(neighbours.reshape(-1, d)).reshape(n, d, -1) - values[:, None]) / steps
    downhill = np.einsum("ndm,nm->nd", J, targets - values)
    free = periodic | np.where(downhill > 0, places < 1, places > 0)
    curvature = np.einsum("ndm,nem->nde", J, J) * (free[:, None] & free[:, :, None])
    return curvature, downhill * free


def _damped_step(curvature: Array, downhill: Array, damping: Array) -> Array:
    """Solve the normal equations with their diagonal raised by the factor ``1 + damping``."""
    diagonal = np.einsum("ndd->nd", curvature)
    ridge = np.where(diagonal > 0, damping[:, None] * diagonal, 1)  # A held parameter has none.
    damped = curvature + ridge[:, None] * np.eye(downhill.shape[1])
    return np.linalg.solve(damped, downhill[:, :, None])[:, :, 0]


def _next_damping(damping: Array, gain_ratio: Array) -> Array:
    """Damp less where a step won most of its promised gain, and more where it won little.

    After a poor step the damping jumps to at least 0.5, as less would hardly shorten the next.
    """
    lowered = np.maximum(damping / 5, 1e-12)
    raised = np.maximum(damping * 5, 0.5)
    return np.select([gain_ratio > 0.75, gain_ratio < 0.25], [lowered, raised], damping)
