"""How far a design is from preserving the secants of a data set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.linalg import squared_norms
from cssim.core.parallel import serial_blas, thread_map
from cssim.core.validation import Array, as_matrix, as_rows
from cssim.secants._kernels import summarise, tile_ratios
from cssim.secants.pairs import check_pairs
from cssim.secants.points import Points, listed_ratios
from cssim.secants.scan import tile_sides

TileResult = TypeVar("TileResult")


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


@serial_blas()
def distortion(Phi: Any, X: ArrayLike, pairs: ArrayLike | None = None) -> Distortion:
    """Measure a design on the secants of a data set, in float64.

    Parameters
    ----------
    Phi : array_like of shape (M, N), or a fitted design or Pipeline
        The sensing matrix. In a scikit-learn Pipeline it is the step that has ``components_``, or
        the product of several in a row. Earlier steps, such as a scaler, prepare the signals whose
        secants are measured. Later steps, such as a classifier, play no part.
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
    matrix, points = matrix_and_points(Phi, X)
    if pairs is not None:
        ratios = listed_ratios(points.view(matrix), check_pairs(pairs, len(points)))
        return combine([summarise(ratios)])
    return combine(map_tiles(points, matrix, lambda ratios, *_: summarise(ratios.ravel())))


def combine(parts: Sequence[tuple[float, float, int]]) -> Distortion:
    """Merge the largest distortion, the sum and the count of several sets of secants."""
    largest, sums, counts = zip(*parts, strict=True)
    if not sum(counts):
        raise InputError("every pair joins two identical points, so there is no secant")
    return Distortion(max(largest), sum(sums) / sum(counts), sum(counts))


def matrix_and_points(Phi: Any, X: ArrayLike) -> tuple[Array, Points]:
    """Validate a design and the signals that it is to measure."""
    if hasattr(Phi, "steps"):
        Phi, X = _open_pipeline(Phi, X)
    matrix = as_matrix(Phi)
    signals = as_rows(X)
    if matrix.shape[1] != signals.shape[1]:
        raise InputError(
            f"the design is for signals of length {matrix.shape[1]}, "
            f"but these have length {signals.shape[1]}"
        )
    points = Points(signals)
    points.require_secants()
    return matrix, points


def _open_pipeline(pipeline: Any, X: ArrayLike) -> tuple[Array, ArrayLike]:
    """Return a Pipeline's sensing matrix, and the signals as they reach it."""
    steps = [step for _, step in pipeline.steps if step not in (None, "passthrough")]
    places = [place for place, step in enumerate(steps) if hasattr(step, "components_")]
    if not places:
        raise InputError(
            "no step of the Pipeline has a matrix (components_): it has not been fitted, or it "
            "holds no design"
        )
    first, last = places[0], places[-1]
    matrix = as_matrix(steps[first])
    for step in steps[first + 1 : last + 1]:
        if not hasattr(step, "components_"):
            raise InputError(
                f"the Pipeline has a {type(step).__name__} between two matrices: pass the one to "
                "measure, with the signals that it receives"
            )
        matrix = as_matrix(step) @ matrix
    for step in steps[:first]:
        X = step.transform(X)
    return matrix, X


def map_tiles(
    points: Points, Phi: Array, function: Callable[[Array, slice, slice], TileResult]
) -> list[TileResult]:
    """Call ``function(ratios, rows, columns)`` on float64 tiles that hold every pair once.

    A tile holds NaN for equal points, and on and below the diagonal.
    """
    view = points.view(Phi)
    first_copy = points.first_copy
    y_norms = squared_norms(view.Y)

    def process(tile: tuple[slice, slice]) -> TileResult:
        rows, columns = tile
        ZZ = view.Z[rows] @ view.Z[columns].T
        ratios = view.Y[rows] @ view.Y[columns].T
        tile_ratios(view, first_copy, y_norms, ZZ, ratios, rows.start, columns.start)
        return function(ratios, rows, columns)

    sides = tile_sides(len(points), 4)
    tiles = [(rows, columns) for k, rows in enumerate(sides) for columns in sides[k:]]
    return thread_map(process, tiles)
