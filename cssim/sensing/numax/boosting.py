"""Boosting: more weight on the secants behind the mistakes of a nearest-neighbour task."""

from dataclasses import replace

import numpy as np

from cssim.core.forking import cached_property
from cssim.core.linalg import product
from cssim.core.validation import Array, make_rng
from cssim.secants.constraints import Constraints
from cssim.secants.frame import Frame
from cssim.secants.graph import Graph
from cssim.secants.pairs import (
    NO_PAIRS,
    class_neighbor_pairs,
    neighbor_pairs,
    pair_keys,
    pairs_among,
    unique_pairs,
)
from cssim.secants.points import squared_distances
from cssim.secants.selection import class_indices
from cssim.sensing.numax._kernels import vote_derivatives
from cssim.sensing.numax.least_squares import least_squares
from cssim.sensing.numax.options import Boosted
from cssim.sensing.numax.training import Design, TrainingSecants
from cssim.sensing.optim._kernels import advance
from cssim.sensing.optim.deadline import Deadline
from cssim.sensing.optim.lbfgs import best_multiple, minimise
from cssim.sensing.optim.multipliers import Solution

#: A vote for the wrong class still earns this much credit, so a hopeless point cannot dominate.
_CREDIT_IF_WRONG = 0.1
#: The weight of the trace against the loss, which is summed over the points.
_TRACE_WEIGHT = 0.7
#: The candidates' mean squared measured distance at the start. At this scale a vote has a clear
#: favourite, but is not yet decided.
_SHARPNESS = 4.0
#: The first vote is among this many random candidates for each point.
_RANDOM_CANDIDATES = 30
#: The steps on that vote, and on each later one. Those take few, as their neighbours soon change.
_FIRST_STEPS = 15
_LATER_STEPS = 6
#: A round that shrinks the factor to this share is undone. Where the votes teach nothing, the trace
#: term alone would leave a matrix of zeros.
_COLLAPSED = 0.05


def fit_boosted(data: TrainingSecants, options: Boosted, deadline: Deadline) -> Design:
    """Find the M rows under which the training points' nearest neighbours are most often right."""
    task = NeighborTask(data)
    M = options.n_components
    if data.is_prescribed or data.start is not None:
        start = least_squares(data, M, deadline)
    else:
        # The principal axes of the points are a better start than the least-squares design.
        start = Solution(np.eye(data.frame.width, min(data.frame.width, M)), None, 1)
    W = _descend_on_votes(task, start.W, options.rounds, deadline)
    W = best_multiple(data.sample.loss, W)
    solution = Solution(W, None, start.n_iter + options.rounds, deadline.reason_to_stop())
    return data.certify_rows(solution, M, options.name)


class NeighborTask:
    """The task that boosting serves, on the training points.

    With labels it is to classify each point by its k nearest. Without them, or on "neighbors"
    pairs, it is to retrieve those k nearest.
    """

    def __init__(self, data: TrainingSecants) -> None:
        self.frame = data.frame
        self.k = data.selection.n_neighbors
        self.labels = data.labels
        if data.y is not None and data.selection.kind in ("all", "given"):
            self.labels = class_indices(data.y, len(self.frame), "boost")
        self.points = self.frame.distinct_in_class(self.labels)

    @cached_property
    def _true_neighbors(self) -> Array:
        return neighbor_pairs(self.frame.Z, self.k, self.points, self.points)

    def measure(self, W: Array) -> Array:
        """Return the (n, M) measurements of the points."""
        return product(self.frame.Z, W.astype(self.frame.Z.dtype))

    def is_right(self, pairs: Array) -> Array:
        """Return for each pair whether its second point is a right neighbour for its first."""
        if self.labels is None:
            return pairs_among(pairs, self._true_neighbors)
        return self.labels[pairs[:, 0]] == self.labels[pairs[:, 1]]

    def near_candidates(self, Y: Array) -> Array:
        """Pair each point with those that compete for its vote: near ones, both right and wrong."""
        if self.labels is not None:
            return class_neighbor_pairs(Y, 2 * self.k, self.labels, self.points, within=True)
        found = neighbor_pairs(Y, 4 * self.k, self.points, self.points)
        return np.vstack([found, self._true_neighbors])

    def random_candidates(self) -> Array:
        """Pair each point with random others, and for retrieval with its true neighbours too."""
        n = len(self.points)
        offsets = make_rng(0, "probe").integers(1, n, (n, _RANDOM_CANDIDATES))
        others = self.points[(np.arange(n)[:, None] + offsets) % n]
        drawn = np.column_stack([np.repeat(self.points, _RANDOM_CANDIDATES), others.ravel()])
        return drawn if self.labels is not None else np.vstack([drawn, self._true_neighbors])

    def tighten(self, constraints: Constraints, W: Array) -> Constraints:
        """Add 1 to the weight of each pair of a point and a wrong one among its k nearest."""
        first_copy = self.frame.first_copy_in_class(constraints.labels)
        found = neighbor_pairs(self.measure(W), self.k, self.points, self.points)
        wrong = unique_pairs(first_copy[found[~self.is_right(found) & self.frame.differ(found)]])[0]
        listed = np.sort(first_copy[constraints.pairs], axis=1)
        new = wrong[~pairs_among(wrong, listed)]
        rules = np.r_[np.arange(len(listed)), constraints.general_rules(new)]
        merged = constraints.only(np.vstack([listed, new]), rules)
        # A new pair that had no limit at all counts as having had weight 0, so it enters at 1.
        new_increase = np.full(len(new), 1 if constraints.all_pairs else 0)
        increase = np.r_[pairs_among(listed, wrong), new_increase, 0, 0]
        return replace(merged, all_pairs=constraints.all_pairs, weights=merged.weights + increase)


