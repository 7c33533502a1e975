"""The best design with exactly M rows: least mean squared distortion, with a light trace term."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from cssim.core.leading import leading_axes
from cssim.core.validation import Array
from cssim.secants.constraints import Constraints
from cssim.secants.frame import Frame
from cssim.secants.graph import Graph
from cssim.sensing.optim.deadline import Deadline
from cssim.sensing.optim.lbfgs import BandPenalty, best_multiple, minimise

#: Weights of the trace that are tried, in this order.
_TAUS = (1e-3, 1e-4, 1e-5, 1e-6)
#: A lighter weight must lower the held-out loss, times the fourth root of the trace, to this share:
#: a design that amplifies noise has to earn it.
_BETTER = 0.97
_HELD_OUT = 0.2
#: The last descent ends once a step gains less than this share of the loss that it began with.
_SETTLED = 2e-4


class LeastSquares:
    """Minimises ``mean(excess^2) / 2 + tau * trace``, the excess being over the bounds at delta 0.

    For plain pairs the excess is ``||Phi v||^2 - 1``. Everything that does not depend on M is
    prepared here.

    Parameters
    ----------
    frame : Frame
    constraints : Constraints
        With their pairs listed.
    rng : numpy.random.Generator
        Chooses the points that are held out to choose tau.
    tune : bool
        Whether to choose tau. Otherwise it is the heaviest, which keeps the noise gain low.
    """

    def __init__(
        self, frame: Frame, constraints: Constraints, rng: np.random.Generator, tune: bool
    ) -> None:
        pairs, weights = constraints.pairs, constraints.weights[:-2]
        low, high = constraints.bounds[:-2].T
        self.everything = BandPenalty(Graph(frame, pairs, True), low, high, weights / weights.sum())
        self.split: tuple[BandPenalty, BandPenalty] | None = None
        if tune:
            train, test = _hold_out(frame, pairs, rng)
            if min(len(train), len(test)) >= 20:
                self.split = self._part(train), self._part(test)

    def _part(self, chosen: Array) -> BandPenalty:
        low, high, weights = (part[chosen] for part in self.everything.band)
        graph = self.everything.graph.subset(chosen)
        return BandPenalty(graph, low, high, weights / weights.sum())

    @cached_property
    def _axes(self) -> Callable[[int], Array]:
        """The principal axes of the secants that must not shrink."""
        low, _, weights = self.everything.band
        lengthen = weights * np.isfinite(low)
        moment = self.everything.graph.moment(lengthen if lengthen.any() else weights)
        return leading_axes(moment.astype(np.result_type(moment, float)))

    def rescaled(self, W: Array) -> Array:
        """Return the multiple of a factor that has the least mean squared excess."""
        return best_multiple(self.everything, W)

    def fit(self, M: int, deadline: Deadline, start: Array | None = None) -> tuple[Array, int]:
        """Return the (r, M) factor, from rescaled PCA or `start`, and the number of descents."""
        everything, tau, rounds = self.everything, _TAUS[0], 1
        W = self._axes(M)
        if start is not None:
            W = np.hstack([start[:, :M], 0.1 * W[:, start.shape[1] :]])
        W = best_multiple(everything, W)
        if self.split:
            (train, test), least = self.split, np.inf
            for candidate in _TAUS:
                trial = best_multiple(train, minimise(train, W, candidate, 15))
                loss, rounds = test.value(trial) * float(np.linalg.norm(trial)) ** 0.5, rounds + 1
                if not loss < _BETTER * least or deadline.reason_to_stop():
                    break
                W, tau, least = trial, candidate, loss
        if not deadline.reason_to_stop():
            steps, enough = 45 if self.split else 150, _SETTLED * everything.value(W)
            W = minimise(everything, W, tau, steps, enough=enough)
        return best_multiple(everything, W), rounds


def _hold_out(frame: Frame, pairs: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Set some points aside; return the places of the pairs without them, and of those with."""
    hub = np.bincount(pairs.ravel(), minlength=len(frame)) > len(pairs) / 2
    # Lots go by distance from the centre, so that they do not depend on the points' order.
    ranks = np.unique(frame.norms.astype(np.float32), return_inverse=True)[1]
    aside = ((rng.random(len(frame)) < _HELD_OUT)[ranks] & ~hub).astype(np.int8)
    ends = aside[pairs[:, 0]] + aside[pairs[:, 1]]
    return np.flatnonzero(ends == 0), np.flatnonzero(ends >= 1 + ((ends == 2).sum() >= 1000))
