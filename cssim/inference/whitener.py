"""Coordinates in which the most likely signal is the nearest one."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cssim.acquisition.noise import NoiseCovariance
from cssim.acquisition.operators import as_operator, dense, has_orthonormal_rows, project
from cssim.core.bounds import NonNegative, check
from cssim.core.errors import InputError
from cssim.core.linalg import product, real_form
from cssim.core.validation import Array, as_numbers, as_rows

#: Below this share of the largest, a variance of the noise is rounding error.
_NEGLIGIBLE_VARIANCE = 1e-14


class Whitener:
    """Real coordinates for measurements in which their noise is white, with unit variance.

    The noise ``Phi e + w`` has covariance ``signal_noise_variance * Phi Phi^H +
    diag(noise_variance)``. After whitening, the most likely signal is the nearest one. Without
    noise, the coordinates are the measurements' own real and imaginary parts.

    Parameters
    ----------
    Phi : array_like of shape (M, N), a fitted design, or an operator
        The matrix that measured the signals; it is used as it is, without scaling.
    noise_variance : float, array_like of shape (M,), or NoiseCovariance
        The variance of each entry of w; or a sensor's ``covariance``, which describes e too.
    signal_noise_variance : float
        The variance of an entry of e.
    complex_signals : bool
        Whether the signals, and so e, are complex.

    Attributes
    ----------
    is_noisy : bool
        Whether there is any noise, so that the coordinates are in units of its deviation.
    """

    def __init__(
        self, Phi: Any, noise_variance: Any, signal_noise_variance: float, complex_signals: bool
    ) -> None:
        self.Phi = as_operator(Phi)
        on_readings, on_signal = noise_parts(
            noise_variance, signal_noise_variance, self.Phi.shape[0]
        )
        self.is_noisy = bool(on_readings.any() or on_signal)
        is_complex = complex_signals or self.Phi.dtype.kind == "c"
        self._dtype = np.dtype(complex if is_complex else float)
        if on_signal and self._keeps_noise_white(complex_signals):
            on_readings = on_readings + on_signal
            on_signal = 0.0
        # A complex reading shares its variance between its real and imaginary parts.
        variances = np.repeat(on_readings / 2, 2) if is_complex else on_readings
        self._axes = None
        self._gains = None
        if on_signal:
            real = real_form(dense(self.Phi), complex_signals)
            of_each_part = on_signal / 2 if complex_signals else on_signal
            variances, axes = np.linalg.eigh(of_each_part * (real @ real.T) + np.diag(variances))
            # Dependent rows of Phi repeat each other's noise, and tell nothing new.
            kept = variances > _NEGLIGIBLE_VARIANCE * variances[-1]
            self._axes = axes[:, kept] / np.sqrt(variances[kept])
        elif self.is_noisy:
            self._gains = variances.clip(_NEGLIGIBLE_VARIANCE * variances.max()) ** -0.5

    def _keeps_noise_white(self, complex_signals: bool) -> bool:
        """Return whether Phi is an operator that turns white noise into white noise."""
        if isinstance(self.Phi, np.ndarray) or (self.Phi.dtype.kind == "c" and not complex_signals):
            return False
        return has_orthonormal_rows(self.Phi)

    def __call__(self, Y: Array) -> Array:
        """Return the coordinates of checked (n, M) measurements, which may be Y itself."""
        parts = Y.astype(self._dtype, copy=False).view(float)
        if self._axes is not None:
            return product(parts, self._axes)
        return parts if self._gains is None else parts * self._gains

    def measurements(self, Y: ArrayLike) -> Array:
        """Return the coordinates of (n, M) measurements."""
        rows = as_rows(Y, "Y", width=self.Phi.shape[0])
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


def noise_parts(noise_variance: Any, signal_noise_variance: float, M: int) -> tuple[Array, float]:
    """Return the (M,) variances of the noise on the readings, and that of the signal's noise."""
    on_signal = check(signal_noise_variance, "signal_noise_variance", NonNegative)
    if isinstance(noise_variance, NoiseCovariance):
        return noise_parts(noise_variance.readings, noise_variance.signal + on_signal, M)
    if not np.ndim(noise_variance):
        return np.full(M, check(noise_variance, "noise_variance", NonNegative)), on_signal
    on_readings = as_numbers(noise_variance, "noise_variance")
    if on_readings.shape != (M,) or np.iscomplexobj(on_readings) or on_readings.min() < 0:
        raise InputError(f"noise_variance must be one number, or {M} that are not negative")
    return on_readings, on_signal
