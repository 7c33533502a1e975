"""The factored solver of the convex programme, which descends on W where ``P = W W^H``."""

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array
from cssim.secants.candidates import Candidates
from cssim.secants.graph import Graph
from cssim.sensing.optim.dual import Dual
from cssim.sensing.optim.lbfgs import BandPenalty, minimise

#: float32 is precise enough for bands of at least this relative half-width, and this tolerance.
SINGLE_HALF_WIDTH = 2e-3
_SINGLE_TOL = 1e-4
#: Bounds count as contradictory if they need more than this many times the trace of an isometry.
_MAX_GAIN = 1e3
#: The share of the tolerance on the trace that aiming below the upper limits may cost.
_MARGIN_COST = 0.4
#: While the worst excess is above this share of the half-width, the working set is still changing,
#: and a round takes few steps.
_UNSETTLED = 0.1
_STEPS_WHILE_UNSETTLED = 15
#: Afterwards a round takes more steps, and more still as a problem proves to be slow.
_FEWEST_STEPS = 30
_MOST_STEPS = 100
#: Every so many rounds, slack secants are held one round longer, so the working set cannot cycle.
_ROUNDS_PER_EXTRA_HOLD = 8


class FactoredProgramme:
    """The `Programme` of the least trace with every ratio inside its limits.

    A round works on a few of the candidates, and aims slightly below the upper limits. That margin
    leaves room to scale the factor up until every lower limit holds exactly.

    Parameters
    ----------
    candidates : Candidates
        Measured at the starting factor.
    tol : float
        The tolerance on the trace.
    """

    def __init__(self, candidates: Candidates, tol: float) -> None:
        self.candidates = candidates
        self.tol = tol
        constraints = candidates.constraints
        lower_limits = constraints.limits_in_force(candidates.delta)[0]
        self.typical_limit = float(np.median(lower_limits[lower_limits > 0]))
        self.half_width = min(constraints.half_width(candidates.delta), self.typical_limit)
        self.max_trace = _MAX_GAIN * max(lower_limits.max(), 1.0) * candidates.frame.width
        relative_half_width = self.half_width / self.typical_limit
        self._single = relative_half_width >= SINGLE_HALF_WIDTH and tol >= _SINGLE_TOL
        self.dtype = candidates.frame.dtype(self._single)
        # The margin is a share of the upper limits. It never takes much of a band.
        self._max_margin = relative_half_width / 20
        self._margin = min(tol / 4, self._max_margin)
        self._work = 0.0
        self._rounds = 0

    def step(self, W: Array, new: Array, penalty: float) -> tuple[Array, float]:
        """Choose a working set, solve on it and update its multipliers."""
        candidates = self.candidates
        excess = float(candidates.excess().max())
        # The more the ratios still have to move, the farther from a limit a secant may matter.
        near = float(np.clip(3 * excess, 0.01 * self.half_width, 0.05 * self.half_width))
        self.chosen, self.graph = candidates.working_set(near, self._single)
        low, high = self._aimed_limits()
        if excess < _UNSETTLED * self.half_width:
            steps = min(max(_FEWEST_STEPS, 2 * self._rounds), _MOST_STEPS)
        else:
            steps = _STEPS_WHILE_UNSETTLED

        before = candidates.multipliers[self.chosen]
        W, after = self._solve(W, new, low, high, before, penalty, steps)
        candidates.multipliers[self.chosen] = after
        self._rounds += 1
        self._work = 2.0 * steps * self.graph.Z.size * W.shape[1]
        self._hold(active=after != 0)
        residual = np.abs(after - before).max() / penalty / self._margin / self.typical_limit

        # The multipliers say by what share the trace grows when all upper limits fall by a share.
        at_upper = after > 0
        trace = max(np.linalg.norm(W) ** 2, self.typical_limit)
        sensitivity = after[at_upper] @ high[at_upper] / trace
        affordable = _MARGIN_COST * self.tol / max(sensitivity, _MARGIN_COST)
        self._margin = min(affordable, self._max_margin)
        return W, float(residual)

    def _aimed_limits(self) -> tuple[Array, Array]:
        """Return the working set's limits, with the upper ones lowered by the margin."""
        low, high = self.candidates.limits[:, self.chosen]
        finite = np.isfinite(high)
        high[finite] -= np.minimum(self._margin * high[finite], (high - low)[finite] / 10)
        return low, high

    def _hold(self, active: Array) -> None:
        """Renew the hold on the working set's active secants, and count down that on the others."""
        held = self.candidates.rounds_held
        renewed = 1 + self._rounds // _ROUNDS_PER_EXTRA_HOLD
        held[self.chosen] = np.where(active, renewed, np.maximum(held[self.chosen] - 1, 0))

    def _solve(
        self,
        W: Array,
        new: Array,
        low: Array,
        high: Array,
        multipliers: Array,
        penalty: float,
        steps: int,
    ) -> tuple[Array, Array]:
        """Descend on the augmented Lagrangian, and return the factor and the new multipliers."""
        shift = multipliers / penalty
        band = BandPenalty(self.graph, low - shift, high - shift, np.full(len(low), penalty))
        W = minimise(band, np.hstack([W, new]), 1.0, steps)
        return W, band.gradient_weights()

    def dual(self) -> Dual:
        """Return the multipliers, valued at the limits that were asked for."""
        graph = self.graph
        frame = self.candidates.frame
        weights = -self.candidates.multipliers[self.chosen]
        active = weights != 0
        pairs = self.candidates.pairs[self.chosen[active]]
        low, high = self.candidates.limits[:, self.chosen]
        return Dual(
            value=float(weights[active] @ np.where(weights > 0, low, high)[active]),
            times=lambda B: graph.moment_times(B, weights),
            matrix=lambda: Graph(frame, pairs, single=False).moment(weights[active]),
        )

    def feasibility(self, W: Array, thorough: bool) -> tuple[float, float]:
        """Measure the candidates or, if `thorough`, go on from that to scan all pairs."""
        if thorough:
            self.candidates.scan(W)
        else:
            self.candidates.update(W, self._work)
        return self.candidates.best_scale()

    def contradiction(self) -> InputError:
        """Return an error that names the two pairs with the largest multipliers of each sign."""
        pairs = self.candidates.pairs
        multipliers = self.candidates.multipliers
        return InputError(
            f"the bounds cannot all hold with a trace below {self.max_trace:.3g}: most at odds are "
            f"the lower bound of the pair {pairs[multipliers.argmin()].tolist()} and the "
            f"upper bound of the pair {pairs[multipliers.argmax()].tolist()}"
        )
