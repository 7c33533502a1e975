"""The outer loop of the convex programme, for every solver and kind of constraint."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from cssim.core.linalg import trace_of
from cssim.core.progress import logger
from cssim.core.validation import Array, make_rng
from cssim.sensing.optim.deadline import Deadline
from cssim.sensing.optim.dual import SPARE, Dual

#: The least penalty, for limits near 1. It follows the residuals upward from there.
_PENALTY = 4.0


class Programme(Protocol):
    """Least ``trace(W W^H)`` under constraints that are linear in ``W W^H``.

    Attributes
    ----------
    level, room : float
        The lower limit of a typical constraint, and its half-width.
    ceiling : float
        A trace above which the constraints count as contradictory.
    dtype : numpy.dtype
        The precision of the factor.
    """

    typical_limit: float
    half_width: float
    max_trace: float
    dtype: Any

    def step(self, W: Array, new: Array, penalty: float) -> tuple[Array, float]:
        """Improve the factor, which may take on `new` columns, and update the multipliers.

        Returns the factor, and the constraints' residual in units of what can be tolerated.
        """

    def dual(self) -> Dual:
        """Return the present multipliers."""

    def feasibility(self, W: Array, thorough: bool) -> tuple[float, float]:
        """Return the best factor on ``W W^H`` and the excess left, which is <= 0 if feasible.

        Only a `thorough` review need cover every constraint.
        """


@dataclass(frozen=True)
class Solution:
    """An (r, M) float64 factor with its lower bound; `failure` says why it is not optimal."""

    W: Array
    lower_bound: float | None
    n_iter: int
    failure: str = ""


class ContradictionError(Exception):
    """The dual bound passed the programme's ceiling."""


def principal_columns(W: Array, least: float = 0.0) -> Array:
    """Rotate a factor to orthogonal columns, longest first; drop those shorter than `least`."""
    exact = W.astype(np.result_type(W, float))
    values, vectors = np.linalg.eigh(exact.conj().T @ exact)
    keep = values >= min(least**2, values[-1]) if least else slice(None)
    return (exact @ vectors[:, keep][:, ::-1]).astype(W.dtype)


def solve(
    programme: Programme, W: Array, tol: float, max_iter: int, deadline: Deadline
) -> Solution:
    """Run the method of multipliers from a factor until it is feasible and proven near-optimal.

    Parameters
    ----------
    programme : Programme
    W : ndarray of shape (r, M)
        The start. The number of columns changes as the dual asks.
    tol : float
        How far the trace may be above the lower bound, as a share of it.
    max_iter : int
        The most rounds.
    deadline : Deadline

    Returns
    -------
    Solution
    """
    W = W.astype(programme.dtype)
    noise = make_rng(0, "probe").standard_normal((len(W), SPARE)).astype(W.dtype)
    penalty = softest = _PENALTY / programme.typical_limit
    spare, new, seed = noise, W[:, :0], 0.06 * programme.typical_limit**0.5
    shortest = np.sqrt(tol / 2 * programme.half_width)
    best = Dual(0.0, np.zeros_like, lambda: np.zeros((1, 1)), 1.0, proven=True)
    feasible: Array | None = None
    failure = f"it reached max_iter = {max_iter} rounds"
    for n_iter in range(1, max_iter + 1):
        W, residual = programme.step(W, new, penalty)
        W = principal_columns(W, shortest)
        if trace_of(W) < shortest**2:  # zero is a saddle point, which descent would never leave
            W = seed * np.linalg.qr(spare)[0]
        lengths, dual = np.linalg.norm(W, axis=0), programme.dual()
        values, vectors = dual.explore(W / np.maximum(lengths, 1e-15), spare)
        spare = np.hstack([vectors, noise])[:, :SPARE]
        best = max(best, dual, key=lambda candidate: candidate.bound)
        trace = trace_of(W)
        scale, excess = programme.feasibility(W, thorough=False)
        goal = (1 + 0.98 * tol) * best.bound
        if (excess <= 0 and scale * trace <= goal) or best.bound > programme.max_trace:
            scale, excess = programme.feasibility(W, thorough=True)
            if (excess <= 0 or goal > programme.max_trace) and (missed := best.prove()) is not None:
                spare = np.hstack([missed.astype(W.dtype), spare])[:, :SPARE]
            if best.proven and best.bound > programme.max_trace:
                raise ContradictionError
            if excess <= 0:
                feasible = _scaled(W, scale)
                if trace_of(feasible) <= (1 + 0.98 * tol) * best.bound:
                    return Solution(feasible, best.bound, n_iter)
        logger.info(
            "round %d: %d rows, trace %.5g, bound about %.5g, excess %.2g",
            *(n_iter, W.shape[1], trace, best.bound, max(excess, 0)),
        )
        if reason := deadline.reason_to_stop():
            failure = reason
            break
        # Once the bound is good enough only feasibility is left, which a stiff penalty brings.
        slack = (dual.top - 1) / (tol / 2)
        if trace < (1 + 0.9 * tol) * best.bound and residual < 20 and excess > 0:
            penalty = min(1.5 * penalty, 1e5 * softest)
        elif n_iter > 4:
            change = np.clip((2 * residual / max(slack, 0.3)) ** 0.25, 0.8, 1.25)
            penalty = float(np.clip(penalty * change, softest, 1e5 * softest))
        new = seed * vectors[:, values > 1 + max(0.15 * tol, 0.3 * (dual.top - 1))]
    best.prove()
    scale, excess = programme.feasibility(W, thorough=True)
    if excess <= 0 and (feasible is None or scale * trace_of(W) < trace_of(feasible)):
        feasible = _scaled(W, scale)
    return Solution(_scaled(W, 1.0) if feasible is None else feasible, best.bound, n_iter, failure)


def _scaled(W: Array, scale: float) -> Array:
    return W.astype(np.result_type(W, float)) * np.sqrt(scale)
