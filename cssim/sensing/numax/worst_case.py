"""The least worst distortion at M rows: widen a narrow band until the design can just meet it."""

from dataclasses import replace

import numpy as np

from cssim.core.linalg import trace_of
from cssim.core.progress import logger
from cssim.core.validation import Array
from cssim.secants.candidates import Candidates
from cssim.sensing.numax.band_descent import PAIRS_PER_SIDE, TRACE_WEIGHT, descend
from cssim.sensing.numax.least_squares import least_squares
from cssim.sensing.numax.options import WorstCase
from cssim.sensing.numax.training import Design, TrainingSecants
from cssim.sensing.optim.deadline import Deadline
from cssim.sensing.optim.multipliers import Solution

#: The first band is this share of the start's worst distortion, which is too narrow to be met.
_FIRST_BAND = 0.25
#: The trace term falls by this factor in each round.
_FADE = 0.5
#: A distortion this small counts as none.
_EXACT = 1e-6
#: The band is nearly met when no secant is more than this share of delta outside it.
_NEARLY_MET = 0.05
#: The search ends after this many rounds that fail to lower the worst distortion to the share
#: `_IMPROVEMENT`. A round whose band is not nearly met is still under way, and counts for less.
_PATIENCE = 12
_IMPROVEMENT = 0.99
_ROUND_UNDER_WAY = 0.25
#: The band widens by this share of a Newton step, less a share of delta, so that it approaches the
#: narrowest feasible band from below.
_DAMPING = 0.7
_HOLD_BACK = 0.002
#: A band that is met to within this share of delta is narrowed by the factor after it.
_MET = 0.01
_NARROWING = 0.9


def fit_worst_case(data: TrainingSecants, options: WorstCase, deadline: Deadline) -> Design:
    """Find the M rows with the least worst distortion, starting from the least-squares ones."""
    start = least_squares(data, options.n_components, deadline).W
    # Here delta measures the distortion, so it must widen the caller's own bounds too.
    movable = np.ones_like(data.constraints.moves_with_delta)
    candidates = Candidates(data.scanner, replace(data.constraints, moves_with_delta=movable), 0.0)
    solution = _lower_the_worst(candidates, start, options, deadline)
    gain = trace_of(solution.W) / trace_of(start)
    return data.certify_rows(solution, options.n_components, options.name, gain, scan_all=True)


def _lower_the_worst(
    candidates: Candidates, W: Array, options: WorstCase, deadline: Deadline
) -> Solution:
    max_trace = options.max_gain * trace_of(W)
    candidates.measure(W)
    candidates.scan(W, PAIRS_PER_SIDE)
    best = W
    least = _worst_distortion(candidates)
    candidates.delta = max(_FIRST_BAND * least, _EXACT / 10)
    idle_rounds = 0.0
    failure = f"it reached max_iter = {options.max_iter} rounds"
    for n_iter in range(1, options.max_iter + 1):
        delta = candidates.delta
        W, excess = descend(candidates, W, 0.0, max_trace, TRACE_WEIGHT * delta * _FADE**n_iter)
        idle_rounds += 1 if np.abs(excess).max() < _NEARLY_MET * delta else _ROUND_UNDER_WAY
        # Only a scan can confirm a new best. It is made for a promising factor, and near the end.
        promising = _worst_distortion(candidates) < min(least, (1 + _NEARLY_MET) * delta)
        if promising or idle_rounds > _PATIENCE - 2:
            candidates.scan(W, PAIRS_PER_SIDE)
        worst = _worst_distortion(candidates)
        if candidates.complete and worst < least and trace_of(W) <= max_trace:
            if worst < _IMPROVEMENT * least:
                idle_rounds = 0
            best = W
            least = worst
        logger.info("round %d: worst distortion %.4g", n_iter, least)
        if idle_rounds > _PATIENCE or least < _EXACT or deadline.reason_to_stop():
            failure = deadline.reason_to_stop()
            break
        candidates.delta = _next_delta(delta, excess, worst)
    return Solution(best.astype(candidates.frame.Z.dtype), None, n_iter, failure)


def _worst_distortion(candidates: Candidates) -> float:
    """Return the least delta at which all the candidates would be within their limits."""
    weights = candidates.constraints.weights[candidates.rules]
    return candidates.delta + float((candidates.excess() * weights).max())


def _next_delta(delta: float, excess: Array, worst: float) -> float:
    """Widen a band that the working set could not meet, and narrow one that all secants met."""
    total = np.abs(excess).sum()
    if total > _MET * delta:
        newton_step = float(excess @ excess / total)
        return delta + (_DAMPING * newton_step - _HOLD_BACK * delta)
    if worst < (1 + _MET) * delta:
        return _NARROWING * delta
    return delta
