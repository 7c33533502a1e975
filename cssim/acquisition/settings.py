"""A sensor's noise as a scenario states it."""

from dataclasses import dataclass

from cssim.acquisition.noise import Decibels, GaussianNoise, NoiseModel, SignalNoise
from cssim.acquisition.physical import GainDeviation, GainError, PhotonNoise
from cssim.acquisition.quantisers import Bits, Quantiser, UniformQuantiser
from cssim.core.bounds import NonNegative, Positive, checked
from cssim.core.errors import InputError


@checked
@dataclass(frozen=True)
class Noise:
    """The noise and the quantiser of a sensor.

    Parameters
    ----------
    snr_db : float, optional
        Signal-to-noise ratio of the readings.
    signal_snr_db : float, optional
        Signal-to-noise ratio before measuring.
    bits : int, optional
        Bits of a uniform quantiser, which has a range for each row.
    photons : float, optional
        The mean count of one frame with every mirror on, for the mean training signal.
    read_noise : float, optional
        The standard deviation of each frame, in counts. It needs `photons`.
    gain_error : float, optional
        The standard deviation of each pixel's relative gain, drawn once for a sensor.
    model : noise, or a list of them, optional
        Any other noise, such as a plug-in's. It comes before the noise of `snr_db`.
    quantiser : quantiser, optional
        Any other quantiser, in place of `bits`.
    """

    snr_db: Decibels | None = None
    signal_snr_db: Decibels | None = None
    bits: Bits | None = None
    photons: Positive | None = None
    read_noise: NonNegative | None = None
    gain_error: GainDeviation | None = None
    model: NoiseModel | list[NoiseModel] | None = None
    quantiser: Quantiser | None = None

    def __post_init__(self) -> None:
        if self.bits is not None and self.quantiser is not None:
            raise InputError("give bits or a quantiser, not both")
        if self.read_noise is not None and self.photons is None:
            raise InputError("read_noise is in counts, so it needs photons")

    def __bool__(self) -> bool:
        return any(value is not None for value in vars(self).values())

    def models(self) -> list[NoiseModel]:
        """Return the sources of noise, in the order in which they strike."""
        models: list[NoiseModel] = []
        if self.photons is not None:
            models.append(PhotonNoise(self.photons, self.read_noise or 0.0))
        if self.gain_error is not None:
            models.append(GainError(self.gain_error))
        if self.signal_snr_db is not None:
            models.append(SignalNoise(self.signal_snr_db))
        if self.model is not None:
            models += self.model if isinstance(self.model, list) else [self.model]
        if self.snr_db is not None:
            models.append(GaussianNoise(self.snr_db))
        return models

    def converter(self) -> Quantiser | None:
        """Return the quantiser, however it was given."""
        return self.quantiser if self.bits is None else UniformQuantiser(self.bits)

    @property
    def is_gaussian(self) -> bool:
        """Whether all the noise is Gaussian and independent of the signal, as closed forms ask."""
        gaussian = all(type(model) in (GaussianNoise, SignalNoise) for model in self.models())
        return gaussian and self.converter() is None
