"""How far a design is from preserving the secants of a data set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.parallel import serial_blas
from cssim.secants._kernels import summarise
from cssim.secants.pairs import check_pairs
from cssim.secants.points import listed_ratios
from cssim.secants.ratios import map_tiles, measured_points


@dataclass(frozen=True)
class Distortion:
    """The distortion ``| ||Phi v||^2 - 1 |`` over a set of unit secants v.

    Attributes
    ----------
    worst, mean : float
        Its largest and its mean value.
    n_secants : int
        The number of secants; pairs of identical points have none.
    """

    worst: float
    mean: float
    n_secants: int


def combine(parts: Sequence[tuple[float, float, int]]) -> Distortion:
    """Merge the largest value, the sum and the count of several sets of secants."""
    worst, total, count = zip(*parts, strict=True)
    if not sum(count):
        raise InputError("every pair joins two identical points, so there is no secant")
    return Distortion(max(worst), sum(total) / sum(count), sum(count))


@serial_blas()
def distortion(Phi: Any, X: ArrayLike, pairs: ArrayLike | None = None) -> Distortion:
    """Measure a design on the secants of a data set, in float64.

    Parameters
    ----------
    Phi : array_like of shape (M, N), or a fitted design
        The sensing matrix.
    X : array_like of shape (n, N)
        Signals, real or complex.
    pairs : array_like of shape (S, 2), optional
        The pairs to measure. By default all n (n - 1) / 2, a tile at a time.

    Returns
    -------
    Distortion

    Notes
    -----
    The unit secant of two points is ``v = (x_i - x_j) / ||x_i - x_j||`` and its distortion is
    ``| ||Phi v||^2 - 1 |``. Identical points are skipped. Points that are merely close are
    subtracted before they are projected, so that nothing cancels.
    """
    matrix, points = measured_points(Phi, X)
    points.require_secants()
    if pairs is not None:
        ratios = listed_ratios(points.view(matrix), check_pairs(pairs, len(points)))
        return combine([summarise(ratios)])
    return combine(map_tiles(points, matrix, lambda ratios, *_: summarise(ratios.ravel())))
