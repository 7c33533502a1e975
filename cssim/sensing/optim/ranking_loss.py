"""The loss for retrieval: measuring should not change how a point ranks its neighbours."""

from typing import Any

import numpy as np

from cssim.core.linalg import product
from cssim.core.validation import Array
from cssim.secants.pairs import NO_PAIRS, neighbor_pairs, pair_keys
from cssim.secants.points import Points, squared_distances
from cssim.sensing.optim.matrix_loss import MatrixLoss
from cssim.sensing.optim.vote import Vote, log_softmax_by_point, starts_of_points

# The next three values were chosen for the recall of 10 at 8, 32 and 128 rows on sentence
# embeddings, spectra and Fashion-MNIST, for other queries than those of the benchmarks.
#: For each neighbour that is to be retrieved, a point ranks this many true ones, and this many of
#: its nearest measurements.
_TRUE_PER_NEIGHBOR = 4
_MEASURED_PER_NEIGHBOR = 6
#: A point's temperature is this multiple of the spread of its true neighbours' squared distances.
_TEMPERATURE = 1.0
#: Where those are all equally far, as on a grid, the spread counts as this share of that distance.
_LEAST_SPREAD = 0.01
#: At most this many points rank their neighbours, which bounds the memory. All can be neighbours.
_MOST_QUERIES = 10_000


class RankingLoss(MatrixLoss):
    """The mean cross-entropy between each point's true and measured soft ranking of its neighbours.

    Point i gives its candidate j the share ``exp(-d_ij / T_i)``, normalised over its candidates.
    With the signals' squared distances d that is the true ranking, and with the measurements' it
    is the measured one. Any isometry minimises the loss, so more rows always help.

    Parameters
    ----------
    points : Points
        ``Points(X)`` for validated (n, N) signals.
    n_neighbors : int
        How many neighbours are to be retrieved from among these points.
    members : ndarray, optional
        The indices of the different points that take part. By default all do.
    """

    def __init__(self, points: Points, n_neighbors: int = 5, members: Array | None = None) -> None:
        self._points = points
        self._n_neighbors = n_neighbors
        self._members = points.distinct if members is None else members
        self._queries = self._members[:: (len(self._members) - 1) // _MOST_QUERIES + 1]
        self.n_terms = len(self._queries)
        self._pairs = NO_PAIRS
        self._distances = np.zeros(0)
        self._add(self._nearest(points.Z, _TRUE_PER_NEIGHBOR))
        firsts = starts_of_points(self._pairs)[:-1]
        farthest = np.maximum.reduceat(self._distances, firsts)
        nearest = np.minimum.reduceat(self._distances, firsts)
        spread = np.maximum(farthest - nearest, _LEAST_SPREAD * farthest)
        self._temperatures = np.ones(len(points))
        self._temperatures[self._pairs[firsts, 0]] = _TEMPERATURE * np.maximum(spread, 1e-30)

    def refresh(self, Phi: Array) -> None:
        """Add each point's nearest measurements to its candidates.

        The earlier candidates stay. With few rows, they would otherwise come straight back.
        """
        Z = self._points.Z
        self._add(self._nearest(product(Z, Phi.T.astype(Z.dtype)), _MEASURED_PER_NEIGHBOR))
        distances = self._distances
        temperatures = self._temperatures[self._pairs[:, 0]]
        log_shares = log_softmax_by_point(-distances / temperatures, starts_of_points(self._pairs))
        self.penalty = Vote(
            self._points, self._pairs, distances, np.exp(log_shares), temperatures, find_all=True
        )

    def continue_from(self, other: Any) -> None:
        """Take over the candidates of the same loss on some of these points."""
        ours = np.isin(other._pairs[:, 0], self._queries)
        self._add(other._pairs[ours])

    def _add(self, found: Array) -> None:
        """Merge more pairs into the sorted candidates, and compute the new ones' distances."""
        pairs = np.vstack([self._pairs, found])
        distances = np.r_[self._distances, np.full(len(found), np.nan)]
        first = np.unique(pair_keys(pairs), return_index=True)[1]
        self._pairs = pairs[first]
        self._distances = distances[first]
        new = np.isnan(self._distances)
        self._distances[new] = squared_distances(self._points.Z, self._pairs[new])

    def _nearest(self, Y: Array, per_neighbor: int) -> Array:
        return neighbor_pairs(Y, per_neighbor * self._n_neighbors, self._queries, self._members)
