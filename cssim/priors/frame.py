"""The principal coordinates in which a mixture is learned and kept."""

from dataclasses import dataclass

import numpy as np

from cssim.core.linalg import fix_phases, principal_axes, product, scatter, squared_norms
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array, make_rng

#: With more signals and more features than this, only `_SKETCHED_AXES` leading axes are kept,
#: because a full eigendecomposition would take minutes.
_EXACT_SIZE = 3000
_SKETCHED_AXES = 1024
#: Variances below this, where the total is 1, are lost in the rounding of a Gram matrix.
LEAST_VARIANCE = 1e-14


@dataclass(frozen=True)
class Frame:
    """Coordinates z with ``x = mean + scale * z @ axes``, in which the total variance is 1.

    They are the same in any units and for any offset of the signals.

    Attributes
    ----------
    mean, low, high : ndarray of shape (N,)
        The mean of each feature in the training signals, and its range.
    scale : float
        The root mean square distance of the training signals from their mean.
    axes : ndarray of shape (d, N)
        Orthonormal principal axes, the strongest first.
    outside : float
        The variance of new signals in a direction that the axes do not span.
    """

    mean: Array
    low: Array
    high: Array
    scale: float
    axes: Array
    outside: float = LEAST_VARIANCE

    def coordinates(self, X: Array, rows: Array) -> Array:
        """Return the (len(rows), d) coordinates of ``X[rows]``, in single precision."""
        Z = np.empty((len(rows), len(self.axes)), np.float32)

        def fill(part: slice) -> None:
            Z[part] = (X[rows[part]] - self.mean) @ self.axes.T / self.scale

        thread_map(fill, blocks(len(rows), 512))
        return Z

    def variance_outside(self, X: Array) -> float:
        """Return the estimate of `outside` that (n, N) new signals give."""
        d, N = self.axes.shape
        centred = (X - self.mean) / self.scale
        centred -= centred @ self.axes.T @ self.axes
        return max(float(squared_norms(centred).mean()) / max(N - d, 1), LEAST_VARIANCE)


def principal_frame(X: Array, rows: Array) -> Frame:
    """Return the frame of the real signals ``X[rows]``."""
    n = len(rows)
    N = X.shape[1]
    chosen = np.zeros((len(X), 1), bool)
    chosen[rows] = True
    low = X.min(axis=0, where=chosen, initial=np.inf)
    high = X.max(axis=0, where=chosen, initial=-np.inf)
    mean = X.mean(axis=0, where=chosen).clip(low, high)  # This is exact for a constant feature.
    width = float((high - low).max())
    if width == 0:
        return Frame(mean, low, high, float(np.abs(mean).max()) or 1.0, np.eye(1, N))

    def centred(part: slice) -> Array:
        return (X[rows[part]] - mean) / width

    if n >= N and N <= _EXACT_SIZE:
        energies, vectors = principal_axes(scatter(centred, n, N))
        total = energies.sum()
        axes = vectors[:, energies > LEAST_VARIANCE * total]
    else:
        A = centred(slice(None))
        total = squared_norms(A).sum()
        axes = _axes_of_wide(A if n <= _EXACT_SIZE else _sketch(A), LEAST_VARIANCE * total)
    return Frame(mean, low, high, width * float(total / n) ** 0.5, np.ascontiguousarray(axes.T))


def _axes_of_wide(A: Array, least_energy: float) -> Array:
    """Return the principal axes of few long rows, as columns, from their Gram matrix."""
    energies, vectors = principal_axes(product(A, A.T))
    axes = product(A.T, vectors[:, energies > least_energy])
    # The weak axes come out of a Gram matrix with errors, which QR removes.
    return fix_phases(np.linalg.qr(axes)[0])


def _sketch(A: Array) -> Array:
    """Return `_SKETCHED_AXES` combinations of the rows that keep most of their energy."""
    sketch = make_rng(0, "probe").standard_normal((_SKETCHED_AXES, A.shape[1]))
    for _ in range(3):
        combinations = np.linalg.qr(product(A, sketch.T))[0]
        sketch = product(combinations.T, A)
    return sketch
