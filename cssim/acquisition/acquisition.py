"""Measuring signals fairly: one power budget, the same noise for every design, a quantiser."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import norm

from cssim.core.errors import InputError
from cssim.core.linalg import as_real, measure, squared_norms
from cssim.core.normal import normal
from cssim.core.validation import (
    Array,
    as_matrix,
    as_rows,
    check_count,
    check_range,
    make_rng,
)

_MANY_DRAWS = 2000  # from here on, handing a generator to Numba repays; the numbers are the same
_MAX_BITS = 52  # finer levels than float64 can tell apart would change nothing


def signal_power(X: Array) -> float:
    """Return ``mean(|x|^2)`` over all entries of (n, N) signals."""
    return float(squared_norms(X).sum()) / X.size


def project(X: ArrayLike, Phi: Array, name: str = "X") -> Array:
    """Return ``X @ Phi.T`` for a caller's signals, which are checked in the same pass.

    NaN and infinity always reach the product, so its factors are searched only if it has any.
    """
    rows = as_rows(X, name, Phi.shape[1], check=False)
    with np.errstate(invalid="ignore"):
        Y = measure(rows, Phi)
    if not np.isfinite(as_real(Y)).all():
        as_matrix(Phi)
        as_rows(rows, name)
    return Y


class Acquisition:
    """A sensor: ``y = Q(Phi (x + e) + w)``, with white Gaussian e and w and a quantiser Q.

    Parameters
    ----------
    Phi : array_like of shape (M, N), or a fitted design
        Scaled to ``||Phi||_F^2 = M``, so that no design wins by amplifying.
    X : array_like of shape (n, N)
        Training signals. They set the noise levels and the quantiser's range.
    snr_db : float, optional
        Each entry of w has variance ``mean(|x|^2) / 10^(snr_db / 10)``, whatever the design.
        Complex noise is circular, with that total variance.
    signal_snr_db : float, optional
        The same for e, the noise on the signal before it is measured.
    bits : int, optional
        Q rounds to the middles of ``2^bits`` equal cells that span the training measurements,
        and saturates outside them. Real and imaginary parts get `bits` each.
    power : float, optional
        ``mean(|x|^2)``, if it should not be taken from X.

    Attributes
    ----------
    Phi : ndarray of shape (M, N)
        The scaled matrix.
    noise_variance : float
        The variance of an entry of w, plus the quantiser's ``step^2 / 12`` for each part.
    signal_noise_variance : float
        The variance of an entry of e.
    """

    def __init__(
        self,
        Phi: Any,
        X: ArrayLike,
        snr_db: float | None = None,
        signal_snr_db: float | None = None,
        bits: int | None = None,
        power: float | None = None,
    ) -> None:
        matrix = as_matrix(Phi, check=False)
        size = math.sqrt(squared_norms(matrix.reshape(1, -1))[0])
        if not 1e-100 < size < 1e100:
            size = norm(as_matrix(matrix).ravel())  # BLAS's norm, which is slow but cannot overflow
        if not size:
            raise InputError("Phi is all zeros, so it cannot be scaled to the power budget")
        self.Phi = matrix * (math.sqrt(len(matrix)) / size)
        self._complex = np.iscomplexobj(X)
        self._variance = self.signal_noise_variance = 0.0
        if snr_db is not None or signal_snr_db is not None:
            if power is None:
                power = signal_power(as_rows(X, width=matrix.shape[1], check=False))
                if not math.isfinite(power):
                    as_rows(X)
            check_range(power, "the signals' power", closed=True)
            self._variance = _variance(power, snr_db, "snr_db")
            self.signal_noise_variance = _variance(power, signal_snr_db, "signal_snr_db")
        self.noise_variance = self._variance
        self.bits = bits
        if bits is not None:
            if check_count(bits, "bits") > _MAX_BITS:
                raise InputError(f"bits must be at most {_MAX_BITS}, not {bits}")
            Y = project(X, self.Phi)
            self._low = Y.view(float).min()
            self._step = (Y.view(float).max() - self._low) / 2**bits
            if not self._step:
                raise InputError("the training measurements are all equal: no range to quantise")
            self.noise_variance += self._step**2 / 12 * (2 if np.iscomplexobj(Y) else 1)

    @property
    def variances(self) -> tuple[float, float]:
        """The two noise variances, in the order in which estimators take them."""
        return self.noise_variance, self.signal_noise_variance

    @property
    def noise_power(self) -> float:
        """The expected ``||y - Phi x||^2`` of one signal."""
        return len(self.Phi) * (self.noise_variance + self.signal_noise_variance)

    def measure(self, X: ArrayLike, random_state: Any = 0) -> Array:
        """Return the (n, M) measurements of (n, N) signals.

        `random_state` is a seed, or a generator with ``standard_normal``. With one seed, all
        designs of M rows meet the same noise.
        """
        return self.spoil(project(X, self.Phi), random_state, np.iscomplexobj(X))

    def spoil(self, clean: Array, random_state: Any = 0, complex_signals: bool = False) -> Array:
        """Return what `measure` does, given ``clean = X @ Phi.T`` in place of the signals X."""
        rng = (
            random_state
            if hasattr(random_state, "standard_normal")
            else make_rng(random_state, "noise")
        )
        Y = clean.astype(complex, copy=False) if self._complex else clean
        if self.signal_noise_variance:
            shape, circular = (len(Y), self.Phi.shape[1]), self._complex or complex_signals
            Y = Y + project(_noise(rng, shape, self.signal_noise_variance, circular), self.Phi)
        if self._variance:
            noise = _noise(rng, Y.shape, self._variance, Y.dtype.kind == "c")
            Y = np.add(noise, Y, out=noise)
        if self.bits is not None:
            cells = np.floor((Y.view(float) - self._low) / self._step).clip(0, 2**self.bits - 1)
            Y = (self._low + (cells + 0.5) * self._step).view(Y.dtype)
        return Y


def _variance(power: float, snr_db: float | None, name: str) -> float:
    if snr_db is None or (isinstance(snr_db, float) and snr_db == math.inf):
        return 0.0
    return power / 10 ** (check_range(snr_db, name, -1000, 1000) / 10)


def _noise(rng: Any, shape: tuple[int, ...], variance: float, circular: bool) -> Array:
    """Draw (n, M) white noise, real or circular complex."""
    if math.prod(shape) > _MANY_DRAWS and isinstance(rng, np.random.Generator):
        return normal(rng, shape, math.sqrt(variance), circular)
    values = rng.standard_normal((shape[0], shape[1] * (1 + circular)))
    return (math.sqrt(variance / (1 + circular)) * values).view(complex if circular else float)
