"""How far a design is from preserving the secants of a data set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.linalg import squared_norms
from cssim.core.parallel import thread_map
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


def distortion_of_signals(Phi: Any, X: ArrayLike, pairs: ArrayLike | None = None) -> Distortion:
    """Measure a design on the secants of a data set, as `cssim.distortion` describes."""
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
    matrix, earlier_steps = open_design(Phi)
    for step in earlier_steps:
        X = step.transform(X)
    signals = as_rows(X)
    require_length(matrix, signals.shape[1])
    points = Points(signals)
    points.require_secants()
    return matrix, points


def require_length(matrix: Array, N: int) -> None:
    """Refuse a matrix that is not for signals of length N."""
    if matrix.shape[1] != N:
        raise InputError(
            f"the design is for signals of length {matrix.shape[1]}, but these have length {N}"
        )


def open_design(design: Any) -> tuple[Array, list[Any]]:
    """Return a design's matrix and, if it is a Pipeline, the steps that come before that."""
    if not hasattr(design, "steps"):
        return as_matrix(design), []
    steps = [step for _, step in design.steps if step not in (None, "passthrough")]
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
    return matrix, steps[:first]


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
