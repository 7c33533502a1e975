"""Which pairs of a data set a design is to preserve."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.bounds import Count, checked
from cssim.core.errors import InputError
from cssim.core.validation import Array, as_labels
from cssim.secants.pairs import (
    check_pairs,
    class_neighbor_pairs,
    neighbor_pairs,
    sample_pairs,
    unique_pairs,
)
from cssim.secants.points import Points, squared_distances

PairKind = Literal["all", "inter-class", "directional", "neighbors"]
Sampling = Literal["uniform", "nearest", "auto"]


@checked
@dataclass(frozen=True)
class Selection:
    """A kind of pairs and the way to sample it; `cssim.NuMax` describes the fields."""

    pairs: PairKind | ArrayLike
    n_pairs: Count | None
    sampling: Sampling
    n_neighbors: Count

    @property
    def kind(self) -> str:
        """The name of the kind, or "given" for an array."""
        return self.pairs if isinstance(self.pairs, str) else "given"

    @property
    def uses_labels(self) -> bool:
        """Whether the pairs depend on class labels."""
        return self.kind in ("inter-class", "directional")

    def is_near(self, fixed_rows: bool) -> bool:
        """Return whether close pairs are chosen. At a fixed M they decide a classifier's errors."""
        automatic = self.sampling == "auto" and fixed_rows and self.uses_labels
        return self.kind == "neighbors" or self.sampling == "nearest" or automatic

    def is_whole(self, fixed_rows: bool) -> bool:
        """Return whether every pair of the kind is meant, so that none need be listed."""
        return self.kind != "given" and self.n_pairs is None and not self.is_near(fixed_rows)

    def uses_n_neighbors(self, fixed_rows: bool) -> bool:
        """Return whether the pairs are each point's `n_neighbors` nearest."""
        if self.kind == "neighbors":
            return True
        return self.kind != "given" and self.n_pairs is None and self.is_near(fixed_rows)

    def require_labels(self, y: ArrayLike | None) -> None:
        """Refuse a class-aware kind without labels."""
        if self.uses_labels and y is None:
            raise InputError(f"pairs={self.kind!r} needs class labels, and the data has none")

    def labels(self, points: Points, y: ArrayLike | None) -> Array | None:
        """Return each point's class index if the kind uses classes, and otherwise None."""
        self.require_labels(y)
        return class_indices(y, len(points), f"pairs={self.kind!r}") if self.uses_labels else None

    def choose(
        self,
        points: Points,
        labels: Array | None,
        rng: np.random.Generator,
        default_count: int | None = None,
        fixed_rows: bool = False,
    ) -> tuple[Array, Array]:
        """List the pairs, leaving out those of identical points.

        Parameters
        ----------
        points : Points
        labels : ndarray of shape (n,), or None
            The class indices, as `labels` returns them.
        rng : numpy.random.Generator
        default_count : int, optional
            The size of a uniform sample when `n_pairs` is None.
        fixed_rows : bool
            Whether the number of rows is given, which decides ``sampling="auto"``.

        Returns
        -------
        pairs : ndarray of shape (S, 2)
        places : ndarray of shape (S,)
            Where each stands in the list that it was chosen from.
        """
        near = self.is_near(fixed_rows)
        if self.kind == "given":
            pairs = check_pairs(self.pairs, len(points))
        elif near:
            pairs = self._near_pairs(points, labels)
        else:
            classes = labels if self.kind == "inter-class" else None
            pairs = sample_pairs(len(points), self.n_pairs or default_count, rng, classes)
        places = np.flatnonzero(points.differ(pairs))
        if not len(places):
            raise InputError("every chosen pair joins two identical points, so there is no secant")
        if self.n_pairs is not None and len(places) > self.n_pairs:
            if near and self.sampling != "uniform":
                order = np.argsort(squared_distances(points.Z, pairs[places]), kind="stable")
            else:
                order = rng.permutation(len(places))
            places = np.sort(places[order[: self.n_pairs]])
        return pairs.take(places, axis=0), places

    def _near_pairs(self, points: Points, labels: Array | None) -> Array:
        distinct = points.distinct_in_class(labels)
        k = self.n_neighbors
        if self.n_pairs is not None and self.kind != "neighbors":
            # A pair may be found from both its ends, so look for twice as many as are wanted.
            k = math.ceil(2 * self.n_pairs / len(distinct))
        if labels is None:
            return unique_pairs(neighbor_pairs(points.Z, k, distinct, distinct))[0]
        within = self.kind == "directional"
        return unique_pairs(class_neighbor_pairs(points.Z, k, labels, distinct, within))[0]


def class_indices(y: ArrayLike | None, n: int, purpose: str) -> Array:
    """Return the class index of each of n signals, or refuse labels that are not classes."""
    classes, labels = as_labels(y, n)
    if len(classes) < 2:
        raise InputError(f"{purpose} needs two classes, but every label is {classes[0]}")
    return labels
