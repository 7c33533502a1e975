"""The secants that a solver knows about, and the few among them that it works on."""

import numpy as np

from cssim.core.linalg import product
from cssim.core.validation import Array
from cssim.secants.constraints import Constraints
from cssim.secants.graph import Graph
from cssim.secants.pairs import neighbor_pairs, sample_pairs, unique_pairs
from cssim.secants.points import squared_distances
from cssim.secants.scan import Scanner

#: Up to this many, all pairs are listed and never scanned.
_LISTED = 20_000
#: Pairs outside the pool are at least this far inside their limits, more than a last scaling moves.
_CLEAR = 0.005
#: A working set this small costs next to nothing, and a smaller one is too easily satisfied.
_FEWEST = 300
#: A scan takes in pairs this share of delta inside their limits.
_MARGIN = 0.15
#: From this many points, near neighbours in the leading coordinates replace the first scan.
_MANY, _LEADING, _NEIGHBORS = 3000, 16, 6


class Candidates:
    """Candidate secants with their ratios and multipliers.

    Listed pairs are all in the pool. Of all pairs it holds those that a scan found near a limit,
    so that most rounds look only at the pool, and scans are rare.

    Parameters
    ----------
    scanner : Scanner
        Of the points.
    constraints : Constraints
    delta : float
        Sets the limits, and may be changed between rounds.

    Attributes
    ----------
    pairs : ndarray of shape (S, 2)
    rules, ratios, multipliers : ndarray of shape (S,)
        A multiplier is positive at an upper limit and negative at a lower one.
    held : ndarray of shape (S,)
        For how many more rounds a solver keeps each secant in its working set.
    complete : bool
        Whether the secants nearest to their limits, of all, are known to be in the pool.
    """

    def __init__(self, scanner: Scanner, constraints: Constraints, delta: float) -> None:
        self.scanner, self.constraints, self.delta = scanner, constraints, delta
        self.frame, n = scanner.frame, len(scanner.frame)
        self._scans = constraints.every and n * (n - 1) // 2 > _LISTED
        self._credit, self._patience = 0.0, 1
        self.pairs, self.rules = constraints.pairs, np.arange(len(constraints.pairs))
        self.multipliers, self.held = np.zeros(len(self.pairs)), np.zeros(len(self.pairs), int)
        if constraints.every:
            count, rng = 2000 if self._scans else None, np.random.default_rng(0)
            self._merge(self.rules >= 0, sample_pairs(n, count, rng, constraints.separated))
        else:
            self._measure()

    def _measure(self) -> None:
        self._limits: tuple[float, Array] | None = None
        self.distances = squared_distances(self.frame.Z, self.pairs)
        self._close = self.frame.are_close(self.pairs, self.distances)
        self._close_secants = self.frame.secants(self.pairs[self._close])

    def _merge(self, stay: Array, found: Array) -> None:
        """Keep some candidates, and add the secants among `found` that are new."""
        rules = np.r_[self.rules[stay], self.constraints.general_rules(found)]
        multipliers = np.r_[self.multipliers[stay], np.zeros(len(found))]
        held = np.r_[self.held[stay], np.zeros(len(found), int)]
        pairs, first = unique_pairs(self.frame.twin[np.vstack([self.pairs[stay], found])])
        differ = pairs[:, 0] != pairs[:, 1]
        if not differ.any():  # nearly all points are copies of one
            other = np.flatnonzero(self.frame.twin)[:1]
            return self._merge(stay, np.column_stack([0 * other, other]))
        self.pairs, first = pairs[differ], first[differ]
        self.rules, self.multipliers, self.held = rules[first], multipliers[first], held[first]
        return self._measure()

    def start(self, W: Array) -> None:
        """Fill the pool for a first factor, and price it.

        The first secants to shrink too far are those of points that are near in the leading
        coordinates, so for a large set those stand in for the first scan.
        """
        if self._scans and len(self.frame) > _MANY:
            Z, points = np.ascontiguousarray(self.frame.Z[:, :_LEADING]), np.arange(len(self.frame))
            self._merge(
                np.ones(len(self.pairs), bool), neighbor_pairs(Z, _NEIGHBORS, points, points)
            )
            self.measure(W)
        else:
            self.measure(W)
            self.scan(W)

    @property
    def limits(self) -> Array:
        """The candidates' lower and upper limits, as (2, S)."""
        if self._limits is None or self._limits[0] != self.delta:
            table = self.constraints.limits(self.delta).T
            self._limits = self.delta, table.take(self.rules, axis=1)
        return self._limits[1]

    def measure(self, W: Array) -> None:
        """Compute the candidates' ratios under an (r, M) factor, in float64."""
        W = W.astype(self.frame.Z.dtype)
        lengths = squared_distances(product(self.frame.Z, W), self.pairs)
        self.ratios = lengths / np.where(self._close, 1, self.distances)
        self.ratios[self._close] = (np.abs(self._close_secants @ W) ** 2).sum(1)
        self.complete = not self._scans

    def excess(self) -> Array:
        """Return how far each candidate is outside its limits; negative inside."""
        low, high = self.limits
        return np.maximum(low - self.ratios, self.ratios - high)

    def best_scale(self) -> tuple[float, float]:
        """Return the least factor that meets the lower limits, and the excess that is left."""
        low, high = self.limits
        scale = float((low / np.maximum(self.ratios, 1e-30)).max()) * (1 + 1e-8)
        scale = scale if scale > 0 else 1.0
        scaled = scale * self.ratios
        return scale, float(np.maximum(low - scaled, scaled - high + 1e-9).max())

    def scan(self, W: Array, keep: int = 3) -> None:
        """After `price`, take in each point's `keep` pairs that are nearest or past each limit."""
        if self.complete:
            return
        excess, margin = self.excess(), max(_MARGIN * self.delta, _CLEAR)
        limits = self.constraints.limits(self.delta, slice(-2, None))
        found = self.scanner.extremes(self.frame.view_through(W), limits, margin, _CLEAR, keep)
        stay = (self.rules >= 0) | (self.held > 0) | (excess > -margin)
        low, high = self.limits  # one secant on each side always stays, to hold the scale
        stay[[(low - self.ratios).argmax(), (self.ratios - high).argmax()]] = True
        self._merge(stay, found)
        self.measure(W)
        news = (self.excess() > 0).sum() > 1.02 * (excess > 0).sum()
        self._patience = 1 if news else min(4 * self._patience, 256)
        self._credit, self.complete = 0.0, True

    def update(self, W: Array, work: float, keep: int = 3) -> None:
        """Price, and scan if the `work` since the last scan has cost as much as one.

        After a scan that brought little news, the next waits four times as long.
        """
        self.measure(W)
        self._credit += work
        if self._scans and self._credit > self._patience * self.scanner.cost(W.shape[1]):
            self.scan(W, keep)

    def choose(self, near: float, single: bool, room: int = 1000) -> tuple[Array, Graph]:
        """Return the working set: the secants that are held, and the worst ones `near` a limit.

        If more than `room` could join, a point brings one on each side, as its others follow.
        """
        excess, active = self.excess(), np.flatnonzero(self.held)
        least = min(_FEWEST, len(excess))
        level = min(-near, np.partition(excess, -least)[-least])
        fresh = np.flatnonzero((excess >= level) & (self.held == 0))
        room = max(room, len(active))
        if len(fresh) > room:
            fresh = fresh[np.argsort(-excess[fresh], kind="stable")]
            ends = 2 * self.pairs[fresh] + (self.ratios[fresh, None] > 1)
            leads = np.zeros(len(fresh), bool)
            leads[np.unique(ends, return_index=True)[1] // 2] = True
            fresh = fresh[np.argsort(~(leads & (excess[fresh] > 0)), kind="stable")[:room]]
        chosen = np.sort(np.r_[active, fresh])
        return chosen, Graph(self.frame, self.pairs[chosen], single, self.distances[chosen])
