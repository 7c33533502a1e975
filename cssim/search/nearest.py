"""Exact nearest-neighbour search: the one routine behind reconstruction, GMLC and retrieval."""

import hashlib
import math

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.bounds import Count, check
from cssim.core.errors import InputError
from cssim.core.memory import require_memory
from cssim.core.parallel import serial_blas
from cssim.core.validation import Array, as_rows, read_only
from cssim.search.pruned import PrunedSearch, pruning_pays
from cssim.search.tiles import PlainSearch

#: A `RememberingIndex` keeps this many neighbours in all, which take 130 MB.
_MOST_REMEMBERED = 2**23


def nearest(samples: ArrayLike, queries: ArrayLike, k: int = 1) -> tuple[Array, Array]:
    """Find each query's k nearest samples, exactly.

    Parameters
    ----------
    samples : array_like of shape (n, N)
        Real or complex.
    queries : array_like of shape (q, N)
    k : int
        The number of neighbours, at most n.

    Returns
    -------
    indices : ndarray of shape (q, k)
        Nearest first. Of two samples at the same distance, the earlier one comes first.
    distances : ndarray of shape (q, k)
        Squared Euclidean distances, summed in float64 from the differences.

    Notes
    -----
    Samples are ruled out by float32 lower bounds from tiles of a matrix product. A large search
    takes the bounds from leading principal coordinates, and from a k-d tree where that prunes
    well. They allow for rounding, so the answer is that of comparing every pair in float64.

    Examples
    --------
    >>> indices, distances = nearest([[0, 0], [3, 4], [1, 0]], [[3, 3]], k=2)
    >>> indices.tolist(), distances.tolist()
    ([[1, 2]], [[1.0, 13.0]])
    """
    rows = as_rows(queries, "queries", check=False)
    if np.iscomplexobj(rows):
        samples = as_rows(samples, "samples", check=False).astype(complex, copy=False)
    return Index(samples).query(rows, k)


class Index:
    """Samples that can be searched many times, as `nearest` searches them once.

    The index prepares for pruning only when enough queries have come to repay that.

    Parameters
    ----------
    samples : array_like of shape (n, N)
        They are not copied, and must not change while the index is in use.
    """

    def __init__(self, samples: ArrayLike) -> None:
        self.samples = as_rows(samples, "samples", check=False)
        real = self.samples.view(float)  # Complex rows keep their distances when viewed as real.
        peak = float(np.maximum(real.max(), -real.min())) or 1.0
        self._unit = 1.0
        if not 1e-100 < peak < 1e100:
            as_rows(self.samples, "samples")  # This refuses NaN and infinity.
            # Squares would overflow or vanish. Dividing by a power of two rounds nothing.
            self._unit = 2.0 ** (math.frexp(peak)[1] - 1)
        self._real = self._in_units(real)
        self._peak = peak / self._unit
        self._n_queries = 0
        self._search: PlainSearch | PrunedSearch | None = None

    def query(self, queries: ArrayLike, k: int = 1) -> tuple[Array, Array]:
        """Return the (q, k) indices and squared distances of the nearest samples."""
        rows = as_rows(queries, "queries", width=self.samples.shape[1])
        if not np.can_cast(rows.dtype, self.samples.dtype):
            raise InputError("the queries are complex, but the samples are real")
        if check(k, "k", Count) > len(self.samples):
            raise InputError(f"k = {k} neighbours were asked for among {len(self.samples)} samples")
        q = len(rows)
        require_memory(40 * q * k, f"a search for {k:,} neighbours of {q:,} queries")
        rows = self._in_units(rows.astype(self.samples.dtype, copy=False).view(float))
        found = np.empty((q, k), np.intp)
        distances = np.full((q, k), np.inf)
        self._n_queries += q
        with serial_blas():
            self._prepared(k).fill(rows, found, distances)
        if self._unit != 1:
            with np.errstate(over="ignore"):
                distances = distances * self._unit * self._unit
        return found, distances

    def _in_units(self, rows: Array) -> Array:
        return read_only(rows if self._unit == 1 else rows / self._unit)

    def _prepared(self, k: int) -> PlainSearch | PrunedSearch:
        """Return the search that suits the number of queries so far."""
        pruned_already = isinstance(self._search, PrunedSearch)
        if not pruned_already and pruning_pays(len(self._real), self._n_queries):
            self._search = PrunedSearch(self._real, self._peak, k)
        if self._search is None:
            self._search = PlainSearch(self._real, self._peak)
        return self._search


class RememberingIndex(Index):
    """An index that answers a batch of queries from memory if it has met the same batch before."""

    def __init__(self, samples: ArrayLike) -> None:
        super().__init__(samples)
        self._answers: dict[object, tuple[Array, Array]] = {}
        self._room = _MOST_REMEMBERED

    def query(self, queries: ArrayLike, k: int = 1) -> tuple[Array, Array]:
        """Return the read-only (q, k) indices and squared distances of the nearest samples."""
        rows = as_rows(queries, "queries", check=False)
        key = (hashlib.sha256(rows.data).digest(), rows.shape, k)
        if key in self._answers:
            return self._answers[key]
        found, distances = map(read_only, super().query(rows, k))
        if found.size <= self._room:
            self._room -= found.size
            self._answers[key] = found, distances
        return found, distances
