"""The scan of all pairs, which finds the secants that pass their limits or come nearest to them."""

from typing import NamedTuple

import numpy as np

from cssim.core.linalg import inner, squared_norms
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array
from cssim.secants import _kernels
from cssim.secants.frame import Frame
from cssim.secants.points import View

#: The share of the points' variance that the leading coordinates may leave out at first. It trades
#: the cost of the float32 product against the number of pairs that need float64, and changes no
#: result. It falls by the factor after it whenever those pairs have cost more than the product.
_FIRST_TAIL = 0.035
_TAIL_FALL = 6
#: A float64 ratio costs about this many float32 multiply-adds of a product, for each coordinate.
_EXACT_COST = 16
#: This stands for a limit that is absent, because infinity times a zero distance would be NaN.
_NO_LIMIT = 1e30


class Brackets(NamedTuple):
    """For each point, the float32 terms that bound its squared distances from both sides.

    Attributes
    ----------
    z_low, z_high, y_low, y_high : ndarray of shape (n,)
        The squared norms of the coordinates and of the measurements, less and plus an allowance
        for rounding.
    tail : ndarray of shape (n,)
        The product of two of these bounds what the coordinates left out can change in a distance.
    """

    z_low: Array
    z_high: Array
    y_low: Array
    y_high: Array
    tail: Array


