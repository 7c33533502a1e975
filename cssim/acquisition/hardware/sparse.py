"""Telemetry that adds each sample into a few of its running sums."""

import math
from dataclasses import dataclass

import numpy as np

from cssim.acquisition.hardware.base import Relaxable, Shape, break_ties, real_rows
from cssim.core.bounds import Count, checked
from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.core.validation import Array

#: Halvings of the interval that holds a column's threshold. The column then has the right sum to
#: about a thousandth, which is far less than one step of a descent.
_BISECTIONS = 14


@register("hardware", "sparse")
@checked
@dataclass(frozen=True)
class SparseOnes(Relaxable):
    """A few ones in each column and zeros elsewhere: low-power telemetry.

    Parameters
    ----------
    ones : int
        The ones in each column, which are the additions that each sample costs.

    Examples
    --------
    >>> SparseOnes(ones=1).project(np.array([[5.0, 1.0, 2.0], [3.0, 4.0, 0.0]]), (3,))
    array([[1., 0., 1.],
           [0., 1., 0.]])
    """

    ones: Count = 2

    def check(self, M: int, shape: Shape, complex_signals: bool = False) -> None:
        """Refuse more ones than a column has entries."""
        if self.ones > M:
            raise InputError(
                f"the hardware sparse has {self.ones} ones in each column, but a column has only "
                f"M = {M} entries"
            )

    def scale(self, M: int, shape: Shape, complex_signals: bool = False) -> float:
        """Return the factor that gives unit length to a row with the average number of ones."""
        return math.sqrt(M / (self.ones * math.prod(shape)))

    def project(self, matrix: Array, shape: Shape) -> Array:
        """Put each column's ones at its greatest entries."""
        return self.round(break_ties(real_rows(matrix), matrix))

    def relax(self, matrix: Array) -> Array:
        """Return columns that lean toward their greatest entries."""
        sizes = np.abs(matrix).max(axis=1, keepdims=True)
        return self.push(self.half_range * matrix / np.where(sizes > 0, sizes, 1), 0.0)

    def push(self, relaxed: Array, strength: float) -> Array:
        """Stretch the columns, and return the nearest with entries in [0, 1] that sum to `ones`.

        The nearest such column is the given one less a threshold, and clipped.
        """
        stretched = (1 + strength) * relaxed
        # The threshold is at most 1 below the entry that is last among the `ones` greatest.
        threshold = np.partition(stretched, -self.ones, axis=0)[-self.ones] - 1
        for halving in range(1, _BISECTIONS + 1):
            higher = threshold + 0.5**halving
            sums = (stretched - higher).clip(0, 1).sum(axis=0)
            threshold = np.where(sums >= self.ones, higher, threshold)
        return (stretched - threshold).clip(0, 1)

    def round(self, relaxed: Array) -> Array:
        """Return ones at each column's greatest entries."""
        patterns = np.zeros(relaxed.shape)
        greatest = np.argpartition(relaxed, -self.ones, axis=0)[-self.ones :]
        np.put_along_axis(patterns, greatest, 1.0, axis=0)
        return patterns