class Vote:
    """The loss of a soft nearest-neighbour vote, as a `lbfgs.Penalty`.

    A point gives its candidate s the share ``exp(-d_s) / sum(exp(-d))``, where d are the squared
    distances of the measurements. In classification any right candidate will do, so the loss is
    minus the log of their total share. In retrieval all must be found, so it is the mean of minus
    the log of each one's share. The gradient weights each secant by how wrong its share is.

    Parameters
    ----------
    frame : Frame
    pairs : ndarray of shape (S, 2)
        A point and a candidate, sorted by the point.
    credit : ndarray of shape (S,)
        How right each candidate is. Every point needs some credit among its candidates.
    find_all : bool
        Whether the task is retrieval.
    unit : float
        The squared distance between signals that counts as 1.
    """

    def __init__(
        self, frame: Frame, pairs: Array, credit: Array, find_all: bool, unit: float
    ) -> None:
        distances = squared_distances(frame.Z, pairs)
        self.graph = Graph(frame, pairs, single=True, distances=distances)
        self.Z = self.graph.Z
        self._credit = credit
        self._find_all = find_all
        self._starts = np.flatnonzero(np.diff(pairs[:, 0], prepend=-1, append=-1))
        # The graph works on unit secants. A ratio times one of these is a measured distance.
        self._signal_distances = distances / unit
        self._share_errors = np.empty(len(pairs))

    def _derivatives(self, cross: Array, square: Array, t: float) -> tuple[float, float]:
        return vote_derivatives(
            self._distances,
            cross,
            square,
            t,
            self._starts,
            self._credit,
            self._find_all,
            self._share_errors,
        )

    def gradient_weights(self) -> Array:
        """Return the (S,) derivatives of the loss in each ratio."""
        # At t = 0 the direction of the line plays no part in the shares.
        self._derivatives(self._distances, self._distances, 0.0)
        return self._share_errors * self._signal_distances

    def start(self, Y: Array) -> None:
        """Move to Y."""
        self._distances = self.graph.products(Y, Y)[1] * self._signal_distances

    def hessian_diagonal(self, Y: Array) -> tuple[Array, Array]:
        """Return (r,) and (M,) vectors whose outer product is about half the Hessian's diagonal."""
        # The energies come from a sample of the edges of nonzero weight. Rounding decides whether
        # a settled vote has a weight of exactly 0, so the sample must not depend on that.
        weights = np.abs(self.gradient_weights()) + 1e-30
        return self.graph.energies(self.Z, weights), np.ones(Y.shape[1])

    def gradient(self, Y: Array) -> Array:
        """Return half the gradient with respect to W."""
        return self.graph.gradient(Y, self.gradient_weights())

    def set_direction(self, Y: Array, D: Array) -> None:
        """Prepare for a search along the line ``Y + t D``."""
        cross, square = self.graph.products(Y, D)
        self._cross = cross * self._signal_distances
        self._square = square * self._signal_distances

    def derivatives(self, t: float) -> tuple[float, float]:
        """Return the first and second derivative along the line, at t."""
        return self._derivatives(self._cross, self._square, t)

    def advance(self, t: float) -> None:
        """Move along the line to t."""
        advance(self._distances, self._cross, self._square, t)


def _descend_on_votes(task: NeighborTask, W: Array, rounds: int, deadline: Deadline) -> Array:
    """Descend on the `Vote` among the nearest measurements, which each round finds afresh.

    A first vote among random candidates lays out the whole set, which near ones alone would not.
    A later one also keeps the last round's candidates, so that those do not simply come back.
    """
    frame = task.frame
    retrieval = task.labels is None
    near = NO_PAIRS
    for round_number in range(rounds + 1):
        if deadline.reason_to_stop():
            break
        Y = task.measure(W)
        if round_number == 0:
            pairs = task.random_candidates()
            steps = _FIRST_STEPS
        else:
            previous = near
            near = task.near_candidates(Y)
            pairs = np.vstack([previous, near])
            steps = _LATER_STEPS
        pairs = pairs[np.unique(pair_keys(pairs), return_index=True)[1]]
        pairs = pairs[frame.differ(pairs)]
        if round_number <= 1:
            # The scale is set for the random candidates, and again for the far closer near ones.
            unit = float(squared_distances(frame.Z, pairs).mean())
            measured = max(float(squared_distances(Y, pairs).mean()), 1e-9 * unit)
            W = W * np.sqrt(_SHARPNESS * unit / measured)
        credit = task.is_right(pairs) + (0.0 if retrieval else _CREDIT_IF_WRONG)
        moved = minimise(Vote(frame, pairs, credit, retrieval, unit), W, _TRACE_WEIGHT, steps)
        if np.linalg.norm(moved) > _COLLAPSED * np.linalg.norm(W):
            W = moved
    return W
