"""A semismooth Newton augmented Lagrangian method for one l1 problem with a dense matrix.

It serves complex data, for which no path is piecewise linear, and any real path that rounding
has spoiled. The method is that of Li, Sun and Toh (2018), with a proximal term on the dual too.
"""

import numpy as np
from numpy.linalg import norm
from scipy.linalg.lapack import dposv

from cssim.core.validation import Array
from cssim.reconstruction.sparse.l1.problem import L1Problem

#: The proximal step grows by this factor after an easy round, up to the longest.
_GROWTH, _LONGEST = 3.0, 1e5
_EASY_ROUND, _LONG_ROUND = 8, 30


def newton(problem: L1Problem, x: Array, u: Array, max_iter: int) -> tuple[Array, Array, int]:
    """Improve the primal x, (K,), and dual u, (M,); return both and the Newton steps taken.

    Each round is a proximal step on x, taken through its dual: minimise over u the smooth function
    ``||shrink(x + t A^H u, t w)||^2 / 2t + level ||u||^2 / 2 + sigma ||u|| - <y, u>``.
    """
    system, y = problem.system, problem.Y[0]
    level, sigma = problem.levels[0], problem.sigmas[0]
    u = u if u.any() else y
    c = system.correlate(u[None])[0]
    wall, steps = max(np.abs(x).max(), 0.01), 0  # t w, the same for every coefficient
    while steps < max_iter and not problem.settled(x, u):
        t, anchor = wall / problem.weights, u
        damping = 0.0 if problem.penalised else 1e-3 / wall / max(1, norm(u) ** 2)
        z = x + t * c
        for taken in range(_LONG_ROUND + 1):
            new = shrink(z, wall)
            active = np.flatnonzero(new)
            atoms, length = system.atoms[active], norm(u)
            bend = sigma / length
            gradient = new[active] @ atoms - y + (level + bend) * u + damping * (u - anchor)
            change = norm(new - x) / wall / max(length, 1) + damping * norm(u - anchor)
            solved = taken and norm(gradient) <= max(change, 1e-15 * max(wall, 10))
            if solved or steps == max_iter or taken == _LONG_ROUND:
                break
            steps += 1
            rows = _curvature(atoms, z[active], t[active], wall)
            d = _direction(rows, level + bend + damping, gradient, np.sqrt(bend) / length * u)
            e = system.correlate(d[None])[0]
            size = _line_search(z, t * e, e, wall, u, d, gradient, level + damping, sigma)
            u, c, z = u + size * d, c + size * e, z + size * t * e
        x = new
        if taken <= _EASY_ROUND:
            wall = min(wall * _GROWTH, _LONGEST)
    return x, u, steps


def _curvature(atoms: Array, z: Array, t: Array, wall: float) -> Array:
    """Return real rows B such that ``B' B`` is the Hessian of the shrinkage term."""
    if z.dtype.kind != "c":
        return np.sqrt(t)[:, None] * atoms
    size = np.abs(z)
    along = np.sqrt(t) * z / size
    across = 1j * np.sqrt(1 - wall / size) * along
    return (np.stack([along, across])[..., None] * atoms).reshape(-1, atoms.shape[1]).view(float)


def _direction(B: Array, ridge: float, gradient: Array, flat: Array) -> Array:
    """Solve ``(B' B + ridge I - flat flat') d = -gradient``, in the smaller of B's dimensions."""
    sides = np.stack([-gradient, flat]).view(float).T
    wide = len(B) < B.shape[1]
    square = B @ B.T if wide else B.T @ B
    diagonal = square.reshape(-1)[:: len(square) + 1]
    ridge = max(ridge, 1e-14 * diagonal.max(initial=0))
    diagonal += ridge
    if not len(B):
        solved = sides / ridge
    elif wide:
        solved = (sides - B.T @ dposv(square.T, B @ sides, overwrite_a=True)[1]) / ridge
    else:
        solved = dposv(square.T, sides, overwrite_a=True)[1]
    first, second = sides[:, 1] @ solved
    return (solved[:, 0] + solved[:, 1] * first / max(1 - second, 1e-12)).view(gradient.dtype)


def _line_search(
    z: Array,
    move: Array,
    e: Array,
    wall: float,
    u: Array,
    d: Array,
    gradient: Array,
    ridge: float,
    sigma: float,
) -> float:
    """Return a step along d, which moves z by `move` and ``A^H u`` by e, where the slope is small.

    Slopes keep their precision near the minimum, where differences of values do not.
    """
    first = float(np.vdot(d, gradient).real)
    uu, ud, dd = np.vdot(u, u).real, np.vdot(u, d).real, np.vdot(d, d).real
    base = first - np.vdot(e, shrink(z, wall)).real - sigma * ud / np.sqrt(uu)
    low, high, size = (0.0, first), (1.0, 0.0), 1.0
    for _ in range(40):
        length = np.sqrt(max(uu + 2 * size * ud + size * size * dd, 1e-300))
        slope = base + ridge * size * dd + sigma * (ud + size * dd) / length
        slope += np.vdot(e, shrink(z + size * move, wall)).real
        if (slope <= 0 and size == 1) or 0.5 * first <= slope <= -0.1 * first or first >= 0:
            break
        low, high = ((size, slope), high) if slope < 0 else (low, (size, slope))
        share = low[1] / (low[1] - high[1])
        size = low[0] + (high[0] - low[0]) * min(max(share, 0.25), 0.9)
    return size


def shrink(z: Array, wall: float) -> Array:
    """Return z with each modulus lowered by `wall`, and no further than zero."""
    if z.dtype.kind == "c":
        return z * (1 - wall / np.maximum(np.abs(z), wall))
    return z - np.clip(z, -wall, wall)