def tile_sides(n: int, count: int) -> list[slice]:
    """Cut n points into about `count` blocks, of a size at which a tile of pairs fits the cache."""
    return blocks(n, min(512, max(128, n // count)))


class Scanner:
    """Covers every pair, at a fraction of the cost of computing every distance.

    A float32 product of the leading coordinates bounds each distance from both sides, given the
    lengths of the other coordinates and an allowance for rounding. Few pairs have bounds that come
    near a limit. Only those are computed in float64, so the outcome is that of a float64 scan.

    Each pair belongs to one of its two points. A point lists its worst pairs, and remembers how far
    inside their limits the others were. No ratio moves by more than ``||P - P'||_2`` between two
    designs, so a later scan skips the points whose other pairs cannot have come near a limit.

    Parameters
    ----------
    frame : Frame
        The points.
    labels : ndarray of shape (n,), or None
        Class indices. Without them all points are of one class.
    """

    def __init__(self, frame: Frame, labels: Array | None) -> None:
        n = len(frame)
        self.frame = frame
        self._labels = np.zeros(n, np.int32) if labels is None else labels.astype(np.int32)
        self._tail = _FIRST_TAIL
        self._leading, self._tail_lengths = frame.leading_coordinates(self._tail)
        self._blocks = tile_sides(n, 8)
        # What the last scan saw: its matrix and limits, each point's listed partners on each side,
        # and a bound on the excess of each point's other pairs.
        self._last: tuple[Array, Array] | None = None
        self._partners = np.zeros((n, 2, 0), np.int64)
        self._unlisted_excess = np.full(n, np.inf)

    def cost(self, M: int) -> float:
        """Return roughly how many float32 multiply-adds a scan takes for a design of M rows."""
        n, width = self._leading.shape
        screening = n * n / 2 * (width + M + 30)
        exact_ratios = 100 * self.frame.Z.size
        return screening + self.frame.view_cost(M) + exact_ratios

    def extremes(self, view: View, limits: Array, margin: float, clear: float, keep: int) -> Array:
        """Find pairs whose ratios ``||Phi v||^2`` are outside their limits, or nearly so.

        Parameters
        ----------
        view : View
            The points under the design.
        limits : ndarray of shape (2, 2)
            The lower and upper limit within a class, then between classes. They may be infinite.
        margin : float
            How far inside a limit a ratio may be and still be listed.
        clear : float
            A point keeps its old list if its other pairs must be this far inside their limits. It
            is at most `margin`.
        keep : int
            How many pairs a point lists on each side.

        Returns
        -------
        ndarray of shape (S, 2)
            Among them is the worst of all on each side, unless that is `clear` of its limit.
        """
        limits = np.clip(limits, -_NO_LIMIT, _NO_LIMIT)
        unlisted_excess = self._unlisted_excess + self._drift(view.Phi, limits)
        rescanned = unlisted_excess > -clear
        excess, new_partners = self._screen(view, limits, rescanned, margin, keep)

        kept_before = self._partners.shape[2]
        partners = np.full((len(self.frame), 2, max(keep, kept_before)), -1)
        partners[~rescanned, :, :kept_before] = self._partners[~rescanned]
        partners[rescanned, :, :keep] = new_partners[rescanned]
        self._partners = partners
        self._unlisted_excess = np.where(rescanned, excess[:, :, -1].max(axis=1), unlisted_excess)
        self._last = (view.Phi, limits)
        listed = np.nonzero(partners >= 0)
        return np.column_stack([listed[0], partners[listed]])

    def _screen(
        self, view: View, limits: Array, rescanned: Array, margin: float, keep: int
    ) -> tuple[Array, Array]:
        """Return the excess and the partner in each point's worst pairs, each as (n, 2, keep).

        An empty place has the partner -1.
        """
        first_copy = self.frame.first_copy
        Y = view.Y.astype(np.float32)
        brackets = Brackets(
            *_with_rounding(view.norms, self._leading.shape[1]),
            *_with_rounding(squared_norms(view.Y), Y.shape[1]),
            tail=(np.sqrt(2) * self._tail_lengths).astype(np.float32),
        )
        excess = np.full((len(Y), 2, keep), -margin, float)
        partners = np.full(excess.shape, -1)

        def screen_block(index: int) -> int:
            block = self._blocks[index]
            rows = block.start + np.flatnonzero(rescanned[block])
            if not len(rows):
                return 0
            n_computed = 0
            row_coordinates = self._leading[rows]
            row_measurements = Y[rows]
            for columns in self._column_blocks(index):
                n_computed += _kernels.screen_tile(
                    view,
                    first_copy,
                    self._labels,
                    limits,
                    brackets,
                    row_coordinates @ self._leading[columns].T,
                    row_measurements @ Y[columns].T,
                    rows,
                    columns.start,
                    columns == block,
                    excess,
                    partners,
                )
            return n_computed

        n_computed = sum(thread_map(screen_block, range(len(self._blocks))))
        exact_cost = _EXACT_COST * n_computed * (view.Z.shape[1] + Y.shape[1])
        product_cost = rescanned.sum() * len(Y) / 2 * (self._leading.shape[1] + Y.shape[1])
        if exact_cost > product_cost:
            self._tail /= _TAIL_FALL
            self._leading, self._tail_lengths = self.frame.leading_coordinates(self._tail)
        return excess, partners

    def _column_blocks(self, index: int) -> list[slice]:
        """Return the blocks that one block is paired with: itself, and the next half in a circle.

        Every two blocks then meet once, and all have an equal share of the work.
        """
        count = len(self._blocks)
        reach = count // 2
        if count % 2 == 0 and index >= reach:
            reach -= 1  # The block straight opposite has already taken this one.
        return [self._blocks[(index + step) % count] for step in range(reach + 1)]

    def _drift(self, Phi: Array, limits: Array) -> float:
        """Return the most by which any pair's excess can have grown since the last scan."""
        # With few blocks, a whole scan is as quick as this bound.
        if self._last is None or len(self._blocks) <= 8:
            return np.inf
        old_Phi, old_limits = self._last
        # A matrix on the signals cannot be compared with one on the coordinates.
        if old_Phi.shape[1] != Phi.shape[1]:
            return np.inf
        # P - P' acts only in the span of both matrices' rows, so its norm is found in that span.
        both = np.vstack([Phi, old_Phi]).T
        values, vectors = np.linalg.eigh(inner(both, both))
        in_span = np.sqrt(values.clip(0))[:, None] * vectors.T
        signs = np.r_[np.ones(len(Phi)), -np.ones(len(old_Phi))]
        change = np.abs(np.linalg.eigvalsh((in_span * signs) @ in_span.T)).max()
        in_force = np.minimum(abs(limits), abs(old_limits)) < _NO_LIMIT
        tightening = ((limits - old_limits) * [1, -1])[in_force].max()
        rounding = 1e-6
        return float(change + tightening + rounding)


def _with_rounding(norms: Array, terms: int) -> tuple[Array, Array]:
    """Widen squared norms by the most that rounding can cost a float32 sum of so many terms."""
    allowance = (terms + 16) * 2.0**-24 * norms + 1e-30
    return (norms - allowance).astype(np.float32), (norms + allowance).astype(np.float32)
