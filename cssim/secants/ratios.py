"""Squared projected lengths of unit secants, for listed pairs and for all pairs."""

from collections.abc import Callable
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.linalg import squared_norms
from cssim.core.parallel import blocks, serial_blas, thread_map
from cssim.core.validation import Array, as_matrix, as_rows
from cssim.secants import _kernels
from cssim.secants.pairs import check_pairs
from cssim.secants.points import Points, listed_ratios

Summary = TypeVar("Summary")

#: Points along one side of a tile of pairs.
TILE = 512


def measured_points(Phi: Any, X: ArrayLike) -> tuple[Array, Points]:
    """Validate a design and the signals that it is to measure."""
    matrix, signals = as_matrix(Phi), as_rows(X)
    if matrix.shape[1] != signals.shape[1]:
        raise InputError(
            f"the design is for signals of length {matrix.shape[1]}, "
            f"but these have length {signals.shape[1]}"
        )
    return matrix, Points(signals)


@serial_blas()
def pair_ratios(Phi: Any, X: ArrayLike, pairs: ArrayLike) -> Array:
    """Return ``||Phi v||^2`` for the unit secant v of each pair.

    Parameters
    ----------
    Phi : array_like of shape (M, N), or a fitted design
    X : array_like of shape (n, N)
    pairs : array_like of shape (S, 2)
        Indices into X.

    Returns
    -------
    ndarray of shape (S,)
        NaN where the two points are identical.
    """
    matrix, points = measured_points(Phi, X)
    return listed_ratios(points.view(matrix), check_pairs(pairs, len(points)))


def map_tiles(
    points: Points, Phi: Array, summarise: Callable[[Array, slice, slice], Summary]
) -> list[Summary]:
    """Call ``summarise(ratios, rows, columns)`` on float64 tiles that hold every pair once.

    A tile holds NaN for identical points, and on and below the diagonal.
    """
    view, twin = points.view(Phi), points.twin
    Z, Y = view[1], view[3]
    norms = squared_norms(Y)

    def tile(place: tuple[slice, slice]) -> Summary:
        rows, columns = place
        ratios = Y[rows] @ Y[columns].T
        products = Z[rows] @ Z[columns].T
        _kernels.tile_ratios(view, twin, norms, products, ratios, rows.start, columns.start)
        return summarise(ratios, rows, columns)

    sides = blocks(len(points), min(TILE, max(128, len(points) // 4)))
    return thread_map(tile, [(a, b) for k, a in enumerate(sides) for b in sides[k:]])
