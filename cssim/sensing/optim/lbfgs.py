"""L-BFGS with exact line searches on a factor W, for every NuMax objective.

Each objective is ``trace_weight * ||W||_F^2`` plus a penalty on values that are quadratic in W.
Along a line those values are parabolas, so a line search needs no further matrix product.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cssim.core.linalg import as_real, product
from cssim.core.validation import Array
from cssim.secants.graph import Graph
from cssim.sensing.optim import _kernels

_MEMORY = 6


class Penalty(Protocol):
    """A smooth function of ``Y = Z @ W`` that follows Y along lines."""

    Z: Array

    def start(self, Y: Array) -> None:
        """Move to Y."""

    def hessian_diagonal(self, Y: Array) -> tuple[Array, Array]:
        """Return (r,) and (M,) factors of an estimate of half the Hessian's diagonal."""

    def gradient(self, Y: Array) -> Array:
        """Return half the gradient with respect to W."""

    def set_direction(self, Y: Array, D: Array) -> None:
        """Take the line ``Y + t D``."""

    def derivatives(self, t: float) -> tuple[float, float]:
        """Return the first and second derivative along the line."""

    def advance(self, t: float) -> None:
        """Move along the line."""


class BandPenalty:
    """``sum(weights * excess^2) / 2``, for the excess of each ratio over its band.

    Parameters
    ----------
    graph : Graph
        The S secants.
    low, high, weights : ndarray of shape (S,)
    """

    def __init__(self, graph: Graph, low: Array, high: Array, weights: Array) -> None:
        self.graph, self.Z = graph, graph.Z
        self.band = tuple(np.ascontiguousarray(part, float) for part in (low, high, weights))

    def gradient_weights(self) -> Array:
        """Return the (S,) weighted excesses, negative below the band."""
        return _kernels.forces(self.ratios, *self.band)

    def value(self, W: Array) -> float:
        """Return the penalty at a factor."""
        self.ratios = self.graph.ratios(W)
        return float((self.gradient_weights() ** 2 / self.band[2]).sum()) / 2

    def start(self, Y: Array) -> None:
        """Move to Y."""
        self.ratios = self.graph.products(Y, Y)[1]

    def hessian_diagonal(self, Y: Array) -> tuple[Array, Array]:
        """Return (r,) and (M,) factors of an estimate of half the Hessian's diagonal."""
        low, high, weights = self.band
        stiff = weights * ((self.ratios < low + 1e-3) | (self.ratios > high - 1e-3))
        stiff = stiff if stiff.any() else weights
        by_column = self.graph.energies(Y, stiff)
        return self.graph.energies(self.Z, stiff), 2 * by_column / stiff.sum()

    def gradient(self, Y: Array) -> Array:
        """Return half the gradient with respect to W."""
        return self.graph.pull(Y, self.gradient_weights())

    def set_direction(self, Y: Array, D: Array) -> None:
        """Take the line ``Y + t D``."""
        self.line = self.graph.products(Y, D)

    def derivatives(self, t: float) -> tuple[float, float]:
        """Return the first and second derivative along the line."""
        return _kernels.slope(self.ratios, *self.line, *self.band, t)

    def advance(self, t: float) -> None:
        """Move along the line."""
        _kernels.advance(self.ratios, *self.line, t)


def _flat(A: Array) -> Array:
    return as_real(A).reshape(-1)


def minimise(
    penalty: Penalty,
    W: Array,
    trace_weight: float,
    steps: int,
    cap: float = np.inf,
    floor: float = 0.0,
    enough: float = 0.0,
) -> Array:
    """Take some L-BFGS steps from an (r, M) factor, and return the new one.

    The preconditioner is a product of a row's and a column's share of the penalty's curvature,
    which suits a factor with orthogonal columns. It is at least `floor` times its mean, which
    keeps steps out of weak directions. A trace above `cap` is penalised too. The descent ends early
    once steps lower the objective by less than `enough`.
    """
    W = np.array(W, penalty.Z.dtype, order="C")
    Y, w = product(penalty.Z, W), _flat(W)
    penalty.start(Y)
    hessian = np.outer(*penalty.hessian_diagonal(Y))
    hessian += max(trace_weight / 2, floor * hessian.mean()) + 1e-30
    metric = np.repeat(1 / hessian, len(w) // W.size).astype(w.dtype)
    moves, changes = np.empty((2, _MEMORY, len(w)), w.dtype)
    curvature = np.zeros(_MEMORY)
    trace = _Trace(trace_weight, cap, float(w @ w))
    progress = 10 * enough
    for count in range(steps):
        gradient = _flat(penalty.gradient(Y))
        _kernels.add_scaled(gradient, trace.force(trace.value), w)
        d = _kernels.direction(gradient, metric, moves, changes, curvature, count)
        slope, *trace.line = _kernels.along(d, gradient, w)
        # Past convergence, rounding can leave a direction that goes uphill, or has no bound.
        if not (slope < 0 and trace.line[1] < 1e30):
            break
        D = product(penalty.Z, d.view(W.dtype).reshape(W.shape))
        penalty.set_direction(Y, D)
        t = _line_search(penalty, trace)
        _kernels.take_step(w, t, d, gradient, moves, changes, count)
        _kernels.add_scaled(_flat(Y), t, _flat(D))
        penalty.advance(t)
        trace.value += t * (2 * trace.line[0] + t * trace.line[1])
        if (progress := (progress - slope * t) / 2) < enough:
            break
    return W


def best_multiple(penalty: Penalty, W: Array) -> Array:
    """Return the multiple of W with the least penalty."""
    W = np.array(W, penalty.Z.dtype, order="C")
    Y = product(penalty.Z, W)
    penalty.start(0 * Y)
    penalty.set_direction(0 * Y, Y)
    return W * (_line_search(penalty, _Trace(0.0, np.inf, 0.0), 1e-6) or 1.0)


@dataclass
class _Trace:
    """``weight * trace``, plus a quadratic penalty on the trace's excess over `cap`."""

    weight: float
    cap: float
    value: float
    line: Sequence[float] = (0.0, 0.0)

    def force(self, value: float) -> float:
        return self.weight + max(value - self.cap, 0.0) * self.stiffness

    @property
    def stiffness(self) -> float:
        return 100 / self.cap**2

    def derivatives(self, t: float) -> tuple[float, float]:
        b, c = self.line
        value, rate = self.value + t * (2 * b + t * c), 2 * (b + t * c)
        force = self.force(value)
        return force * rate, 2 * c * force + (value > self.cap) * self.stiffness * rate * rate


def _line_search(penalty: Penalty, trace: _Trace, tolerance: float = 0.02) -> float:
    """Find a minimum along the line by Newton's method, kept inside a bracket."""
    t, left, right = 1.0, 0.0, np.inf
    for _ in range(40):
        (first, second), (linear, quadratic) = penalty.derivatives(t), trace.derivatives(t)
        first, second = first + linear, second + quadratic
        if first == 0:
            return t
        left, right = (t, right) if first < 0 else (left, t)
        guess = t - first / second if second > 0 else -1.0
        if not left < guess <= right:
            guess = 2 * t if right == np.inf else (left + right) / 2
        if abs(guess - t) < tolerance * t:
            return guess
        t = guess
    return left
