"""A restarted primal-dual method for one l1 problem, by products with A alone."""

import numpy as np
from numpy.linalg import norm

from cssim.core.validation import Array
from cssim.reconstruction.sparse.l1._primal_dual_kernels import blend, primal_step
from cssim.reconstruction.sparse.l1.problem import L1Problem

#: The certificate costs as much as an iteration, so it is computed only once in so many.
_CHECK_EVERY = 20
#: The iteration converges if the geometric mean of its two steps is below one over the norm of A.
_STEP_SHARE = 0.98
#: It restarts once its moves have shrunk to this share of the first since the last restart.
_RESTART_DECAY = 0.2
#: It also restarts once this share of all iterations has passed since then.
_RESTART_AGE = 0.25


def primal_dual(problem: L1Problem, max_iter: int) -> tuple[Array, Array, int]:
    """Return the primal x, (K,), the dual u, (M,), and the iterations taken.

    The step is Chambolle and Pock's, reflected and drawn towards an anchor, the point of the last
    restart (Halpern's iteration, after Lu and Yang). The product of the primal and dual steps is
    fixed by the norm of A. Their balance follows how far x and u moved between restarts.
    """
    matrix = problem.matrix
    weights = problem.weights
    y = problem.Y[0]
    penalty = problem.penalties[0]
    sigma = problem.sigmas[0]
    step = _STEP_SHARE / matrix.spectral_norm
    x, new_x, reflected_x, anchor_x = np.zeros((4, len(weights)), y.dtype)
    u = anchor_u = np.zeros_like(y)
    balance = step * norm(problem.correlations[0] / weights) / np.sqrt(len(x)) or 1.0
    age = 0
    first_move = 0.0
    for steps in range(1, max_iter + 1):
        primal_move = primal_step(x, matrix.adjoint(u), weights, step * balance, new_x, reflected_x)
        dual_step = step / balance
        new_u = u + dual_step * (y - matrix.forward(reflected_x))
        # This is the proximal step for sigma ||u|| + penalty ||u||^2 / 2.
        shrinkage = max(0, 1 - dual_step * sigma / max(norm(new_u), 1e-300))
        new_u *= shrinkage / (1 + dual_step * penalty)
        if steps % _CHECK_EVERY == 0 and problem.is_settled(new_x, new_u):
            break

        age += 1
        move = np.hypot(primal_move, balance * norm(new_u - u))
        if age == 1:
            first_move = move
        if age > 1 and (move < _RESTART_DECAY * first_move or age > _RESTART_AGE * steps):
            primal_distance = norm(new_x - anchor_x)
            dual_distance = norm(new_u - anchor_u)
            if primal_distance > 0 and dual_distance > 0:
                balance = np.sqrt(balance * primal_distance / dual_distance)
            x[:] = anchor_x[:] = new_x
            u = anchor_u = new_u
            age = 0
        else:
            blend(x, reflected_x, anchor_x, 1 / (age + 1))
            u = (age * (2 * new_u - u) + anchor_u) / (age + 1)
    return new_x, new_u, steps
