"""The method of multipliers: the outer loop of every solver of a convex programme."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from cssim.core.linalg import squared_norms, trace_of
from cssim.core.progress import logger
from cssim.core.validation import Array, make_rng
from cssim.sensing.optim.deadline import Deadline
from cssim.sensing.optim.dual import BLOCK_SIZE, Dual

#: The first and least penalty of the augmented Lagrangian, for limits near 1. It may rise to
#: `_PENALTY_RANGE` times that.
_LEAST_PENALTY = 4.0
_PENALTY_RANGE = 1e5
#: A round adds the penalty times the excess to a multiplier, and a narrow band has both small
#: excesses and large multipliers. So the penalty is also at least this over the half-width.
_NARROW_BAND_PENALTY = 0.05
#: The penalty is not balanced in these first rounds, whose residuals mostly reflect the start.
_SETTLING_ROUNDS = 4
#: The most by which balancing changes the penalty in a round, and its growth in a round once only
#: feasibility is left.
_BALANCING_STEP = 1.25
_FINAL_GROWTH = 1.5
#: The residual, in units of what can be tolerated, under which that final growth may begin.
_NEARLY_FEASIBLE = 20
#: The length of a new column, for limits near 1. It is short, so that it disturbs the ratios little
#: and the descent decides whether it grows.
_NEW_COLUMN_LENGTH = 0.06
#: Below this relative half-width, many designs of nearly one trace are within the tolerance, and a
#: needless column never fades: the squares at delta 0.01 would end with 72 rows in place of 42. So
#: there a new column must have this share of the largest eigenvalue's excess.
_NARROW_BAND = 0.05
_STANDING_OUT = 0.3
#: A column that the optimum does not have can take dozens of rounds to fade. Near the end, one that
#: is shorter than this and still shrinking is dropped. If it proves to be needed after all it comes
#: back, so this is done only a few times.
_FADING_LENGTH = 0.16
_MOST_DROPS = 3
#: The share of the tolerance on the trace that is used. The rest is left for rounding.
_USED_TOLERANCE = 0.98


class Programme(Protocol):
    """The least ``trace(W W^H)`` under constraints that are linear in ``W W^H``.

    Attributes
    ----------
    typical_limit, half_width : float
        The lower limit of a typical constraint, and half the width of its band.
    max_trace : float
        If the trace is proven to be above this, the constraints count as contradictory.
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
        """Return the best multiple of ``W W^H``, and its excess, which is at most 0 if feasible.

        Only a `thorough` check has to cover every constraint.
        """


@dataclass(frozen=True)
class Solution:
    """What a solver reached.

    Attributes
    ----------
    W : ndarray of shape (r, M)
        The factor.
    lower_bound : float or None
        A proven bound on the trace, if the problem is convex.
    n_iter : int
        The rounds that were taken.
    failure : str
        Why the solver stopped early, or "" if it did not.
    """

    W: Array
    lower_bound: float | None
    n_iter: int
    failure: str = ""


class ContradictionError(Exception):
    """The lower bound on the trace has passed the programme's `max_trace`."""


def principal_columns(W: Array, min_length: float = 0.0) -> Array:
    """Rotate a factor to orthogonal columns, longest first, which leaves ``W W^H`` as it is.

    Columns shorter than `min_length` are dropped, but never the longest.
    """
    exact = _in_double(W)
    squared_lengths, rotation = np.linalg.eigh(exact.conj().T @ exact)
    if min_length:
        rotation = rotation[:, squared_lengths >= min(min_length**2, squared_lengths[-1])]
    return (exact @ rotation[:, ::-1]).astype(W.dtype)


