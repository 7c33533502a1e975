"""Beyond the trace: the fewest rows within delta, and the least worst case at M rows.

Both minimise the squared excess over a band, on a working set, with the trace held under a cap.
Neither problem is convex, so the results are verified but not proven to be the best.
"""

import numpy as np

from cssim.core.linalg import trace_of
from cssim.core.progress import logger
from cssim.core.validation import Array
from cssim.secants.candidates import Candidates
from cssim.sensing.optim.deadline import Deadline
from cssim.sensing.optim.lbfgs import BandPenalty, minimise
from cssim.sensing.optim.multipliers import Solution, principal_columns

#: A repair aims this share of the band's half-width inside the limits.
_INSIDE = 0.01
#: Secants join the working set this near a limit, and stay until they are this far inside. With
#: no multipliers to mark those that matter, letting them go sooner would go round in circles.
_JOIN, _STAY = 0.2, 0.3
#: At the fewest rows, some 15 secants a point are at a limit, so scans must bring in many.
_LISTED, _ROOM = 8, 20
#: The most rounds of a repair. When one row takes nearly as many, the next is out of reach.
_ROUNDS, _LAST = 16, 12


def _descend(
    pool: Candidates, W: Array, inside: float, cap: float, tau: float
) -> tuple[Array, Array]:
    """Take one round toward a band `inside` the limits; return the factor and the excess left."""
    room = pool.constraints.room(pool.delta)
    chosen, graph = pool.choose(_JOIN * room, room > 2e-3, _ROOM * len(pool.frame))
    low, high = pool.limits[:, chosen]
    inset = inside * np.minimum((high - low) / 2, room)
    band = BandPenalty(graph, low + inset, high - inset, np.ones(len(chosen)))
    before = pool.excess().max()
    steps = 40 if before < 0.2 * room else 30
    W = minimise(band, principal_columns(W), tau, steps, 0.995 * cap, floor=0.1)
    excess = np.maximum(low - band.ratios, band.ratios - high)
    # While the set is easy and the pool is far out, W roams, and a slack secant would soon be back.
    roaming = before > max(0.5 * room, 2 * excess.max())
    pool.held[chosen] = roaming | (excess > -_STAY * room)
    pool.update(W, 8.0 * steps * graph.Z.size * W.shape[1], _LISTED)
    return W, band.gradient_weights()


def _repair(
    pool: Candidates, W: Array, cap: float, tau: float, deadline: Deadline
) -> tuple[Array | None, int]:
    """Return a feasible factor as wide as W, or None if none is found, and the rounds taken.

    A trace term that fades from `tau` keeps W out of directions that no known secant watches.
    """
    pool.measure(W)
    before = np.inf
    for rounds in range(1, _ROUNDS + 1):
        W, excess = _descend(pool, W, _INSIDE, cap, tau * 0.3 ** (rounds - 1))
        if pool.excess().max() < -1e-8 and trace_of(W) <= cap:
            pool.scan(W, _LISTED)
            if pool.excess().max() < -1e-8:
                return W.astype(pool.frame.Z.dtype), rounds
        # The loss over the total excess says how much wider the band would have to be.
        loss = float(excess @ excess)
        hopeless = loss > 1.5 * _INSIDE * pool.delta * np.abs(excess).sum()
        if deadline.reason_to_stop() or (rounds > 5 and hopeless and loss > 0.7 * before):
            break
        before = loss if hopeless else np.inf
    return None, rounds


def fewest_rows(pool: Candidates, start: Solution, max_gain: float, deadline: Deadline) -> Solution:
    """Remove rows from the convex optimum while every secant can be brought within its limits.

    The weakest rows go first, many at a time; the step shrinks as repairs get hard or fail.
    """
    W, n_iter, failed, share = start.W, start.n_iter, 0, 0.3
    cap = max_gain * trace_of(W)
    while W.shape[1] > failed + 1 and not deadline.reason_to_stop():
        M = W.shape[1] - max(min(int(share * W.shape[1]), (W.shape[1] - failed) // 2), 1)
        tau = 0.1 * pool.delta * (trace_of(start.W) / trace_of(W)) ** 2
        repaired, rounds = _repair(pool, principal_columns(W)[:, :M], cap, tau, deadline)
        logger.info("%d rows: %s", M, "not found" if repaired is None else "found")
        n_iter += rounds
        if repaired is None:
            failed = M
        else:
            if rounds >= _LAST and W.shape[1] - 1 == M:
                failed = M - 1
            W, share = repaired, min(share, 3.7 / rounds**2)
    return Solution(W, None, n_iter, deadline.reason_to_stop())


def least_worst(
    pool: Candidates, W: Array, max_gain: float, max_iter: int, deadline: Deadline
) -> Solution:
    """Lower the worst weighted distortion of a factor, by widening a band until it can be met."""

    def worst() -> float:
        return pool.delta + float((pool.excess() * pool.constraints.weights[pool.rules]).max())

    cap = max_gain * trace_of(W)
    pool.measure(W)
    pool.scan(W, _LISTED)
    best, least, stale = W, worst(), 0.0
    pool.delta, failure = max(least / 4, 1e-7), f"it reached max_iter = {max_iter} rounds"
    for n_iter in range(1, max_iter + 1):
        W, excess = _descend(pool, W, 0.0, cap, 0.1 * pool.delta * 0.5**n_iter)
        stale += 1 if np.abs(excess).max() < 0.05 * pool.delta else 0.25
        if worst() < min(least, 1.05 * pool.delta) or stale > 10:
            pool.scan(W, _LISTED)
        if pool.complete and worst() < least and trace_of(W) <= cap:
            stale = 0 if worst() < 0.99 * least else stale
            best, least = W, worst()
        logger.info("round %d: worst distortion %.4g", n_iter, least)
        if stale > 12 or least < 1e-6 or deadline.reason_to_stop():
            failure = deadline.reason_to_stop()
            break
        total = np.abs(excess).sum()
        if total > 0.01 * pool.delta:  # most of a Newton step toward the band that is just met
            pool.delta += 0.7 * float(excess @ excess / total) - 0.002 * pool.delta
        elif worst() < 1.01 * pool.delta:
            pool.delta *= 0.9
    return Solution(best.astype(pool.frame.Z.dtype), None, n_iter, failure)
