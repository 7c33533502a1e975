"""One round of descent toward a band, at a fixed number of rows and with the trace under a cap.

The searches for the fewest rows and for the least worst case are both made of such rounds. Neither
problem is convex, so their results are verified, but not proven to be the best.
"""

import numpy as np

from cssim.core.validation import Array
from cssim.secants.candidates import Candidates
from cssim.sensing.numax.factored import SINGLE_HALF_WIDTH
from cssim.sensing.optim.lbfgs import BandPenalty, minimise
from cssim.sensing.optim.multipliers import principal_columns

#: At the fewest rows, some 15 secants a point are at a limit. So a scan lists many pairs for each
#: point and side, and many may join the working set.
PAIRS_PER_SIDE = 8
_NEW_SECANTS_PER_POINT = 20
#: The first weight of the trace term, as a share of delta. The term fades over the rounds. Until
#: then it keeps W out of the directions that no known secant constrains.
TRACE_WEIGHT = 0.1
#: Secants join the working set within this share of the half-width from a limit, and stay until
#: they are the second share inside. No multipliers mark those that matter, so letting them go
#: sooner would make the set cycle.
_JOIN = 0.2
_STAY = 0.3
#: A round takes more steps once no secant is more than `_JOIN` outside, as the set then holds.
_STEPS_WHEN_FAR = 30
_STEPS_WHEN_NEAR = 40
#: The penalty on the trace is soft, so it begins at this share of the cap.
_CAP_SHARE = 0.995
#: See `minimise`. Without multipliers, steps into weak directions would only raise the trace.
_MIN_CURVATURE = 0.1


def descend(
    candidates: Candidates, W: Array, inset: float, max_trace: float, trace_weight: float
) -> tuple[Array, Array]:
    """Minimise the squared excess over a band that is a share `inset` narrower than the limits.

    Returns the new factor, at which the candidates have been measured, and the working set's
    excess over the band, which is negative below it and 0 inside.
    """
    half_width = candidates.constraints.half_width(candidates.delta)
    chosen, graph = candidates.working_set(
        near=_JOIN * half_width,
        single=half_width > SINGLE_HALF_WIDTH,
        max_new=_NEW_SECANTS_PER_POINT * len(candidates.frame),
    )
    low, high = candidates.limits[:, chosen]
    margin = inset * np.minimum((high - low) / 2, half_width)
    band = BandPenalty(graph, low + margin, high - margin, np.ones(len(chosen)))
    worst_before = candidates.excess().max()
    steps = _STEPS_WHEN_NEAR if worst_before < _JOIN * half_width else _STEPS_WHEN_FAR
    W = minimise(
        band, principal_columns(W), trace_weight, steps, _CAP_SHARE * max_trace, _MIN_CURVATURE
    )
    excess = np.maximum(low - band.ratios, band.ratios - high)
    # If the candidates were far outside and the working set was easy to satisfy, W is still moving
    # a long way. A slack secant that left now would soon be back.
    still_moving = worst_before > max(half_width / 2, 2 * excess.max())
    candidates.rounds_held[chosen] = still_moving | (excess > -_STAY * half_width)
    # The work counts fourfold, since these searches gain more from a scan than the convex solver.
    candidates.update(W, 8.0 * steps * graph.Z.size * W.shape[1], PAIRS_PER_SIDE)
    return W, band.gradient_weights()
