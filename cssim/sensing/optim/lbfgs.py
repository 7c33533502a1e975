"""L-BFGS with exact line searches on a factor W, for every NuMax objective.

Each objective is ``trace_weight * ||W||_F^2`` plus a penalty on values that are quadratic in W.
Along a line those values are parabolas, so a line search needs no further matrix product.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cssim.core.linalg import as_real, product
from cssim.core.validation import Array
from cssim.secants.graph import Graph
from cssim.sensing.optim import _kernels

#: The number of past steps from which the curvature is estimated.
_MEMORY = 10
#: A ratio this near a limit counts as active in the preconditioner, as a step may take it outside.
_NEARLY_ACTIVE = 1e-3
#: The penalty on a trace above its cap is half this, times the square of the relative excess.
_CAP_PENALTY = 100
#: A line search ends when Newton's step changes the length by less than this share.
_LINE_TOLERANCE = 0.02
_MAX_LINE_STEPS = 40


class Penalty(Protocol):
    """A smooth function of the measurements ``Y = Z @ W``, which keeps track of the present Y."""

    Z: Array

    def start(self, Y: Array) -> None:
        """Move to Y."""

    def hessian_diagonal(self, Y: Array) -> tuple[Array, Array]:
        """Return (r,) and (M,) vectors whose outer product is about half the Hessian's diagonal."""

    def gradient(self, Y: Array) -> Array:
        """Return half the gradient with respect to W."""

    def set_direction(self, Y: Array, D: Array) -> None:
        """Prepare for a search along the line ``Y + t D``."""

    def derivatives(self, t: float) -> tuple[float, float]:
        """Return the first and second derivative along the line, at t."""

    def advance(self, t: float) -> None:
        """Move along the line to t."""


class BandPenalty:
    """The `Penalty` ``sum(weights * excess^2) / 2``, for the excess of each ratio over its band.

    Parameters
    ----------
    graph : Graph
        The S secants.
    low, high, weights : ndarray of shape (S,)
    """

    def __init__(self, graph: Graph, low: Array, high: Array, weights: Array) -> None:
        self.graph = graph
        self.Z = graph.Z
        self.low = np.ascontiguousarray(low, float)
        self.high = np.ascontiguousarray(high, float)
        self.weights = np.ascontiguousarray(weights, float)

    def gradient_weights(self) -> Array:
        """Return the (S,) derivatives in each ratio: weighted excesses, negative below the band."""
        return _kernels.weighted_excess(self.ratios, self.low, self.high, self.weights)

    def value(self, W: Array) -> float:
        """Move to a factor, and return the penalty there."""
        self.ratios = self.graph.ratios(W)
        return self.present_value()

    def present_value(self) -> float:
        """Return the penalty."""
        return float((self.gradient_weights() ** 2 / self.weights).sum()) / 2

    def start(self, Y: Array) -> None:
        """Move to Y."""
        self.ratios = self.graph.products(Y, Y)[1]

    def hessian_diagonal(self, Y: Array) -> tuple[Array, Array]:
        """Return (r,) and (M,) vectors whose outer product is about half the Hessian's diagonal."""
        at_lower = self.ratios < self.low + _NEARLY_ACTIVE
        at_upper = self.ratios > self.high - _NEARLY_ACTIVE
        weights = self.weights * (at_lower | at_upper)
        if not weights.any():
            weights = self.weights
        by_row = self.graph.energies(self.Z, weights)
        by_column = 2 * self.graph.energies(Y, weights) / weights.sum()
        return by_row, by_column

    def gradient(self, Y: Array) -> Array:
        """Return half the gradient with respect to W."""
        return self.graph.gradient(Y, self.gradient_weights())

    def set_direction(self, Y: Array, D: Array) -> None:
        """Prepare for a search along the line ``Y + t D``."""
        self._cross, self._square = self.graph.products(Y, D)

    def derivatives(self, t: float) -> tuple[float, float]:
        """Return the first and second derivative along the line, at t."""
        return _kernels.band_derivatives(
            self.ratios, self._cross, self._square, self.low, self.high, self.weights, t
        )

    def advance(self, t: float) -> None:
        """Move along the line to t."""
        _kernels.advance(self.ratios, self._cross, self._square, t)


@dataclass
class _TraceTerm:
    """``weight * trace``, plus a quadratic penalty on the trace's excess over `cap`.

    Along the present line, the trace is ``trace + 2 t cross + t^2 square``.
    """

    weight: float
    cap: float
    trace: float
    cross: float = 0.0
    square: float = 0.0

    def trace_at(self, t: float) -> float:
        return self.trace + t * (2 * self.cross + t * self.square)

    def gradient_weight(self, trace: float) -> float:
        """Return the term's derivative with respect to the trace."""
        return self.weight + _CAP_PENALTY / self.cap**2 * max(trace - self.cap, 0.0)

    def derivatives(self, t: float) -> tuple[float, float]:
        trace = self.trace_at(t)
        rate = 2 * (self.cross + t * self.square)
        weight = self.gradient_weight(trace)
        second = 2 * self.square * weight
        if trace > self.cap:
            second += _CAP_PENALTY / self.cap**2 * rate * rate
        return weight * rate, second