def solve(
    programme: Programme, W: Array, tol: float, max_iter: int, deadline: Deadline
) -> Solution:
    """Run the method of multipliers from a factor until it is feasible and proven near-optimal.

    Parameters
    ----------
    programme : Programme
    W : ndarray of shape (r, M)
        The start. It gains the columns that the dual asks for, and loses those that fade.
    tol : float
        How far the trace may be above the lower bound, as a share of it.
    max_iter : int
        The most rounds.
    deadline : Deadline

    Returns
    -------
    Solution
        With a float64 factor. If the solver had to stop, that is the best feasible one it saw, or
        else the last.

    Raises
    ------
    ContradictionError
        If the constraints cannot all hold.
    """
    W = W.astype(programme.dtype)
    random_block = make_rng(0, "probe").standard_normal((len(W), BLOCK_SIZE)).astype(W.dtype)
    block = random_block
    new_columns = W[:, :0]
    new_length = _NEW_COLUMN_LENGTH * programme.typical_limit**0.5
    # Dropping a column this short moves no ratio by more than tol / 2 of the band's half-width.
    min_length = np.sqrt(tol / 2 * programme.half_width)
    least_penalty = max(
        _LEAST_PENALTY / programme.typical_limit, _NARROW_BAND_PENALTY / programme.half_width
    )
    penalty = least_penalty
    allowed_gap = 1 + _USED_TOLERANCE * tol
    drops = 0
    best = Dual.trivial()
    feasible: Array | None = None
    failure = f"it reached max_iter = {max_iter} rounds"

    for n_iter in range(1, max_iter + 1):
        W, residual = programme.step(W, new_columns, penalty)
        W = principal_columns(W, min_length)
        if trace_of(W) < min_length**2:
            # Zero is a saddle point, which the descent would never leave.
            W = new_length * np.linalg.qr(block)[0]

        dual = programme.dual()
        unit_columns = W / np.maximum(np.linalg.norm(W, axis=0), 1e-15)
        values, vectors = dual.estimate(unit_columns, block)
        block = np.hstack([vectors, random_block])[:, :BLOCK_SIZE]
        if dual.bound > best.bound:
            best = dual
        # At the optimum the largest eigenvalue is 1, so its excess over 1 is the dual's residual.
        dual_residual = dual.max_eigenvalue - 1
        if drops < _MOST_DROPS and dual_residual < 5 * tol:
            fading = _are_fading(W, dual, programme.typical_limit, tol)
            if fading.any():
                W = W[:, ~fading]
                drops += 1
        trace = trace_of(W)

        # The check of every constraint and the proof of the bound are costly. They are made only
        # when the estimates say that the fit is done, or that it never will be.
        scale, excess = programme.feasibility(W, thorough=False)
        seems_optimal = excess <= 0 and scale * trace <= allowed_gap * best.bound
        seems_contradictory = best.bound > programme.max_trace
        if seems_optimal or seems_contradictory:
            scale, excess = programme.feasibility(W, thorough=True)
            if excess <= 0 or seems_contradictory:
                missed = best.prove()
                if missed is not None:
                    block = np.hstack([missed.astype(W.dtype), block])[:, :BLOCK_SIZE]
            if best.proven and best.bound > programme.max_trace:
                raise ContradictionError
            if excess <= 0:
                feasible = _in_double(W) * np.sqrt(scale)
                if trace_of(feasible) <= allowed_gap * best.bound:
                    return Solution(feasible, best.bound, n_iter)

        message = "round %d: %d rows, trace %.5g, bound about %.5g, excess %.2g"
        logger.info(message, n_iter, W.shape[1], trace, best.bound, max(excess, 0))
        if deadline.reason_to_stop():
            failure = deadline.reason_to_stop()
            break

        bound_is_close = trace < (1 + 0.9 * tol) * best.bound
        if bound_is_close and excess > 0 and residual < _NEARLY_FEASIBLE:
            penalty *= _FINAL_GROWTH
        elif n_iter > _SETTLING_ROUNDS:
            penalty *= _balancing_factor(residual, dual_residual / (tol / 2))
        penalty = float(np.clip(penalty, least_penalty, _PENALTY_RANGE * least_penalty))
        is_narrow = programme.half_width < _NARROW_BAND * programme.typical_limit
        wanted = _are_worth_adding(values, dual_residual, tol, is_narrow)
        new_columns = new_length * vectors[:, wanted]

    best.prove()
    scale, excess = programme.feasibility(W, thorough=True)
    if excess <= 0 and (feasible is None or scale * trace_of(W) < trace_of(feasible)):
        feasible = _in_double(W) * np.sqrt(scale)
    return Solution(_in_double(W) if feasible is None else feasible, best.bound, n_iter, failure)


def _balancing_factor(primal_residual: float, dual_residual: float) -> float:
    """Return a factor on the penalty that steers toward a primal residual of half the dual one.

    Both are in units of what can be tolerated. A dual residual well inside that counts as 0.3, and
    the fourth root damps the changes.
    """
    imbalance = 2 * primal_residual / max(dual_residual, 0.3)
    return float(np.clip(imbalance**0.25, 1 / _BALANCING_STEP, _BALANCING_STEP))


def _are_fading(W: Array, dual: Dual, typical_limit: float, tol: float) -> Array:
    """Return which columns are short, and have a Rayleigh quotient in C that is clearly below 1."""
    squared_lengths = squared_norms(W.T)
    fading = squared_lengths < _FADING_LENGTH**2 * typical_limit
    fading[0] = False
    if fading.any():
        short = np.ascontiguousarray(W[:, fading])
        quotients = (short.conj() * dual.times(short)).real.sum(axis=0) / squared_lengths[fading]
        fading[fading] = 1 - quotients > max(tol, dual.max_eigenvalue - 1) / 2
    return fading


def _are_worth_adding(
    eigenvalues: Array, dual_residual: float, tol: float, is_narrow: bool
) -> Array:
    """Return which eigenvalues are above 1 by enough to matter, or may be so.

    While the multipliers are rough, so are the eigenvalues, and those a little below 1 count too. A
    needless column soon fades, but one that comes late takes many rounds to grow. In a
    narrow band, only the eigenvalues that stand out count.
    """
    if is_narrow:
        return eigenvalues > 1 + 0.15 * tol + _STANDING_OUT * dual_residual
    return eigenvalues > 1 + 0.15 * tol - min(0.1 * dual_residual, 0.02)


def _in_double(W: Array) -> Array:
    return W.astype(np.result_type(W, float))
