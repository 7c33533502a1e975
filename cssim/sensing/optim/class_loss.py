"""The loss for classification: each point's nearest measurements should vote for its own class."""

from functools import cache, partial
from typing import Any

import numpy as np

from cssim.core.linalg import product
from cssim.core.validation import Array, make_rng
from cssim.secants.pairs import NO_PAIRS, class_neighbor_pairs
from cssim.secants.points import Points, squared_distances
from cssim.sensing.optim.matrix_loss import MatrixLoss
from cssim.sensing.optim.vote import CandidateList, Vote

#: A vote for the wrong class still earns this much credit, so a hopeless point cannot dominate.
_CREDIT_IF_WRONG = 0.1
#: The first vote is among this many random candidates for each point.
_RANDOM_CANDIDATES = 30
#: The candidates' mean squared measured distance at a good start. At this scale a vote has a clear
#: favourite, but is not yet decided.
_SHARPNESS = 4.0


class ClassLoss(MatrixLoss):
    """Minus the mean log of the share that a point's own class gets in a soft vote.

    A candidate at squared measured distance d has the weight ``exp(-d / unit)``. This is the loss
    of neighbourhood components analysis, on a few candidates for each point in place of all.

    The first `refresh` draws random candidates. Those lay out the whole set, which near ones alone
    would not. Later ones take the nearest measurements. The first two also set the unit, after
    which `best_scale` says how large Phi should be.

    Parameters
    ----------
    points : Points
        ``Points(X)`` for validated (n, N) signals.
    labels : ndarray of shape (n,)
        Class indices.
    n_neighbors : int
        A point's candidates are twice this many of its own class, and as many of the others.
    members : ndarray, optional
        The indices of the different points that take part. By default all do.
    """

    def __init__(
        self, points: Points, labels: Array, n_neighbors: int = 5, members: Array | None = None
    ) -> None:
        self._points = points
        self._labels = labels
        self._n_neighbors = n_neighbors
        self._members = points.distinct_in_class(labels) if members is None else members
        self.n_terms = len(self._members)
        self._near = NO_PAIRS
        self._refreshes = 0
        # Copies of this loss share the random candidates, whose distances take long to compute.
        self._first_candidates = cache(partial(_random_candidates, points, self._members))

    def refresh(self, Phi: Array) -> None:
        """Choose the candidates. The last near ones stay, so that they do not simply come back."""
        if self._refreshes == 0:
            self._candidates = self._first_candidates()
        else:
            previous = self._near
            self._near = class_neighbor_pairs(
                self._measure(Phi), 2 * self._n_neighbors, self._labels, self._members, within=True
            )
            self._candidates = self._candidates.replaced_by(self._points, previous, self._near)
        pairs, distances = self._candidates
        if self._refreshes <= 1:
            self._unit = float(distances.mean())
        self._refreshes += 1
        is_right = self._labels[pairs[:, 0]] == self._labels[pairs[:, 1]]
        credit = is_right + _CREDIT_IF_WRONG
        self.penalty = Vote(self._points, self._candidates, credit, self._unit, False)

    def continue_from(self, other: Any) -> None:
        """Take over the state of the same loss on some of these points, to go on from there."""
        self._near = other._near
        self._candidates = other._candidates
        self._unit = other._unit
        self._refreshes = other._refreshes

    def best_scale(self, Phi: Array) -> float:
        """Return the factor on Phi at which the present votes teach most."""
        measured = float(squared_distances(self._measure(Phi), self._candidates.pairs).mean())
        return float(np.sqrt(_SHARPNESS / max(measured / self._unit, 1e-9)))

    def _measure(self, Phi: Array) -> Array:
        return product(self._points.Z, Phi.T.astype(self._points.Z.dtype))


def _random_candidates(points: Points, members: Array) -> CandidateList:
    n = len(members)
    offsets = make_rng(0, "probe").integers(1, n, (n, _RANDOM_CANDIDATES))
    others = members[(np.arange(n)[:, None] + offsets) % n]
    pairs = np.column_stack([np.repeat(members, _RANDOM_CANDIDATES), others.ravel()])
    return CandidateList().replaced_by(points, pairs)
