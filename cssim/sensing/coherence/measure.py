"""How alike the columns of a matrix are."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.linalg import unit_rows
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array, as_rows
from cssim.sensing.coherence._kernels import tally

_BINS, _TILE = 50, 256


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
    """
    matrix = as_rows(A, "A")
    M, K = matrix.shape
    if K < 2:
        raise InputError("coherence needs at least 2 columns, but A has 1")
    U = unit_rows(np.ascontiguousarray(matrix.T[matrix.any(axis=0)]))
    parts = blocks(len(U), _TILE)

    def strip(k: int) -> tuple[float, float, Array]:
        rows, counts = U[parts[k]].conj(), np.zeros(_BINS + 1, np.int64)
        found = [tally(rows @ U[part].T, part == parts[k], counts) for part in parts[k:]]
        return max(peak for peak, _ in found), sum(total for _, total in found), counts

    pairs = K * (K - 1) // 2
    blind = pairs - len(U) * (len(U) - 1) // 2
    strips = thread_map(strip, range(len(parts)))
    strips.append((float(blind > 0), blind, np.eye(_BINS + 1, dtype=np.int64)[-1] * blind))
    peaks, totals, counts = zip(*strips, strict=True)
    *lower, last, exactly_one = np.sum(counts, axis=0)
    histogram = np.array([*lower, last + exactly_one])
    return Coherence(min(1.0, max(peaks)), sum(totals) / pairs, welch_bound(M, K), histogram)
