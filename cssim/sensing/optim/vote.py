"""A soft vote among each point's candidate neighbours, on which the task losses are built."""

from typing import NamedTuple

import numpy as np

from cssim.core.validation import Array
from cssim.secants.graph import Graph
from cssim.secants.pairs import NO_PAIRS, pair_keys
from cssim.secants.points import Points, squared_distances
from cssim.sensing.optim._kernels import advance
from cssim.sensing.optim._vote_kernels import log_votes, vote_derivatives


class CandidateList(NamedTuple):
    """(S, 2) pairs of a point and a candidate, sorted, and their (S,) squared distances."""

    pairs: Array = NO_PAIRS
    distances: Array = np.zeros(0)

    def replaced_by(self, points: Points, *lists: Array) -> "CandidateList":
        """Return the different pairs of some lists, but none of equal points.

        Only the distances that this list lacks are computed, as that takes all N samples.
        """
        keys = np.sort(pair_keys(np.vstack(lists)))
        keys = keys[np.diff(keys, prepend=-1) > 0]
        pairs = np.column_stack([keys >> 32, keys & (2**32 - 1)])
        has_secant = points.differ(pairs)
        keys = keys[has_secant]
        pairs = pairs.compress(has_secant, axis=0)
        # A last key of -1 answers for those beyond the end.
        known = np.r_[pair_keys(self.pairs), -1]
        places = np.searchsorted(known[:-1], keys)
        is_new = known[places] != keys
        distances = np.r_[self.distances, 0][places]
        distances[is_new] = squared_distances(points.Z, pairs.compress(is_new, axis=0))
        return CandidateList(pairs, distances)

    def starts(self) -> Array:
        """Return where each point's candidates begin, and where the last end."""
        return np.flatnonzero(np.diff(self.pairs[:, 0], prepend=-1, append=-1))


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
    candidates : CandidateList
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
        candidates: CandidateList,
        credit: Array,
        unit: float | Array,
        find_all: bool,
    ) -> None:
        pairs, distances = candidates
        self.graph = Graph(points, pairs, single=True, distances=distances)
        self.Z = self.graph.Z
        self._credit = credit
        self._find_all = find_all
        self._starts = candidates.starts()
        # The graph works on unit secants. A ratio times one of these is a measured distance.
        self._signal_distances = distances / unit
        self._share_errors = np.empty(len(pairs))

    def _derivatives(self, cross: Array, square: Array, t: float) -> tuple[float, float]:
        votes = log_votes(self._distances, cross, square, t, self._starts)
        return vote_derivatives(
            np.exp(votes, out=votes),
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

    def present_value(self) -> float:
        """Return the loss."""
        firsts = self._starts[:-1]
        logs = log_votes(self._distances, self._distances, self._distances, 0.0, self._starts)
        votes = np.exp(logs)
        if self._find_all:
            right = np.add.reduceat(self._credit * logs, firsts)
            right /= np.add.reduceat(self._credit, firsts)
        else:
            right = np.log(np.add.reduceat(self._credit * votes, firsts))
        return float((np.log(np.add.reduceat(votes, firsts)) - right).sum())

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
