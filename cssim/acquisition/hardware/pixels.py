"""Sensors that each read one sample of the signal."""

import math
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cssim.acquisition.hardware.base import Shape
from cssim.acquisition.hardware.row_list import Menu, RowList
from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.core.validation import Array, as_numbers
from cssim.files.read import read_array


@register("hardware", "pixels")
@dataclass(frozen=True)
class Pixels(RowList):
    """A single 1 in each row: sensor placement and band selection.

    Parameters
    ----------
    allowed : array_like or Path, optional
        A mask in the signals' shape, or a file that holds one, which is 0 or false wherever no
        sensor may go. By default all places are allowed.

    Examples
    --------
    >>> Pixels(allowed=[1, 0, 1]).project(np.array([[0.2, -3.0, 1.0]]), (3,))
    array([[0., 0., 1.]])
    """

    allowed: Path | ArrayLike | None = None

    def __post_init__(self) -> None:
        if self.allowed is None:
            return
        is_file = isinstance(self.allowed, str | PathLike)
        given: Any = read_array(self.allowed) if is_file else self.allowed  # type: ignore[arg-type]
        mask = np.atleast_1d(as_numbers(given, "allowed").squeeze())
        if len(np.unique(mask[mask != 0])) > 1:
            raise InputError(
                "allowed must be a mask, with 1 or true at each allowed place and 0 or false "
                "elsewhere, but it has several other values"
            )
        # As nested tuples the mask compares by value, and is saved with a design.
        object.__setattr__(self, "allowed", _as_tuples(mask != 0))

    def most_rows(self, shape: Shape) -> int:
        """Return the number of allowed places."""
        return len(self._places(shape))

    def scale(self, M: int, shape: Shape, complex_signals: bool = False) -> float:
        """Return 1, as the patterns have unit length already."""
        return 1.0

    def menu(self, shape: Shape, complex_signals: bool) -> Menu:
        """Return the list of the allowed places."""
        places = self._places(shape)
        read = partial(np.take, indices=places, axis=1)
        return Menu(read, partial(_single_ones, places, math.prod(shape)))

    def _places(self, shape: Shape) -> Array:
        N = math.prod(shape)
        if self.allowed is None:
            return np.arange(N)
        mask = np.array(self.allowed)
        sides = tuple(side for side in shape if side > 1)
        if mask.size != N or (mask.ndim > 1 and len(sides) > 1 and mask.shape != sides):
            raise InputError(f"allowed has shape {mask.shape}, but the signals have shape {shape}")
        return np.flatnonzero(mask)


def _as_tuples(mask: Array) -> tuple[Any, ...]:
    return tuple(mask.tolist()) if mask.ndim == 1 else tuple(map(_as_tuples, mask))


def _single_ones(places: Array, N: int, chosen: Array) -> Array:
    rows = np.zeros((len(chosen), N))
    rows[np.arange(len(chosen)), places[chosen]] = 1
    return rows
