"""A semismooth Newton augmented Lagrangian method for one l1 problem with a dense matrix.

It serves complex data, for which no path is piecewise linear, and any real path that rounding
has spoiled. The method is that of Li, Sun and Toh (2018), with a proximal term on the dual too.
"""

from collections.abc import Callable

import numpy as np
from numpy.linalg import norm
from scipy.linalg.lapack import dposv

from cssim.core.validation import Array
from cssim.reconstruction.sparse.l1.problem import L1Problem

#: A longer proximal step gains more in a round, but makes its Newton systems harder. So the
#: threshold, which measures that step, grows by this factor only after an easy round.
_GROWTH = 3.0
_SMALLEST_THRESHOLD = 0.01
_LARGEST_THRESHOLD = 1e5
#: The most Newton steps in an easy round, and in any round.
_EASY_ROUND = 8
_LONGEST_ROUND = 30
#: The weight of the proximal term on the dual. Without it, basis pursuit's Hessian can be singular.
_DUAL_DAMPING = 1e-3
#: The most trial steps of a line search.
_TRIALS = 40


def newton(problem: L1Problem, x: Array, u: Array, max_iter: int) -> tuple[Array, Array, int]:
    """Improve the primal x, (K,), and dual u, (M,); return both and the Newton steps taken.

    Each round is a proximal step on x, taken through its dual: minimise over u the smooth function
    ``||shrink(x + t A^H u, t w)||^2 / 2t + penalty ||u||^2 / 2 + sigma ||u|| - <y, u>``. Each
    coefficient has its own step t, such that all have the same threshold ``t w``.
    """
    matrix = problem.matrix
    y = problem.Y[0]
    penalty = problem.penalties[0]
    sigma = problem.sigmas[0]
    u = u if u.any() else y
    correlations = matrix.correlate(u[None])[0]
    threshold = max(np.abs(x).max(), _SMALLEST_THRESHOLD)
    steps = 0
    while steps < max_iter and not problem.is_settled(x, u):
        t = threshold / problem.weights
        anchor = u
        damping = 0.0 if problem.is_lasso else _DUAL_DAMPING / threshold / max(1, norm(u) ** 2)
        unshrunk = x + t * correlations
        for taken in range(_LONGEST_ROUND + 1):
            new_x = _shrink(unshrunk, threshold)
            active = np.flatnonzero(new_x)
            atoms = matrix.atoms.rows[active]
            length = norm(u)
            gradient = new_x[active] @ atoms - y + (penalty + sigma / length) * u
            gradient += damping * (u - anchor)

            # A round need only be solved as precisely as it moves x and u.
            move = norm(new_x - x) / threshold / max(length, 1) + damping * norm(u - anchor)
            rounding = 1e-15 * max(threshold, 10)
            is_solved = taken > 0 and norm(gradient) <= max(move, rounding)
            if is_solved or steps == max_iter or taken == _LONGEST_ROUND:
                break

            # The Hessian of sigma ||u|| is (sigma / ||u||) times the projection across u.
            steps += 1
            rows = _hessian_rows(atoms, unshrunk[active], t[active], threshold)
            ridge = penalty + damping + sigma / length
            direction = _newton_direction(rows, ridge, np.sqrt(sigma / length**3) * u, gradient)
            change = matrix.correlate(direction[None])[0]
            slope = _slope_along(
                direction, u, gradient, unshrunk, change, t, threshold, penalty + damping, sigma
            )
            size = _line_search(slope, float(np.vdot(direction, gradient).real))
            u = u + size * direction
            correlations = correlations + size * change
            unshrunk = unshrunk + size * t * change
        x = new_x
        if taken <= _EASY_ROUND:
            threshold = min(threshold * _GROWTH, _LARGEST_THRESHOLD)
    return x, u, steps


