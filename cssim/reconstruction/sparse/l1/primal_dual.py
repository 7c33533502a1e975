"""A restarted primal-dual method for one l1 problem, by products with A alone."""

import numpy as np
from numpy.linalg import norm

from cssim.core.validation import Array
from cssim.reconstruction.sparse.l1._primal_dual_kernels import blend, primal_step
from cssim.reconstruction.sparse.l1.problem import L1Problem

_CHECK_EVERY = 20


def primal_dual(problem: L1Problem, max_iter: int) -> tuple[Array, Array, int]:
    """Return the primal x, (K,), the dual u, (M,), and the iterations taken.

    The step is Chambolle and Pock's, reflected and drawn towards the last restart (Halpern's
    iteration, after Lu and Yang). The product of its two step sizes is fixed by the norm of A, and
    their ratio follows how far x and u moved between restarts.
    """
    system, y, weights = problem.system, problem.Y[0], problem.weights
    level, sigma = problem.levels[0], problem.sigmas[0]
    step = 0.98 / system.spectral_norm
    x, new_x, reflected, anchor_x = np.zeros((4, len(weights)), y.dtype)
    u = anchor_u = np.zeros_like(y)
    ratio = step * norm(problem.C[0] / weights) / np.sqrt(len(x)) or 1.0
    age, first_change = 0, 0.0
    for steps in range(1, max_iter + 1):
        change = primal_step(x, system.adjoint(u), weights, step * ratio, new_x, reflected)
        dual_step = step / ratio
        new_u = u + dual_step * (y - system.forward(reflected))
        new_u *= max(0, 1 - dual_step * sigma / max(norm(new_u), 1e-300)) / (1 + dual_step * level)
        if steps % _CHECK_EVERY == 0 and problem.settled(new_x, new_u):
            break
        age, change = age + 1, np.hypot(change, ratio * norm(new_u - u))
        first_change = change if age == 1 else first_change
        if age > 1 and (change < 0.2 * first_change or age > steps / 4):
            moved = norm(new_x - anchor_x), norm(new_u - anchor_u)
            if min(moved) > 0:
                ratio = np.sqrt(ratio * moved[0] / moved[1])
            x[:] = anchor_x[:] = new_x
            u, anchor_u, age = new_u, new_u, 0
        else:
            blend(x, reflected, anchor_x, 1 / (age + 1))
            u = (age * (2 * new_u - u) + anchor_u) / (age + 1)
    return new_x, new_u, steps
