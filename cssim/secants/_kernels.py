"""Loops that compute the ratios of pairs of points.

Complex arrays come in viewed as real, which keeps every distance, so one loop serves both. A `view`
is a `points.View`: the points together with their measurements.
"""

from typing import Any

import numpy as np

from cssim.core.jit import inlined, kernel
from cssim.core.validation import Array

#: Two points are close if their squared distance is below this share of their squared norms.
#: Farther apart, a difference of float64 coordinates or measurements keeps ten digits.
CLOSE = 1e-12
#: Below this share, a squared distance taken from float64 inner products has under twelve digits.
_CANCELS = 1e-4
#: A generous bound on the error of float64 coordinates and measurements, relative to their norms.
_ROUNDING = 1e-11
#: The two sides of a band, as indices.
_LOWER = 0
_UPPER = 1


@inlined
def _squared_distance(A: Array, i: int, j: int) -> float:
    total = 0.0
    for k in range(A.shape[1]):
        total += (A[i, k] - A[j, k]) ** 2
    return total


@kernel
def _ratio_of_close_pair(X: Array, Phi: Array, i: int, j: int) -> float:
    """Subtract two signals first and measure them afterwards. Equal signals give NaN."""
    # Dividing by the largest entry keeps the squares from overflowing or vanishing.
    largest = 0.0
    for k in range(X.shape[1]):
        largest = max(largest, abs(X[i, k] - X[j, k]))
    if largest == 0:
        return np.nan
    squared_length = 0.0
    for k in range(X.shape[1]):
        squared_length += ((X[i, k] - X[j, k]) / largest) ** 2
    measured_energy = 0.0
    for m in range(len(Phi)):
        measurement = 0.0
        for k in range(X.shape[1]):
            measurement += Phi[m, k] * ((X[i, k] - X[j, k]) / largest)
        measured_energy += measurement * measurement
    return measured_energy / squared_length


@inlined
def _ratio(view: Any, i: int, j: int) -> float:
    distance = _squared_distance(view.Z, i, j)
    if distance > CLOSE * (view.norms[i] + view.norms[j]):
        return _squared_distance(view.Y, i, j) / distance
    return _ratio_of_close_pair(view.X, view.Phi, i, j)


@inlined
def _ratio_unless_between(view: Any, i: int, j: int, low: float, high: float) -> float:
    """Return a pair's ratio, or perhaps NaN if that is surely between `low` and `high`.

    This spares most close pairs the product with the whole matrix. In clusters that lie far apart,
    every pair within a cluster is close.
    """
    distance = _squared_distance(view.Z, i, j)
    norms = view.norms[i] + view.norms[j]
    ratio = _squared_distance(view.Y, i, j) / distance
    if distance > CLOSE * norms:
        return ratio
    error = _ROUNDING * np.sqrt(norms / distance) * (1 + ratio)
    if low + error < ratio < high - error:
        return np.nan
    return _ratio_of_close_pair(view.X, view.Phi, i, j)


@kernel
def squared_distances(A: Array, pairs: Array, out: Array) -> None:
    """Set ``out[s]`` to the squared distance between the two rows of A in ``pairs[s]``."""
    for s in range(len(pairs)):
        out[s] = _squared_distance(A, pairs[s, 0], pairs[s, 1])


@kernel
def pair_ratios(view: Any, pairs: Array, out: Array) -> None:
    """Set ``out[s]`` to the ratio of the secant of ``pairs[s]``."""
    for s in range(len(pairs)):
        out[s] = _ratio(view, pairs[s, 0], pairs[s, 1])


@kernel
def tile_ratios(
    view: Any, first_copy: Array, y_norms: Array, ZZ: Array, YY: Array, top: int, left: int
) -> None:
    """Turn a tile of inner products into ratios, for the pairs of ``top + a`` and ``left + b``.

    ZZ holds the inner products of the coordinates, and YY those of the measurements. YY is
    overwritten: with NaN for equal points and on and below the diagonal, and else with the ratio.
    """
    column_z_norms = view.norms[left:]
    column_y_norms = y_norms[left:]
    width = ZZ.shape[1]
    for a in range(ZZ.shape[0]):
        i = top + a
        z_norm = view.norms[i]
        y_norm = y_norms[i]
        # This loop vectorises. It marks with -1 the pairs whose distance is lost to cancellation.
        n_cancelled = 0
        for b in range(width):
            distance = z_norm + column_z_norms[b] - 2 * ZZ[a, b]
            accurate = distance > _CANCELS * (z_norm + column_z_norms[b])
            measured = abs(y_norm + column_y_norms[b] - 2 * YY[a, b])
            YY[a, b] = measured / distance if accurate else -1.0
            n_cancelled += not accurate
        for b in range(min(i - left + 1, width)):
            YY[a, b] = np.nan
        if n_cancelled:
            for b in range(width):
                if YY[a, b] < 0:
                    j = left + b
                    YY[a, b] = np.nan if first_copy[i] == first_copy[j] else _ratio(view, i, j)