def minimise(
    penalty: Penalty,
    W: Array,
    trace_weight: float,
    steps: int,
    max_trace: float = np.inf,
    min_curvature: float = 0.0,
    min_progress: float = 0.0,
    watch: Callable[[Array, Array], None] | None = None,
) -> Array:
    """Take some L-BFGS steps on ``penalty + trace_weight * trace``.

    The preconditioner is the product of a row's and a column's share of the penalty's curvature,
    which suits a factor with orthogonal columns.

    Parameters
    ----------
    penalty : Penalty
    W : ndarray of shape (r, M)
        The start, which is not changed.
    trace_weight : float
    steps : int
        The most steps.
    max_trace : float
        A trace above this is penalised too.
    min_curvature : float
        The preconditioner assumes at least this share of the mean curvature in every direction,
        which keeps the steps out of weak directions.
    min_progress : float
        The descent ends early once steps lower the objective by less than this.
    watch : callable, optional
        Called before each step with the factor and half the objective's gradient there.

    Returns
    -------
    ndarray of shape (r, M)
        The new factor, in the penalty's precision.
    """
    W = np.array(W, penalty.Z.dtype, order="C")
    w = _flat(W)  # This is a view, so steps in w move W.
    Y = product(penalty.Z, W)
    penalty.start(Y)
    trace_term = _TraceTerm(trace_weight, max_trace, float(w @ w))

    hessian = np.outer(*penalty.hessian_diagonal(Y))
    hessian += max(trace_weight / 2, min_curvature * hessian.mean()) + 1e-30
    reals_per_entry = len(w) // W.size
    metric = np.repeat(1 / hessian, reals_per_entry).astype(w.dtype)
    past_steps = np.empty((_MEMORY, len(w)), w.dtype)
    past_changes = np.empty_like(past_steps)
    past_curvature = np.zeros(_MEMORY)

    # The progress is a running mean. It starts high, so that a few poor first steps are forgiven.
    progress = 10 * min_progress
    for count in range(steps):
        gradient = _flat(penalty.gradient(Y))
        _kernels.add_scaled(gradient, trace_term.gradient_weight(trace_term.trace), w)
        if watch:
            watch(W, gradient.view(W.dtype).reshape(W.shape))
        d = _kernels.direction(gradient, metric, past_steps, past_changes, past_curvature, count)
        slope = _kernels.dot(d, gradient)
        trace_term.cross = _kernels.dot(d, w)
        trace_term.square = _kernels.dot(d, d)
        # Past convergence, rounding can leave a direction that goes uphill or overflows.
        if not (slope < 0 and trace_term.square < 1e30):
            break
        D = product(penalty.Z, d.view(W.dtype).reshape(W.shape))
        penalty.set_direction(Y, D)
        t = _line_search(penalty, trace_term, _LINE_TOLERANCE)
        _kernels.take_step(w, t, d, gradient, past_steps, past_changes, count)
        _kernels.add_scaled(_flat(Y), t, _flat(D))
        penalty.advance(t)
        trace_term.trace = trace_term.trace_at(t)
        progress = (progress - slope * t) / 2
        if progress < min_progress:
            break
    return W


def best_multiple(penalty: Penalty, W: Array) -> Array:
    """Return the multiple of W with the least penalty, by a line search from zero through W."""
    W = np.array(W, penalty.Z.dtype, order="C")
    Y = product(penalty.Z, W)
    origin = np.zeros_like(Y)
    penalty.start(origin)
    penalty.set_direction(origin, Y)
    t = _line_search(penalty, _TraceTerm(weight=0.0, cap=np.inf, trace=0.0), tolerance=1e-6)
    return W * t if t else W


def _line_search(penalty: Penalty, trace_term: _TraceTerm, tolerance: float) -> float:
    """Find a minimum along the line by Newton's method, kept inside a bracket."""
    left = 0.0
    right = np.inf
    t = 1.0
    for _ in range(_MAX_LINE_STEPS):
        penalty_first, penalty_second = penalty.derivatives(t)
        trace_first, trace_second = trace_term.derivatives(t)
        first = penalty_first + trace_first
        second = penalty_second + trace_second
        if first == 0:
            return t
        if first < 0:
            left = t
        else:
            right = t
        if second > 0 and left < t - first / second <= right:
            guess = t - first / second
        elif right == np.inf:
            guess = 2 * t
        else:
            guess = (left + right) / 2
        if abs(guess - t) < tolerance * t:
            return guess
        t = guess
    return left


def _flat(A: Array) -> Array:
    return as_real(A).reshape(-1)
