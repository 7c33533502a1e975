"""NuMax on a whole manifold: add the worst secants that a search finds, and solve again.

A manifold has infinitely many secants, but the optimum rests on finitely many. The design aims at a
band that is narrower than delta, because between the secants that are held to it, others bulge
outside. It is done when a thorough search finds none of those above delta.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cssim.core.errors import InputError
from cssim.core.linalg import fix_phases, product, squared_norms, trace_of, unit_rows
from cssim.core.progress import logger
from cssim.core.validation import Array, make_rng
from cssim.secants.certificate import Certificate
from cssim.secants.distortion import require_length
from cssim.secants.graph import Graph
from cssim.sensing.optim.deadline import Deadline
from cssim.sensing.optim.dual import BLOCK_SIZE, Dual
from cssim.sensing.optim.lbfgs import BandPenalty, minimise
from cssim.sensing.optim.multipliers import principal_columns
from cssim.sensing.promises.atlas import Atlas
from cssim.sensing.promises.search import Secants, SecantSearch, join

# The constants were chosen on the disk, the square, the pulse, the chirp and the radar, for the
# least time at which far stronger searches find nothing above delta.

#: The design aims at this share of delta. That costs a few percent of trace, but a narrower
#: margin takes many more rounds.
_AIM = 0.88
#: A secant that is found above the first of these shares of delta joins the known ones. It is
#: worked on while it is above the second, and forgotten below the third.
_JOIN = 0.89
_NEAR = 0.855
_LEAVE = 0.75
#: It is also worked on for so many rounds after it was new or at a limit, or the set would cycle.
_HOLD = 2
#: The searches are thorough once they find nothing above the first share of delta. The design has
#: passed when two in a row find nothing above the second, as a stronger one finds a little more.
_NEARLY_DONE = 1.3
_PASS = 0.98
#: The starts of a quick search for each parameter, and of a thorough one on the simplest manifold.
_QUICK_STARTS = 150
_THOROUGH_STARTS = 900
#: Two secants count as one if three random projections of them agree to this, times the root of
#: delta: near a peak, the distortion changes with the square of the distance.
_RESOLUTION = 0.11
#: The penalty of the augmented Lagrangian is this over delta. A round updates the multipliers so
#: many times, with so many L-BFGS steps for each.
_PENALTY = 2.4
_UPDATES = 2
_STEPS = 25
#: The trace must be within this share of the lower bound for the band that is aimed at. The bound
#: is far slower to converge than the trace, so it also does if the trace has stayed within the
#: second share for so many rounds.
_GAP = 0.1
_STEADY = 0.01
_STEADY_ROUNDS = 15
#: An eigenvector of the dual becomes a new column, of this length, if its value is above this.
_NEW_COLUMN_LENGTH = 0.1
_WORTH_ADDING = 1.05
#: The first factor holds the principal axes of this share of the variance.
_FIRST_VARIANCE = 0.97
#: The lattice has twice as many points as a signal has entries, up to this number.
_MOST_SPANNING = 4096
#: float32 is precise enough for a delta above this.
_SINGLE_DELTA = 0.005
#: A cut toward the fewest rows removes at most this share of them, and its repair takes at most so
#: many rounds. Its trace term starts at this share of delta, and falls by the factor after it.
_LARGEST_CUT = 0.25
_REPAIR_ROUNDS = 16
_TRACE_WEIGHT = 0.1
_FADE = 0.6

#: Takes a factor and the number of the round. Gives a better one, and whether its trace will do.
Step = Callable[[Array, int], tuple[Array, bool]]


class _Finding(NamedTuple):
    """The worst distortion that a search found, and the size of the search."""

    worst: float
    n_starts: int
    n_secants: int


class _ListedSecants(Graph):
    """A `Graph` of (S, r) unit secants that are given outright, each joined to a row of zeros."""

    def __init__(self, V: Array) -> None:
        S = len(V)
        self.Z = np.vstack([V, np.zeros_like(V[:1])])
        self.edges = np.column_stack([np.arange(S), np.full(S, S)]).astype(np.uint32)
        self.scale = np.ones(S)


class _Exchange:
    """The secants that searches have found so far, and the rounds that fit a factor to them."""

    def __init__(self, search: SecantSearch, delta: float, deadline: Deadline) -> None:
        self.search = search
        self.delta = delta
        self.deadline = deadline
        self.n_iter = 0
        self.dual = Dual.trivial()
        frame = search.frame
        dtype = frame.dtype(single=delta > _SINGLE_DELTA)
        self._known = Secants(np.empty((0, 2, 1 + search.atlas.d)), np.empty(0, int), np.empty(0))
        self._V = np.empty((0, frame.width), dtype)
        self._multipliers = np.empty(0)
        self._rounds_held = np.empty(0, int)
        self._rng = make_rng(0, "probe")
        self._projections = self._rng.normal(size=(frame.width, 3)).astype(dtype)
        self._block = self._rng.normal(size=(frame.width, BLOCK_SIZE)).astype(dtype)
        self._new_columns = self._block[:, :0]
        self._bound_at_aim = 0.0
        self._traces: list[float] = []

    def _level(self, share: float) -> float:
        """Return a share of delta. Above 0.5 the margin shrinks, as the lower limit nears 0."""
        return self.delta - (1 - share) * min(self.delta, 1 - self.delta)

    def look(self, W: Array, thorough: bool) -> _Finding:
        """Search under a factor, and take in the secants that are outside the band."""
        search = self.search
        search.use(search.frame.lift(W))
        ratios = squared_norms(product(self._V, W.astype(self._V.dtype)))
        ends = self._known.ends
        sides = np.where(ratios > 1, 1, -1)
        sides = np.where(search.has_limit(ends, sides), sides, -sides)
        self._known = Secants(ends, sides, sides * (ratios - 1))
        near = self._known.at(self._known.distortions > self._level(_NEAR))
        atlas = search.atlas
        count = int(_THOROUGH_STARTS * atlas.intricacy) if thorough else _QUICK_STARTS * atlas.d
        # The peaks move as the design does, so the search also follows some that it knows.
        near = near.at(self._rng.permutation(len(near.sides))[: count // 2])
        if thorough:
            found = search.thorough(count, near)
        else:
            found = search.quick(count, near, self._level(_JOIN))
        worst = np.r_[found.distortions, self._known.distortions].max()
        self._take_in(found.worst(max((found.distortions > self._level(_JOIN)).sum(), 1)))
        return _Finding(float(worst), search.n_starts, search.n_secants)

    def _take_in(self, found: Secants) -> None:
        V = self.search.frame.coordinates(unit_rows(self.search.atlas.differences(found.ends)))
        V = V.astype(self._V.dtype)
        # Many climbs end on one peak. The first of them, which is the worst, stands for all.
        cells = np.round(np.abs(V @ self._projections) / (_RESOLUTION * np.sqrt(self.delta)))
        distinct = np.unique(cells, axis=0, return_index=True)[1]
        stay = (self._rounds_held > 0) | (self._known.distortions > self._level(_LEAVE))
        self._known = join([self._known.at(stay), found.at(distinct)])
        self._V = np.vstack([self._V[stay], V[distinct]])
        self._multipliers = np.r_[self._multipliers[stay], np.zeros(len(distinct))]
        self._rounds_held = np.r_[self._rounds_held[stay], np.full(len(distinct), _HOLD)]

    def _working_set(self) -> tuple[Array, Graph, Array]:
        """Return the places of the secants that matter, their graph and their rules."""
        near = self._known.distortions > self._level(_NEAR)
        chosen = np.flatnonzero(near | (self._rounds_held > 0))
        return chosen, _ListedSecants(self._V[chosen]), self.search.rules(self._known.ends[chosen])

    def _hold(self, active: Array) -> None:
        self._rounds_held -= 1
        self._rounds_held[active] = _HOLD

    def lower_the_trace(self, W: Array, _: int) -> tuple[Array, bool]:
        """Take a round of the method of multipliers, and say whether the trace is low enough."""
        chosen, graph, rules = self._working_set()
        low, high = self.search.constraints.limits(self._level(_AIM), rules).T
        penalty = np.full(len(chosen), _PENALTY / self.delta)
        multipliers = self._multipliers[chosen]
        W = np.hstack([W, self._new_columns])
        for _ in range(_UPDATES):
            shift = multipliers / penalty
            band = BandPenalty(graph, low - shift, high - shift, penalty)
            # Dropping a column this short moves no ratio by more than a hundredth of delta.
            W = principal_columns(minimise(band, W, 1.0, _STEPS), np.sqrt(self.delta / 100))
            multipliers = band.gradient_weights()
        self._multipliers[chosen] = multipliers
        self._hold(chosen[multipliers != 0])

        active = multipliers != 0

        def value(delta: float) -> float:
            low, high = self.search.constraints.limits(delta, rules[active]).T
            return float(-multipliers[active] @ np.where(multipliers[active] < 0, low, high))

        def moment() -> Array:
            V = graph.Z[:-1][active].astype(self.search.frame.Z.dtype)
            return product(V.conj().T * -multipliers[active], V)

        dual = Dual(value(self.delta), lambda B: graph.moment_times(B, -multipliers), moment)
        unit_columns = W / np.maximum(np.linalg.norm(W, axis=0), 1e-15)
        values, vectors = dual.estimate(unit_columns, self._block)
        self._block[:, : vectors.shape[1]] = vectors
        # While the multipliers are far off, only the eigenvalues near the largest mean anything.
        wanted = values > max(_WORTH_ADDING, 1 + (dual.max_eigenvalue - 1) / 3)
        self._new_columns = _NEW_COLUMN_LENGTH * vectors[:, wanted]
        if dual.bound > self.dual.bound:
            self.dual = dual
        at_aim = replace(dual, value=value(self._level(_AIM)))
        self._bound_at_aim = max(self._bound_at_aim, at_aim.bound)
        self._traces.append(trace_of(W))
        recent = self._traces[-_STEADY_ROUNDS:]
        is_steady = len(recent) == _STEADY_ROUNDS and np.ptp(recent) < _STEADY * recent[-1]
        return W, is_steady or recent[-1] <= (1 + _GAP) * self._bound_at_aim

    def _repair(self, max_trace: float, W: Array, number: int) -> tuple[Array, bool]:
        """Take a round of descent toward the band, with no new columns and a cap on the trace."""
        chosen, graph, rules = self._working_set()
        low, high = self.search.constraints.limits(self._level(_AIM), rules).T
        band = BandPenalty(graph, low, high, np.ones(len(chosen)))
        trace_weight = _TRACE_WEIGHT * self.delta * _FADE**number
        # The cap is soft, so it begins a little early.
        W = minimise(band, W, trace_weight, _UPDATES * _STEPS, 0.99 * max_trace, min_curvature=0.1)
        self._hold(chosen[band.gradient_weights() != 0])
        return principal_columns(W), trace_of(W) <= max_trace

    def settle(self, W: Array, step: Step, rounds: int) -> tuple[Array, _Finding | None]:
        """Alternate search and `step` until the factor passes, for at most some rounds.

        Returns the last factor, and the finding of its searches if it has passed.
        """
        worst = self.look(W, thorough=False).worst
        for number in range(rounds):
            if self.deadline.reason_to_stop():
                break
            W, trace_will_do = step(W, number)
            self.n_iter += 1
            thorough = worst <= self._level(_NEARLY_DONE)
            first = self.look(W, thorough)
            worst = first.worst
            message = "round %d: %d rows, trace %.5g, worst distortion found %.4g"
            logger.info(message, self.n_iter, W.shape[1], trace_of(W), worst)
            if thorough and trace_will_do and worst <= self._level(_PASS):
                second = self.look(W, thorough)
                if second.worst <= self._level(_PASS):
                    return W, _Finding(
                        max(worst, second.worst),
                        first.n_starts + second.n_starts,
                        first.n_secants + second.n_secants,
                    )
        return W, None

    def remove_rows(self, W: Array, found: _Finding, max_trace: float) -> tuple[Array, _Finding]:
        """Cut the weakest rows from a factor that has passed, while what is left can pass too."""
        too_few = 0
        while W.shape[1] > too_few + 1 and not self.deadline.reason_to_stop():
            rows = W.shape[1]
            M = rows - max(min(int(_LARGEST_CUT * rows), (rows - too_few) // 2), 1)
            repaired, finding = self.settle(
                W[:, :M], partial(self._repair, max_trace), _REPAIR_ROUNDS
            )
            if finding is None:
                too_few = M
            else:
                W = repaired
                found = finding
        return W, found


def fit_manifold(
    atlas: Atlas,
    pairs: Any,
    delta: float,
    *,
    max_gain: float | None,
    max_iter: int,
    start: Array | None,
    deadline: Deadline,
    rng: np.random.Generator,
) -> tuple[Array, Certificate]:
    """Return (M, N) rows under which a search finds no secant above delta, and what it found.

    Parameters
    ----------
    atlas : Atlas
    pairs, delta, max_iter
        As for `cssim.NuMax`.
    max_gain : float or None
        If given, rows are removed from the optimum while its trace grows by at most this factor.
    start : ndarray of shape (M, N), or None
    deadline : Deadline
    rng : numpy.random.Generator
    """
    # The rows lie in the span of the lattice, so it must have enough points to span the manifold.
    search = SecantSearch(atlas, pairs, rng, least_points=min(2 * atlas.n_features, _MOST_SPANNING))
    frame = search.frame
    if start is None:
        variances = np.cumsum(squared_norms(frame.Z.T))
        W = np.eye(frame.width, np.searchsorted(variances, _FIRST_VARIANCE * variances[-1]) + 1)
    else:
        require_length(start, atlas.n_features)
        if not np.can_cast(start, atlas.dtype):
            raise InputError("the design to start from is complex, but these signals are real")
        W = frame.coordinates(start.conj()).conj().T
    exchange = _Exchange(search, delta, deadline)
    W, found = exchange.settle(W, exchange.lower_the_trace, max_iter)
    least_trace = trace_of(W)
    if found and max_gain:
        W, found = exchange.remove_rows(W, found, max_gain * least_trace)

    failure = ""
    if not found or (max_gain and deadline.reason_to_stop()):
        failure = deadline.reason_to_stop() or f"it reached max_iter = {max_iter} rounds"
    found = found or exchange.look(W, thorough=True)
    exchange.dual.prove()
    Phi = frame.lift(principal_columns(W.astype(frame.Z.dtype)))
    certificate = Certificate(
        distortion=found.worst,
        trace=trace_of(Phi),
        lower_bound=None if max_gain else exchange.dual.bound,
        n_secants=found.n_secants,
        converged=not failure,
        message=f"not converged ({failure})" if failure else "whole manifold searched, not proven",
        delta=float(delta),
        gain=trace_of(W) / least_trace if max_gain else None,
        n_iter=exchange.n_iter,
        interrupted=deadline.interrupted,
        n_starts=found.n_starts,
    )
    return np.ascontiguousarray(fix_phases(Phi.T).T), certificate
