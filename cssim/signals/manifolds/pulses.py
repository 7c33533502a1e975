"""One-dimensional pulses and chirps with an unknown delay."""

import numpy as np

from cssim.core.bounds import Count, Finite, Positive, checked
from cssim.core.linalg import as_real
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.signals.manifolds import _render_kernels
from cssim.signals.manifolds.base import Manifold


@register("signal", "pulse")
@checked
class Pulse(Manifold):
    """A shifted Gaussian pulse, ``exp(-t^2 / (2 width^2))`` with ``t = n - delay``.

    Parameters
    ----------
    size : int
        The signal length N.
    width : float
        The standard deviation of the Gaussian, in samples.
    delay : (float, float), optional
        The range of the centre, in samples. By default the middle half of the signal.
    """

    def __init__(
        self, size: Count = 128, width: Positive = 4.0, delay: tuple[float, float] | None = None
    ) -> None:
        self.width = width
        super().__init__((size,), {"delay": (size / 4, 3 * size / 4) if delay is None else delay})

    def _render(self, parameters: Array, out: Array) -> None:
        _render_kernels.gaussian_exponents(parameters, self.width, out)
        np.exp(out, out=out)  # NumPy's exponential is vectorised, and Numba's is not.


@register("signal", "chirp")
@checked
class Chirp(Pulse):
    """A shifted linear chirp: a Gaussian pulse times ``cos(2 pi (frequency t + rate t^2 / 2))``.

    Parameters
    ----------
    size : int
        The signal length N.
    width : float
        The standard deviation of the envelope, in samples.
    delay : (float, float), optional
        The range of the centre, in samples. By default the middle half of the signal.
    frequency : float
        The frequency at the centre, in cycles per sample.
    rate : float
        The rise in frequency from one sample to the next.
    analytic : bool
        Give the complex signal, with ``exp(i ...)`` for the cosine.
    """

    def __init__(
        self,
        size: Count = 128,
        width: Positive = 10.0,
        delay: tuple[float, float] | None = None,
        frequency: Finite = 0.15,
        rate: Finite = 0.005,
        analytic: bool = False,
    ) -> None:
        super().__init__(size, width, delay)
        self.frequency = frequency
        self.rate = rate
        self.dtype = complex if analytic else float
        self._sweep = np.exp(1j * np.pi * self.rate * np.arange(size) ** 2)

    def _render(self, parameters: Array, out: Array) -> None:
        envelope = np.empty(out.shape) if self.dtype is complex else out
        super()._render(parameters, envelope)
        parts = as_real(out).reshape(*out.shape, -1)
        _render_kernels.chirps(parameters, self.frequency, self.rate, self._sweep, envelope, parts)
