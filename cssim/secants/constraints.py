"""One description of what a design must do to each secant, for every solver and objective."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.validation import Array, as_numbers
from cssim.secants.points import Points

#: Bounds at delta = 0 within a class, then between classes, where they are not all 1.
_RULES = {
    "inter-class": [[-np.inf, np.inf], [1.0, 1.0]],
    "directional": [[-np.inf, 1.0], [1.0, np.inf]],
}
NO_PAIRS = np.zeros((0, 2), np.int64)


@dataclass(frozen=True)
class Constraints:
    """Limits on the ratios ``||Phi v||^2``, as a table of S + 2 rules.

    Each of S listed pairs has a rule of its own. The last two are the general ones, within a
    class and between classes.

    Attributes
    ----------
    pairs : ndarray of shape (S, 2)
        The listed pairs.
    every : bool
        Whether every pair that is not listed follows the general rules too.
    labels : ndarray of shape (n,), or None
        Class indices. Without them all points are of one class.
    bounds : ndarray of shape (S + 2, 2)
        Each rule's lower and upper limit at delta = 0; infinite for a side that is free.
    give : ndarray of shape (S + 2, 2)
        1 for a limit that moves with delta, 0 for a fixed one.
    weights : ndarray of shape (S + 2,)
        A weight divides delta, and multiplies the rule's term in a least-squares fit.
    """

    pairs: Array
    every: bool
    labels: Array | None
    bounds: Array
    give: Array
    weights: Array

    @classmethod
    def of_kind(cls, kind: str, labels: Array | None) -> "Constraints":
        """Return the constraints on all pairs of a kind."""
        bounds = np.array(_RULES.get(kind, np.ones((2, 2))))
        return cls(NO_PAIRS, True, labels, bounds, np.ones((2, 2)), np.ones(2))

    @property
    def separated(self) -> Array | None:
        """The labels, if only pairs between classes are constrained."""
        return self.labels if np.isinf(self.bounds[-2]).all() else None

    def general_rules(self, pairs: Array) -> Array:
        """Return the general rule, -2 or -1, of each of some pairs."""
        if self.labels is None:
            return np.full(len(pairs), -2)
        return (self.labels[pairs[:, 0]] != self.labels[pairs[:, 1]]) - 2

    def listing(self, pairs: Array, rules: Array | None = None) -> "Constraints":
        """Return constraints on just these pairs, under the given rules or their general ones."""
        rules = np.r_[self.general_rules(pairs) if rules is None else rules, -2, -1]
        table = (part.take(rules, axis=0) for part in (self.bounds, self.give, self.weights))
        return Constraints(pairs, False, self.labels, *table)

    def adjusted(self, weights: Array | None, bounds: Array | None) -> "Constraints":
        """Apply a caller's weights and bounds, one for each listed pair; weight 0 drops a pair."""
        new = self
        if bounds is not None:
            bounds = np.vstack([bounds, np.full((2, 2), np.nan)])
            free = np.isnan(bounds)
            new = replace(new, bounds=np.where(free, self.bounds, bounds), give=1.0 * free)
        if weights is not None:
            keep = np.flatnonzero(weights)
            if not len(keep):
                raise InputError("every secant has weight 0")
            new = replace(new, weights=np.r_[weights, 1, 1]).listing(self.pairs[keep], keep)
        return new

    def limits(self, delta: float, rules: Array | slice = slice(None)) -> Array:
        """Return the lower and upper limits of some rules at a delta, as (R, 2)."""
        return self.bounds[rules] + delta * self.give[rules] / self.weights[rules, None] * [-1, 1]

    def in_force(self, delta: float) -> Array:
        """Return the lower and upper limits of the rules that some pair follows, as (2, R)."""
        return self.limits(delta, slice(None) if self.every else slice(-2)).T

    def room(self, delta: float) -> float:
        """Return a typical half-width of the bands, which is delta unless bounds say otherwise."""
        low, high = self.in_force(delta)
        closed = np.isfinite(low) & np.isfinite(high)
        return min(float(np.median((high - low)[closed])) / 2, 1.0) if closed.any() else delta

    def count(self, points: Points) -> int:
        """Return the number of secants that are constrained."""
        if not self.every:
            return len(self.pairs)
        sizes = np.bincount(points.twin if self.separated is None else self.separated)
        return int(len(points) ** 2 - (sizes**2).sum()) // 2

    def require_room(self, delta: float, closed: bool = False) -> None:
        """Refuse bounds that leave a listed secant no room; `closed` ones may be equal."""
        low, high = self.limits(delta, slice(-2)).T
        floor = np.maximum(low, 0)
        empty = (floor > high) | (low == np.inf) | ((floor == high) & (not closed))
        if empty.any():
            s = empty.argmax()
            raise InputError(
                f"the bounds cannot hold for the pair {self.pairs[s].tolist()}: the upper, "
                f"{high[s]:g}, must be above 0 and above the lower, {low[s]:g}"
            )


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
