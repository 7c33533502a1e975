"""Devices that show rows of a fast transform, in the signals' shape.

Their patterns are scaled so that the brightest entry of the whole transform is at most 1.
"""

import math
from dataclasses import dataclass

import numpy as np

from cssim.acquisition.hardware.base import Shape
from cssim.acquisition.hardware.row_list import Menu, RowList
from cssim.acquisition.transforms import CosineTransform, FourierTransform, HadamardTransform
from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.core.validation import Array


class TransformRows(RowList):
    """Rows of a transform, which are signed."""

    @property
    def frames_per_row(self) -> int:
        """Two, one for each sign."""
        return 2


@register("hardware", "hadamard")
@dataclass(frozen=True)
class HadamardRows(TransformRows):
    """Rows of the Walsh-Hadamard transform, for signals whose sides are powers of two."""

    def menu(self, shape: Shape, complex_signals: bool) -> Menu:
        """Return the list of all the transform's rows."""
        transform = HadamardTransform(shape)
        return Menu(transform.analyse, transform.rows)

    def patterns(self, chosen: Array, shape: Shape, complex_signals: bool) -> Array:
        """Return the (M, N) patterns of exactly -1 and 1 that have these indices."""
        return np.sign(super().patterns(chosen, shape, complex_signals))


@register("hardware", "dct")
@dataclass(frozen=True)
class CosineRows(TransformRows):
    """Rows of the discrete cosine transform."""

    def menu(self, shape: Shape, complex_signals: bool) -> Menu:
        """Return the list of all the transform's rows."""
        transform = CosineTransform(shape)
        return Menu(transform.analyse, transform.rows)

    def scale(self, M: int, shape: Shape, complex_signals: bool = False) -> float:
        """Return the amplitude of a product of cosines that has unit length."""
        return math.prod(math.sqrt(2 / side) for side in shape if side > 1)


@register("hardware", "fourier")
@dataclass(frozen=True)
class FourierRows(TransformRows):
    """Rows of the Fourier transform: points of k-space. Real signals get cosines and sines.

    Parameters
    ----------
    lines : bool
        Take whole lines along the last axis, as a Cartesian scan does. A line of width w is w
        rows. For real signals the lines at k and -k go together, so take an odd multiple of w for
        M. If the last line does not fit, it loses its outer ends.
    """

    lines: bool = False

    def menu(self, shape: Shape, complex_signals: bool) -> Menu:
        """Return the list of all the transform's rows, and its lines if they are asked for."""
        transform = FourierTransform(shape, complex_signals)
        if not self.lines:
            return Menu(transform.analyse, transform.rows)
        if len(shape) < 2:
            raise InputError("lines need signals with two axes or more: give their shape")
        order = transform.lowest_first()
        labels = transform.lines()[order]
        lines = [order[labels == label] for label in np.unique(labels)]
        return Menu(transform.analyse, transform.rows, lines)

    def scale(self, M: int, shape: Shape, complex_signals: bool = False) -> float:
        """Return the amplitude of a wave that has unit length."""
        return math.sqrt((1 if complex_signals else 2) / math.prod(shape))
