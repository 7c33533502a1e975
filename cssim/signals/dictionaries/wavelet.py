"""Orthogonal and undecimated wavelets, with PyWavelets' filters."""

import itertools
from collections.abc import Callable
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np
import scipy.fft

from cssim.core.bounds import Count, checked
from cssim.core.errors import InputError
from cssim.core.memory import require_memory
from cssim.core.parallel import blocks, thread_map
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.signals.dictionaries import _wavelet_kernels
from cssim.signals.dictionaries.base import Dictionary, Size, as_shape


def _filter_bank(name: str) -> Array:
    """Return the low-pass and high-pass filters of an orthogonal wavelet, (2, length)."""
    import pywt  # Slow to import, and only this dictionary needs it.

    known = [each for family in ("haar", "db", "sym", "coif") for each in pywt.wavelist(family)]
    if str(name).lower() not in known:
        raise InputError(
            f"wavelet must be an orthogonal one (haar, db1 to db38, sym2 to sym20, "
            f"coif1 to coif17), not {name!r}"
        )
    return np.array(pywt.Wavelet(name.lower()).filter_bank[2:])


def _undecimated_spectra(shape: tuple[int, ...], levels: int, bank: Array) -> Array:
    """Return the real FFT of one unit atom from each band, the coarsest first."""
    length = bank.shape[1]
    low_pass = [np.ones(n, complex) for n in shape]  # Each axis's response to the levels so far.
    bands: list[Array] = []
    for level in range(levels):
        responses = []
        for n, so_far in zip(shape, low_pass, strict=True):
            # At this level the taps lie 2**level apart, and they wrap around the signal.
            places = (np.arange(length) + 1 - length // 2) * 2**level % n
            filters = [np.bincount(places, taps, n) for taps in bank]
            responses.append(so_far * scipy.fft.fft(filters))
        # A band is low-pass or high-pass along each axis. The first is low-pass along all.
        average, *details = (
            reduce(np.multiply.outer, choice) for choice in itertools.product(*responses)
        )
        low_pass = [response[0] for response in responses]
        bands = details + bands
    spectra = []
    for band in (average, *bands):
        norm = np.sqrt(np.mean(np.abs(band) ** 2))
        if norm > 1e-9:  # A side that is too short for a level has no detail there.
            spectra.append(band[..., : shape[-1] // 2 + 1] / norm)
    return np.array(spectra)


@register("dictionary", "wavelet")
@checked
class Wavelet(Dictionary):
    """Periodic orthogonal wavelets for signals and images of any size.

    Parameters
    ----------
    size : int or (int, int)
        The signal's length, or its height and width.
    wavelet : str
        PyWavelets' name: haar, dbN, symN or coifN.
    levels : int, optional
        The number of scales; by default as many as the filter fits into, and at least 1.
    undecimated : bool
        Every shift of every wavelet, a redundant dictionary of ``(levels + 1) N`` atoms in 1-D
        and ``(3 levels + 1) N`` in 2-D, in place of the orthonormal basis.

    Notes
    -----
    The basis's coefficients, reshaped to `shape`, are laid out as ``pywt.coeffs_to_array`` does.
    Where a length is odd, its last sample passes to the next level as it is, so the basis is
    orthonormal with exactly N atoms at every size.

    Examples
    --------
    >>> Wavelet(4, "haar").analyze([[1, 1, 3, 3]]).round(6).tolist()
    [[4.0, -2.0, 0.0, 0.0]]
    """

    def __init__(
        self,
        size: Size,
        wavelet: str = "db4",
        levels: Count | None = None,
        undecimated: bool = False,
    ) -> None:
        self.shape = as_shape(size)
        self._bank = _filter_bank(wavelet)
        shortest = min((side for side in self.shape if side > 1), default=1)
        filter_span = self._bank.shape[1] - 1
        self.levels = levels or max(1, (shortest // filter_span).bit_length() - 1)
        most = max(1, (max(self.shape) - 1).bit_length())  # The halvings of the longest side.
        if self.levels > most:
            raise InputError(f"levels = {levels} is too many for size {size}: at most {most}")
        self.orthonormal = not undecimated
        self.n_atoms = self.n_features
        if undecimated:
            require_memory(100 * self.levels * self.n_features, "an undecimated wavelet transform")
            self._spectra = _undecimated_spectra(self.shape, self.levels, self._bank)
            self.n_atoms *= len(self._spectra)

    def _decimated(self, transform: Callable[..., None], rows: Array) -> Array:
        """Return the rows after a kernel that transforms images in place."""
        out = np.empty_like(rows)
        height, width = (1, *self.shape)[-2:]  # A 1-D signal is an image of one row.

        def run(part: slice) -> None:
            out[part] = rows[part]
            transform(out[part].reshape(-1, height, width), self.levels, self._bank)

        thread_map(run, blocks(len(rows), 2**17 // self.n_features))
        return out

    def _fft(self, transform: Callable[..., Array], values: Array) -> Array:
        return transform(values, self.shape, range(1, values.ndim))

    def _each_band(self, function: Callable[[int], Any], size: int) -> list[Any]:
        """Apply a function to each band, on threads if a band's `size` repays them."""
        bands = range(len(self._spectra))
        return thread_map(function, bands) if size > 2**13 else list(map(function, bands))

    def _synthesize(self, coef: Array) -> Array:
        if self.orthonormal:
            return self._decimated(_wavelet_kernels.synthesize, coef)
        bands = coef.reshape(len(coef), -1, *self.shape)

        def filtered(band: int) -> Array:
            spectrum = self._fft(scipy.fft.rfftn, bands[:, band])
            return np.multiply(spectrum, self._spectra[band], out=spectrum)

        total = reduce(iadd, self._each_band(filtered, bands[:, 0].size))
        return self._fft(scipy.fft.irfftn, total).reshape(len(coef), -1)

    def _analyze(self, X: Array) -> Array:
        if self.orthonormal:
            return self._decimated(_wavelet_kernels.analyze, X)
        spectrum = self._fft(scipy.fft.rfftn, X.reshape(len(X), *self.shape))
        bands = np.empty((len(X), len(self._spectra), *self.shape))

        def correlate(band: int) -> None:
            bands[:, band] = self._fft(scipy.fft.irfftn, spectrum * self._spectra[band].conj())

        self._each_band(correlate, X.size)
        return bands.reshape(len(X), -1)
