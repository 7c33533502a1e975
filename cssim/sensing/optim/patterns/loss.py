"""What the optimiser asks of a loss, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from cssim.core.validation import Array

#: Further parameters that are trained with the matrix, such as a mixing or a decoder, by name.
Extras = dict[str, Array]


class Loss(ABC):
    """A function of the (M, N) matrix Phi that measures, and perhaps of some extras.

    Phi is scaled as `Acquisition` scales it: a free matrix has ``||Phi||_F^2 = M``, and patterns
    are multiplied by their hardware's constant. No method may change its arguments.

    Attributes
    ----------
    steps : int
        The length of a descent.
    rate : float
        The first step in a pattern's entries, as a share of half their range. An exact gradient
        can take 1, and a mini-batch needs less.
    free_rate : float
        The first step in a free matrix's entries, as a share of their root mean square.
    extra_rates : dict of str to float
        The first step in the entries of each of the extras that has a gradient.
    refresh_every : int
        The steps from one `refresh` to the next.
    exchanges : int
        How many exchanges of a row from a list are tried, at one `value` each.
    single : bool
        Whether a descent may keep Phi in single precision.
    """

    steps = 300
    rate = 0.2
    free_rate = 0.05
    extra_rates: Mapping[str, float] = MappingProxyType({})
    refresh_every = 25
    exchanges = 0
    single = False

    @abstractmethod
    def gradient(
        self, Phi: Array, extras: Extras, rng: np.random.Generator
    ) -> tuple[float, Array, Extras]:
        """Return the loss on training signals, its gradient in Phi, and those in the extras.

        A mini-batch and its noise must be drawn from `rng` alone. A complex gradient is
        ``d/dRe + i d/dIm``.
        """

    @abstractmethod
    def spare_value(self, Phi: Array, extras: Extras) -> float:
        """Return the loss on signals that `gradient` never sees, with the same noise each time."""

    def value(self, Phi: Array, extras: Extras, rng: np.random.Generator) -> float:
        """Return the loss on training signals alone, which a subclass may do more quickly."""
        return self.gradient(Phi, extras, rng)[0]

    def refresh(self, Phi: Array, extras: Extras) -> Extras:
        """Renew whatever follows Phi without a gradient. It is called before the first step too."""
        return extras

    def refit(self, Phi: Array, extras: Extras) -> Extras:
        """Return extras that suit a finished Phi, such as its best mixing, before it is scored."""
        return extras


class Result(NamedTuple):
    """A finished matrix.

    Attributes
    ----------
    patterns : ndarray of shape (M, N)
        What the hardware shows; with no hardware, the same as `Phi`.
    Phi : ndarray of shape (M, N)
        The matrix that measures, as the loss sees it.
    extras : dict of str to ndarray
    score : float
        The loss on the spare signals.
    """

    patterns: Array
    Phi: Array
    extras: Extras
    score: float


def finish(loss: Loss, patterns: Array, scale: float, extras: Extras) -> Result:
    """Fit the extras to true patterns, and score those. A loss of NaN counts as the worst."""
    Phi = scale * patterns
    extras = loss.refit(Phi, extras)
    score = float(loss.spare_value(Phi, extras))
    return Result(patterns, Phi, extras, np.inf if np.isnan(score) else score)


def best_of(*results: Result) -> Result:
    """Return the first of the results that have the lowest score."""
    return min(results, key=lambda result: result.score)
