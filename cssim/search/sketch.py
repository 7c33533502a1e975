"""Short float32 coordinates, whose distances never exceed the true ones."""

import numpy as np

from cssim.core.linalg import product, squared_norms
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array, make_rng
from cssim.search._layout_kernels import FAR, centre_and_scale

# These constants affect only the speed. Distances between sketches are lower bounds for any axes.

#: The number of samples from which the principal axes are estimated.
_PILOT = 1536
#: The number of those on which each width is tried, and of those that give the centre.
_PROBES = 32
#: The widths that are tried.
_WIDTHS = (4, 8, 16, 24, 32, 48, 64, 96, 128)
#: Rows up to this length keep all their coordinates.
_SHORT = 16
#: An exact distance, with its cache misses, costs as much as this many in a matrix product.
_EXACT_COST = 100
#: The entries that a thread converts at a time, which fit its cache.
_BLOCK_ENTRIES = 2**18


class Sketch:
    """Maps a row to its leading principal coordinates, followed by the length of what is left.

    By the triangle inequality, two sketches are no farther apart than their rows. Rows are centred
    and scaled first, so that float32 suffices whatever the data's offset and units.

    Parameters
    ----------
    samples : ndarray of shape (n, N), real
    peak : float
        Their largest magnitude.
    k : int, optional
        The number of neighbours for which to choose the axes. Without it, rows keep their own
        coordinates, and no time is spent on axes.

    Attributes
    ----------
    scale : float
        The factor from distances between rows to those between sketches.
    width : int
        The number of coordinates in a sketch.
    """

    def __init__(self, samples: Array, peak: float, k: int | None = None) -> None:
        N = samples.shape[1]
        # A median, because one outlier would pull the mean far from all other samples.
        self._centre = np.median(_evenly_spaced(samples, 3 if k is None else _PROBES), axis=0)
        self._axes: Array | None = None
        self.scale = 1 / peak
        self.width = N
        if k is None or N <= 2:
            return
        pilot = (_evenly_spaced(samples, _PILOT) - self._centre) * self.scale
        axes = _principal_axes(pilot)
        if N > _SHORT:
            self.width = _cheapest_width(pilot, axes, len(samples), k)
        if self.width < N:
            self._axes = np.ascontiguousarray(axes[:, : self.width - 1])
        elif axes.shape[1] == N:  # Nothing is dropped, but a tree prunes better along these axes.
            self._axes = np.ascontiguousarray(axes)

    def __call__(self, rows: Array, padded_to: int = 0) -> Array:
        """Return ``(x, 1, |x|^2)`` for the sketch x of each row, then any rows of padding."""
        n, N = rows.shape
        points = np.empty((max(n, padded_to), self.width + 2), np.float32)
        points[n:] = 0
        points[n:, -2:] = 1, FAR**2

        def fill(part: slice) -> None:
            if self._axes is None:
                centre_and_scale(rows[part], self._centre, self.scale, points[part])
                return
            whole = np.empty((part.stop - part.start, N + 2))
            centre_and_scale(rows[part], self._centre, self.scale, whole)
            leading = whole[:, :-2] @ self._axes
            if self.width < N:
                leading = _append_remainder(leading, whole[:, -1])
            points[part, :-2] = leading
            points[part, -2:] = whole[:, -2:]

        thread_map(fill, blocks(n, _BLOCK_ENTRIES // max(N, _SHORT)))
        return points


def _evenly_spaced(rows: Array, most: int) -> Array:
    return rows[:: -(-len(rows) // most)]


def _append_remainder(leading: Array, energy: Array) -> Array:
    """Append the length that the leading coordinates leave of rows of squared length `energy`."""
    remainder = energy - squared_norms(leading)  # Its cancellation is below float32's rounding.
    return np.column_stack([leading, np.sqrt(remainder.clip(0))])


def _principal_axes(pilot: Array) -> Array:
    """Return orthonormal columns, strongest first: all N, or for long rows the leading ones."""
    if pilot.shape[1] <= 2 * _WIDTHS[-1]:
        return np.linalg.eigh(product(pilot.T, pilot))[1][:, ::-1]
    # A randomised range finder with one power step, which forms no N x N array.
    rough = pilot.astype(np.float32)
    mixing = make_rng(0, "probe").standard_normal((len(pilot), _WIDTHS[-1]), np.float32)
    left = np.linalg.qr(rough @ (rough.T @ mixing)).Q
    basis = np.linalg.qr((rough.T @ left).astype(float)).Q
    coordinates = product(pilot, basis)
    return basis @ np.linalg.eigh(coordinates.T @ coordinates)[1][:, ::-1]


def _cheapest_width(pilot: Array, axes: Array, n: int, k: int) -> int:
    """Return the width at which a search for k of n samples is expected to do the least work.

    A narrow sketch makes the bounds cheap, but more samples survive them and need an exact
    distance. The share that survives is measured on the pilot samples.
    """
    N = pilot.shape[1]
    energy = squared_norms(pilot)

    def distances_from_probes(points: Array) -> Array:
        products = _evenly_spaced(points, _PROBES) @ points.T
        return _evenly_spaced(energy, _PROBES)[:, None] + energy - 2 * products

    # The nearest sample to a probe is the probe itself, so take the second.
    nearest = np.partition(distances_from_probes(pilot), 1, axis=1)[:, 1:2]
    coordinates = product(pilot, axes)
    costs = {N: float(n * N)}
    for width in _WIDTHS:
        if width >= N or width > axes.shape[1]:
            break
        bounds = distances_from_probes(_append_remainder(coordinates[:, : width - 1], energy))
        share = (bounds <= nearest).mean() - 1 / len(pilot)
        # More samples bring the nearest one closer, so the survivors grow more slowly than n.
        survivors = min(share * np.sqrt(n * len(pilot) * k), n)
        costs[width] = n * width + _EXACT_COST * survivors * N
    return min(costs, key=costs.__getitem__)
