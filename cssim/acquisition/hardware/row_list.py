"""What the devices share that take their patterns from a fixed list."""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cssim.acquisition.hardware.base import Hardware, Shape, break_ties
from cssim.core.errors import InputError
from cssim.core.linalg import squared_norms
from cssim.core.validation import Array


class Menu(NamedTuple):
    """The K rows of unit length from which a device can choose.

    Attributes
    ----------
    read : callable
        Gives the (n, K) readings of (n, N) signals under all the rows.
    rows : callable
        Gives the (M, N) rows that have M distinct indices.
    lines : list of ndarray, or None
        The indices in each line, if rows come in lines. Only one line may be left unfinished,
        and it keeps its first rows.
    """

    read: Callable[[Array], Array]
    rows: Callable[[Array], Array]
    lines: list[Array] | None = None


class RowList(Hardware):
    """A device that can show any distinct rows of a list."""

    @abstractmethod
    def menu(self, shape: Shape, complex_signals: bool) -> Menu:
        """Return the list, or raise `InputError` if there is none for signals of this shape."""

    def check(self, M: int, shape: Shape, complex_signals: bool = False) -> None:
        """Refuse a shape that has no list, and more rows than the list has."""
        self.menu(shape, complex_signals)
        most = self.most_rows(shape)
        if most < M:
            raise InputError(f"M = {M} is above the {most} rows that the hardware allows")

    def patterns(self, chosen: Array, shape: Shape, complex_signals: bool) -> Array:
        """Return the (M, N) patterns that have these indices in the menu."""
        rows = self.menu(shape, complex_signals).rows(chosen)
        return rows / self.scale(len(chosen), shape, complex_signals)

    def nearest(self, matrix: Array, shape: Shape) -> Array:
        """Return the M indices in the menu of the rows that are nearest to those of a matrix."""
        menu = self.menu(shape, matrix.dtype.kind == "c")
        likeness = np.abs(menu.read(matrix.conj())) ** 2
        chosen = np.empty(len(matrix), int)
        remaining = break_ties(likeness, matrix)
        for place, scores in enumerate(remaining):
            chosen[place] = scores.argmax()
            remaining[place:, chosen[place]] = -1
        if menu.lines is None:
            return chosen
        are_listed = np.allclose(likeness.max(axis=1), squared_norms(matrix), atol=0)
        is_chosen = np.isin(np.arange(likeness.shape[1]), chosen)
        n_unfinished = sum(0 < is_chosen[line].sum() < len(line) for line in menu.lines)
        if are_listed and n_unfinished <= 1:
            return chosen
        # Designs put their best rows first. Without that, outer lines could tie with the centre.
        energies = 1 / np.arange(1, len(matrix) + 1) @ likeness
        by_line = break_ties(np.array([energies[line].mean() for line in menu.lines]), matrix)
        return np.concatenate([menu.lines[line] for line in np.argsort(-by_line)])[: len(matrix)]

    def project(self, matrix: Array, shape: Shape) -> Array:
        """Give each row in turn the pattern that is most like it and is not yet taken."""
        return self.patterns(self.nearest(matrix, shape), shape, matrix.dtype.kind == "c")
