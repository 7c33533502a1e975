"""From a NuMax's parameters and data to a factor, by the solver that its objective needs."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.linalg import trace_of
from cssim.core.validation import Array, make_rng
from cssim.secants.candidates import Candidates
from cssim.secants.constraints import NO_PAIRS, Constraints, check_bounds, check_weights
from cssim.secants.frame import Frame
from cssim.secants.scan import Scanner
from cssim.secants.selection import Selection, class_indices
from cssim.sensing.numax.admm import ADMMProgramme
from cssim.sensing.numax.boosting import Booster
from cssim.sensing.numax.factored import SecantProgramme
from cssim.sensing.numax.fewest_rows import fewest_rows, least_worst
from cssim.sensing.numax.least_squares import LeastSquares
from cssim.sensing.optim import multipliers
from cssim.sensing.optim.deadline import Deadline
from cssim.sensing.optim.multipliers import Solution

if TYPE_CHECKING:
    from cssim.sensing.numax.designer import NuMax

#: The size of the sample of pairs in a least-squares fit.
_PAIRS = 100_000
#: Beyond this many points, a least-squares fit is audited on its sample and not on all pairs.
_AUDITED = 20_000


class Problem:
    """The data and constraints of a fit, which all the M of a sweep share.

    Parameters
    ----------
    options : NuMax
        Checked parameters. Its ``n_components`` counts only as given or not.
    selection : Selection
    X : ndarray of shape (n, N)
    y : array_like of shape (n,), or None
    start : ndarray of shape (M, N), or None
        A matrix to start from.

    Attributes
    ----------
    constraints : Constraints
        What was asked for, and what the certificate covers.
    suspects : ndarray of shape (S, 2)
        Pairs that the last solver found near their limits.
    scanner : Scanner
        Shared by the solvers and the audit.
    """

    def __init__(
        self,
        options: "NuMax",
        selection: Selection,
        X: Array,
        y: ArrayLike | None,
        start: Array | None,
    ) -> None:
        self.options, self.selection, self.suspects = options, selection, NO_PAIRS
        self.delta, self.max_gain = options.target_delta, options.max_gain or np.inf
        self.frame = frame = Frame(X)
        self.start = None if start is None else self._factor(start)
        classes = labels = selection.labels(frame, y)
        self.scanner = Scanner(frame, labels)
        if options.boost_rounds:
            if y is not None and selection.kind in ("all", "given"):
                classes = class_indices(frame, y, "boost")
            self.booster = Booster(frame, classes, selection.n_neighbors)
        self.constraints = every = Constraints.of_kind(selection.kind, labels)
        fixed = self.delta is None
        adjusted = options.weights is not None or options.bounds is not None
        self.prescribed = adjusted or selection.kind == "given"
        self.sampled = selection.is_whole(fixed) and not adjusted
        if self.sampled and not fixed:
            return
        self.rng = make_rng(options.random_state)
        count = _PAIRS if self.sampled else None
        pairs, places = selection.choose(frame, labels, self.rng, count, fixed)
        self.listed = every.listing(pairs)
        if adjusted:
            self.listed = self._adjusted(places)
        if not self.sampled or (len(frame) > _AUDITED and options.objective != "worst"):
            self.constraints = self.listed

    def _factor(self, Phi: Array) -> Array:
        X = self.frame.X
        if Phi.shape[1] != X.shape[1] or not np.can_cast(Phi, X.dtype):
            raise InputError(
                f"the design to start from is for {Phi.dtype} signals of length {Phi.shape[1]}, "
                f"but these are {X.dtype} of length {X.shape[1]}"
            )
        W = self.frame.coordinates(Phi.conj()).conj().T
        if not W.any():
            raise InputError("the design to start from measures none of these secants")
        return multipliers.principal_columns(W, 1e-6 * np.linalg.norm(W))

    def _adjusted(self, places: Array) -> Constraints:
        weights, bounds, n = self.options.weights, self.options.bounds, len(self.frame)
        count = n * (n - 1) // 2
        if self.selection.kind == "given":
            count = len(np.asarray(self.selection.pairs))
        listed = self.listed.adjusted(
            None if weights is None else check_weights(weights, count)[places],
            None if bounds is None else check_bounds(bounds, count)[places],
        )
        listed.require_room(self.delta or 0.0, closed=self.delta is None)
        return listed

    def within_delta(self, deadline: Deadline) -> tuple[Solution, float | None]:
        """Solve the convex programme, and remove rows if asked; return the gain of that too."""
        solution, pool = self._convex(self.constraints, self.start, deadline)
        for _ in range(self.options.boost_rounds):
            if solution.failure:
                break
            self.constraints = self.booster.tighten(self.constraints, solution.W)
            solution, pool = self._convex(self.constraints, solution.W, deadline)
        gain = None
        if self.options.objective == "rank" and not solution.failure:
            optimum, solution = solution, fewest_rows(pool, solution, self.max_gain, deadline)
            gain = trace_of(solution.W) / trace_of(optimum.W)
        self.suspects = pool.pairs
        return solution, gain

    def _convex(
        self, constraints: Constraints, W: Array | None, deadline: Deadline
    ) -> tuple[Solution, Candidates]:
        assert self.delta is not None
        pool, options = Candidates(self.scanner, constraints, self.delta), self.options
        if not (constraints.in_force(self.delta)[0] > 0).any():
            raise InputError("no secant has a lower bound above 0, so a matrix of zeros would do")
        if W is None:
            W = np.eye(self.frame.Z.shape[1])[:, :30]
            pool.measure(W)
            W /= np.sqrt(max(pool.ratios.mean(), 0.01))
        pool.start(W)
        kind = ADMMProgramme if options.solver == "admm" else SecantProgramme
        programme = kind(pool, options.tol)
        try:
            return multipliers.solve(programme, W, options.tol, options.max_iter, deadline), pool
        except multipliers.ContradictionError:
            raise programme.contradiction() from None

    @cached_property
    def _least_squares(self) -> LeastSquares:
        return LeastSquares(self.frame, self.listed, self.rng, not self.selection.uses_labels)

    def with_rows(self, M: int, deadline: Deadline) -> tuple[Solution, float | None]:
        """Fit at most M rows; return also the gain of the worst-case fit over least squares."""
        rounds = self.options.boost_rounds
        r = self.frame.Z.shape[1]
        isometry = r <= M and not self.selection.uses_labels
        # The principal axes are exact when all of them fit, and the best start for boosting.
        if not self.prescribed and (isometry or (rounds and self.start is None)):
            W, n_iter = np.eye(r, min(r, M)), 1
        else:
            W, n_iter = self._least_squares.fit(M, deadline, self.start)
        if rounds:
            W = self._least_squares.rescaled(self.booster.refit(W, rounds, deadline))
        W = W.astype(self.frame.Z.dtype)
        if self.options.objective != "worst":
            return Solution(W, None, n_iter + rounds, deadline.reason_to_stop()), None
        loose = replace(self.constraints, give=np.ones_like(self.constraints.give))
        pool = Candidates(self.scanner, loose, 0.0)
        solution = least_worst(pool, W, self.max_gain, self.options.max_iter, deadline)
        return solution, trace_of(solution.W) / trace_of(W)
