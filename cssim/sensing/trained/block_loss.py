"""The error in blocks of pictures, for a decoder that adapts to each block's spectrum."""

import numpy as np
from scipy.fft import dctn, idctn
from scipy.ndimage import gaussian_filter

from cssim.acquisition.hardware.base import Shape
from cssim.core.parallel import thread_map
from cssim.core.validation import Array
from cssim.sensing.optim.patterns.loss import Extras, Loss
from cssim.sensing.trained.sensor import TrainingSensor, reading_variances

#: A block's spectrum is blurred over this share of the frequencies along each axis, as a decoder
#: learns it only roughly.
_BLUR = 0.06
#: A step takes this many blocks, from this many that are kept. So many spare blocks are scored.
_BATCH = 8
_KEPT = 4000
_SPARE = 64


class BlockLoss(Loss):
    """The share of the blocks' variance that a Wiener filter for each block's spectrum misses.

    A prior of pictures finds out from the measurements and from the neighbours where a block has
    its detail. This loss stands in for that: each block is Gaussian, with independent cosine
    coefficients whose variances are its own blurred spectrum. Unlike the linear estimate's error,
    it rewards rows that mix several frequencies, of which a block has only some.

    With those variances V, the rows' coefficients G and ``S = G V G' + noise``, the filter misses
    ``trace(V - V G' S^-1 G V)``.

    Parameters
    ----------
    X : ndarray of shape (n, N)
        Real blocks.
    fit, spare : ndarray
        The rows to train on and to score on, in random order.
    shape : tuple of int
    sensor : TrainingSensor
    dtype : type
        The precision of the products.
    """

    steps = 100
    rate = 0.2
    free_rate = 0.1

    def __init__(
        self,
        X: Array,
        fit: Array,
        spare: Array,
        shape: Shape,
        sensor: TrainingSensor,
        dtype: type = np.float32,
    ) -> None:
        self._shape = shape
        self._axes = tuple(range(1, len(shape) + 1))
        self._sensor = sensor
        blocks = X[np.r_[spare[:_SPARE], fit[:_KEPT]]]
        blocks -= blocks.mean(axis=0)
        self._unit = float(np.abs(blocks).max()) or 1.0
        power = self._transform(blocks / self._unit) ** 2
        # Power falls steeply with frequency, so it is the ratio to the mean power that is blurred.
        typical = power.mean(axis=0) + 1e-12 * (power.mean() or 1)
        widths = [_BLUR * side for side in shape]
        ratios = gaussian_filter((power / typical).reshape(-1, *shape), widths, axes=self._axes)
        spectra = (ratios.reshape(power.shape) * typical).astype(dtype)
        self._spare_spectra, self._spectra = np.split(spectra, [len(spare[:_SPARE])])
        self._total = float(typical.sum())

    def _transform(self, rows: Array) -> Array:
        return dctn(rows.reshape(-1, *self._shape), axes=self._axes, norm="ortho").reshape(
            rows.shape
        )

    def refresh(self, Phi: Array, extras: Extras) -> Extras:
        """Return the sensor's noise for matrices near this one."""
        return self._sensor.noise_near(Phi)

    refit = refresh

    def gradient(
        self, Phi: Array, extras: Extras, rng: np.random.Generator
    ) -> tuple[float, Array, Extras]:
        """Return the loss on a batch of blocks, and its gradient."""
        batch = self._spectra[rng.integers(len(self._spectra), size=_BATCH)]
        return (*self._missed(Phi, extras, batch), {})

    def spare_value(self, Phi: Array, extras: Extras) -> float:
        """Return the loss on the spare blocks."""
        return self._missed(Phi, extras, self._spare_spectra)[0]

    def _missed(self, Phi: Array, extras: Extras, spectra: Array) -> tuple[float, Array]:
        G = self._transform(Phi).astype(spectra.dtype)
        noise = np.diag(reading_variances(Phi, extras) / self._unit**2)
        signal_noise = float(extras["signal"] / self._unit**2)

        def of_block(variances: Array) -> tuple[float, Array, Array]:
            with_signal = G * variances
            with_noise = with_signal + signal_noise * G
            gain = np.linalg.inv(with_noise @ G.T + noise).astype(G.dtype) @ with_signal
            missed = variances.sum(dtype=float) - (gain * with_signal).sum(dtype=float)
            in_covariance = gain @ gain.T
            return missed, in_covariance @ with_noise - gain * variances, in_covariance.diagonal()

        each = thread_map(of_block, list(spectra))
        missed, halves, in_variances = map(sum, zip(*each, strict=True))
        in_rows = idctn(np.reshape(halves, (-1, *self._shape)), axes=self._axes, norm="ortho")
        in_rows = 2 * in_rows.reshape(Phi.shape).astype(float)
        in_rows += (
            np.where(Phi < 0, -1, 1) * np.outer(in_variances, extras["slope"]) / self._unit**2
        )
        total = len(spectra) * self._total
        return float(missed) / total, in_rows / total
