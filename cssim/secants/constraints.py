"""One description of what a design must do to each secant, for every solver and objective."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.validation import Array, as_numbers
from cssim.secants.pairs import NO_PAIRS
from cssim.secants.points import Points

#: The table ends with two general rules: for pairs within a class, and for pairs between classes.
WITHIN = -2
BETWEEN = -1
GENERAL = slice(WITHIN, None)
LISTED = slice(None, WITHIN)

#: The bounds of the general rules at delta = 0, for the kinds of pairs where they are not all 1.
_CLASS_BOUNDS = {
    "inter-class": [[-np.inf, np.inf], [1.0, 1.0]],
    "directional": [[-np.inf, 1.0], [1.0, np.inf]],
}


@dataclass(frozen=True)
class Constraints:
    """Limits on the ratios ``||Phi v||^2``, as a table of S + 2 rules.

    Each of S listed pairs has a rule of its own. The last two rules are the general ones, within a
    class and between classes. A ratio's *excess* is how far it is outside its limits, and is
    negative inside them.

    Attributes
    ----------
    pairs : ndarray of shape (S, 2)
        The listed pairs.
    all_pairs : bool
        Whether the pairs that are not listed are constrained too, by the general rules.
    labels : ndarray of shape (n,), or None
        Class indices. Without them all points are of one class.
    bounds : ndarray of shape (S + 2, 2)
        Each rule's lower and upper limit at delta = 0. A side that is free has an infinite one.
    moves_with_delta : ndarray of shape (S + 2, 2)
        False for a limit that the caller has fixed.
    weights : ndarray of shape (S + 2,)
        A weight divides delta, and multiplies the rule's term in a least-squares fit.
    """

    pairs: Array
    all_pairs: bool
    labels: Array | None
    bounds: Array
    moves_with_delta: Array
    weights: Array

    @classmethod
    def of_kind(cls, kind: str, labels: Array | None) -> "Constraints":
        """Return the constraints on all pairs of a kind, such as "all" or "directional"."""
        bounds = np.array(_CLASS_BOUNDS.get(kind, np.ones((2, 2))))
        return cls(NO_PAIRS, True, labels, bounds, np.ones((2, 2), bool), np.ones(2))

    @property
    def classes_to_separate(self) -> Array | None:
        """The labels if only pairs between classes are constrained, and otherwise None."""
        return self.labels if np.isinf(self.bounds[WITHIN]).all() else None

    def general_rules(self, pairs: Array) -> Array:
        """Return the general rule, `WITHIN` or `BETWEEN`, of each of some pairs."""
        if self.labels is None:
            return np.full(len(pairs), WITHIN)
        return np.where(self.labels[pairs[:, 0]] == self.labels[pairs[:, 1]], WITHIN, BETWEEN)

    def only(self, pairs: Array, rules: Array | None = None) -> "Constraints":
        """Return constraints on just these pairs, under the given rules or their general ones."""
        if rules is None:
            rules = self.general_rules(pairs)
        rows = np.r_[rules, WITHIN, BETWEEN]
        return Constraints(
            pairs=pairs,
            all_pairs=False,
            labels=self.labels,
            bounds=self.bounds.take(rows, axis=0),
            moves_with_delta=self.moves_with_delta.take(rows, axis=0),
            weights=self.weights[rows],
        )

    def with_bounds(self, bounds: Array) -> "Constraints":
        """Fix the limits of the listed pairs at (S, 2) `bounds`, except where those are NaN."""
        bounds = np.vstack([bounds, np.full((2, 2), np.nan)])
        usual = np.isnan(bounds)
        return replace(self, bounds=np.where(usual, self.bounds, bounds), moves_with_delta=usual)

    def with_weights(self, weights: Array) -> "Constraints":
        """Give the listed pairs (S,) `weights`, and drop those of weight 0."""
        kept = np.flatnonzero(weights)
        if not len(kept):
            raise InputError("every secant has weight 0")
        return replace(self, weights=np.r_[weights, 1, 1]).only(self.pairs[kept], kept)

    def limits(self, delta: float, rules: Array | slice = slice(None)) -> Array:
        """Return the lower and upper limits of R rules at a delta, as (R, 2)."""
        allowance = delta * self.moves_with_delta[rules] / self.weights[rules, None]
        return self.bounds[rules] + allowance * [-1, 1]

    def limits_in_force(self, delta: float) -> Array:
        """Return the lower and upper limits of the R rules that some pair follows, as (2, R)."""
        return self.limits(delta, slice(None) if self.all_pairs else LISTED).T

    def half_width(self, delta: float) -> float:
        """Return a typical half-width of the bands, which is delta unless bounds say otherwise."""
        low, high = self.limits_in_force(delta)
        two_sided = np.isfinite(low) & np.isfinite(high)
        if not two_sided.any():
            return delta
        return min(float(np.median((high - low)[two_sided])) / 2, 1.0)

    def count(self, points: Points) -> int:
        """Return the number of secants that are constrained."""
        if not self.all_pairs:
            return len(self.pairs)
        total = len(points) * (len(points) - 1) // 2
        labels = self.classes_to_separate
        if labels is None:
            return total - _pairs_within(points.first_copy)
        return total - _pairs_within(labels) - count_inseparable(points, labels)

    def require_room(self, delta: float, allow_equal: bool) -> None:
        """Refuse bounds that no ratio can meet."""
        low, high = self.limits(delta, LISTED).T
        least = np.maximum(low, 0)
        empty = least > high if allow_equal else least >= high
        empty |= low == np.inf
        if empty.any():
            s = empty.argmax()
            raise InputError(
                f"the bounds cannot hold for the pair {self.pairs[s].tolist()}: the upper, "
                f"{high[s]:g}, must be above 0 and above the lower, {low[s]:g}"
            )


def count_inseparable(points: Points, labels: Array | None) -> int:
    """Return the number of pairs of equal signals in different classes."""
    return _pairs_within(points.first_copy) - _pairs_within(points.first_copy_in_class(labels))


def _pairs_within(groups: Array) -> int:
    """Return the number of pairs of points that have the same index in `groups`."""
    sizes = np.bincount(groups)
    return int(sizes @ (sizes - 1)) // 2


def check_weights(weights: ArrayLike, count: int) -> Array:
    """Return a caller's weights for `count` pairs."""
    array = as_numbers(weights, "weights")
    if array.shape != (count,) or array.dtype.kind == "c":
        raise InputError(f"weights has shape {array.shape}, but there are {count} pairs")
    if (array < 0).any():
        raise InputError(f"weights[{array.argmin()}] is {array.min():g}, but none may be negative")
    return array


def check_bounds(bounds: ArrayLike, count: int) -> Array:
    """Return a caller's bounds for `count` pairs as (count, 2), with NaN where none is given."""
    try:
        return np.broadcast_to(np.asarray(bounds, float), (count, 2))
    except (TypeError, ValueError):
        raise InputError(
            f"bounds must be a lower and an upper number for each pair, of shape ({count}, 2)"
        ) from None
