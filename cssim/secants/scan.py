"""The all-pairs scan: find the secants that come nearest to their limits, or pass them."""

import numpy as np

from cssim.core.linalg import inner, squared_norms
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array
from cssim.secants import _kernels
from cssim.secants.frame import Frame
from cssim.secants.points import View
from cssim.secants.ratios import TILE

#: The share of the points' variance that the leading coordinates may leave out.
_TAIL = 0.035
#: Stands for a side that is free, as infinity times a zero distance would be NaN.
_FREE = 1e30


class Scanner:
    """Covers every pair, at a fraction of the cost of computing every distance.

    A float32 product of the leading coordinates, with the lengths of the rest and an allowance
    for rounding, brackets each distance. Few pairs have a bracket that comes near a limit, and
    only those are computed, in float64, so the outcome is that of a float64 scan.

    Each pair belongs to one of its two points, which lists its worst and remembers how far inside
    their limits the others were. No ratio moves by more than ``||P - P'||_2`` between two designs,
    so a later scan skips the points whose other pairs cannot have come near.

    Parameters
    ----------
    frame : Frame
        The points.
    labels : ndarray of shape (n,), or None
        Class indices. Without them all points are of one class.
    """

    def __init__(self, frame: Frame, labels: Array | None) -> None:
        self.frame, n = frame, len(frame)
        self._labels = np.zeros(n, np.int32) if labels is None else labels.astype(np.int32)
        self._head, self._rest = frame.outline(_TAIL)
        self._sides = blocks(n, min(TILE, max(128, n // 8)))
        self._last: tuple[Array, Array] | None = None
        self._partners, self._ceiling = np.zeros((n, 2, 0), np.int64), np.full(n, np.inf)

    def cost(self, M: int) -> float:
        """Return roughly how many float32 multiply-adds a scan takes for a design of M rows."""
        n, width = self._head.shape
        return n * n / 2 * (width + M + 30) + self.frame.cost(M) + 100 * self.frame.Z.size

    def extremes(self, view: View, limits: Array, margin: float, clear: float, keep: int) -> Array:
        """Find pairs whose ratios ``||Phi v||^2`` are outside their limits or nearly so.

        Parameters
        ----------
        view : View
            The points under the design.
        limits : ndarray of shape (2, 2)
            The lower and upper limit within a class, then between classes. May be infinite.
        margin : float
            How far inside a limit a ratio may be and still be listed.
        clear : float
            A point keeps its old list if its other pairs must be this far inside; at most `margin`.
        keep : int
            How many pairs a point lists on each side.

        Returns
        -------
        ndarray of shape (S, 2)
            Among them is the worst of all on each side, unless that is `clear` of its limit.
        """
        frame, limits = self.frame, np.clip(limits, -_FREE, _FREE)
        ceiling = self._ceiling + self._drift(Phi := view[4], limits)
        stale = ceiling > -clear
        Y, head = view[3].astype(np.float32), self._head
        sizes = *_bracket(frame.norms, head.shape[1]), *_bracket(squared_norms(view[3]), Y.shape[1])
        sizes32 = np.array([*sizes, np.sqrt(2) * self._rest], np.float32)
        rules = frame.twin, self._labels, limits, sizes32
        excess = np.full((len(frame), 2, keep), -margin, float)
        partner = np.full(excess.shape, -1)

        def scan_rows(a: int) -> None:
            # Each block of rows takes the next half of the blocks, cyclically: equal shares.
            own, count = self._sides[a], len(self._sides)
            rows = own.start + np.flatnonzero(stale[own])
            A, B = head[rows], Y[rows]
            for step in range(count // 2 + (count % 2 or a < count // 2) if len(rows) else 0):
                columns = self._sides[(a + step) % count]
                tiles = A @ head[columns].T, B @ Y[columns].T
                place = rows, columns.start, step == 0
                _kernels.screen_tile(view, *rules, *tiles, *place, excess, partner)

        thread_map(scan_rows, range(len(self._sides)))
        partners = np.full((len(frame), 2, max(keep, self._partners.shape[2])), -1)
        partners[~stale, :, : self._partners.shape[2]] = self._partners[~stale]
        partners[stale, :, :keep] = partner[stale]
        self._ceiling = np.where(stale, excess[:, :, -1].max(1), ceiling)
        self._last, self._partners = (Phi, limits), partners
        found = np.nonzero(partners >= 0)
        return np.column_stack([found[0], partners[found]])

    def _drift(self, Phi: Array, limits: Array) -> float:
        """Return the most by which any pair's excess can have grown since the last scan."""
        if self._last is None or len(self._sides) <= 8:  # a small scan is as quick as this test
            return np.inf
        before, old = self._last
        if before.shape[1] != Phi.shape[1]:  # one acts on signals, the other on coordinates
            return np.inf
        both = np.vstack([Phi, before]).T
        values, vectors = np.linalg.eigh(inner(both, both))
        R = np.sqrt(values.clip(0))[:, None] * vectors.T
        signs = np.r_[np.ones(len(Phi)), -np.ones(len(before))]
        change = np.abs(np.linalg.eigvalsh((R * signs) @ R.T)).max()
        tighter = ((limits - old) * [1, -1])[np.minimum(abs(limits), abs(old)) < _FREE].max()
        return float(change + tighter + 1e-6)


def _bracket(norms: Array, terms: int) -> tuple[Array, Array]:
    """Widen squared norms by the most that rounding can cost a float32 squared distance."""
    allowance = (terms + 16) * 2.0**-24 * norms + 1e-30
    return norms - allowance, norms + allowance
