"""The secants that a solver knows about, and the few among them that it works on."""

import numpy as np

from cssim.core.forking import cached_property
from cssim.core.linalg import as_real, product
from cssim.core.rows import equal_rows
from cssim.core.validation import Array, make_rng
from cssim.secants.constraints import GENERAL, Constraints
from cssim.secants.graph import Graph
from cssim.secants.pairs import neighbor_pairs, sample_pairs, unique_pairs
from cssim.secants.points import squared_distances
from cssim.secants.scan import Scanner

#: Up to this many pairs, all of them are candidates and no scan is needed.
_LIST_ALL = 20_000
#: With more pairs, the first candidates are a random sample of this size, or of as many pairs
#: as there are points.
_FIRST_SAMPLE = 2000
#: After a scan, pairs that are not candidates are at least this far inside their limits. That is
#: more than the final rescaling of a design moves them.
_CLEARANCE = 0.005
#: A scan takes in the pairs that are within this share of delta of a limit.
_SCAN_MARGIN = 0.15
#: A scan has brought news if it raises the number of known violations by this factor.
_NEWS = 1.02
#: A working set this small costs next to nothing, and a smaller one is too easily satisfied.
_SMALLEST_WORKING_SET = 300
#: From this many points, the first scan is replaced by a search for each point's few nearest
#: neighbours in a few leading coordinates.
_MANY_POINTS = 3000
_FEW_NEIGHBORS = 6
_FEW_COORDINATES = 16
#: Secants count as parallel if this many random projections of them fall in the same cell of a grid
#: with this spacing. That takes an angle of a few thousandths of a radian or less.
_PROJECTIONS = 8
_CELL = 0.01


