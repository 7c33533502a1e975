"""The factored solver of the convex programme, which descends on W where ``P = W W^H``."""

import numpy as np

from cssim.core.errors import InputError
from cssim.core.linalg import squared_norms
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
#: A round may add a secant for each point to the working set, but within these limits.
_FEWEST_NEW = 1000
_MOST_NEW = 8000
#: The working set has settled when the worst excess is below this share of the half-width. After
#: the first rounds it also has if that excess is less than twice the working set's own.
_SETTLED = 0.1
_FIRST_ROUNDS = 10
#: Until then a round takes few steps. Afterwards it takes more, and more still as a problem proves
#: to be slow.
_STEPS_WHILE_UNSETTLED = 15
_FEWEST_STEPS = 30
_MOST_STEPS = 100
#: A penalty above this, for limits near 1, makes the descent ill-conditioned. The steps then grow
#: as the root of the penalty, by at most the factor after it.
_STIFF_PENALTY = 50
_MOST_EXTRA_STEPS = 8
#: A scan lists this many pairs for each point and side.
_PAIRS_PER_SIDE = 5
#: A scan is worth little while the candidates themselves are far outside their limits. The first is
#: due when their excess is half the half-width, and the next when it has fallen by this factor.
_PROGRESS_BETWEEN_SCANS = 6
#: That holds only while scans raise the worst known excess by at least this factor.
_SURPRISE = 1.5
#: Between two scans, the rounds cost at least and at most this much, in units of one scan.
_LEAST_WORK = 0.25
_MOST_WORK = 3
#: Every so many rounds, slack secants are held one round longer, so the working set cannot cycle.
_ROUNDS_PER_EXTRA_HOLD = 8
#: Columns of a smaller squared length than this count as this long, for limits near 1.
_SHORT_COLUMN = 0.05


class _MeanMultipliers:
    """The multipliers along a descent, averaged with weights of one over the squared gradient.

    The gradient is linear in the multipliers, and along a quasi-Newton descent it swings from side
    to side. This mean has a far smaller gradient than the last step, just as the residual of MINRES
    is smaller than that of conjugate gradients. So it proves a better bound, at no cost.
    """

    def __init__(self, band: BandPenalty, typical_limit: float) -> None:
        self._band = band
        self._short_column = _SHORT_COLUMN * typical_limit
        self._sum = np.zeros(len(band.low))
        self._total_weight = 0.0

    def add(self, W: Array, gradient: Array) -> None:
        # The bound suffers from a column's gradient relative to the length of that column.
        relative = squared_norms(gradient.T) / (squared_norms(W.T) + self._short_column)
        weight = 1 / (float(relative.sum()) + 1e-20)
        self._sum += weight * self._band.gradient_weights()
        self._total_weight += weight

    def value(self) -> Array:
        """Return the (S,) mean."""
        return self._sum / self._total_weight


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
        self._own_excess = 0.0
        self._scan_below = self.half_width / 2

    def step(self, W: Array, new: Array, penalty: float) -> tuple[Array, float]:
        """Choose a working set, solve on it and update its multipliers."""
        candidates = self.candidates
        excess = float(candidates.excess().max())
        # The more the ratios still have to move, the farther from a limit a secant may matter.
        near = float(np.clip(3 * excess, 0.01 * self.half_width, 0.05 * self.half_width))
        max_new = int(np.clip(len(candidates.frame), _FEWEST_NEW, _MOST_NEW))
        self.chosen, self.graph = candidates.working_set(near, self._single, max_new)
        low, high = self._aimed_limits()
        settled = excess < _SETTLED * self.half_width
        settled |= self._rounds >= _FIRST_ROUNDS and excess < 2 * self._own_excess
        steps = _STEPS_WHILE_UNSETTLED
        if settled:
            steps = int(np.clip(self._rounds, _FEWEST_STEPS, _MOST_STEPS))
        stiffness = penalty * self.typical_limit / _STIFF_PENALTY
        steps = int(steps * np.clip(np.sqrt(stiffness), 1, _MOST_EXTRA_STEPS))

        before = candidates.multipliers[self.chosen]
        W, last, mean = self._solve(W, new, low, high, before, penalty, steps)
        # Far from the optimum the descent travels a long way, and its mean would lag behind.
        after = mean if settled else last
        candidates.multipliers[self.chosen] = after
        self._rounds += 1
        self._work = 2.0 * steps * self.graph.Z.size * W.shape[1]
        # Two groups of secants can take turns: each is violated while it is out of the working set,
        # and slack while it is in. So in a slow fit, having been violated counts as being active.
        was_violated = candidates.excess()[self.chosen] > 0
        self._hold(active=(mean != 0) | (was_violated & (self._rounds > _ROUNDS_PER_EXTRA_HOLD)))
        self._own_excess = float(np.abs(after - before).max()) / penalty
        residual = self._own_excess / self._margin / self.typical_limit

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
    ) -> tuple[Array, Array, Array]:
        """Descend on the augmented Lagrangian.

        Returns the factor, its multipliers, and the mean of the multipliers on the way there.
        """
        shift = multipliers / penalty
        band = BandPenalty(self.graph, low - shift, high - shift, np.full(len(low), penalty))
        mean = _MeanMultipliers(band, self.typical_limit)
        W = minimise(band, np.hstack([W, new]), 1.0, steps, watch=mean.add)
        return W, band.gradient_weights(), mean.value()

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
        """Measure the candidates and scan all pairs if that is due; if `thorough`, just scan."""
        if thorough:
            self._scan(W)
        else:
            self.candidates.measure(W)
            work = self.candidates.add_work(self._work, W.shape[1])
            has_progressed = self.candidates.excess().max() < self._scan_below
            is_overdue = work > _MOST_WORK * self.candidates.patience
            if is_overdue or (has_progressed and work > _LEAST_WORK):
                self._scan(W)
        return self.candidates.best_scale()

    def _scan(self, W: Array) -> None:
        known = self.candidates.excess().max()
        self.candidates.scan(W, _PAIRS_PER_SIDE)
        worst = self.candidates.excess().max()
        self._scan_below = worst / _PROGRESS_BETWEEN_SCANS if worst > _SURPRISE * known else 0.0

    def contradiction(self) -> InputError:
        """Return an error that names the two pairs with the largest multipliers of each sign."""
        pairs = self.candidates.pairs
        multipliers = self.candidates.multipliers
        return InputError(
            f"the bounds cannot all hold with a trace below {self.max_trace:.3g}: most at odds are "
            f"the lower bound of the pair {pairs[multipliers.argmin()].tolist()} and the "
            f"upper bound of the pair {pairs[multipliers.argmax()].tolist()}"
        )
