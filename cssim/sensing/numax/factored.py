"""The convex programme on secants, and the factored method's step."""

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array
from cssim.secants.candidates import Candidates
from cssim.secants.graph import Graph
from cssim.sensing.optim.dual import Dual
from cssim.sensing.optim.lbfgs import BandPenalty, minimise


class SecantProgramme:
    """Least trace with every ratio inside its limits, solved on a working set of the pool.

    The steps aim slightly below the upper limits. That leaves room to scale the factor until
    every lower limit holds exactly, at a cost of under half the tolerance on the trace.

    Parameters
    ----------
    pool : Candidates
        Priced at the starting factor.
    tol : float
        The tolerance on the trace.
    """

    def __init__(self, pool: Candidates, tol: float) -> None:
        self.pool, self.tol = pool, tol
        lowest = pool.constraints.in_force(pool.delta)[0]
        self.typical_limit = float(np.median(lowest[lowest > 0]))
        self.half_width = min(pool.constraints.room(pool.delta), self.typical_limit)
        self.single = min(self.half_width / self.typical_limit / 2e-3, tol / 1e-4) >= 1
        self.dtype = pool.frame.dtype(self.single)
        highest = max(lowest.max(), 1.0)
        self.max_trace = 1e3 * highest * pool.frame.Z.shape[1]
        self._margin = min(tol / 4, self.half_width / self.typical_limit / 20)
        self._work, self._rounds = 0.0, 0

    def step(self, W: Array, new: Array, penalty: float) -> tuple[Array, float]:
        """Choose a working set, solve on it and update its multipliers; see `Programme`."""
        excess = float(self.pool.excess().max())
        near = float(np.clip(3 * excess, 0.01 * self.half_width, 0.05 * self.half_width))
        self.chosen, self.graph = self.pool.choose(near, self.single)
        low, high = self.pool.limits[:, self.chosen]
        closed = np.isfinite(high)
        high[closed] -= np.minimum(self._margin * high[closed], (high - low)[closed] / 10)
        before = self.pool.multipliers[self.chosen]
        # Few steps while the working set is still changing; more as a problem proves to be slow.
        steps = min(max(30, 2 * self._rounds), 100) if excess < 0.1 * self.half_width else 15
        W, after = self._solve(W, new, low, high, before, penalty, steps)
        self.pool.multipliers[self.chosen], held = after, self.pool.held[self.chosen]
        # Slack secants stay longer as the rounds go by, so that the working set cannot cycle.
        self._rounds += 1
        self.pool.held[self.chosen] = np.where(after != 0, 1 + self._rounds // 8, held - (held > 0))
        self._work = 2.0 * steps * self.graph.Z.size * W.shape[1]
        residual = np.abs(after - before).max() / penalty / self._margin / self.typical_limit
        pressure = (
            after[after > 0] @ high[after > 0] / max(np.linalg.norm(W) ** 2, self.typical_limit)
        )
        self._margin = min(
            0.4 * self.tol / max(pressure, 0.4), self.half_width / self.typical_limit / 20
        )
        return W, float(residual)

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
        """Descend on the augmented Lagrangian; return the factor and the new multipliers."""
        shift = multipliers / penalty
        band = BandPenalty(self.graph, low - shift, high - shift, np.full(len(low), penalty))
        return minimise(band, np.hstack([W, new]), 1.0, steps), band.gradient_weights()

    def dual(self) -> Dual:
        """Return the multipliers, valued at the limits that were asked for."""
        graph, frame, weights = self.graph, self.pool.frame, -self.pool.multipliers[self.chosen]
        active = weights != 0
        pairs, (low, high) = self.pool.pairs[self.chosen[active]], self.pool.limits[:, self.chosen]
        return Dual(
            value=float(weights[active] @ np.where(weights > 0, low, high)[active]),
            times=lambda B: graph.apply(B, weights),
            matrix=lambda: Graph(frame, pairs, single=False).moment(weights[active]),
        )

    def feasibility(self, W: Array, thorough: bool) -> tuple[float, float]:
        """Price the pool, or if `thorough` go on to scan all pairs; see `Programme`."""
        if thorough:
            self.pool.scan(W)
        else:
            self.pool.update(W, self._work)
        return self.pool.best_scale()

    def contradiction(self) -> InputError:
        """Name the pairs whose bounds pull hardest against each other."""
        force = self.pool.multipliers
        return InputError(
            f"the bounds cannot all hold with a trace below {self.max_trace:.3g}: most at odds are "
            f"the lower bound of the pair {self.pool.pairs[force.argmin()].tolist()} and the "
            f"upper bound of the pair {self.pool.pairs[force.argmax()].tolist()}"
        )
