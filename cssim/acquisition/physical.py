"""The noise of a real optical sensor: photon counts, read noise and pixel gain errors."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np

from cssim.acquisition.noise import Calibration, NoiseCovariance, NoiseModel
from cssim.acquisition.operators import project
from cssim.acquisition.poisson import poisson_quantile
from cssim.core.bounds import Bounds, NonNegative, Positive, checked
from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.core.validation import Array, make_rng

GainDeviation = Annotated[float, Bounds(ge=0, lt=1)]


@register("noise", "photons")
@checked
@dataclass(frozen=True)
class PhotonNoise(NoiseModel):
    """Photon counting, with read noise on each frame.

    A signed row is shown as two frames, its positive and its negative part, and its reading is
    the difference of their counts. With no hardware, the matrix's largest entry is a mirror that
    is fully on.

    Parameters
    ----------
    photons : float
        The mean count of one frame with every mirror on, for the mean training signal.
    read_noise : float
        The standard deviation of the Gaussian noise on each frame, in counts.
    """

    photons: Positive
    read_noise: NonNegative = 0.0

    needs_matrix: ClassVar[bool] = True

    def check(self, X: Array) -> None:
        """Refuse signals that cannot be amounts of light."""
        if np.iscomplexobj(X):
            raise InputError("photons needs signals that are intensities, not complex ones")
        if X.min() < 0:
            raise InputError(
                f"photons needs signals that are never negative, but one goes down to "
                f"{X.min():.3g}: give intensities of light, or use snr_db"
            )

    def add_noise(self, Y: Array, X: Array, sensor: Calibration, rng: Any) -> Array:
        """Replace each frame's mean count by a Poisson count, plus the read noise."""
        counts_per_unit = self._counts_per_unit(sensor)
        signs = (1, -1)[: sensor.frames_per_row]
        for sign in signs:
            frames = np.maximum(sign * sensor.Phi, 0)
            mean = np.maximum(counts_per_unit * project(X, frames), 0)
            counts = poisson_quantile(rng.random(mean.shape), mean)
            if self.read_noise:
                counts += self.read_noise * rng.standard_normal(mean.shape)
            Y = Y + sign * (counts - mean) / counts_per_unit
        return Y

    def covariance(self, sensor: Calibration) -> NoiseCovariance:
        """Return each reading's variance for the mean training signal."""
        self.check(sensor.X)
        if not isinstance(sensor.Phi, np.ndarray) or np.iscomplexobj(sensor.Phi):
            raise InputError("photons needs real patterns, given as a matrix")
        counts_per_unit = self._counts_per_unit(sensor)
        mean_counts = counts_per_unit * (abs(sensor.Phi) @ sensor.mean_signal)
        in_counts = mean_counts + sensor.frames_per_row * self.read_noise**2
        return NoiseCovariance(readings=in_counts / counts_per_unit**2)

    def _counts_per_unit(self, sensor: Calibration) -> float:
        """Return the photons that one unit of a reading stands for."""
        all_on = sensor.full_scale * sensor.mean_signal.sum()
        if not all_on:
            raise InputError("photons needs some light, but all the training signals are zero")
        return self.photons / all_on


@register("noise", "gain_error")
@checked
@dataclass(frozen=True)
class GainError(NoiseModel):
    """A fixed error in the gain of each pixel.

    The errors are drawn once for a sensor. Decoders are told how large they are, never which.

    Parameters
    ----------
    deviation : float
        The standard deviation of a pixel's relative error.
    """

    deviation: GainDeviation

    def perturb_signals(self, X: Array, sensor: Calibration, rng: Any) -> Array:
        """Multiply each pixel by its own gain, which is never negative."""
        errors = make_rng(sensor.serial_number, "gain errors").standard_normal(X.shape[1])
        return X * np.maximum(1 + self.deviation * errors, 0)

    def covariance(self, sensor: Calibration) -> NoiseCovariance:
        """Return the white noise on the signal that has the errors' mean power."""
        return NoiseCovariance(signal=self.deviation**2 * float(np.mean(abs(sensor.X) ** 2)))
