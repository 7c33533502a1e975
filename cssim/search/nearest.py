"""Exact nearest-neighbour search: the one routine behind reconstruction, GMLC and retrieval."""

import math

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.memory import require_memory
from cssim.core.parallel import serial_blas
from cssim.core.validation import Array, as_rows, check_count, read_only
from cssim.search._layout_kernels import peak
from cssim.search.pruned import PrunedSearch, repays
from cssim.search.tiles import PlainSearch


def nearest(samples: ArrayLike, queries: ArrayLike, k: int = 1) -> tuple[Array, Array]:
    """Find each query's k nearest samples, exactly.

    Parameters
    ----------
    samples : array_like of shape (n, N)
        Real or complex.
    queries : array_like of shape (q, N)
    k : int
        At most n.

    Returns
    -------
    indices : ndarray of shape (q, k)
        Nearest first; of samples at the same distance, the first.
    distances : ndarray of shape (q, k)
        Squared Euclidean distances, summed in float64 from the differences.

    Notes
    -----
    Samples are ruled out by float32 lower bounds from tiles of a matrix product. A large search
    takes the bounds from leading principal coordinates, and from a k-d tree where that prunes
    well. They allow for rounding, so the answer is that of comparing every pair in float64.
    """
    rows = as_rows(queries, "queries", check=False)
    if np.iscomplexobj(rows):
        samples = as_rows(samples, "samples", check=False).astype(complex, copy=False)
    return Index(samples).query(rows, k)


class Index:
    """Samples for any number of searches, prepared as far as those repay; see `nearest`.

    Parameters
    ----------
    samples : array_like of shape (n, N)
        They are not copied, and must not change while the index is in use.
    """

    def __init__(self, samples: ArrayLike) -> None:
        self.samples = as_rows(samples, "samples", check=False)
        parts = read_only(self.samples.view(float))
        self._peak, self._unit = peak(parts.reshape(-1)) or 1.0, 1.0
        if not 1e-100 < self._peak < 1e100:  # squares would overflow or vanish
            as_rows(self.samples, "samples")  # or there is NaN or infinity to refuse
            self._unit = 2.0 ** (math.frexp(self._peak)[1] - 1)
            parts, self._peak = read_only(parts / self._unit), self._peak / self._unit
        self._parts, self._asked = parts, 0
        self._search: PlainSearch | PrunedSearch | None = None

    def query(self, queries: ArrayLike, k: int = 1) -> tuple[Array, Array]:
        """Return the (q, k) indices and squared distances of the nearest samples."""
        rows = as_rows(queries, "queries", width=self.samples.shape[1])
        if not np.can_cast(rows.dtype, self.samples.dtype):
            raise InputError("the queries are complex, but the samples are real")
        if check_count(k, "k") > len(self.samples):
            raise InputError(f"k = {k} neighbours were asked for among {len(self.samples)} samples")
        require_memory(
            40 * len(rows) * k, f"a search for {k:,} neighbours of {len(rows):,} queries"
        )
        rows = rows.astype(self.samples.dtype, copy=False).view(float)
        rows = read_only(rows if self._unit == 1 else rows / self._unit)
        found, distances = np.empty((len(rows), k), np.intp), np.full((len(rows), k), np.inf)
        n, N = self._parts.shape
        self._asked += len(rows)
        with serial_blas():
            search = self._search
            if not isinstance(search, PrunedSearch) and repays(n, N, self._asked):
                search = PrunedSearch(self._parts, self._peak, k)
            search = self._search = search or PlainSearch(self._parts, self._peak)
            search.fill(rows, found, distances)
        if self._unit != 1:
            with np.errstate(over="ignore"):
                distances = distances * self._unit * self._unit
        return found, distances
