"""Quantisers: the last stage of a sensor."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from cssim.core.bounds import Bounds, checked
from cssim.core.errors import InputError
from cssim.core.linalg import as_real
from cssim.core.registry import register
from cssim.core.validation import Array

#: Finer levels than float64 can tell apart would change nothing.
Bits = Annotated[int, Bounds(ge=1, le=52)]
#: Takes (n, M) readings, and returns them rounded to the quantiser's levels.
Quantise = Callable[[Array], Array]

#: The range reaches this many standard deviations of the noise past the training readings.
_HEADROOM = 3.0
#: A row whose range is below this share of all readings' is constant but for rounding error.
_NEGLIGIBLE_RANGE = 1e-12


class Quantiser(ABC):
    """A converter from readings to a finite set of levels; its typed parameters are its keys."""

    @abstractmethod
    def calibrate(self, readings: Array, noise_deviation: Array) -> Quantise:
        """Return the function that quantises.

        Parameters
        ----------
        readings : ndarray of shape (n, M)
            The training signals' readings, without noise.
        noise_deviation : ndarray of shape (M,)
            The standard deviation of the noise that will come on top of them.
        """

    def variance(self, readings: Array, noise_deviation: Array) -> Any:
        """Return the (M,) mean squared error of each reading, of which decoders are told."""
        quantise = self.calibrate(readings, noise_deviation)
        return np.mean(abs(quantise(readings) - readings) ** 2, axis=0)


@register("quantiser", "uniform")
@checked
@dataclass(frozen=True)
class UniformQuantiser(Quantiser):
    """Equal cells over each row's own range, with saturation outside it.

    The range spans the row's training readings, and three standard deviations of the noise on
    either side. A row that is constant on the training signals takes the range of all rows.

    Parameters
    ----------
    bits : int
        There are ``2^bits`` cells. Real and imaginary parts get `bits` each.
    """

    bits: Bits

    def calibrate(self, readings: Array, noise_deviation: Array) -> Quantise:
        """Return the function that rounds each reading to the middle of its cell."""
        low, step = self._cells(readings, noise_deviation)

        def quantise(Y: Array) -> Array:
            cell = np.floor((as_real(Y) - low) / step).clip(0, 2**self.bits - 1)
            return (low + (cell + 0.5) * step).view(Y.dtype)

        return quantise

    def variance(self, readings: Array, noise_deviation: Array) -> Array:
        """Return ``step^2 / 12``, summed over the real and imaginary parts."""
        _, step = self._cells(readings, noise_deviation)
        return (step**2 / 12).reshape(readings.shape[1], -1).sum(axis=1)

    def _cells(self, readings: Array, noise_deviation: Array) -> tuple[Array, Array]:
        """Return the lower end of the range and the width of a cell, for each real number."""
        numbers = as_real(readings)
        low = numbers.min(axis=0)
        high = numbers.max(axis=0)
        parts = numbers.shape[1] // readings.shape[1]
        margin = _HEADROOM * np.repeat(noise_deviation, parts) / np.sqrt(parts)
        is_constant = high - low <= _NEGLIGIBLE_RANGE * (high.max() - low.min())
        low = np.where(is_constant, low.min(), low) - margin
        high = np.where(is_constant, high.max(), high) + margin
        if not np.all(high > low):
            raise InputError("the training measurements are all equal: no range to quantise")
        return low, (high - low) / 2**self.bits
