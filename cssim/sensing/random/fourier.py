"""Random frequencies of the Fourier transform, after random signs."""

from functools import partial

import numpy as np
import scipy.fft

from cssim.core.parallel import thread_count
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.sensing.random._transform_kernels import periodic_rows
from cssim.sensing.random.base import FastDesigner, random_signs, random_subset
from cssim.signals.row_operator import RowOperator


def _choose(M: int, N: int, rng: np.random.Generator) -> tuple[Array, Array]:
    return random_signs(N, rng, M**-0.5), random_subset(N, M, rng)


def _complex_forward(signs: Array, frequencies: Array, X: Array) -> Array:
    spectrum = scipy.fft.fft(X * signs, overwrite_x=True, workers=thread_count())
    return spectrum.take(frequencies, axis=1)


def _complex_adjoint(signs: Array, frequencies: Array, Y: Array) -> Array:
    spectrum = np.zeros((len(Y), len(signs)), complex)
    spectrum[:, frequencies] = Y
    X = scipy.fft.ifft(spectrum, norm="forward", overwrite_x=True, workers=thread_count())
    X *= signs
    return X


def _real_forward(signs: Array, places: Array, weights: Array, X: Array) -> Array:
    spectrum = scipy.fft.rfft(X * signs, workers=thread_count())
    return spectrum.view(float).take(places, axis=1) * weights


def _real_adjoint(signs: Array, places: Array, weights: Array, Y: Array) -> Array:
    N = len(signs)
    spectrum = np.zeros((len(Y), N // 2 + 1), complex)
    spectrum.view(float)[:, places] = Y / weights  # the inverse counts most frequencies twice
    X = scipy.fft.irfft(spectrum, N, norm="forward", overwrite_x=True, workers=thread_count())
    X *= signs
    return X


def _real_rows(chosen: Array, N: int) -> tuple[Array, Array]:
    """Return rows' places among a real FFT's interleaved parts, and their weights."""
    places = chosen + (chosen > 0)  # frequency 0 has no imaginary part
    return places, np.where((places == 0) | (places == N) & (N % 2 == 0), 1.0, 2**0.5)


@register("designer", "fourier")
class Fourier(FastDesigner):
    """The subsampled randomised Fourier transform, with real rows for real data.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N.
    random_state : int or None
        The seed.

    Notes
    -----
    ``Phi = sqrt(N / M) R F D``: D holds random signs, R picks M distinct rows, and F is the
    unitary DFT, or for real data the orthonormal basis of its N cosines and sines. So M counts
    real numbers for real data, and the rows are orthogonal for any N.
    """

    def _draw(self, M: int, N: int, complex_data: bool, rng: np.random.Generator) -> Array:
        signs, chosen = _choose(M, N, rng)
        period = np.exp(np.arange(N) * (-2j * np.pi / N))
        out = np.empty((M, N), complex if complex_data else float)
        if complex_data:
            periodic_rows(chosen, np.zeros(M, int), np.ones(M), period[None], signs, out)
        else:
            places, weights = _real_rows(chosen, N)
            parts = np.array([period.real, period.imag])
            periodic_rows(places // 2, places % 2, weights, parts, signs, out)
        return out

    def _operator(
        self, M: int, N: int, complex_data: bool, rng: np.random.Generator
    ) -> RowOperator:
        signs, chosen = _choose(M, N, rng)
        if complex_data:
            maps = [partial(f, signs, chosen) for f in (_complex_forward, _complex_adjoint)]
        else:
            rows = _real_rows(chosen, N)
            maps = [partial(f, signs, *rows) for f in (_real_forward, _real_adjoint)]
        return RowOperator((M, N), complex if complex_data else float, *maps)
