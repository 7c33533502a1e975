"""The rules by which the greedy solvers choose atoms and stop.

Each solver has a compiled form for matrices and a Python form for operators. Both call these.
"""

from typing import NamedTuple

from cssim.core.jit import inlined
from cssim.reconstruction.sparse._support_kernels import ROUNDING

#: To improve, a misfit must fall by this share for each atom in use. Among a few atoms any gain
#: beyond rounding counts. Among thousands some exchange gains a little in every iteration, long
#: after the answer has settled.
_IMPROVEMENT = 1e-9
#: A pursuit stops after so many iterations without improvement. CoSaMP's misfit can rise for a few
#: iterations and then fall to zero.
_PATIENCE = 8
#: Hard thresholding halves its step no further than this. On unit atoms a useful step is near 1.
SHORTEST_STEP = 1e-3


class Limits(NamedTuple):
    """When a greedy solver stops."""

    #: The residual norm that is small enough, in the scale of the given signals.
    tol: float
    #: The sparsity that a thresholding solver starts with, and the most that any solver may use.
    first_atoms: int
    most_atoms: int
    max_iter: int


@inlined
def target_misfit(limits: Limits, norm: float) -> float:
    """Return the misfit at which to stop, for a unit signal that was given with this norm."""
    return max(limits.tol / norm, ROUNDING)


@inlined
def improves(misfit: float, before: float, sparsity: int) -> bool:
    """Say whether a misfit is enough below an earlier one to count as progress."""
    return misfit < before * (1 - _IMPROVEMENT * sparsity)


@inlined
def next_sparsity(sparsity: int, limits: Limits) -> int:
    """Return the sparsity to try after a stall. It overshoots the least by about an eighth."""
    return min(limits.most_atoms, sparsity + 1 + sparsity // 8)


@inlined
def candidate_count(subspace: bool, sparsity: int, held: int, M: int) -> int:
    """Return how many atoms subspace pursuit, or else CoSaMP, adds to the `held` ones.

    A fit on nearly M atoms is ill-conditioned, and its largest coefficients are noise. So the
    count is cut to keep the total within 3 M / 4, but always allows half of the unused dimensions,
    and enough atoms to reach the sparsity.
    """
    room = max(3 * M // 4 - held, (M - held + 1) // 2, sparsity - held)
    return min(sparsity if subspace else 2 * sparsity, room)


@inlined
def has_stalled(misfit: float, lowest: float, failures: int, sparsity: int, limits: Limits) -> bool:
    """Say whether a pursuit is done with its sparsity, after `failures` to improve in a row.

    One failure is enough if the sparsity can grow, or if the misfit is back at its `lowest`, which
    means that the iteration is repeating itself.
    """
    can_grow = sparsity < limits.most_atoms
    is_repeating = not improves(lowest, misfit, sparsity)
    return failures > 0 and (can_grow or is_repeating or failures == _PATIENCE)


@inlined
def escape_step(step: float) -> float:
    """Return the first step of hard thresholding from a least-squares fit.

    The gradient is zero on the support there, so only a long step can bring in another atom.
    """
    return 2 * max(step, 1.0)
