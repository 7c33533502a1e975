"""The nearest point of a manifold, found by descent from the points of a grid."""

import numpy as np

from cssim.core.forking import cached_property
from cssim.core.linalg import squared_norms
from cssim.core.validation import Array
from cssim.search.nearest import Index
from cssim.search.refine import LEAST_GAIN, Model, Refined, refine

#: A fit is exact once it has removed all but this share of its first squared residual.
_EXACT = 1e-10
#: The steps that a rival start takes before it is compared with the best fit so far.
_TRIAL_STEPS = 2


class GridSearch:
    """Minimises ``||model(theta) - target||`` within a box, from a regular grid of starts.

    Parameters
    ----------
    model : callable
        Maps (k, d) parameters to real (k, M) rows.
    grid : ndarray of shape (n, d)
        The centres of equal cells that fill the box, with the last parameter running fastest.
    bounds : ndarray of shape (d, 2)
    periodic : ndarray of shape (d,)
        Whether a parameter wraps around instead of stopping at its bounds.

    Attributes
    ----------
    index : Index
        The model's values on the grid.
    """

    def __init__(self, model: Model, grid: Array, bounds: Array, periodic: Array) -> None:
        self._model = model
        self._grid = grid
        self._bounds = bounds
        self._periodic = periodic
        self.index = Index(model(grid))

    def nearest_points(self, targets: Array, count: int) -> tuple[Array, Array]:
        """Return up to `count` nearest grid points of each target, and their squared distances."""
        return self.index.query(targets, min(count, len(self._grid)))

    def descend(self, targets: Array, points: Array, max_iter: int) -> Refined:
        """Return each target's best fit from its (n, k) grid `points`, the nearest first."""
        starts = self._grid[points]
        best = self._refine(targets, starts[:, 0], max_iter)
        first_residual = squared_norms(self.index.samples[points[:, 0]] - targets)
        inexact = np.flatnonzero(best.residual > _EXACT * first_residual)
        self._try_rivals(targets, best, inexact, starts[inexact, 1:], max_iter)
        return best

    def retry(
        self, targets: Array, ranks: range, tolerance: float, max_iter: int
    ) -> tuple[Array, Refined] | None:
        """Descend from farther grid points, for targets that no fit has come near enough.

        Only cells that could hold a point within `tolerance` of the target are tried. So a target
        that lies well off the manifold costs little.

        Parameters
        ----------
        targets : ndarray of shape (n, M)
        ranks : range
            Which of each target's nearest grid points to try, with 0 for the nearest.
        tolerance : float
        max_iter : int

        Returns
        -------
        tuple or None
            The targets that had a cell to try, and the best fit of each. None if there are none.
        """
        points, distances = self.nearest_points(targets, ranks.stop)
        possible = np.sqrt(distances) <= self._cell_radii[points] + tolerance
        possible[:, : ranks.start] = False
        owners = possible.nonzero()[0]
        if not owners.size:
            return None
        fits = self._refine(targets[owners], self._grid[points[possible]], max_iter)
        by_residual = np.argsort(fits.residual, kind="stable")
        tried, first = np.unique(owners[by_residual], return_index=True)
        best = fits.select(by_residual[first])
        no_starts = np.empty((len(tried), 0, len(self._bounds)))
        self._try_rivals(targets[tried], best, np.arange(len(tried)), no_starts, max_iter)
        return tried, best

    def _try_rivals(
        self, targets: Array, best: Refined, rows: Array, starts: Array, max_iter: int
    ) -> None:
        """Improve the `rows` of `best` from their other `starts`, and from beside each fit.

        A pixelated manifold has creases with false minima next to them, which is why starts are
        added half a cell to each side. Each start takes a few steps, and the leader is finished.
        """
        if max_iter < _TRIAL_STEPS or not rows.size:
            return
        half_cell = np.diag(self._grid[0] - self._bounds[:, 0])
        beside = best.parameters[rows, None] + np.vstack([half_cell, -half_cell])
        starts = np.hstack([starts, beside.clip(*self._bounds.T)])
        n, k, d = starts.shape
        repeated = targets[np.repeat(rows, k)]
        trials = self._refine(repeated, starts.reshape(-1, d), _TRIAL_STEPS, check_last=False)
        leaders = trials.select(k * np.arange(n) + trials.residual.reshape(n, k).argmin(axis=1))
        # A lead within the stopping tolerance is only the same minimum, found again.
        ahead = leaders.residual < (1 - 10 * LEAST_GAIN) * best.residual[rows]
        if ahead.any():
            steps_left = max_iter - _TRIAL_STEPS
            finished = self._refine(targets[rows[ahead]], leaders.parameters[ahead], steps_left)
            finished.n_iter[:] += leaders.n_iter[ahead]
            best.improve(rows[ahead], finished)

    def _refine(self, targets: Array, start: Array, steps: int, check_last: bool = True) -> Refined:
        return refine(self._model, targets, start, self._bounds, self._periodic, steps, check_last)

    @cached_property
    def _cell_radii(self) -> Array:
        """How far the model's values within each cell may lie from the value at its centre.

        The estimate is half the way to the farther neighbour along each axis, summed over axes.
        """
        counts = [len(np.unique(column)) for column in self._grid.T]
        values = self.index.samples.reshape(*counts, -1)
        radii = np.zeros(counts)
        for axis in range(len(counts)):
            gaps = np.linalg.norm(np.diff(values, axis=axis), axis=-1)
            before = np.insert(gaps, 0, 0, axis)
            after = np.insert(gaps, gaps.shape[axis], 0, axis)
            radii += np.maximum(before, after) / 2
        return radii.ravel()