@kernel
def summarise(ratios: Array) -> tuple[float, float, int]:
    """Return the largest distortion, their sum and their count, over ratios that are not NaN."""
    worst = 0.0
    total = 0.0
    count = 0
    for s in range(len(ratios)):
        distortion = abs(ratios[s] - 1)
        is_number = not np.isnan(distortion)
        worst = distortion if distortion > worst else worst
        total += distortion if is_number else 0.0
        count += is_number
    return worst, total, count


@kernel
def tally(ratios: Array, delta: float, top: float, bins: int) -> tuple[Array, Array, Array]:
    """Count a tile's distortions above delta by row and by column, and bin all from 0 to `top`."""
    by_row = np.zeros(ratios.shape[0], np.int64)
    by_column = np.zeros(ratios.shape[1], np.int64)
    histogram = np.zeros(bins, np.int64)
    for a in range(ratios.shape[0]):
        for b in range(ratios.shape[1]):
            distortion = abs(ratios[a, b] - 1)
            if not np.isnan(distortion):
                histogram[int(min(distortion * bins / top, bins - 1))] += 1
                by_row[a] += distortion > delta
                by_column[b] += distortion > delta
    return by_row, by_column, histogram


@inlined
def _insert(excess: Array, partners: Array, i: int, side: int, j: int, value: float) -> None:
    """Insert partner j into point i's list, which is sorted from the largest excess down."""
    place = excess.shape[2] - 1
    while place > 0 and excess[i, side, place - 1] < value:
        excess[i, side, place] = excess[i, side, place - 1]
        partners[i, side, place] = partners[i, side, place - 1]
        place -= 1
    excess[i, side, place] = value
    partners[i, side, place] = j


@kernel
def screen_tile(
    view: Any,
    first_copy: Array,
    labels: Array,
    limits: Array,
    brackets: Any,
    ZZ: Array,
    YY: Array,
    rows: Array,
    left: int,
    on_diagonal: bool,
    excess: Array,
    partners: Array,
) -> int:
    """Update each row's lists of the pairs that pass the lower and the upper limit by most.

    The tile pairs the points in `rows` with those from `left` on. ZZ and YY are the float32 inner
    products of their leading coordinates and of their measurements. Together with `brackets`, a
    `scan.Brackets`, they bound each ratio from both sides. A ratio is computed in float64 only if
    those bounds allow it to displace the last pair of a list. Returns how many were computed.
    """
    width = ZZ.shape[1]
    z_low = brackets.z_low[left:]
    z_high = brackets.z_high[left:]
    y_low = brackets.y_low[left:]
    y_high = brackets.y_high[left:]
    tail = brackets.tail[left:]
    column_labels = labels[left:]
    # Nearly all flags stay 0, so they are read eight at a time, as one 64-bit word.
    flags = np.zeros((width + 7) // 8 * 8, np.uint8)
    words = flags.view(np.uint64)
    two = np.float32(2)
    n_computed = 0
    for a in range(ZZ.shape[0]):
        i = rows[a]
        label = labels[i]
        row_z_low = brackets.z_low[i]
        row_z_high = brackets.z_high[i]
        row_y_low = brackets.y_low[i]
        row_y_high = brackets.y_high[i]
        row_tail = brackets.tail[i]
        # These are the ratios that a pair must pass to be listed, within a class and between two.
        low_within = np.float32(limits[0, _LOWER] - excess[i, _LOWER, -1])
        low_between = np.float32(limits[1, _LOWER] - excess[i, _LOWER, -1])
        high_within = np.float32(limits[0, _UPPER] + excess[i, _UPPER, -1])
        high_between = np.float32(limits[1, _UPPER] + excess[i, _UPPER, -1])
        for b in range(width):
            unknown = row_tail * tail[b]
            least_distance = row_z_low + z_low[b] - two * ZZ[a, b] - unknown
            most_distance = row_z_high + z_high[b] - two * ZZ[a, b] + unknown
            least_measured = row_y_low + y_low[b] - two * YY[a, b]
            most_measured = row_y_high + y_high[b] - two * YY[a, b]
            low = low_within if column_labels[b] == label else low_between
            high = high_within if column_labels[b] == label else high_between
            may_shrink = least_measured < low * most_distance
            may_grow = most_measured > high * least_distance
            flags[b] = may_shrink | may_grow
        for word in range(len(words)):
            if not words[word]:
                continue
            for b in range(8 * word, 8 * word + 8):
                j = left + b
                if not flags[b] or (on_diagonal and j <= i) or first_copy[i] == first_copy[j]:
                    continue
                n_computed += 1
                rule = int(column_labels[b] != label)
                lowest = limits[rule, _LOWER] - excess[i, _LOWER, -1]
                highest = limits[rule, _UPPER] + excess[i, _UPPER, -1]
                ratio = _ratio_unless_between(view, i, j, lowest, highest)
                below = limits[rule, _LOWER] - ratio
                above = ratio - limits[rule, _UPPER]
                if below > excess[i, _LOWER, -1]:
                    _insert(excess, partners, i, _LOWER, j, below)
                if above > excess[i, _UPPER, -1]:
                    _insert(excess, partners, i, _UPPER, j, above)
    return n_computed
