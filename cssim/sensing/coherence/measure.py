"""How alike the columns of a matrix are."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.linalg import unit_rows
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array, as_rows
from cssim.sensing.coherence._kernels import count_moduli

#: The number of bins in the histogram.
_BINS = 50
#: The Gram matrix is formed in square tiles of this side, which stay in the cache.
_TILE = 256


@dataclass(frozen=True)
class Coherence:
    """The moduli of the inner products between different unit columns.

    Attributes
    ----------
    mutual, average : float
        The largest, and the mean.
    welch_bound : float
        The least mutual coherence that any matrix of this shape can have.
    histogram : ndarray of shape (50,)
        How many pairs fall between successive `edges`.
    """

    mutual: float
    average: float
    welch_bound: float
    histogram: Array = field(repr=False, compare=False)

    @property
    def edges(self) -> Array:
        """The 51 edges of the histogram's bins, from 0 to 1."""
        return np.linspace(0, 1, len(self.histogram) + 1)


def welch_bound(M: int, K: int) -> float:
    """Return the least possible mutual coherence of K vectors in M dimensions."""
    return ((K - M) / (M * (K - 1))) ** 0.5 if K > M else 0.0


def coherence(A: ArrayLike) -> Coherence:
    """Measure the coherence of a matrix's columns, without holding their Gram matrix.

    Parameters
    ----------
    A : array_like of shape (M, K)
        Real or complex columns of any scale, such as ``Phi @ atoms.T``. A zero column cannot be
        told from any multiple of another, so it has coherence 1 with each.

    Returns
    -------
    Coherence
        Statistics of ``|<a_i, a_j>| / (||a_i|| ||a_j||)`` over the pairs i < j.

    Examples
    --------
    >>> found = coherence([[1, 0, 3], [0, 1, 4]])
    >>> round(found.mutual, 6), found.welch_bound
    (0.8, 0.5)
    """
    matrix = as_rows(A, "A")
    M, K = matrix.shape
    if K < 2:
        raise InputError("coherence needs at least 2 columns, but A has 1")
    U = unit_rows(np.ascontiguousarray(matrix.T[matrix.any(axis=0)]))
    parts = blocks(len(U), _TILE)

    def strip(k: int) -> tuple[float, float, Array]:
        """Measure the k-th row of tiles, from the diagonal on."""
        rows = U[parts[k]].conj()
        counts = np.zeros(_BINS + 1, np.int64)
        tiles = [count_moduli(rows @ U[part].T, part == parts[k], counts) for part in parts[k:]]
        return max(peak for peak, _ in tiles), sum(total for _, total in tiles), counts

    # Begin with the pairs that hold a zero column, which all have coherence 1.
    n_pairs = math.comb(K, 2)
    n_with_zero = n_pairs - math.comb(len(U), 2)
    mutual = 1.0 if n_with_zero else 0.0
    total = float(n_with_zero)
    histogram = np.zeros(_BINS, np.int64)
    histogram[-1] = n_with_zero
    for peak, strip_total, counts in thread_map(strip, range(len(parts))):
        mutual = max(mutual, min(peak, 1.0))
        total += strip_total
        histogram += counts[:-1]
        histogram[-1] += counts[-1]
    return Coherence(mutual, total / n_pairs, welch_bound(M, K), histogram)
