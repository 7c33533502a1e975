"""Loops over pairs of points.

Complex arrays come in viewed as real, which keeps every distance, so one body serves both.
A `view` is the tuple that `Points.view` returns.
"""

from typing import Any

import numpy as np

from cssim.core.jit import helper, inlined, kernel
from cssim.core.validation import Array

#: Two points are close if their squared distance is below this share of their squared norms.
#: Farther apart, a difference of float64 coordinates or projections keeps ten digits.
CLOSE = 1e-12
#: Below this share, a squared distance taken from float64 inner products has under twelve digits.
CANCELS = 1e-4


@inlined
def _squared_distance(A: Array, i: int, j: int) -> float:
    total = 0.0
    for k in range(A.shape[1]):
        total += (A[i, k] - A[j, k]) ** 2
    return total


@helper
def _close_ratio(X: Array, Phi: Array, i: int, j: int) -> float:
    """Project the difference of two points as given; NaN if they are identical."""
    size = 0.0
    for k in range(X.shape[1]):
        size = max(size, abs(X[i, k] - X[j, k]))
    if size == 0:
        return np.nan
    length = total = 0.0
    for k in range(X.shape[1]):
        length += ((X[i, k] - X[j, k]) / size) ** 2
    for m in range(len(Phi)):
        y = 0.0
        for k in range(X.shape[1]):
            y += Phi[m, k] * ((X[i, k] - X[j, k]) / size)
        total += y * y
    return total / length


@helper
def _ratio(view: Any, i: int, j: int) -> float:
    X, Z, norms, Y, Phi = view
    distance = _squared_distance(Z, i, j)
    if distance > CLOSE * (norms[i] + norms[j]):
        return _squared_distance(Y, i, j) / distance
    return _close_ratio(X, Phi, i, j)


@kernel
def squared_distances(A: Array, pairs: Array, out: Array) -> None:
    """Set ``out[s]`` to the squared distance between the two rows of A in ``pairs[s]``."""
    for s in range(len(pairs)):
        out[s] = _squared_distance(A, pairs[s, 0], pairs[s, 1])


@kernel
def pair_ratios(view: Any, pairs: Array, out: Array) -> None:
    """Set ``out[s]`` to the squared projected length of the unit secant of ``pairs[s]``."""
    for s in range(len(pairs)):
        out[s] = _ratio(view, pairs[s, 0], pairs[s, 1])


@kernel
def tile_ratios(view: Any, twin: Array, ny: Array, GZ: Array, GY: Array, i0: int, j0: int) -> None:
    """Overwrite the inner products GY with ratios; NaN for identical points, and for j <= i."""
    nz = view[2]
    nzj, nyj = nz[j0:], ny[j0:]
    for a in range(GZ.shape[0]):
        i, cancelled = i0 + a, 0
        nzi, nyi = nz[i], ny[i]
        for b in range(GZ.shape[1]):
            distance = nzi + nzj[b] - 2 * GZ[a, b]
            safe = distance > CANCELS * (nzi + nzj[b])
            GY[a, b] = abs(nyi + nyj[b] - 2 * GY[a, b]) / distance if safe else -1.0
            cancelled += not safe
        for b in range(min(i - j0 + 1, GZ.shape[1])):
            GY[a, b] = np.nan
        for b in range(GZ.shape[1] if cancelled else 0):
            if GY[a, b] < 0:
                GY[a, b] = np.nan if twin[i] == twin[j0 + b] else _ratio(view, i, j0 + b)


@kernel
def summarise(ratios: Array) -> tuple[float, float, int]:
    """Return the largest distortion, the sum and the count, over the ratios that are not NaN."""
    worst, total, count = 0.0, 0.0, 0
    for s in range(len(ratios)):
        error = abs(ratios[s] - 1)
        known = error == error
        worst = error if error > worst else worst
        total += error if known else 0.0
        count += known
    return worst, total, count


@kernel
def tally(ratios: Array, delta: float, top: float, bins: int) -> tuple[Array, Array, Array]:
    """Count a tile's distortions above delta by row and by column, and bin all from 0 to top."""
    by_row, by_column = np.zeros(ratios.shape[0], np.int64), np.zeros(ratios.shape[1], np.int64)
    counts = np.zeros(bins, np.int64)
    for a in range(ratios.shape[0]):
        for b in range(ratios.shape[1]):
            error = abs(ratios[a, b] - 1)
            if error == error:
                counts[int(min(error * bins / top, bins - 1))] += 1
                by_row[a] += error > delta
                by_column[b] += error > delta
    return by_row, by_column, counts


@inlined
def _keep(excess: Array, partner: Array, i: int, side: int, j: int, value: float) -> None:
    """Insert a pair in point i's list, which is sorted from the largest excess down."""
    k = excess.shape[2] - 1
    while k > 0 and excess[i, side, k - 1] < value:
        excess[i, side, k], partner[i, side, k] = excess[i, side, k - 1], partner[i, side, k - 1]
        k -= 1
    excess[i, side, k], partner[i, side, k] = value, j


@kernel
def screen_tile(
    view: Any,
    twin: Array,
    labels: Array,
    limits: Array,
    sizes: Array,
    GZ: Array,
    GY: Array,
    rows: Array,
    j0: int,
    diagonal: bool,
    excess: Array,
    partner: Array,
) -> None:
    """Update each row's pairs of largest excess below and above the limits.

    GZ and GY are float32 inner products of leading coordinates and of projections. With `sizes`
    (see `Scanner`) they bracket each ratio; only a pair whose bracket reaches the last
    place in a list is computed, in float64.
    """
    width = GZ.shape[1]
    z_low, z_high, y_low, y_high = sizes[0, j0:], sizes[1, j0:], sizes[2, j0:], sizes[3, j0:]
    tail, label = sizes[4, j0:], labels[j0:]
    flags = np.zeros(-(-width // 8) * 8, np.uint8)
    words = flags.view(np.uint64)
    two = np.float32(2)
    for a in range(GZ.shape[0]):
        i = rows[a]
        zl, zh, yl, yh, t = sizes[0, i], sizes[1, i], sizes[2, i], sizes[3, i], sizes[4, i]
        below, above, own = excess[i, 0, -1], excess[i, 1, -1], labels[i]
        low_same, low_other = np.float32(limits[0, 0] - below), np.float32(limits[1, 0] - below)
        high_same, high_other = np.float32(limits[0, 1] + above), np.float32(limits[1, 1] + above)
        for b in range(width):
            gz, gy, doubt = two * GZ[a, b], two * GY[a, b], t * tail[b]
            low = low_same if label[b] == own else low_other
            high = high_same if label[b] == own else high_other
            flags[b] = (yl + y_low[b] - gy < low * (zh + z_high[b] - gz + doubt)) | (
                yh + y_high[b] - gy > high * (zl + z_low[b] - gz - doubt)
            )
        for word in range(len(words)):
            if not words[word]:
                continue
            for b in range(8 * word, 8 * word + 8):
                j = j0 + b
                if not flags[b] or (diagonal and j <= i) or twin[i] == twin[j]:
                    continue
                ratio, kind = _ratio(view, i, j), int(label[b] != own)
                if limits[kind, 0] - ratio > excess[i, 0, -1]:
                    _keep(excess, partner, i, 0, j, limits[kind, 0] - ratio)
                if ratio - limits[kind, 1] > excess[i, 1, -1]:
                    _keep(excess, partner, i, 1, j, ratio - limits[kind, 1])
