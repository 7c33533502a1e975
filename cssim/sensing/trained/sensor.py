"""The noise of the sensor for which rows are trained, as a function of those rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cssim.acquisition.acquisition import Acquisition
from cssim.acquisition.hardware.base import Hardware, Shape
from cssim.acquisition.hardware.levels import Signs
from cssim.acquisition.settings import Noise
from cssim.core.validation import Array
from cssim.sensing.optim.patterns.loss import Extras


@dataclass(frozen=True)
class TrainingSensor:
    """A sensor without its matrix. Training takes its noise as Gaussian, with the same covariance.

    Attributes
    ----------
    X : ndarray of shape (n, N)
        Some training signals, which set the levels of the noise.
    noise : Noise
    hardware : Hardware or None
    shape : tuple of int
    offset : float
        The level about which the signals' power is taken.
    least_variance : float
        Every reading is taken to have at least this much noise. Otherwise any mixing of the rows
        would be as good as another, and they could drift toward dependence.
    """

    X: Array
    noise: Noise
    hardware: Hardware | None
    shape: Shape
    offset: complex
    least_variance: float

    def noise_near(self, Phi: Array) -> Extras:
        """Return the noise as a loss's extras.

        Near Phi, the readings' noise has the variances ``readings + abs(Phi) @ slope``, and
        ``signal`` is the variance of the noise on each sample of a signal.
        """
        readings = np.full(len(Phi), self.least_variance)
        slope = np.zeros(Phi.shape[1])
        if not self.noise:
            return {"readings": readings, "slope": slope, "signal": np.zeros(())}
        options: dict[str, Any] = {"hardware": self.hardware, "shape": self.shape}
        sensor = Acquisition(Phi, self.X, offset=self.offset, **options, **vars(self.noise))
        # Darker patterns have less photon noise, but signs cannot be made darker.
        if self.noise.photons and self.hardware and not isinstance(self.hardware, Signs):
            light = sensor.mean_signal
            slope = light * sensor.full_scale * light.sum() / self.noise.photons
        readings = np.maximum(readings, sensor.covariance.readings - abs(sensor.Phi) @ slope)
        return {"readings": readings, "slope": slope, "signal": np.array(sensor.covariance.signal)}


def reading_variances(Phi: Array, extras: Extras) -> Array:
    """Return the (M,) variances of the readings' noise, from `TrainingSensor.noise_near`."""
    return extras["readings"] + abs(Phi) @ extras["slope"]
