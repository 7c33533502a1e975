"""The nearest-neighbour task that boosting serves, and its score on spare signals."""

import math
from copy import copy
from dataclasses import replace

import numpy as np

from cssim.core.forking import cached_property
from cssim.core.linalg import product
from cssim.core.validation import Array
from cssim.search.nearest import nearest
from cssim.secants.constraints import Constraints
from cssim.secants.frame import Frame
from cssim.secants.pairs import neighbor_pairs, pairs_among, unique_pairs
from cssim.sensing.optim.class_loss import ClassLoss
from cssim.sensing.optim.ranking_loss import RankingLoss
from cssim.signals.spare import spare_split

TaskLoss = ClassLoss | RankingLoss

#: A split sets aside this share of the points, but no more than the number after it.
_SPARE_SHARE = 0.2
_MOST_SPARE = 1000
#: Fewer spare points than this would say nothing, so then there is no split.
_FEWEST_SPARE = 5
#: A small set is split several times, until about this many spare points have been scored. That
#: gives the difference between two designs to within about two points in a hundred.
_WANTED_SCORES = 400
_MOST_SPLITS = 5


class NeighborTask:
    """To classify each point by its k nearest or, without labels, to retrieve those k nearest.

    Parameters
    ----------
    frame : Frame
    labels : ndarray of shape (n,), or None
        Class indices.
    k : int
    members : ndarray
        The indices of the different points that are trained on.
    spare : ndarray, optional
        The indices of other points, on which `scores` tries a design.
    """

    def __init__(
        self, frame: Frame, labels: Array | None, k: int, members: Array, spare: Array | None = None
    ) -> None:
        self.frame = frame
        self.labels = labels
        self.k = k
        self.members = members
        self.spare = members[:0] if spare is None else spare

    def splits(self, rng: np.random.Generator) -> list["NeighborTask"]:
        """Return the same task on parts of the points, each with spare ones."""
        n_spare = min(int(_SPARE_SHARE * len(self.members)), _MOST_SPARE)
        if n_spare < _FEWEST_SPARE:
            return []
        tasks = []
        for _ in range(min(math.ceil(_WANTED_SCORES / n_spare), _MOST_SPLITS)):
            fit, spare = spare_split(self.frame.X, n_spare, rng)
            members = np.intersect1d(self.members, fit)
            kinds = self.frame.first_copy if self.labels is None else self.labels
            if len(spare) >= _FEWEST_SPARE and len(np.unique(kinds[members])) > 1:
                tasks.append(NeighborTask(self.frame, self.labels, self.k, members, spare))
        return tasks

    def new_loss(self) -> TaskLoss:
        """Return the task's loss, with no candidates left over from an earlier descent."""
        return copy(self._loss)

    @cached_property
    def _loss(self) -> TaskLoss:
        if self.labels is None:
            return RankingLoss(self.frame, self.k, self.members)
        return ClassLoss(self.frame, self.labels, self.k, self.members)

    def scores(self, W: Array) -> Array:
        """Return for each spare point the share of its k nearest measurements that are right.

        In classification each neighbour counts half as much as the one before it. That follows the
        accuracy of the nearest one, with less noise.
        """
        found = self._neighbors_of_spare(self._measure(W))
        if self.labels is None:
            is_true = (found[:, :, None] == self._true_neighbors_of_spare[:, None]).any(axis=2)
            return is_true.mean(axis=1)
        is_right = self.labels[found] == self.labels[self.spare, None]
        return np.average(is_right, axis=1, weights=0.5 ** np.arange(found.shape[1]))

    @cached_property
    def _true_neighbors_of_spare(self) -> Array:
        return self._neighbors_of_spare(self.frame.Z)

    def _neighbors_of_spare(self, Y: Array) -> Array:
        k = min(self.k, len(self.members))
        return self.members[nearest(Y[self.members], Y[self.spare], k)[0]]

    def tighten(self, constraints: Constraints, W: Array) -> Constraints:
        """Add 1 to the weight of each pair of a point and a wrong one among its k nearest."""
        first_copy = self.frame.first_copy_in_class(constraints.labels)
        found = neighbor_pairs(self._measure(W), self.k, self.members, self.members)
        found = found[self.frame.differ(found) & ~self._is_right(found)]
        wrong = unique_pairs(first_copy[found])[0]
        listed = np.sort(first_copy[constraints.pairs], axis=1)
        new = wrong[~pairs_among(wrong, listed)]
        rules = np.r_[np.arange(len(listed)), constraints.general_rules(new)]
        merged = constraints.only(np.vstack([listed, new]), rules)
        # A new pair that had no limit at all counts as having had weight 0, so it enters at 1.
        new_increase = np.full(len(new), 1 if constraints.all_pairs else 0)
        increase = np.r_[pairs_among(listed, wrong), new_increase, 0, 0]
        return replace(merged, all_pairs=constraints.all_pairs, weights=merged.weights + increase)

    def _is_right(self, pairs: Array) -> Array:
        if self.labels is None:
            return pairs_among(pairs, self._true_neighbors)
        return self.labels[pairs[:, 0]] == self.labels[pairs[:, 1]]

    @cached_property
    def _true_neighbors(self) -> Array:
        return neighbor_pairs(self.frame.Z, self.k, self.members, self.members)

    def _measure(self, W: Array) -> Array:
        return product(self.frame.Z, W.astype(self.frame.Z.dtype))
