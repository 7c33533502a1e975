"""The loss for retrieval: measuring should not change how a point ranks its neighbours."""

from typing import Any

import numpy as np

from cssim.core.linalg import product
from cssim.core.validation import Array
from cssim.secants.pairs import neighbor_pairs
from cssim.secants.points import Points
from cssim.sensing.optim.matrix_loss import MatrixLoss
from cssim.sensing.optim.vote import CandidateList, Vote

# The next three values were chosen for the recall of 10 at 8, 32 and 128 rows on sentence
# embeddings, spectra and Fashion-MNIST, for other queries than those of the benchmarks.
#: For each neighbour that is to be retrieved, a point ranks this many true ones, and this many of
#: its nearest measurements.
TRUE_PER_NEIGHBOR = 4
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
    true_pairs : ndarray of shape (S, 2), optional
        Each point with its ``TRUE_PER_NEIGHBOR * n_neighbors`` nearest, if those are known.
    """

    def __init__(
        self,
        points: Points,
        n_neighbors: int = 5,
        members: Array | None = None,
        true_pairs: Array | None = None,
    ) -> None:
        self._points = points
        self._n_neighbors = n_neighbors
        self._members = points.distinct if members is None else members
        self._queries = self._members[:: (len(self._members) - 1) // _MOST_QUERIES + 1]
        self.n_terms = len(self._queries)
        self._candidates = CandidateList()
        self._add(self._nearest(points.Z, TRUE_PER_NEIGHBOR) if true_pairs is None else true_pairs)
        pairs, distances = self._candidates
        firsts = self._candidates.starts()[:-1]
        farthest = np.maximum.reduceat(distances, firsts)
        nearest = np.minimum.reduceat(distances, firsts)
        spread = np.maximum(farthest - nearest, _LEAST_SPREAD * farthest)
        self._temperatures = np.ones(len(points))
        self._temperatures[pairs[firsts, 0]] = _TEMPERATURE * np.maximum(spread, 1e-30)
        self._least_distances = np.zeros(len(points))
        self._least_distances[pairs[firsts, 0]] = nearest

    def refresh(self, Phi: Array) -> None:
        """Add each point's nearest measurements to its candidates.

        The earlier candidates stay. With few rows, they would otherwise come straight back.
        """
        Z = self._points.Z
        self._add(self._nearest(product(Z, Phi.T.astype(Z.dtype)), _MEASURED_PER_NEIGHBOR))
        pairs, distances = self._candidates
        temperatures = self._temperatures[pairs[:, 0]]
        credit = np.exp((self._least_distances[pairs[:, 0]] - distances) / temperatures)
        self.penalty = Vote(self._points, self._candidates, credit, temperatures, find_all=True)

    def continue_from(self, other: Any) -> None:
        """Take over the candidates of the same loss on some of these points."""
        theirs = other._candidates.pairs
        self._add(theirs[np.isin(theirs[:, 0], self._queries)])

    def _add(self, found: Array) -> None:
        self._candidates = self._candidates.replaced_by(self._points, self._candidates.pairs, found)

    def _nearest(self, Y: Array, per_neighbor: int) -> Array:
        return neighbor_pairs(Y, per_neighbor * self._n_neighbors, self._queries, self._members)
