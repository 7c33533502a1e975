"""A loss as a plain function of the sensing matrix, for optimisers other than `lbfgs`."""

from typing import Protocol, Self

import numpy as np

from cssim.core.linalg import product
from cssim.core.validation import Array, Seed, make_rng
from cssim.secants.graph import Graph
from cssim.secants.points import Points
from cssim.secants.selection import Selection
from cssim.sensing.optim.lbfgs import BandPenalty, Penalty

#: By default the mean squared distortion is taken over a sample of this many pairs.
SAMPLE_SIZE = 100_000


class ValuedPenalty(Penalty, Protocol):
    """A `Penalty` that can also say what it is worth."""

    def present_value(self) -> float:
        """Return the penalty."""


class MatrixLoss:
    """A loss on an (M, N) matrix Phi: ``value, gradient = loss(Phi)``.

    Phi acts on the coordinates of the loss's `Points`, which are the signals themselves but for an
    offset and a unit. Neither of those changes the loss. It is computed in single precision.

    Attributes
    ----------
    penalty : Penalty
        The loss times `n_terms`, as a function of ``W = Phi.T``.
    n_terms : int
        The number of points whose losses the penalty adds up, or 1 if it is a mean already.
    """

    penalty: ValuedPenalty
    n_terms = 1

    def __call__(self, Phi: Array) -> tuple[float, Array]:
        """Return the loss and its (M, N) gradient, which if complex is ``d/dRe + i d/dIm``."""
        Z = self.penalty.Z
        Y = product(Z, np.ascontiguousarray(Phi.T, Z.dtype))
        self.penalty.start(Y)
        gradient = 2 * self.penalty.gradient(Y).T.astype(np.result_type(Z, float))
        return self.penalty.present_value() / self.n_terms, gradient / self.n_terms

    def refresh(self, Phi: Array) -> None:
        """Choose the pairs that matter near Phi, which changes the loss.

        Call it before the first evaluation, and again after every dozen steps or so.
        """


class DistortionLoss(MatrixLoss):
    """The loss of NuMax's rank-limited fit, ``mean((||Phi v||^2 - 1)^2) / 2`` over unit secants v.

    Parameters
    ----------
    penalty : BandPenalty
        The secants, with their limits and weights. `of_points` makes the usual ones.
    """

    def __init__(self, penalty: BandPenalty) -> None:
        self.penalty = penalty

    @classmethod
    def of_points(cls, points: Points, n_pairs: int = SAMPLE_SIZE, random_state: Seed = 0) -> Self:
        """Return the loss on a uniform sample of the points' secants."""
        selection = Selection("all", n_pairs, "uniform", n_neighbors=1)
        pairs, _ = selection.choose(points, None, make_rng(random_state))
        ones = np.ones(len(pairs))
        return cls(BandPenalty(Graph(points, pairs, single=True), ones, ones, ones / len(pairs)))
