"""Which pairs of a data set a design is to preserve."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.validation import Array, as_labels, check_choice, check_count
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


@dataclass(frozen=True)
class Selection:
    """A kind of pairs and the way to sample it; `cssim.NuMax` describes the fields."""

    pairs: PairKind | ArrayLike
    n_pairs: int | None
    sampling: Sampling
    n_neighbors: int

    def __post_init__(self) -> None:
        if isinstance(self.pairs, str):
            check_choice(self.pairs, "pairs", get_args(PairKind))
        check_choice(self.sampling, "sampling", get_args(Sampling))
        check_count(self.n_neighbors, "n_neighbors")
        if self.n_pairs is not None:
            check_count(self.n_pairs, "n_pairs")

    @property
    def kind(self) -> str:
        """The name of the kind, or "given" for an array."""
        return self.pairs if isinstance(self.pairs, str) else "given"

    @property
    def uses_labels(self) -> bool:
        """Whether the pairs depend on class labels."""
        return self.kind in ("inter-class", "directional")

    def is_near(self, fixed_rows: bool) -> bool:
        """Whether close pairs are chosen. At a fixed M, those decide a classifier's errors."""
        automatic = self.sampling == "auto" and fixed_rows and self.uses_labels
        return self.kind == "neighbors" or self.sampling == "nearest" or automatic

    def is_whole(self, fixed_rows: bool) -> bool:
        """Whether every pair of the kind is meant, so that none need be listed."""
        return self.kind != "given" and self.n_pairs is None and not self.is_near(fixed_rows)

    def require_labels(self, y: ArrayLike | None) -> None:
        """Refuse a class-aware kind without labels."""
        if self.uses_labels and y is None:
            raise InputError(f"pairs={self.kind!r} needs class labels, and the data has none")

    def labels(self, points: Points, y: ArrayLike | None) -> Array | None:
        """Return each point's class index if the kind uses them, having checked that it can."""
        self.require_labels(y)
        return class_indices(points, y, f"pairs={self.kind!r}") if self.uses_labels else None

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
            From `labels`.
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
            between = labels if self.kind == "inter-class" else None
            pairs = sample_pairs(len(points), self.n_pairs or default_count, rng, between)
        ends = points.twin.take(pairs)
        places = np.flatnonzero(ends[:, 0] != ends[:, 1])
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
        distinct = points.distinct
        k = self.n_neighbors
        if self.n_pairs is not None and self.kind != "neighbors":
            k = -(-2 * self.n_pairs // len(distinct))  # a pair may be found from both its ends
        if labels is None:
            return unique_pairs(neighbor_pairs(points.Z, k, distinct, distinct))[0]
        within = self.kind == "directional"
        return unique_pairs(class_neighbor_pairs(points.Z, k, labels, distinct, within))[0]


def class_indices(points: Points, y: ArrayLike | None, purpose: str) -> Array:
    """Return each point's class index, refusing labels that leave nothing to separate."""
    classes, labels = as_labels(y, len(points))
    if len(classes) < 2:
        raise InputError(f"{purpose} needs two classes, but every label is {classes[0]}")
    clash = np.flatnonzero(labels != labels[points.twin])
    if len(clash):
        i, j = points.twin[clash[0]], clash[0]
        raise InputError(
            f"signals {i} and {j} are identical but have the labels {classes[labels[i]]} and "
            f"{classes[labels[j]]}, which no design can separate: remove or relabel one"
        )
    return labels
