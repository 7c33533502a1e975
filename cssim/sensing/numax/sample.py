"""The listed secants on which a design of M rows is trained and validated."""

from collections.abc import Callable

import numpy as np

from cssim.core.forking import cached_property
from cssim.core.leading import leading_axes
from cssim.core.validation import Array
from cssim.secants.constraints import LISTED, Constraints
from cssim.secants.frame import Frame
from cssim.secants.graph import Graph
from cssim.sensing.optim.lbfgs import BandPenalty

#: The share of the points that is held out for validation.
_HELD_OUT = 0.2
#: With fewer secants than this on either side of the split, there is no validation.
_FEWEST_SECANTS = 20
#: Validation uses only secants between two held-out points if there are this many. Otherwise it
#: also uses those with one held-out end.
_ENOUGH_NEW_SECANTS = 1000


class Sample:
    """Listed secants, as the loss ``mean(excess^2) / 2`` over their bounds at delta 0.

    For plain pairs the excess is ``||Phi v||^2 - 1``.

    Parameters
    ----------
    frame : Frame
    constraints : Constraints
        With their pairs listed.
    rng : numpy.random.Generator
        Chooses the points that are held out.
    validate : bool
        Whether to hold out any.

    Attributes
    ----------
    loss : BandPenalty
        The loss on all the secants.
    split : tuple of BandPenalty, or None
        The losses on a training part and on a validation part.
    """

    def __init__(
        self, frame: Frame, constraints: Constraints, rng: np.random.Generator, validate: bool
    ) -> None:
        self.constraints = constraints
        graph = Graph(frame, constraints.pairs, single=True)
        low, high = constraints.bounds[LISTED].T
        weights = constraints.weights[LISTED]
        self.loss = BandPenalty(graph, low, high, weights / weights.sum())
        self.split: tuple[BandPenalty, BandPenalty] | None = None
        if validate:
            training, validation = _hold_out(frame, constraints.pairs, rng)
            if min(len(training), len(validation)) >= _FEWEST_SECANTS:
                self.split = (self._loss_on(training), self._loss_on(validation))

    def _loss_on(self, chosen: Array) -> BandPenalty:
        loss = self.loss
        weights = loss.weights[chosen] / loss.weights[chosen].sum()
        return BandPenalty(loss.graph.subset(chosen), loss.low[chosen], loss.high[chosen], weights)

    @cached_property
    def principal_axes(self) -> Callable[[int], Array]:
        """A function from M to the M leading axes of the secants that must not shrink."""
        weights = self.loss.weights * np.isfinite(self.loss.low)
        moment = self.loss.graph.moment(weights if weights.any() else self.loss.weights)
        return leading_axes(moment.astype(np.result_type(moment, float)))


def _hold_out(frame: Frame, pairs: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Set some points aside, and return the places of the training and the validation pairs."""
    # The lots go by distance from the centre, so that they do not depend on the points' order.
    ranks = np.unique(frame.norms.astype(np.float32), return_inverse=True)[1]
    held_out = (rng.random(len(frame)) < _HELD_OUT)[ranks]
    # A point that most pairs share, such as the origin of given secants, must stay in training.
    held_out &= np.bincount(pairs.ravel(), minlength=len(frame)) <= len(pairs) / 2
    first_is_new = held_out[pairs[:, 0]]
    second_is_new = held_out[pairs[:, 1]]
    either = first_is_new | second_is_new
    both = first_is_new & second_is_new
    validation = both if both.sum() >= _ENOUGH_NEW_SECANTS else either
    return np.flatnonzero(~either), np.flatnonzero(validation)
