"""NuMax: a sensing matrix that preserves the secants of a data set."""

import warnings
from functools import cache
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.errors import DesignWarning, InputError
from cssim.core.linalg import complete_rows, fix_phases, trace_of, unit_rows
from cssim.core.parallel import serial_blas
from cssim.core.registry import register
from cssim.core.validation import Array, as_matrix, check_choice, check_count, check_range
from cssim.secants.certificate import Certificate, audit
from cssim.secants.selection import PairKind, Sampling, Selection
from cssim.sensing.base import PreparedDesigner, Rows
from cssim.sensing.numax.problem import Problem
from cssim.sensing.optim.deadline import Deadline
from cssim.sensing.optim.multipliers import Solution, principal_columns

_DEFAULT_DELTA = 0.2


@register("designer", "numax")
class NuMax(PreparedDesigner):
    """A matrix that keeps the length of every secant, with few rows.

    Parameters
    ----------
    delta : float in (0, 1), optional
        The distortion allowed. Alone, it gives the convex programme, whose rank is M. It is 0.2
        if `n_components` is not given either.
    n_components : int, optional
        The number of rows. Alone, it gives the rank-limited fit, which promises no delta. With
        `delta`, that design is cut to its leading rows, as in the papers.
    objective : {"trace", "rank", "worst"}
        "rank" goes on from the convex optimum to the fewest rows within `delta`. "worst" lowers
        the worst distortion at `n_components` rows, and not the mean square.
    solver : {"factored", "admm"}
        For the convex programme; both reach the same optimum, ADMM more slowly.
    pairs : {"all", "inter-class", "directional", "neighbors"} or array_like of shape (S, 2)
        The secants: of all pairs; of pairs from different classes; of all pairs, but only kept
        from shrinking between classes and from growing within one; of each point and its
        `n_neighbors` nearest; or of the given indices.
    n_pairs : int, optional
        Use a sample of this many. By default all, or 100,000 in a rank-limited fit.
    sampling : {"auto", "uniform", "nearest"}
        "nearest" takes each point's closest pairs of the kind. "auto" does so for a rank-limited
        fit on labelled pairs, and is uniform otherwise.
    n_neighbors : int
        Close pairs for each point.
    weights : array_like of shape (S,), optional
        A secant of weight w is held to ``delta / w``, or counts w times in the mean square. One
        for each given pair or secant; for all pairs, in the order of ``scipy.spatial``'s ``pdist``.
    bounds : array_like of shape (S, 2), optional
        Lower and upper limits on each ``||Phi v||^2``, in place of 1 -/+ delta. NaN keeps the
        usual limit and infinity lifts it.
    boost : int, optional
        Rounds of refitting toward the secants behind mistakes in nearest-neighbour classification
        or, without labels, retrieval. With `delta`, a round tightens their limits. A rank-limited
        fit minimises the task's own loss in place of the mean square, and by default does so for
        6 rounds on "directional" and "neighbors" pairs.
    max_gain : float or None
        With "rank" and "worst", the most by which the trace, and so the noise, may grow. None or
        infinity lifts the limit.
    tol : float
        How far the trace may be above its lower bound, as a share of it.
    max_iter : int
        The most rounds of the solver.
    max_time : float, optional
        Seconds after which the best design so far is audited and returned, as after Ctrl-C.
    init : array_like of shape (M, N) or a fitted design, optional
        A matrix to start from.
    warm_start : bool
        Start from the last fit.
    random_state : int or None
        Seeds the sample of pairs.

    Attributes
    ----------
    components_ : ndarray of shape (M, N)
        Orthogonal rows, strongest first.
    certificate_ : Certificate
        What the design reached. A `DesignWarning` is raised too if it has not converged.

    Notes
    -----
    With ``P = Phi^H Phi`` and unit secants v, the convex programme is::

        minimise trace(P)  subject to  P >= 0,  1 - delta <= v^H P v <= 1 + delta.

    The rank-limited fit minimises ``mean((v^H P v - 1)^2) / 2 + tau * trace(P)`` over M rows, with
    tau chosen on held-out points.
    """

    certificate_: Certificate

    def __init__(
        self,
        delta: float | None = None,
        n_components: int | None = None,
        *,
        objective: Literal["trace", "rank", "worst"] = "trace",
        solver: Literal["factored", "admm"] = "factored",
        pairs: PairKind | ArrayLike = "all",
        n_pairs: int | None = None,
        sampling: Sampling = "auto",
        n_neighbors: int = 5,
        weights: ArrayLike | None = None,
        bounds: ArrayLike | None = None,
        boost: int | None = None,
        max_gain: float | None = 4.0,
        tol: float = 0.002,
        max_iter: int = 1000,
        max_time: float | None = None,
        init: ArrayLike | None = None,
        warm_start: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.delta = delta
        self.n_components = n_components
        self.objective = objective
        self.solver = solver
        self.pairs = pairs
        self.n_pairs = n_pairs
        self.sampling = sampling
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.bounds = bounds
        self.boost = boost
        self.max_gain = max_gain
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.init = init
        self.warm_start = warm_start
        self.random_state = random_state

    @property
    def target_delta(self) -> float | None:
        """The delta that is solved for, or None for a fit to a number of rows."""
        if self.delta is None and (self.n_components is None or self.objective == "rank"):
            return _DEFAULT_DELTA
        return self.delta

    @property
    def boost_rounds(self) -> int:
        """The rounds of boosting that are run."""
        if self.boost is not None:
            return self.boost
        for_task = isinstance(self.pairs, str) and self.pairs in ("directional", "neighbors")
        return 6 if for_task and self.target_delta is None and self.objective == "trace" else 0

    @property
    def description(self) -> str:
        """Which kind of fit this is, in a word or two."""
        if self.target_delta is None:
            limited = "rank-limited, boosted" if self.boost_rounds else "rank-limited"
            return "worst-case" if self.objective == "worst" else limited
        kind = "fewest rows" if self.objective == "rank" else "convex"
        return kind if self.n_components is None else f"truncated {kind}"

    @property
    def n_iter_(self) -> int:
        """Rounds of the solver."""
        return self.certificate_.n_iter

    def _selection(self) -> Selection:
        return Selection(self.pairs, self.n_pairs, self.sampling, self.n_neighbors)

    def check(self, N: int, labels: ArrayLike | None = None) -> None:
        """Refuse, without fitting, parameters that cannot work on signals of length N."""
        super().check(N)
        if self.delta is not None:
            check_range(self.delta, "delta", 0, 1)
        check_choice(self.objective, "objective", ("trace", "rank", "worst"))
        check_choice(self.solver, "solver", ("factored", "admm"))
        check_count(self.boost_rounds, "boost", 0)
        check_count(self.max_iter, "max_iter")
        check_range(self.tol, "tol", 0, 1)
        if self.max_time is not None:
            check_range(self.max_time, "max_time", closed=True)
        if self.max_gain not in (None, np.inf):
            check_range(self.max_gain, "max_gain", 1, closed=True)
        if self.objective == "worst" and (self.target_delta is not None or self.boost):
            raise InputError('objective="worst" needs n_components, and takes no delta or boost')
        selection = self._selection()
        selection.require_labels(labels)
        ordered = selection.kind == "all" and selection.is_whole(False)
        adjusted = self.weights is not None or self.bounds is not None
        if adjusted and not (ordered or selection.kind == "given"):
            raise InputError('weights and bounds need an array of pairs, or pairs="all" unsampled')

    @serial_blas()
    def fit_secants(self, V: ArrayLike) -> Self:
        """Design the matrix for given secants.

        Parameters
        ----------
        V : array_like of shape (S, N)
            Secants of any length, real or complex. Rows of zeros are skipped.

        Returns
        -------
        self
        """
        secants = self._validate(V)
        if self._selection().kind != "all" or self.boost:
            raise InputError("given secants have no points, so pairs and boost do not apply")
        self.check(secants.shape[1])
        if not secants.any():
            raise InputError("every secant is zero")
        X = np.vstack([unit_rows(secants), np.zeros(secants.shape[1])])
        pairs = np.column_stack([np.arange(len(secants)), np.full(len(secants), len(secants))])
        selection = Selection(pairs, self.n_pairs, "uniform", self.n_neighbors)
        self.components_ = self._rows_from(selection, X, None)(self)
        return self

    def _prepare(self, X: Array, y: ArrayLike | None) -> Rows:
        return self._rows_from(self._selection(), X, y)

    def _rows_from(self, selection: Selection, X: Array, y: ArrayLike | None) -> Rows:
        start = getattr(self, "components_", self.init) if self.warm_start else self.init
        deadline = Deadline(self.max_time)
        problem = Problem(
            self, selection, X, y, None if start is None else as_matrix(start, "init")
        )
        within_delta = cache(problem.within_delta)

        def rows(design: NuMax) -> Array:
            if deadline.interrupted:  # the rest of a sweep
                raise KeyboardInterrupt
            with deadline:
                if problem.delta is None:
                    solution, gain = problem.with_rows(design._n_rows(X.shape[1]), deadline)
                else:
                    solution, gain = within_delta(deadline)
            return design._finish(problem, solution, gain, deadline.interrupted)

        return rows

    def _finish(
        self, problem: Problem, solution: Solution, gain: float | None, interrupted: bool
    ) -> Array:
        """Turn a factor into rows, and certify those."""
        frame, delta, M, rank = problem.frame, problem.delta, self.n_components, solution.W.shape[1]
        Phi = frame.lift(principal_columns(solution.W)[:, :M])
        Phi = np.ascontiguousarray(fix_phases(Phi.T).T)
        if delta is None:
            Phi = complete_rows(Phi, self._n_rows(Phi.shape[1]))
        worst, excess = audit(
            problem.scanner, problem.constraints, Phi, delta or 0.0, problem.suspects
        )
        promised, failure = delta is not None and len(Phi) == rank, solution.failure
        if promised and excess > 0:
            failure = f"a limit is passed by {excess:.3g}" + (failure and f", as {failure}")
        if failure:
            message = f"not converged ({failure})"
        else:
            message = "certified" if promised else f"{self.description} fit, promising no delta"
        self.certificate_ = Certificate(
            distortion=worst,
            trace=trace_of(Phi),
            lower_bound=solution.lower_bound if promised else None,
            n_secants=problem.constraints.count(frame),
            converged=not failure,
            message=message,
            delta=None if delta is None else float(delta),
            gain=gain,
            n_iter=solution.n_iter,
            interrupted=interrupted,
        )
        if failure:
            warnings.warn(f"NuMax has {self.certificate_}", DesignWarning, stacklevel=2)
        if M is not None and len(Phi) < M:
            note = f"the design for delta = {delta:g} has rank {rank}, so it keeps {rank} rows"
            warnings.warn(f"{note} and not {M}", DesignWarning, stacklevel=2)
        return Phi
