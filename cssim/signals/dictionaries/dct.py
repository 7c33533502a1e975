"""Cosines."""

from functools import reduce

import numpy as np
import scipy.fft

from cssim.core.forking import cached_property
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.signals.dictionaries.spectral import SpectralDictionary


def _cropped_lengths(n: int, K: int) -> Array:
    """Return the lengths of the first n samples of each unit DCT-II atom of length K."""
    angles = np.pi * np.arange(1, K) / K
    return np.sqrt(np.r_[n, n + np.sin(2 * n * angles) / (2 * np.sin(angles))] / K)


@register("dictionary", "dct")
class DCT(SpectralDictionary):
    """The discrete cosine basis (DCT-II), or an overcomplete one.

    Parameters
    ----------
    size : int or (int, int)
        The signal's length, or its height and width.
    redundancy : float
        Atoms for each sample, at least 1, shared evenly between the axes.

    Notes
    -----
    Along an axis with K frequencies, atom k is ``cos(pi k (t + 1/2) / K)``, scaled to unit length.

    Examples
    --------
    >>> DCT((8, 8), redundancy=4).atoms.shape
    (256, 64)
    """

    @cached_property
    def _lengths(self) -> Array:
        """The length of each atom after it is cropped from the finer grid to the signal's."""
        return reduce(np.kron, map(_cropped_lengths, self.shape, self._grid))

    def _synthesize(self, coef: Array) -> Array:
        scaled = coef if self.orthonormal else coef / self._lengths
        return self._transform(scipy.fft.idct, scaled, inverse=True)

    def _analyze(self, X: Array) -> Array:
        coef = self._transform(scipy.fft.dct, X, inverse=False)
        return coef if self.orthonormal else coef / self._lengths
