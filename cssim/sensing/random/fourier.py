"""Random frequencies of the Fourier transform, after random signs."""

from functools import partial

import numpy as np
import scipy.fft

from cssim.core.parallel import thread_count
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.sensing.random.base import FastDesigner, random_signs, random_subset
from cssim.signals.row_operator import RowOperator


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
    spectrum.view(float)[:, places] = Y / weights  # The inverse counts most frequencies twice.
    X = scipy.fft.irfft(spectrum, N, norm="forward", overwrite_x=True, workers=thread_count())
    X *= signs
    return X


def _real_rows(chosen: Array, N: int) -> tuple[Array, Array]:
    """Return where some of the N cosines and sines stand in a real FFT, and their weights.

    The FFT is read as real and imaginary parts in turn. Frequency 0 has no sine, so place 1 is
    skipped. A weight of sqrt(2) gives the other waves the length of the constant one; the cosine
    of frequency N / 2 has that length already.
    """
    places = np.where(chosen == 0, 0, chosen + 1)
    is_highest_cosine = (places == N) & (N % 2 == 0)
    return places, np.where((places == 0) | is_highest_cosine, 1.0, 2**0.5)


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

    References
    ----------
    Do, Gan, Nguyen and Tran, "Fast and efficient compressive sensing using structurally random
    matrices", IEEE Transactions on Signal Processing 60(1), 2012.

    Examples
    --------
    >>> design = Fourier(n_components=4)
    >>> design.draw(10).dtype.name, design.draw(10, complex_data=True).dtype.name
    ('float64', 'complex128')
    """

    def _operator(
        self, M: int, N: int, complex_data: bool, rng: np.random.Generator
    ) -> RowOperator:
        signs = random_signs(N, rng, M**-0.5)
        chosen = random_subset(N, M, rng)
        if complex_data:
            forward = partial(_complex_forward, signs, chosen)
            adjoint = partial(_complex_adjoint, signs, chosen)
            return RowOperator((M, N), complex, forward, adjoint)
        places, weights = _real_rows(chosen, N)
        forward = partial(_real_forward, signs, places, weights)
        adjoint = partial(_real_adjoint, signs, places, weights)
        return RowOperator((M, N), float, forward, adjoint)
