"""What share of new secants a design keeps within delta."""

from dataclasses import dataclass
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from cssim.core.bounds import Share, checked
from cssim.core.parallel import serial_blas
from cssim.core.validation import Array
from cssim.secants._kernels import summarise, tally
from cssim.secants.distortion import Distortion, combine, map_tiles, matrix_and_points
from cssim.secants.pairs import neighbor_pairs, unique_pairs
from cssim.secants.points import Points, listed_ratios

#: Distortions are counted in fine bins up to a fixed top, since the largest is not known at first.
_FINE_BINS = 2000
_TOP = 2.0
#: The bins that turn out to be in use are then merged into at most this many.
_SHOWN_BINS = 50
#: The probability that each end of the 95% interval leaves out.
_TAIL = 0.025
#: Each signal has so many near neighbours, as by default in `cssim.NuMax`.
_NEIGHBORS = 5


@dataclass(frozen=True)
class ShareWithin(Distortion):
    """The distortion of all secants of some points, with the share of them that is within delta.

    Attributes
    ----------
    share, low, high : float
        The share, and a 95% interval for its value on the signals' whole distribution.
    histogram : ndarray of shape (B,)
        Counts of secants by distortion.
    edges : ndarray of shape (B + 1,)
        The edges of the bins. The last bin holds everything above its lower edge.
    """

    share: float
    low: float
    high: float
    histogram: Array
    edges: Array


@dataclass(frozen=True)
class Coverage(ShareWithin):
    """The `ShareWithin` delta of held-out secants, and the same for those of near neighbours.

    Near neighbours are a tiny part of all pairs, and are distorted far more often. They matter
    most to retrieval and classification.

    Attributes
    ----------
    neighbor_share : float
        The share within delta of the secants from each signal to its five nearest.
    neighbors : Distortion
        The distortion of those secants.
    """

    neighbor_share: float
    neighbors: Distortion


@checked
@serial_blas()
def coverage(Phi: Any, X: ArrayLike, delta: Share) -> Coverage:
    """Measure all secants of held-out signals against a tolerance.

    Parameters
    ----------
    Phi : array_like of shape (M, N), or a fitted design or Pipeline
        The sensing matrix, as for `distortion`.
    X : array_like of shape (n, N)
        Independent signals that the design has not seen.
    delta : float in (0, 1)
        The distortion allowed.

    Returns
    -------
    Coverage
        The ``share`` with its interval from ``low`` to ``high``, and the ``neighbor_share``.

    Notes
    -----
    Secants that share a point are not independent, so the share's variance is taken from the
    jackknife over points. The interval is Clopper and Pearson's, at the number of independent
    trials that would have that variance. A kind of signal that is too rare to have been drawn
    could still have distorted secants. So even with no secant outside delta, the lower end is only
    what n / 2 disjoint pairs would prove.
    """
    matrix, points = matrix_and_points(Phi, X)
    found, _ = coverage_of_points(matrix, points, delta)
    near = unique_pairs(neighbor_pairs(points.Z, _NEIGHBORS, points.distinct, points.distinct))[0]
    ratios = listed_ratios(points.view(matrix), near)
    return Coverage(
        **vars(found),
        neighbor_share=float((np.abs(ratios - 1) <= delta).mean()),
        neighbors=combine([summarise(ratios)]),
    )


def coverage_of_points(matrix: Array, points: Points, delta: float) -> tuple[ShareWithin, float]:
    """Return the share within delta, and its lower end before the allowance for rare signals."""
    misses_by_point = np.zeros(len(points), np.int64)
    fine_histogram = np.zeros(_FINE_BINS, np.int64)
    lock = Lock()

    def count(ratios: Array, rows: slice, columns: slice) -> tuple[float, float, int]:
        by_row, by_column, histogram = tally(ratios, delta, _TOP, _FINE_BINS)
        with lock:
            misses_by_point[rows] += by_row
            misses_by_point[columns] += by_column
            fine_histogram[:] += histogram
        return summarise(ratios.ravel())

    summary = combine(map_tiles(points, matrix, count))
    copies = np.bincount(points.first_copy)[points.first_copy]
    missed, fewest, most = _missed_share(misses_by_point, len(points) - copies)
    merged = np.flatnonzero(fine_histogram)[-1] // _SHOWN_BINS + 1
    histogram = np.add.reduceat(fine_histogram, np.arange(0, _FINE_BINS, merged))
    histogram = np.trim_zeros(histogram, "b")
    could_go_unseen = 1 - _TAIL ** (1 / (len(points) // 2))
    found = ShareWithin(
        **vars(summary),
        share=1 - missed,
        low=1 - max(most, could_go_unseen),
        high=1 - fewest,
        histogram=histogram,
        edges=np.arange(len(histogram) + 1) * merged * _TOP / _FINE_BINS,
    )
    return found, 1 - most


def _missed_share(misses: Array, secants: Array) -> tuple[float, float, float]:
    """Return the share of secants outside delta, and the two ends of its interval.

    The arguments count, for each point, its secants outside delta and all its secants. With none
    outside there is no spread to judge by, and the caller's allowance for rare signals decides.
    """
    total = secants.sum() / 2
    share = float(misses.sum() / 2 / total)
    change_without_point = (misses - share * secants) / np.maximum(total - secants, 1)
    variance = float((change_without_point**2).sum())
    disjoint_pairs = len(secants) // 2
    trials = disjoint_pairs
    if variance:
        trials = np.clip(share * (1 - share) / variance, disjoint_pairs, total)
    failures = share * trials
    low = betaincinv(failures, trials - failures + 1, _TAIL) if share > 0 else 0.0
    high = betaincinv(failures + 1, trials - failures, 1 - _TAIL) if share < 1 else 1.0
    return share, float(low), float(high) if share else 0.0
