"""What every noise model shares, and white Gaussian noise."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np

from cssim.acquisition.operators import Operator, project
from cssim.core.bounds import Bounds, checked
from cssim.core.registry import register
from cssim.core.validation import Array, make_rng

#: A signal-to-noise ratio. Infinity stands for no noise.
Decibels = Annotated[float, Bounds(gt=-1000, lt=1000)] | Literal[math.inf]  # type: ignore[valid-type]

#: Signals on which a model's variance is measured. That gives it to about 5% for each reading.
_SIMULATED_SIGNALS = 1000
_SIMULATED_NUMBERS = 2**23


class NoiseCovariance(NamedTuple):
    """What a decoder is told of the noise: ``diag(readings) + signal * Phi Phi^H``.

    Every decoder takes this record as its ``noise_variance``.

    Attributes
    ----------
    readings : float, or ndarray of shape (M,)
        The variance of the noise on each reading.
    signal : float
        The variance of white noise on each sample of the signal, which is measured with it.
    """

    readings: Any = 0.0
    signal: float = 0.0


class Calibration(Protocol):
    """What a noise model may know of the sensor. `Acquisition` provides it.

    Attributes
    ----------
    Phi : ndarray of shape (M, N), or LinearOperator
        The matrix, at the scale at which it measures.
    X : ndarray of shape (n, N)
        The training signals.
    serial_number : int
        The seed of any flaws that are drawn once for a sensor.
    """

    Phi: Operator
    X: Array
    serial_number: int

    @property
    def mean_signal(self) -> Array:
        """The (N,) mean of the training signals."""

    @property
    def full_scale(self) -> float:
        """The entry of `Phi` that stands for a mirror that is fully on."""

    @property
    def frames_per_row(self) -> int:
        """The exposures that one reading takes: two for signed rows, and otherwise one."""

    @property
    def power(self) -> float:
        """The signals' mean power about their offset."""


class NoiseModel:
    """A source of noise in a sensor; its typed parameters are its scenario keys.

    A subclass implements `add_noise`, or `perturb_signals` for noise that is measured along with
    the signal. It keeps no state, and takes random numbers from `rng` alone, one row a signal.
    """

    #: Whether ``sensor.Phi`` must be an array. If not, it may be an operator when N is large.
    needs_matrix: ClassVar[bool] = False

    def check(self, X: Array) -> None:
        """Raise `InputError` if this noise makes no sense for these (n, N) signals."""

    def perturb_signals(self, X: Array, sensor: Calibration, rng: Any) -> Array:
        """Return the (n, N) signals as the sensor meets them. X must not be changed."""
        return X

    def add_noise(self, Y: Array, X: Array, sensor: Calibration, rng: Any) -> Array:
        """Return the (n, M) readings Y of the (n, N) signals X, with noise. Change neither."""
        return Y

    def covariance(self, sensor: Calibration) -> NoiseCovariance:
        """Return what decoders are told. By default it is measured on the training signals."""
        count = min(_SIMULATED_SIGNALS, max(2, _SIMULATED_NUMBERS // sensor.X.shape[1]))
        X = sensor.X[np.arange(count) * len(sensor.X) // count]
        rng = make_rng(0, "calibration")
        perturbed = self.perturb_signals(X, sensor, rng)
        noisy = self.add_noise(project(perturbed, sensor.Phi), perturbed, sensor, rng)
        squares = abs(noisy - project(X, sensor.Phi)) ** 2
        # A few very long signals cannot tell the readings apart, so those share one variance.
        return NoiseCovariance(squares.mean(axis=0 if count >= 100 else None))


@register("noise", "gaussian")
@checked
@dataclass(frozen=True)
class GaussianNoise(NoiseModel):
    """White Gaussian noise on the readings; circular if they are complex.

    Parameters
    ----------
    snr_db : float
        Each reading gets the variance ``power / 10^(snr_db / 10)``, whatever the design.
    """

    snr_db: Decibels

    def add_noise(self, Y: Array, X: Array, sensor: Calibration, rng: Any) -> Array:
        """Add the noise."""
        return Y + white_noise(Y, _variance(sensor, self.snr_db), rng)

    def covariance(self, sensor: Calibration) -> NoiseCovariance:
        """Return the exact variance."""
        return NoiseCovariance(readings=_variance(sensor, self.snr_db))


@register("noise", "signal")
@checked
@dataclass(frozen=True)
class SignalNoise(NoiseModel):
    """White Gaussian noise on the signal, which is measured along with it.

    Parameters
    ----------
    snr_db : float
        Each sample gets the variance ``power / 10^(snr_db / 10)``.
    """

    snr_db: Decibels

    def perturb_signals(self, X: Array, sensor: Calibration, rng: Any) -> Array:
        """Add the noise."""
        return X + white_noise(X, _variance(sensor, self.snr_db), rng)

    def covariance(self, sensor: Calibration) -> NoiseCovariance:
        """Return the exact variance."""
        return NoiseCovariance(signal=_variance(sensor, self.snr_db))


def _variance(sensor: Calibration, snr_db: float) -> float:
    return sensor.power / 10 ** (snr_db / 10)


def white_noise(like: Array, variance: float, rng: Any) -> Array:
    """Return Gaussian noise of the shape and type of `like`; complex noise is circular."""
    parts = 2 if np.iscomplexobj(like) else 1
    values = rng.standard_normal((len(like), parts * like.shape[1]))
    return (math.sqrt(variance / parts) * values).view(like.dtype)
