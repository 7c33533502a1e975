"""Short float32 coordinates whose distances never exceed the true ones."""

import numpy as np

from cssim.core.linalg import product, squared_norms
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array
from cssim.search._layout_kernels import FAR, shift

_PILOT = 1536  # samples that choose the axes
_WIDTHS = (4, 8, 16, 24, 32, 48, 64, 96, 128)
_EXACT_COST = 100  # an exact distance, with its cache misses, against one in a matrix product


class Sketch:
    """Maps a row to its leading principal coordinates and the length of what is left.

    Distances between such images are lower bounds. They are centred and scaled first, so that
    float32 suffices whatever the data's offset and units.

    Parameters
    ----------
    samples : ndarray of shape (n, N), real
    peak : float
        Their largest magnitude.
    k : int, optional
        The number of neighbours for which to choose the axes. Without it all coordinates stay.
    """

    def __init__(self, samples: Array, peak: float, k: int | None = None) -> None:
        first, middle, last = samples[0], samples[len(samples) // 2], samples[-1]
        # The median of three, which one outlier does not move.
        self.centre = np.maximum(
            np.minimum(first, last), np.minimum(np.maximum(first, last), middle)
        )
        self.scale, self.width = 1 / peak, samples.shape[1]
        self.axes: Array | None = None
        if k is not None and self.width > 2:
            self.centre = np.median(samples[:: -(-len(samples) // 32)], axis=0)
            self._choose_axes(samples, k)

    def __call__(self, rows: Array, count: int | None = None) -> Array:
        """Return ``(x, 1, |x|^2)`` for the image x of each row, then far padding up to `count`."""
        points = np.empty((count or len(rows), self.width + 2), np.float32)
        if count:
            points[len(rows) :] = 0
            points[len(rows) :, -2:] = 1, FAR**2

        def fill(part: slice) -> None:
            if self.axes is None:
                return shift(rows[part], self.centre, self.scale, points[part])
            whole = np.empty((part.stop - part.start, rows.shape[1] + 2))
            shift(rows[part], self.centre, self.scale, whole)
            leading = whole[:, :-2] @ self.axes
            if self.width > leading.shape[1]:
                leading = _with_rest(leading, whole[:, -1])
            points[part, :-2], points[part, -2:] = leading, whole[:, -2:]

        thread_map(fill, blocks(len(rows), (1 << 18) // max(16, rows.shape[1]) + 1))
        return points

    def _choose_axes(self, samples: Array, k: int) -> None:
        """Keep the number of axes at which a search of a subsample does the least work."""
        n, N = samples.shape
        pilot = (samples[:: -(-n // _PILOT)] - self.centre) * self.scale
        if 2 * _WIDTHS[-1] >= N:
            axes = np.linalg.eigh(product(pilot.T, pilot))[1][:, ::-1]
        else:  # a randomised range finder, so that no N x N array is formed
            rough = pilot.astype(np.float32)
            mix = np.random.default_rng(0).standard_normal((len(pilot), _WIDTHS[-1]), np.float32)
            basis = np.linalg.qr(rough @ (rough.T @ mix)).Q
            axes = np.linalg.qr((rough.T @ basis).astype(float)).Q
            inner = product(pilot, axes)
            axes = axes @ np.linalg.eigh(inner.T @ inner)[1][:, ::-1]
        costs = {N: float(n * N)}
        if N > 16:
            turned = product(pilot, axes)
            energy = squared_norms(pilot)
            probes = slice(None, None, -(-len(pilot) // 32))
            exact = energy[probes, None] + energy - 2 * pilot[probes] @ pilot.T
            nearest = np.partition(exact, 1, axis=1)[:, 1:2]
            for width in (w for w in _WIDTHS if w < min(N, axes.shape[1] + 1)):
                image = _with_rest(turned[:, : width - 1], energy)
                bounds = energy[probes, None] + energy - 2 * image[probes] @ image.T
                share = (bounds <= nearest).mean() - 1 / len(pilot)  # but for the probe itself
                # More samples bring the nearest closer, so survivors grow slower than n does.
                survivors = min(share * np.sqrt(n * len(pilot) * k), n)
                costs[width] = n * width + _EXACT_COST * survivors * N
        self.width = min(costs, key=costs.__getitem__)
        if self.width < N:
            self.axes = np.ascontiguousarray(axes[:, : self.width - 1])
        elif axes.shape[1] == N:
            self.axes = np.ascontiguousarray(axes)


def _with_rest(leading: Array, energy: Array) -> Array:
    """Append the length of what is left; its cancellation is below float32's rounding."""
    rest = energy - squared_norms(leading)
    return np.column_stack([leading, np.sqrt(rest.clip(0))])
