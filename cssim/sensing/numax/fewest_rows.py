"""The fewest rows within delta: cut rows from the convex optimum, and repair what is left."""

import numpy as np

from cssim.core.linalg import trace_of
from cssim.core.progress import logger
from cssim.core.validation import Array
from cssim.secants.candidates import Candidates
from cssim.sensing.numax.band_descent import PAIRS_PER_SIDE, TRACE_WEIGHT, descend
from cssim.sensing.numax.convex import convex_optimum, with_held_out
from cssim.sensing.numax.options import FewestRows
from cssim.sensing.numax.training import Design, TrainingSecants
from cssim.sensing.optim.deadline import Deadline
from cssim.sensing.optim.multipliers import Solution, principal_columns
from cssim.sensing.promises.held_out import HoldingBack

#: The share of the rows that the first cut removes.
_FIRST_CUT = 0.3
#: After a repair of k rounds, the next cut removes at most the share ``_CUT_SCALE / k^2``. So the
#: cuts stay at 30% while repairs take up to 3 rounds, and fall to 4% when they take 10.
_CUT_SCALE = 3.7
#: The most rounds of a repair.
_MAX_ROUNDS = 16
#: If removing a single row takes this many rounds, the next row is out of reach.
_HARD_ROUNDS = 12
#: A repair aims this share of the half-width inside the limits, so that it ends in finite time.
_INSET = 0.01
#: The trace term falls by this factor in each round of a repair.
_FADE = 0.3
#: A repair is given up after `_TRIAL_ROUNDS` if, twice in a row, the band would have to be wider by
#: `_HOPELESS` times the inset, and the loss stays above the share `_STALLED` of the last one. One
#: such round is no evidence, since the loss jumps when the working set fills.
_TRIAL_ROUNDS = 5
_HOPELESS = 1.5
_STALLED = 0.7
#: The estimate on held-out points takes this share of the rounds of the fit, but at least so many.
#: After only two, the estimates on word vectors were 10 points too high.
_IMITATION_SHARE = 0.08
_FEWEST_IMITATION_ROUNDS = 4
#: Ratios must be this far inside their limits, so that rounding cannot break them in the rows.
_ROUNDING = 1e-8


def fit_fewest_rows(data: TrainingSecants, options: FewestRows, deadline: Deadline) -> Design:
    """Find a design within delta that has as few rows as possible."""
    optimum, candidates, blind = convex_optimum(data, options.convex, deadline)
    if optimum.failure:
        return data.certify_within_delta(optimum, candidates)
    solution = _remove_rows(candidates, optimum, options.max_gain, deadline)
    gain = trace_of(solution.W) / trace_of(optimum.W)
    design = data.certify_within_delta(solution, candidates, gain)
    if blind is None or solution.failure:
        return design
    _imitate(blind, solution.W, rounds=int(_IMITATION_SHARE * solution.n_iter))
    return with_held_out(design, blind)


def _imitate(blind: HoldingBack, W: Array, rounds: int) -> None:
    """Bring the factor that has not seen some points to the rows and the trace of the final W.

    Fewer rows fit the training secants more tightly, so the convex optimum's share of held-out
    secants would flatter them.
    """
    cut = principal_columns(blind.blind_factor)[:, : W.shape[1]]
    blind.measure(cut)
    # The cut pushes secants outside that were no candidates, and the repair must meet those too.
    blind.scan(cut, PAIRS_PER_SIDE)
    for number in range(max(rounds, _FEWEST_IMITATION_ROUNDS)):
        trace_weight = TRACE_WEIGHT * blind.delta * _FADE ** (number + 1)
        cut = descend(blind, cut, _INSET, trace_of(W), trace_weight)[0]


def _remove_rows(
    candidates: Candidates, optimum: Solution, max_gain: float, deadline: Deadline
) -> Solution:
    """Remove the weakest rows, many at a time at first, and fewer as repairs get hard or fail."""
    W = optimum.W
    n_iter = optimum.n_iter
    least_trace = trace_of(W)
    too_few = 0
    share = _FIRST_CUT
    while W.shape[1] > too_few + 1 and not deadline.reason_to_stop():
        rows = W.shape[1]
        cut = max(min(int(share * rows), (rows - too_few) // 2), 1)
        M = rows - cut
        # The more the trace has had to grow, the less the repair should resist its growing further.
        trace_weight = TRACE_WEIGHT * candidates.delta * (least_trace / trace_of(W)) ** 2
        strongest = principal_columns(W)[:, :M]
        repaired, rounds = _repair(
            candidates, strongest, max_gain * least_trace, trace_weight, deadline
        )
        logger.info("%d rows: %s", M, "not found" if repaired is None else "found")
        n_iter += rounds
        if repaired is None:
            too_few = M
            continue
        W = repaired
        share = min(share, _CUT_SCALE / rounds**2)
        if cut == 1 and rounds >= _HARD_ROUNDS:
            too_few = M - 1
    return Solution(W, None, n_iter, deadline.reason_to_stop())


def _repair(
    candidates: Candidates, W: Array, max_trace: float, trace_weight: float, deadline: Deadline
) -> tuple[Array | None, int]:
    """Return a feasible factor as wide as W, or None if none is found, and the rounds taken."""
    candidates.measure(W)
    last_hopeless_loss = np.inf
    for rounds in range(1, _MAX_ROUNDS + 1):
        W, excess = descend(candidates, W, _INSET, max_trace, trace_weight * _FADE ** (rounds - 1))
        if candidates.excess().max() < -_ROUNDING and trace_of(W) <= max_trace:
            candidates.scan(W, PAIRS_PER_SIDE)
            if candidates.excess().max() < -_ROUNDING:
                return W.astype(candidates.frame.Z.dtype), rounds
        # The loss over the total excess estimates how much wider the band would have to be.
        loss = float(excess @ excess)
        hopeless = loss > _HOPELESS * _INSET * candidates.delta * np.abs(excess).sum()
        stalled = hopeless and loss > _STALLED * last_hopeless_loss
        if deadline.reason_to_stop() or (stalled and rounds > _TRIAL_ROUNDS):
            break
        last_hopeless_loss = loss if hopeless else np.inf
    return None, rounds