class Candidates:
    """The secants that may matter to a solver, with their ratios and multipliers.

    Listed pairs are always candidates. Where all pairs are constrained, the others are those that a
    scan found near a limit. Most rounds of a solver look only at the candidates, so scans are rare.

    Parameters
    ----------
    scanner : Scanner
        Scans the points.
    constraints : Constraints
    delta : float
        Sets the limits, and may be changed between rounds.

    Attributes
    ----------
    pairs : ndarray of shape (S, 2)
    rules : ndarray of shape (S,)
        The row of the constraints' table that each candidate follows.
    ratios : ndarray of shape (S,)
        The values ``||Phi v||^2`` under the factor that was measured last.
    multipliers : ndarray of shape (S,)
        A multiplier is positive at an upper limit and negative at a lower one.
    rounds_held : ndarray of shape (S,)
        For how many more rounds a solver keeps each secant in its working set.
    complete : bool
        Whether the candidates are known to include the worst secants of all.
    patience : int
        How much longer than usual the next scan can wait, as the last ones brought little news.
    """

    def __init__(self, scanner: Scanner, constraints: Constraints, delta: float) -> None:
        self.scanner = scanner
        self.frame = scanner.frame
        self.constraints = constraints
        self.delta = delta
        self.pairs = constraints.pairs
        self.rules = np.arange(len(self.pairs))
        self.multipliers = np.zeros(len(self.pairs))
        self.rounds_held = np.zeros(len(self.pairs), int)
        self._work_since_scan = 0.0
        self.patience = 1
        n = len(self.frame)
        self._needs_scans = constraints.all_pairs and n * (n - 1) // 2 > _LIST_ALL
        if constraints.all_pairs:
            self._first_copy = self.frame.first_copy_in_class(constraints.labels)
            count = max(_FIRST_SAMPLE, n) if self._needs_scans else None
            self._add(sample_pairs(n, count, make_rng(0, "probe"), constraints.classes_to_separate))
        else:
            self._prepare_pairs()

    def _add(self, found: Array, stay: Array | slice = slice(None)) -> None:
        """Keep the candidates that `stay`, and add the new secants among `found`."""
        # Copies of a point share their secants, so the first copy stands for all of them.
        pairs, first = unique_pairs(self._first_copy[np.vstack([self.pairs[stay], found])])
        differ = self.frame.differ(pairs)
        if not differ.any():
            # Nearly all points are copies of one. Pair point 0 with any point that differs from it.
            other = np.flatnonzero(self.frame.first_copy)[0]
            self._add(np.array([[0, other]]), stay)
            return
        first = first[differ]
        self.pairs = pairs[differ]
        self.rules = np.r_[self.rules[stay], self.constraints.general_rules(found)][first]
        self.multipliers = np.r_[self.multipliers[stay], np.zeros(len(found))][first]
        self.rounds_held = np.r_[self.rounds_held[stay], np.zeros(len(found), int)][first]
        self._prepare_pairs()

    def _prepare_pairs(self) -> None:
        """Compute what depends on the pairs alone, whenever they have changed."""
        self._limits_at_delta: tuple[float, Array] | None = None
        self._distances = squared_distances(self.frame.Z, self.pairs)
        self._close = self.frame.are_close(self.pairs, self._distances)
        self._close_secants = self.frame.secants(self.pairs[self._close])

    def start(self, W: Array) -> None:
        """Find the candidates for a first factor, and measure them.

        The first secants to shrink too far join points that are near in the leading coordinates.
        For a large set, those stand in for the first scan.
        """
        if self._needs_scans and len(self.frame) > _MANY_POINTS:
            leading = np.ascontiguousarray(self.frame.Z[:, :_FEW_COORDINATES])
            everyone = np.arange(len(self.frame))
            self._add(neighbor_pairs(leading, _FEW_NEIGHBORS, everyone, everyone))
            self.measure(W)
        else:
            self.measure(W)
            self.scan(W)

    @property
    def limits(self) -> Array:
        """The candidates' lower and upper limits, as (2, S)."""
        if self._limits_at_delta is None or self._limits_at_delta[0] != self.delta:
            table = self.constraints.limits(self.delta).T
            self._limits_at_delta = (self.delta, table.take(self.rules, axis=1))
        return self._limits_at_delta[1]

    def measure(self, W: Array) -> None:
        """Compute the candidates' ratios under an (r, M) factor, in float64."""
        W = W.astype(self.frame.Z.dtype)
        measured = squared_distances(product(self.frame.Z, W), self.pairs)
        self.ratios = measured / np.where(self._close, 1, self._distances)
        self.ratios[self._close] = (np.abs(self._close_secants @ W) ** 2).sum(axis=1)
        self.complete = not self._needs_scans

    def excess(self) -> Array:
        """Return how far each candidate is outside its limits, which is negative inside them."""
        low, high = self.limits
        return np.maximum(low - self.ratios, self.ratios - high)

    def best_scale(self) -> tuple[float, float]:
        """Return the least multiple of the ratios that meets the lower limits, and its excess.

        Both leave a little room, so that rounding cannot break a limit in the final matrix.
        """
        low, high = self.limits
        scale = float((low / np.maximum(self.ratios, 1e-30)).max()) * (1 + 1e-8)
        if scale <= 0:
            scale = 1.0
        scaled = scale * self.ratios
        return scale, float(np.maximum(low - scaled, scaled - high + 1e-9).max())

    def scan(self, W: Array, keep: int = 3) -> None:
        """After `measure`, take in each point's `keep` worst pairs at each limit.

        Candidates that are far inside their limits leave, unless they are listed or held.
        """
        if self.complete:
            return
        excess = self.excess()
        margin = max(_SCAN_MARGIN * self.delta, _CLEARANCE)
        limits = self.constraints.limits(self.delta, GENERAL)
        found = self.scanner.extremes(self.frame.view_through(W), limits, margin, _CLEARANCE, keep)
        listed = self.rules >= 0
        stay = listed | (self.rounds_held > 0) | (excess > -margin)
        # The worst secant on each side always stays, since it fixes the scale of the design.
        low, high = self.limits
        stay[(low - self.ratios).argmax()] = True
        stay[(self.ratios - high).argmax()] = True
        self._add(found, stay)
        self.measure(W)
        self.complete = True
        self._work_since_scan = 0.0
        brought_news = (self.excess() > 0).sum() > _NEWS * (excess > 0).sum()
        self.patience = 1 if brought_news else min(4 * self.patience, 256)

    def update(self, W: Array, work: float, keep: int = 3) -> None:
        """Measure, and scan if the solver's `work` since the last scan has cost as much as one.

        After a scan that brought little news, the next one waits four times as long.
        """
        self.measure(W)
        if self.add_work(work, W.shape[1]) > self.patience:
            self.scan(W, keep)

    def add_work(self, work: float, M: int) -> float:
        """Count a solver's multiply-adds, and return all since the last scan, in units of one."""
        self._work_since_scan += work
        return self._work_since_scan / self.scanner.cost(M)

    def working_set(self, near: float, single: bool, max_new: int = 1000) -> tuple[Array, Graph]:
        """Choose the secants that are held, and the worst of those that are `near` a limit.

        At most `max_new` join, or as many as are held if that is more. Returns the places of the
        chosen candidates, and their graph in `single` or double precision.
        """
        excess = self.excess()
        held = np.flatnonzero(self.rounds_held)
        fewest = min(_SMALLEST_WORKING_SET, len(excess))
        threshold = min(-near, np.partition(excess, -fewest)[-fewest])
        new = np.flatnonzero((excess >= threshold) & (self.rounds_held == 0))
        new = self._worst_of_parallel(new, excess)
        max_new = max(max_new, len(held))
        if len(new) > max_new:
            new = self._most_urgent_first(new, excess)[:max_new]
        chosen = np.sort(np.r_[held, new])
        return chosen, Graph(self.frame, self.pairs[chosen], single, self._distances[chosen])

    def _worst_of_parallel(self, places: Array, excess: Array) -> Array:
        """Keep just the worst of each group of nearly parallel candidates at the same limits.

        Such a group is nearly one constraint, such as all the secants between two far clusters.
        Thousands of copies of it would make the solver's problem as many times stiffer.
        """
        places = places[np.argsort(-excess[places], kind="stable")]
        first, second = self.pairs[places].T
        differences = self._projections[first] - self._projections[second]
        lengths = np.sqrt(np.maximum(self._distances[places], 1e-100))
        cells = np.round(np.abs(differences) / (_CELL * lengths[:, None]))
        # A close pair's direction is lost in the coordinates, so it gets a cell of its own.
        own_cell = np.where(self._close[places], places, -1)
        groups = equal_rows(np.column_stack([cells, own_cell, self.limits[:, places].T]))
        return places[groups == np.arange(len(places))]

    @cached_property
    def _projections(self) -> Array:
        Z = as_real(self.frame.Z)
        return product(Z, make_rng(0, "probe").standard_normal((Z.shape[1], _PROJECTIONS)))

    def _most_urgent_first(self, places: Array, excess: Array) -> Array:
        """Move each point's worst upper and lower violator to the front of sorted candidates.

        Fixing those two usually fixes the point's other pairs.
        """
        point_and_side = 2 * self.pairs[places] + (self.ratios[places, None] > 1)
        first_mentions = np.unique(point_and_side, return_index=True)[1]
        worst_of_a_point = np.zeros(len(places), bool)
        worst_of_a_point[first_mentions // 2] = True
        urgent = worst_of_a_point & (excess[places] > 0)
        return np.r_[places[urgent], places[~urgent]]
