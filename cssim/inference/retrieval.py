"""Nearest-neighbour retrieval from measurements."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.linalg import squared_norms
from cssim.core.validation import Array, as_rows
from cssim.inference.matcher import Matcher
from cssim.search.nearest import Index

#: Squared distances within this ratio differ only by rounding, and count as equal.
_TIE = 1 + 1e-12


class Retriever(Matcher):
    """Find the items of a collection whose measurements are nearest to a query's.

    Parameters
    ----------
    Phi : array_like of shape (M, N), or a fitted design
        The matrix that made the measurements, at the scale at which it made them. Nothing is
        whitened, as that would undo the distances that the design preserves.

    Examples
    --------
    >>> Phi = np.array([[1, 0, 0], [0, 1, 0]])
    >>> retriever = Retriever(Phi).fit([[0, 0, 0], [5, 0, 1], [0, 5, 1]])
    >>> retriever.predict([[4, 1]], k=2).tolist()
    [[1, 0]]
    """

    def __init__(self, Phi: Any) -> None:
        super().__init__(Phi)

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Index the measurements of (n, N) items."""
        self._fit(as_rows(X, check=False))
        return self

    def predict(self, Y: ArrayLike, k: int = 1) -> Array:
        """Return the (q, k) indices of the nearest items to (q, M) measurements, nearest first."""
        targets = self._whiten(Y)
        return self.indexes_[0].query(targets, k)[0]

    def recall(self, Y: ArrayLike, queries: ArrayLike, k: int = 10) -> Array:
        """Return, for each query, the share of its k true neighbours among the k retrieved.

        An item that is exactly as near as the k-th true neighbour counts as one.

        Parameters
        ----------
        Y : array_like of shape (q, M)
            The queries' measurements.
        queries : array_like of shape (q, N)
            The queries themselves, which decide the true neighbours.
        k : int
            The number of neighbours.
        """
        found = self.predict(Y, k)
        items = self._samples.X
        rows = as_rows(queries, "queries", items.shape[1], check=False)
        if len(rows) != len(found):
            raise InputError(f"there are {len(rows)} queries, but {len(found)} rows in Y")
        index = Index(items.astype(np.result_type(items, rows), copy=False))
        return share_of_neighbours(found, rows, index)


def share_of_neighbours(found: Array, queries: Array, index: Index) -> Array:
    """Return the share of true neighbours among the (q, k) items found for each of (q, N) queries.

    `index` holds the items themselves, not their measurements.
    """
    k = found.shape[1]
    items = index.samples
    # One neighbour more than k shows whether the k-th is tied with the next.
    true, distances = index.query(queries, min(k + 1, len(items)))
    # An item that is both found and true appears twice in the sorted row.
    both = np.sort(np.hstack([found, true[:, :k]]))
    hits = np.count_nonzero(both[:, 1:] == both[:, :-1], axis=1)
    tied = np.flatnonzero(distances[:, k:] <= distances[:, k - 1 : k] * _TIE)
    if tied.size:
        hits[tied] = _count_within(items, queries[tied], found[tied], true[tied, k - 1])
    return hits / k


@np.errstate(over="ignore", invalid="ignore")
def _count_within(items: Array, queries: Array, found: Array, last: Array) -> Array:
    """Count the items found for each query that are at least as near as the item `last`."""
    # In this unit the squares that matter neither overflow nor vanish.
    unit = abs(items[last] - queries).max(axis=1, keepdims=True).clip(np.finfo(float).tiny)

    def distances_to(chosen: Array) -> Array:
        return squared_norms((items[chosen] - queries) / unit)

    radius = distances_to(last) * _TIE
    return np.sum([distances_to(column) <= radius for column in found.T], axis=0)
