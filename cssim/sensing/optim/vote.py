"""A soft vote among each point's candidate neighbours, on which the task losses are built."""

import numpy as np

from cssim.core.linalg import product
from cssim.core.validation import Array
from cssim.secants.graph import Graph
from cssim.secants.pairs import pair_keys
from cssim.secants.points import Points
from cssim.sensing.optim._kernels import advance
from cssim.sensing.optim._vote_kernels import vote_derivatives


def candidate_list(points: Points, *lists: Array) -> Array:
    """Merge lists of pairs of a point and a candidate, sorted by the point, without equal pairs."""
    pairs = np.vstack(lists)
    pairs = pairs[np.unique(pair_keys(pairs), return_index=True)[1]]
    return pairs[points.differ(pairs)]


def starts_of_points(pairs: Array) -> Array:
    """Return where each point's candidates begin in a `candidate_list`, and where the last end."""
    return np.flatnonzero(np.diff(pairs[:, 0], prepend=-1, append=-1))


def log_softmax_by_point(scores: Array, starts: Array) -> Array:
    """Return the log of each candidate's share of ``exp(scores)`` among those of its point."""
    counts = np.diff(starts)
    scores = scores - np.repeat(np.maximum.reduceat(scores, starts[:-1]), counts)
    return scores - np.repeat(np.log(np.add.reduceat(np.exp(scores), starts[:-1])), counts)


class Vote:
    """The loss of a soft nearest-neighbour vote, as a `lbfgs.Penalty`.

    A point gives its candidate s the share ``exp(-d_s) / sum(exp(-d))``, where d are the squared
    distances of the measurements. In classification any right candidate will do, so the loss is
    minus the log of their total share. In retrieval all must be found, so it is the mean of minus
    the log of each one's share, weighted by its credit. The losses of the points are summed, and
    the gradient weights each secant by how wrong its share is.

    Parameters
    ----------
    points : Points
    pairs : ndarray of shape (S, 2)
        A point and a candidate, sorted by the point.
    distances : ndarray of shape (S,)
        The pairs' squared distances, in the points' coordinates.
    credit : ndarray of shape (S,)
        How right each candidate is. Every point needs some credit among its candidates.
    unit : float or ndarray of shape (S,)
        The squared distance that counts as 1, in the points' coordinates.
    find_all : bool
        Whether the task is retrieval.
    """

    def __init__(
        self,
        points: Points,
        pairs: Array,
        distances: Array,
        credit: Array,
        unit: float | Array,
        find_all: bool,
    ) -> None:
        self.graph = Graph(points, pairs, single=True, distances=distances)
        self.Z = self.graph.Z
        self._credit = credit
        self._find_all = find_all
        self._starts = starts_of_points(pairs)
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

    def value(self, W: Array) -> float:
        """Move to a factor, and return the loss there."""
        self.start(product(self.Z, W.astype(self.Z.dtype)))
        firsts = self._starts[:-1]
        log_shares = log_softmax_by_point(-self._distances, self._starts)
        if not self._find_all:
            return -float(np.log(np.add.reduceat(self._credit * np.exp(log_shares), firsts)).sum())
        weighted = np.add.reduceat(self._credit * log_shares, firsts)
        return -float((weighted / np.add.reduceat(self._credit, firsts)).sum())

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
