"""Boosting: more weight on the secants behind a task's mistakes.

With labels the task is nearest-neighbour classification of the training points. Without, it is
the retrieval of each point's k nearest.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from cssim.core.linalg import product
from cssim.core.validation import Array, make_rng
from cssim.secants.constraints import NO_PAIRS, Constraints
from cssim.secants.frame import Frame
from cssim.secants.graph import Graph
from cssim.secants.pairs import class_neighbor_pairs, neighbor_pairs, pair_keys, unique_pairs
from cssim.secants.points import squared_distances
from cssim.sensing.optim import _kernels
from cssim.sensing.optim.deadline import Deadline
from cssim.sensing.optim.lbfgs import minimise

#: A wrong vote counts this much as right, so that a hopeless point cannot dominate.
_FORGIVE = 0.1
#: The weight of the trace against the loss summed over points.
_TAU = 0.7
#: The mean squared distance of the candidates' measurements at the start: clear, but not decided.
_SHARPNESS = 4.0
_STRANGERS = 30


class Vote:
    """The loss of a soft nearest-neighbour vote among candidates; see `lbfgs.Penalty`.

    A point gives candidate s the share ``exp(-d_s) / sum(exp(-d))``, with d the squared distances
    of the measurements. Its loss is minus the log of the right ones' total share or, for `each`,
    the mean of minus the log of every right one's. So the gradient weights each secant by how
    wrong its share is, as boosting does.

    Parameters
    ----------
    frame : Frame
    pairs : ndarray of shape (S, 2)
        A point and a candidate, sorted by the point.
    right : ndarray of shape (S,)
        How right each candidate is; some must be, for each point.
    each : bool
    unit : float
        The squared distance between signals that counts as 1.
    """

    def __init__(self, frame: Frame, pairs: Array, right: Array, each: bool, unit: float) -> None:
        distances = squared_distances(frame.Z, pairs)
        self.graph, self.sizes = Graph(frame, pairs, True, distances), distances / unit
        self.Z, self.weights = self.graph.Z, np.empty(len(pairs))
        self.ballot = np.flatnonzero(np.diff(pairs[:, 0], prepend=-1, append=-1)), right, each

    def _forces(self) -> Array:
        _kernels.vote(self.lengths, self.lengths, self.lengths, 0.0, *self.ballot, self.weights)
        return self.weights * self.sizes

    def start(self, Y: Array) -> None:
        """Move to Y."""
        self.lengths = self.graph.products(Y, Y)[1] * self.sizes

    def hessian_diagonal(self, Y: Array) -> tuple[Array, Array]:
        """Return (r,) and (M,) factors of an estimate of half the Hessian's diagonal."""
        return self.graph.energies(self.Z, np.abs(self._forces())), np.ones(Y.shape[1])

    def gradient(self, Y: Array) -> Array:
        """Return half the gradient with respect to W."""
        return self.graph.pull(Y, self._forces())

    def set_direction(self, Y: Array, D: Array) -> None:
        """Take the line ``Y + t D``."""
        self.line = [part * self.sizes for part in self.graph.products(Y, D)]

    def derivatives(self, t: float) -> tuple[float, float]:
        """Return the first and second derivative along the line."""
        return _kernels.vote(self.lengths, *self.line, t, *self.ballot, self.weights)

    def advance(self, t: float) -> None:
        """Move along the line."""
        _kernels.advance(self.lengths, *self.line, t)


class Booster:
    """Finds a factor's mistakes on the training points, and reweights toward them.

    Parameters
    ----------
    frame : Frame
    labels : ndarray of shape (n,), or None
    k : int
        The number of neighbours that the task uses.
    """

    def __init__(self, frame: Frame, labels: Array | None, k: int) -> None:
        self.frame, self.labels, self.k, self.points = frame, labels, k, frame.distinct

    @cached_property
    def _true(self) -> Array:
        return neighbor_pairs(self.frame.Z, self.k, self.points, self.points)

    def _is_right(self, pairs: Array) -> Array:
        if self.labels is None:
            return np.isin(pair_keys(pairs), pair_keys(self._true))
        return self.labels[pairs[:, 0]] == self.labels[pairs[:, 1]]

    def _measure(self, W: Array) -> Array:
        return product(self.frame.Z, W.astype(self.frame.Z.dtype))

    def tighten(self, constraints: Constraints, W: Array) -> Constraints:
        """Add 1 to the weight of each pair of a point and a wrong one among its k nearest."""
        found = neighbor_pairs(self._measure(W), self.k, self.points, self.points)
        wrong = unique_pairs(found[~self._is_right(found)])[0]
        listed = np.sort(self.frame.twin[constraints.pairs], axis=1)
        new = wrong[~np.isin(pair_keys(wrong), pair_keys(listed))]
        rules = np.r_[np.arange(len(listed)), constraints.general_rules(new)]
        merged = constraints.listing(np.vstack([listed, new]), rules)
        # A pair that was free enters with the usual weight; one under a general rule had that.
        extra = np.r_[
            np.isin(pair_keys(listed), pair_keys(wrong)), [constraints.every] * len(new), 0, 0
        ]
        return replace(merged, every=constraints.every, weights=merged.weights + extra)

    def _candidates(self, Y: Array) -> Array:
        if self.labels is not None:
            return class_neighbor_pairs(Y, 2 * self.k, self.labels, self.points, within=True)
        return np.vstack([neighbor_pairs(Y, 4 * self.k, self.points, self.points), self._true])

    def _strangers(self) -> Array:
        """Pair each point with random others, and for retrieval with its true neighbours too."""
        n, count = len(self.points), _STRANGERS
        others = (np.arange(n)[:, None] + make_rng(0, "probe").integers(1, n, (n, count))) % n
        drawn = np.column_stack([np.repeat(self.points, count), self.points[others.ravel()]])
        return drawn if self.labels is not None else np.vstack([drawn, self._true])

    def refit(self, W: Array, rounds: int, deadline: Deadline) -> Array:
        """Descend on the `Vote` among the nearest measurements, which each round finds afresh.

        A first vote among random candidates lays out the whole set, as near ones alone would not.
        """
        each, before = self.labels is None, NO_PAIRS
        for step in range(rounds + 1):
            if deadline.reason_to_stop():
                break
            Y = self._measure(W)
            found = self._candidates(Y) if step else self._strangers()
            both, before = np.vstack([before, found]), found if step else before
            pairs = both[np.unique(pair_keys(both), return_index=True)[1]]
            if step < 2:
                unit = float(np.mean(squared_distances(self.frame.Z, pairs)))
                measured = max(float(squared_distances(Y, pairs).mean()), 1e-9 * unit)
                W = W * np.sqrt(_SHARPNESS * unit / measured)
            right = self._is_right(pairs) + (0.0 if each else _FORGIVE)
            vote = Vote(self.frame, pairs, right, each, unit)
            moved = minimise(vote, W, _TAU, 6 if step else 15)
            # Where the votes teach nothing, the trace term alone would leave a matrix of zeros.
            if np.linalg.norm(moved) > 0.05 * np.linalg.norm(W):
                W = moved
        return W
