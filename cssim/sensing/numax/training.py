"""The secants that a NuMax fit is trained on, and the certificate of a design on them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.forking import cached_property
from cssim.core.linalg import complete_rows, fix_phases, trace_of
from cssim.core.validation import Array, Seed, as_matrix, make_rng
from cssim.secants.candidates import Candidates
from cssim.secants.certificate import Certificate, audit
from cssim.secants.constraints import Constraints, check_bounds, check_weights, count_inseparable
from cssim.secants.frame import Frame
from cssim.secants.scan import Scanner
from cssim.secants.selection import Selection, class_indices
from cssim.sensing.numax.neighbor_task import NeighborTask
from cssim.sensing.numax.sample import Sample
from cssim.sensing.optim.matrix_loss import SAMPLE_SIZE
from cssim.sensing.optim.multipliers import Solution, principal_columns

#: Beyond this many points, auditing all pairs would take far longer than such a fit itself.
_MOST_POINTS_AUDITED = 20_000


class Design(NamedTuple):
    """The result of a fit: the (M, N) rows, and what they are proven to do."""

    rows: Array
    certificate: Certificate


class TrainingSecants:
    """The data of a fit, and all that can be prepared without knowing the number of rows.

    The fits of a sweep over M share one of these.

    Parameters
    ----------
    X : ndarray of shape (n, N)
        Validated signals.
    y : array_like of shape (n,), or None
    selection : Selection
        Which pairs to preserve.
    fixed_rows : bool
        Whether the fit is to a number of rows, and not to a delta.
    weights, bounds, init, random_state
        As for `cssim.NuMax`.

    Attributes
    ----------
    frame : Frame
        The points, in the coordinates that factors act on.
    labels : ndarray of shape (n,), or None
        The class indices, if the kind of pairs uses them.
    constraints : Constraints
        What was asked for.
    start : ndarray of shape (r, M), or None
        The factor of `init`.
    is_prescribed : bool
        Whether the caller gave the pairs, their weights or their bounds.
    """

    def __init__(
        self,
        X: Array,
        y: ArrayLike | None,
        selection: Selection,
        *,
        fixed_rows: bool,
        weights: ArrayLike | None,
        bounds: ArrayLike | None,
        init: ArrayLike | None,
        random_state: Seed,
    ) -> None:
        self.y = y
        self.selection = selection
        self.frame = Frame(X)
        self.start = None if init is None else self._factor_of(as_matrix(init, "init"))
        self.labels = selection.labels(self.frame, y)
        self.scanner = Scanner(self.frame, self.labels)
        self.is_prescribed = selection.kind == "given" or weights is not None or bounds is not None
        self._rng = make_rng(random_state)
        self._random_state = random_state
        self.constraints = Constraints.of_kind(selection.kind, self.labels)
        if self.is_prescribed or not selection.is_whole(fixed_rows):
            self.constraints = self._list_pairs(fixed_rows, weights, bounds)

    def _factor_of(self, Phi: Array) -> Array:
        X = self.frame.X
        if Phi.shape[1] != X.shape[1] or not np.can_cast(Phi, X.dtype):
            raise InputError(
                f"the design to start from is for {Phi.dtype} signals of length {Phi.shape[1]}, "
                f"but these are {X.dtype} of length {X.shape[1]}"
            )
        W = self.frame.coordinates(Phi.conj()).conj().T
        if not W.any():
            raise InputError("the design to start from measures none of these secants")
        return principal_columns(W, min_length=1e-6 * np.linalg.norm(W))

    def _list_pairs(
        self, fixed_rows: bool, weights: ArrayLike | None, bounds: ArrayLike | None
    ) -> Constraints:
        """Return constraints on the chosen pairs alone, with the caller's weights and bounds."""
        pairs, places = self.selection.choose(self.frame, self.labels, self._rng, None, fixed_rows)
        constraints = self.constraints.only(pairs)
        if self.selection.kind == "given":
            count = len(np.asarray(self.selection.pairs))
        else:
            count = len(self.frame) * (len(self.frame) - 1) // 2
        if bounds is not None:
            constraints = constraints.with_bounds(check_bounds(bounds, count)[places])
        if weights is not None:
            constraints = constraints.with_weights(check_weights(weights, count)[places])
        return constraints

    @cached_property
    def sample(self) -> Sample:
        """The secants on which a fit to M rows is trained: the listed ones, or a sample of all."""
        listed = self.constraints
        if listed.all_pairs:
            pairs, _ = self.selection.choose(self.frame, self.labels, self._rng, SAMPLE_SIZE, True)
            listed = listed.only(pairs)
        listed.require_room(0.0, allow_equal=True)
        # With classes, the heaviest trace term is kept, as it protects a classifier from noise.
        return Sample(self.frame, listed, self._rng, validate=self.labels is None)

    @cached_property
    def task(self) -> NeighborTask:
        """What boosting serves: classification given labels, but retrieval on "neighbors" pairs."""
        labels = self.labels
        if self.y is not None and self.selection.kind in ("all", "given"):
            labels = class_indices(self.y, len(self.frame), "boost")
        members = self.frame.distinct_in_class(labels)
        return NeighborTask(self.frame, labels, self.selection.n_neighbors, members)

    @cached_property
    def task_splits(self) -> list[NeighborTask]:
        """The task on parts of the points, each with spare ones to score a design on."""
        return self.task.splits(make_rng(self._random_state, "split"))

    def certify_within_delta(
        self, solution: Solution, candidates: Candidates, gain: float | None = None
    ) -> Design:
        """Return the rows of a factor that should meet the limits of `candidates`, audited."""
        Phi = self._rows_of(solution.W)
        constraints = candidates.constraints
        worst, excess = audit(self.scanner, constraints, Phi, candidates.delta, candidates.pairs)
        if excess > 0:
            cause = f", as {solution.failure}" if solution.failure else ""
            solution = replace(solution, failure=f"a limit is passed by {excess:.3g}{cause}")
        certificate = self._certificate(Phi, worst, constraints, solution, "certified", gain)
        return Design(Phi, replace(certificate, delta=float(candidates.delta)))

    def certify_rows(
        self,
        solution: Solution,
        M: int,
        name: str,
        gain: float | None = None,
        scan_all: bool = False,
    ) -> Design:
        """Return M rows for a factor that promises no delta, audited.

        With very many points the audit covers only the `sample`, unless told to `scan_all`.
        """
        Phi = complete_rows(self._rows_of(solution.W), M)
        constraints = self.constraints
        if not scan_all and len(self.frame) > _MOST_POINTS_AUDITED:
            constraints = self.sample.constraints
        worst, _ = audit(self.scanner, constraints, Phi, 0.0)
        success = f"{name} fit, promising no delta"
        return Design(Phi, self._certificate(Phi, worst, constraints, solution, success, gain))

    def truncate(self, design: Design, M: int, name: str) -> Design:
        """Return the leading M rows of a design for a delta, which then promise it no longer."""
        whole = design.certificate
        if len(design.rows) <= M:
            return Design(design.rows.copy(), whole)
        Phi = design.rows[:M].copy()
        certificate = replace(
            whole,
            distortion=audit(self.scanner, self.constraints, Phi, 0.0)[0],
            trace=trace_of(Phi),
            lower_bound=None,
            held_out=None,
            n_secants=self.constraints.count(self.frame),
            message=f"{name} fit, promising no delta" if whole.converged else whole.message,
        )
        return Design(Phi, certificate)

    def _rows_of(self, W: Array) -> Array:
        """Return the orthogonal rows of a factor, strongest first."""
        Phi = self.frame.lift(principal_columns(W.astype(self.frame.Z.dtype)))
        return np.ascontiguousarray(fix_phases(Phi.T).T)

    def _certificate(
        self,
        Phi: Array,
        distortion: float,
        constraints: Constraints,
        solution: Solution,
        success: str,
        gain: float | None,
    ) -> Certificate:
        return Certificate(
            distortion=distortion,
            trace=trace_of(Phi),
            lower_bound=solution.lower_bound,
            n_secants=constraints.count(self.frame),
            converged=not solution.failure,
            message=f"not converged ({solution.failure})" if solution.failure else success,
            gain=gain,
            n_iter=solution.n_iter,
            n_skipped=count_inseparable(self.frame, self.labels),
        )