def _shrink(values: Array, threshold: float) -> Array:
    """Return the values with each modulus lowered by `threshold`, and no further than zero."""
    if values.dtype.kind == "c":
        return values * (1 - threshold / np.maximum(np.abs(values), threshold))
    return values - np.clip(values, -threshold, threshold)


def _hessian_rows(atoms: Array, unshrunk: Array, t: Array, threshold: float) -> Array:
    """Return real rows B such that ``B' B`` is the Hessian of the shrinkage term."""
    if unshrunk.dtype.kind != "c":
        return np.sqrt(t)[:, None] * atoms
    # Shrinking passes a change of modulus on in full, and only part of a change of phase.
    modulus = np.abs(unshrunk)
    along = np.sqrt(t) * unshrunk / modulus
    across = 1j * np.sqrt(1 - threshold / modulus) * along
    return (np.stack([along, across])[..., None] * atoms).reshape(-1, atoms.shape[1]).view(float)


def _newton_direction(B: Array, ridge: float, v: Array, gradient: Array) -> Array:
    """Solve ``(B' B + ridge I - v v') d = -gradient``, in the smaller of B's dimensions."""
    right_sides = np.stack([-gradient, v]).view(float).T
    is_wide = len(B) < B.shape[1]
    gram = B @ B.T if is_wide else B.T @ B
    diagonal = gram.reshape(-1)[:: len(gram) + 1]
    ridge = max(ridge, 1e-14 * diagonal.max(initial=0))  # A smaller one is lost in rounding.
    diagonal += ridge
    if not len(B):
        solved = right_sides / ridge
    elif is_wide:  # This is Woodbury's identity.
        solved = (right_sides - B.T @ dposv(gram.T, B @ right_sides, overwrite_a=True)[1]) / ridge
    else:
        solved = dposv(gram.T, right_sides, overwrite_a=True)[1]
    # Sherman and Morrison's formula takes v v' away.
    with_gradient, with_v = right_sides[:, 1] @ solved
    direction = solved[:, 0] + solved[:, 1] * with_gradient / max(1 - with_v, 1e-12)
    return direction.view(gradient.dtype)


def _slope_along(
    direction: Array,
    u: Array,
    gradient: Array,
    unshrunk: Array,
    change: Array,
    t: Array,
    threshold: float,
    ridge: float,
    sigma: float,
) -> Callable[[float], float]:
    """Return the slope of a round's function at ``u + size * direction``, as a function of size.

    `change` is ``A^H direction``, and `ridge` is the weight of the terms in ``||u||^2 / 2``.
    """
    u_energy = np.vdot(u, u).real
    overlap = np.vdot(u, direction).real
    energy = np.vdot(direction, direction).real
    move = t * change

    def varying_part(size: float) -> float:
        length = np.sqrt(max(u_energy + 2 * size * overlap + size**2 * energy, 1e-300))
        of_shrinkage = np.vdot(change, _shrink(unshrunk + size * move, threshold)).real
        return of_shrinkage + ridge * size * energy + sigma * (overlap + size * energy) / length

    constant = np.vdot(direction, gradient).real - varying_part(0.0)
    return lambda size: constant + varying_part(size)


def _line_search(slope_at: Callable[[float], float], first_slope: float) -> float:
    """Return the full step if it still descends, and else one at which the slope is small.

    Slopes keep their precision near the minimum, where differences of values do not.
    """
    low, low_slope = 0.0, first_slope
    high, high_slope = 1.0, 0.0
    size = 1.0
    for _ in range(_TRIALS):
        slope = slope_at(size)
        is_small = 0.5 * first_slope <= slope <= -0.1 * first_slope
        if (slope <= 0 and size == 1) or is_small or first_slope >= 0:
            break
        if slope < 0:
            low, low_slope = size, slope
        else:
            high, high_slope = size, slope
        # The secant step is kept away from both ends, so that the bracket always shrinks.
        share = min(max(low_slope / (low_slope - high_slope), 0.25), 0.9)
        size = low + (high - low) * share
    return size
