"""The convex programme: the least trace with every secant within delta."""

from dataclasses import replace

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array, make_rng
from cssim.secants.candidates import Candidates
from cssim.sensing.numax.admm import ADMMProgramme
from cssim.sensing.numax.factored import FactoredProgramme
from cssim.sensing.numax.options import Convex
from cssim.sensing.numax.training import Design, TrainingSecants
from cssim.sensing.optim import multipliers
from cssim.sensing.optim.deadline import Deadline
from cssim.sensing.optim.multipliers import Solution
from cssim.sensing.promises.held_out import HoldingBack

_PROGRAMMES = {"factored": FactoredProgramme, "admm": ADMMProgramme}
#: By default the solver starts from this many principal axes. It adds or drops columns from there.
_FIRST_RANK = 30


def fit_convex(data: TrainingSecants, options: Convex, deadline: Deadline) -> Design:
    """Find the design of least trace within delta, with a proof that it is nearly the least."""
    solution, candidates, blind = convex_optimum(data, options, deadline)
    return with_held_out(data.certify_within_delta(solution, candidates), blind)


def with_held_out(design: Design, blind: HoldingBack | None) -> Design:
    """Add to a certificate the share of held-out secants, if any were held back."""
    share = None if blind is None else blind.share()
    return Design(design.rows, replace(design.certificate, held_out=share))


def convex_optimum(
    data: TrainingSecants, options: Convex, deadline: Deadline
) -> tuple[Solution, Candidates, HoldingBack | None]:
    """Return the optimum, and the secants that the solver found near their limits.

    The last result is the state of the solver before it had seen some of the points. There is none
    after a warm start, which may have seen them all.
    """
    data.constraints.require_room(options.delta, allow_equal=False)
    if data.start is None:
        is_uniform = not (data.is_prescribed or data.selection.is_near(fixed_rows=False))
        rng = make_rng(0, "split")
        candidates: Candidates = HoldingBack(
            data.scanner, data.constraints, options.delta, is_uniform, rng
        )
    else:
        candidates = Candidates(data.scanner, data.constraints, options.delta)
    solution = _solve(data, candidates, data.start, options, deadline)
    blind = candidates.still_blind() if isinstance(candidates, HoldingBack) else None
    for _ in range(options.boost):
        if solution.failure:
            break
        tighter = data.task.tighten(candidates.constraints, solution.W)
        candidates = Candidates(data.scanner, tighter, options.delta)
        solution = _solve(data, candidates, solution.W, options, deadline)
    return solution, candidates, blind


def _solve(
    data: TrainingSecants,
    candidates: Candidates,
    W: Array | None,
    options: Convex,
    deadline: Deadline,
) -> Solution:
    if not (candidates.constraints.limits_in_force(options.delta)[0] > 0).any():
        raise InputError("no secant has a lower bound above 0, so a matrix of zeros would do")
    if W is None:
        W = np.eye(data.frame.width, min(data.frame.width, _FIRST_RANK))
        # Scale the axes to a mean ratio of 1, but not without bound if they miss the secants.
        candidates.measure(W)
        W /= np.sqrt(max(candidates.ratios.mean(), 0.01))
    candidates.start(W)
    programme = _PROGRAMMES[options.solver](candidates, options.tol)
    try:
        return multipliers.solve(programme, W, options.tol, options.max_iter, deadline)
    except multipliers.ContradictionError:
        raise programme.contradiction() from None
