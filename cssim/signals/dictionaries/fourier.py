"""Complex exponentials."""

import scipy.fft

from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.signals.dictionaries.spectral import SpectralDictionary


@register("dictionary", "fourier")
class FourierBasis(SpectralDictionary):
    """The complex Fourier basis, or an oversampled tight frame.

    Parameters
    ----------
    size : int or (int, int)
        The signal's length, or its height and width.
    redundancy : float
        Atoms for each sample, at least 1, shared evenly between the axes.

    Notes
    -----
    Along an axis with K frequencies, atom k is ``exp(2 pi i k t / K)``, scaled to unit length.
    """

    dtype = complex
    _dense_size = 2**12  # Complex products take four times as long as real ones.

    def _rescale(self, rows: Array) -> Array:
        """Restore unit length to atoms that were cropped from the finer grid."""
        return rows if self.orthonormal else rows * (self.n_atoms / self.n_features) ** 0.5

    def _synthesize(self, coef: Array) -> Array:
        return self._rescale(self._transform(scipy.fft.ifft, coef, inverse=True))

    def _analyze(self, X: Array) -> Array:
        return self._rescale(self._transform(scipy.fft.fft, X, inverse=False))
