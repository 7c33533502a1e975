"""Devices in which each entry of a pattern takes one of some evenly spaced levels."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from cssim.acquisition.hardware.base import Relaxable, Shape, real_rows
from cssim.core.bounds import Bounds, checked
from cssim.core.registry import register
from cssim.core.validation import Array

#: A descent starts with entries at about this share of the way from the middle to the ends.
_FIRST_CONTRAST = 0.3
#: An entry this near a level, or this far below zero for its row's peak, is off only by rounding.
_ROUNDING = 1e-9


class Levels(Relaxable):
    """Entries that take evenly spaced levels, from 0 or -1 up to 1."""

    @property
    @abstractmethod
    def lowest(self) -> float:
        """The lowest level."""

    @property
    def gap(self) -> float:
        """The distance from one level to the next."""
        return 1 - self.lowest

    @property
    def half_range(self) -> float:
        """Half the distance from the lowest level to the highest."""
        return (1 - self.lowest) / 2

    @property
    def frames_per_row(self) -> int:
        """The exposures that one pattern takes: two if it is signed, one for each sign."""
        return 2 if self.lowest < 0 else 1

    def project(self, matrix: Array, shape: Shape) -> Array:
        """Stretch each row over the range of the levels, and round it."""
        rows = real_rows(matrix)
        rounded = self.round(rows)
        is_shown = np.abs(rounded - rows).max(axis=1, keepdims=True) <= _ROUNDING
        peaks = np.abs(rows).max(axis=1, keepdims=True)
        rows = rows / np.where(peaks > 0, peaks, 1)
        rows[rows.max(axis=1) <= _ROUNDING] *= -1
        # A row of one sign is shown as it is if there is a level at 0. If not, its 0 becomes -1.
        is_signed = rows.min(axis=1, keepdims=True) < -_ROUNDING
        has_zero = self.round(np.zeros(1))[0] == 0
        one_sign = rows if has_zero else 2 * rows - 1
        stretched = np.where(is_signed, 1 + self.half_range * (rows - 1), one_sign)
        return np.where(is_shown, rounded, self.round(stretched))

    def relax(self, matrix: Array) -> Array:
        """Return faint copies of the rows about the middle of the range."""
        sizes = np.abs(matrix).mean(axis=1, keepdims=True)
        faint = _FIRST_CONTRAST * matrix / np.where(sizes > 0, sizes, 1)
        return 1 + self.half_range * (faint.clip(-1, 1) - 1)

    def push(self, relaxed: Array, strength: float) -> Array:
        """Move each entry away from the midpoint between its two levels, but not past either."""
        below = np.floor((relaxed - self.lowest) / self.gap).clip(0, self._n_gaps - 1)
        midpoints = self.lowest + self.gap * (below + 0.5)
        offsets = (1 + strength) * (relaxed - midpoints)
        return midpoints + offsets.clip(-self.gap / 2, self.gap / 2)

    def round(self, relaxed: Array) -> Array:
        """Return the nearest levels; an entry at a midpoint goes to the lower one."""
        steps = np.ceil((relaxed.astype(float) - self.lowest) / self.gap - 0.5 - _ROUNDING)
        steps = steps.clip(0, self._n_gaps)
        return (self.lowest * (self._n_gaps - steps) + steps) / self._n_gaps

    @property
    def _n_gaps(self) -> int:
        return round((1 - self.lowest) / self.gap)


@register("hardware", "signs")
@dataclass(frozen=True)
class Signs(Levels):
    """Entries of -1 and 1: micromirrors with a difference reading, or a chipping sequence.

    Examples
    --------
    >>> Signs().project(np.array([[0.2, -3.0, 1.0]]), (3,))
    array([[ 1., -1.,  1.]])
    """

    @property
    def lowest(self) -> float:
        """The lowest level."""
        return -1.0


@register("hardware", "binary")
@dataclass(frozen=True)
class Binary(Levels):
    """Entries of 0 and 1: micromirrors or masks, with one frame for each row."""

    @property
    def lowest(self) -> float:
        """The lowest level."""
        return 0.0


@register("hardware", "grey")
@checked
@dataclass(frozen=True)
class Grey(Levels):
    """Grey levels from 0 to 1: light modulators and filters.

    Parameters
    ----------
    bits : int
        A frame has ``2^bits`` levels.
    signed : bool
        Allow the levels' negatives too, by showing each row as two frames.
    """

    bits: Annotated[int, Bounds(ge=1, le=16)] = 8
    signed: bool = False

    @property
    def lowest(self) -> float:
        """The lowest level."""
        return -1.0 if self.signed else 0.0

    @property
    def gap(self) -> float:
        """The distance from one level to the next."""
        return 1 / (2**self.bits - 1)
