"""The convex programme: the least trace with every secant within delta."""

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array
from cssim.secants.candidates import Candidates
from cssim.secants.constraints import Constraints
from cssim.sensing.numax.admm import ADMMProgramme
from cssim.sensing.numax.factored import FactoredProgramme
from cssim.sensing.numax.options import Convex
from cssim.sensing.numax.training import Design, TrainingSecants
from cssim.sensing.optim import multipliers
from cssim.sensing.optim.deadline import Deadline
from cssim.sensing.optim.multipliers import Solution

_PROGRAMMES = {"factored": FactoredProgramme, "admm": ADMMProgramme}
#: By default the solver starts from this many principal axes. It adds or drops columns from there.
_FIRST_RANK = 30


def fit_convex(data: TrainingSecants, options: Convex, deadline: Deadline) -> Design:
    """Find the design of least trace within delta, with a proof that it is nearly the least."""
    return data.certify_within_delta(*convex_optimum(data, options, deadline))


def convex_optimum(
    data: TrainingSecants, options: Convex, deadline: Deadline
) -> tuple[Solution, Candidates]:
    """Return the optimum, and the secants that the solver found near their limits."""
    data.constraints.require_room(options.delta, allow_equal=False)
    solution, candidates = _solve(data, data.constraints, data.start, options, deadline)
    for _ in range(options.boost):
        if solution.failure:
            break
        tighter = data.task.tighten(candidates.constraints, solution.W)
        solution, candidates = _solve(data, tighter, solution.W, options, deadline)
    return solution, candidates


def _solve(
    data: TrainingSecants,
    constraints: Constraints,
    W: Array | None,
    options: Convex,
    deadline: Deadline,
) -> tuple[Solution, Candidates]:
    if not (constraints.limits_in_force(options.delta)[0] > 0).any():
        raise InputError("no secant has a lower bound above 0, so a matrix of zeros would do")
    candidates = Candidates(data.scanner, constraints, options.delta)
    if W is None:
        W = np.eye(data.frame.width, min(data.frame.width, _FIRST_RANK))
        # Scale the axes to a mean ratio of 1, but not without bound if they miss the secants.
        candidates.measure(W)
        W /= np.sqrt(max(candidates.ratios.mean(), 0.01))
    candidates.start(W)
    programme = _PROGRAMMES[options.solver](candidates, options.tol)
    try:
        return multipliers.solve(programme, W, options.tol, options.max_iter, deadline), candidates
    except multipliers.ContradictionError:
        raise programme.contradiction() from None
