"""Coordinates in which the most likely signal is the nearest one."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cssim.acquisition.acquisition import project
from cssim.core.errors import InputError
from cssim.core.linalg import product, real_form
from cssim.core.validation import Array, as_matrix, as_rows, check_range


class Whitener:
    """Real coordinates for measurements in which their noise is white, with unit variance.

    The noise ``Phi e + w`` has covariance ``signal_noise_variance * Phi Phi^H + noise_variance *
    I``. After whitening, the most likely signal is the nearest one. Without noise, the
    coordinates are the measurements' own real and imaginary parts.

    Parameters
    ----------
    Phi : array_like of shape (M, N), or a fitted design
        The matrix that measured the signals; it is used as it is, without scaling.
    noise_variance, signal_noise_variance : float
        The variances of an entry of w and of e.
    complex_signals : bool
        Whether the signals, and so e, are complex.
    """

    def __init__(
        self, Phi: Any, noise_variance: float, signal_noise_variance: float, complex_signals: bool
    ) -> None:
        self.Phi = as_matrix(Phi, check=False)  # `project` checks it, in passing
        white = check_range(noise_variance, "noise_variance", closed=True)
        coloured = check_range(signal_noise_variance, "signal_noise_variance", closed=True)
        self.is_noisy = bool(white or coloured)
        self._dtype = np.dtype(complex) if complex_signals else self.Phi.dtype
        white /= 2 if self._dtype.kind == "c" else 1
        self._gain, self._axes = 1 / math.sqrt(white or 1), None
        if coloured:
            real = real_form(as_matrix(self.Phi), complex_signals)
            variances, axes = np.linalg.eigh(coloured / (1 + complex_signals) * (real @ real.T))
            variances = variances.clip(0) + white
            kept = variances > 1e-14 * variances[-1]  # dependent rows of Phi tell nothing new
            self._axes = axes[:, kept] / np.sqrt(variances[kept])

    def __call__(self, Y: Array) -> Array:
        """Return the coordinates of checked (n, M) measurements, which may be Y itself."""
        parts = Y.astype(self._dtype, copy=False).view(float)
        if self._axes is not None:
            return product(parts, self._axes)
        return parts if self._gain == 1 else self._gain * parts

    def measurements(self, Y: ArrayLike) -> Array:
        """Return the coordinates of (n, M) measurements."""
        rows = as_rows(Y, "Y", width=len(self.Phi))
        if not np.can_cast(rows.dtype, self._dtype):
            raise InputError("Y is complex, but the matrix and the signals are real")
        return self(rows)

    def signals(self, X: Array) -> Array:
        """Return the coordinates of the noise-free measurements of (..., N) signals."""
        if X.shape[-1] != self.Phi.shape[1]:
            raise InputError(
                f"the signals have length {X.shape[-1]}, but Phi has {self.Phi.shape[1]} columns"
            )
        rows = X.reshape(-1, X.shape[-1])
        return self(project(rows, self.Phi)).reshape(*X.shape[:-1], -1)
