"""Spare signals, on which a design is scaled and shown to keep a share of new secants."""

import math
from typing import Any, NamedTuple

import numpy as np

from cssim.core.errors import InputError
from cssim.core.linalg import trace_of
from cssim.core.validation import Array
from cssim.secants.certificate import Certificate
from cssim.secants.coverage import coverage_of_points
from cssim.secants.distortion import map_tiles
from cssim.secants.points import Points
from cssim.signals.spare import signal_digests, spare_split, window_starts

#: The probability that a promise may be wrong.
_RISK = 0.05
#: Where there are more signals than are needed, this share is set aside, up to the number after
#: it. More of them narrow the interval, and so save rows.
_SPARE_SHARE = 0.3
_MOST_SPARE = 3000
#: At most this share is ever set aside, so that some signals are left to fit on.
_LARGEST_SHARE = 2 / 3
#: The scale is chosen from a histogram of the ratios' logarithms, with so many bins for each delta.
_BINS_PER_DELTA = 200
#: The histogram reaches this many times as far as the band, to both sides of the typical ratio.
_REACH = 3


def signals_needed(coverage: float) -> int:
    """Return the fewest spare signals that can show a `coverage`.

    Take a kind of signal whose secants are all outside delta, and that is just common enough to
    bring the share down to `coverage`. Then n signals hold none of that kind with probability
    ``coverage^(n / 2)``, and that must be below the risk.

    Examples
    --------
    >>> signals_needed(0.99)
    598
    """
    return 2 * math.ceil(math.log(_RISK) / math.log(coverage))


def split_for_calibration(
    X: Array, coverage: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the indices of the signals to fit on, and of spare ones that are all independent."""
    n = len(X)
    needed = signals_needed(coverage)
    separate = len(_separate(X, np.arange(n)))
    wanted = max(needed, min(int(_SPARE_SHARE * separate), _MOST_SPARE))
    while separate and wanted <= _LARGEST_SHARE * separate:
        fit, spare = spare_split(X, math.ceil(wanted * n / separate), rng)
        spare = _separate(X, spare)
        if len(spare) >= needed:
            return fit, spare
        wanted += needed - len(spare)
    least = math.ceil(max(wanted, needed) / _LARGEST_SHARE)
    have = f"there are {n:,}"
    if separate < n:
        have = f"only {separate:,} of these {n:,} are neither copies nor overlapping windows"
    raise InputError(
        f"to promise coverage {coverage:g} with {1 - _RISK:.0%} confidence takes at least "
        f"{least:,} signals, of which {needed:,} are set aside, but {have}. "
        "Give more signals, or ask for a lower coverage"
    )


def _separate(X: Array, rows: Array) -> Array:
    """Return those of some rows that neither repeat nor overlap an earlier one of them."""
    starts = window_starts(X)
    if starts is not None:
        step = math.ceil(X.shape[1] / (starts[1] - starts[0]))
        rows = rows[rows % step == 0]
    return rows[np.sort(np.unique(signal_digests(X[rows], like=X), return_index=True)[1])]


class Calibration(NamedTuple):
    """The best factor on a matrix, and what the spare signals say of the matrix times that."""

    factor: float
    certificate: Certificate


def calibrate(Phi: Array, spare: Points, delta: float, coverage: float) -> Calibration:
    """Scale a matrix to keep most spare secants within delta, and test it against `coverage`.

    The test takes the lower end of a two-sided 95% interval, which by itself would be wrong only
    2.5% of the time. The rest of the risk pays for choosing the scale and the number of rows on
    these same signals.
    """
    factor = _best_factor(Phi, spare, delta)
    found, least_share = coverage_of_points(factor * Phi, spare, delta)
    promise = f"at least {100 * coverage:g}% of new secants within delta"
    promise += f", with {1 - _RISK:.0%} confidence"
    return Calibration(
        factor,
        Certificate(
            distortion=found.worst,
            trace=factor**2 * trace_of(Phi),
            lower_bound=None,
            n_secants=found.n_secants,
            converged=least_share >= coverage,
            message=f"{promise}, from {len(spare):,} spare signals",
            delta=float(delta),
            held_out=found.share,
            coverage=float(coverage),
        ),
    )


def _best_factor(Phi: Array, points: Points, delta: float) -> float:
    """Return the factor on Phi that brings most ratios within delta, with room on both sides."""
    typical = trace_of(points.project(Phi)) / trace_of(points.Z)
    if not typical:
        return 1.0
    band = math.log((1 + delta) / (1 - delta))
    band_bins = 2 * _BINS_PER_DELTA
    extent = (-_REACH * band, _REACH * band)

    def histogram(ratios: Array, *_: Any) -> Array:
        logarithms = np.log(ratios[ratios > 0] / typical)
        return np.histogram(logarithms, 2 * _REACH * band_bins, extent)[0]

    below = np.r_[0, np.cumsum(sum(map_tiles(points, Phi, histogram)))]
    within = below[band_bins:] - below[:-band_bins]
    best = np.flatnonzero(within == within.max())
    lower_end = extent[0] + best[len(best) // 2] * band / band_bins
    return math.sqrt((1 - delta) / (typical * math.exp(lower_end)))
