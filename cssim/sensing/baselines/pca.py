"""Principal components, of the secants or of the points."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.bounds import Count
from cssim.core.leading import leading_axes
from cssim.core.linalg import complete_rows, fix_phases, inner, product
from cssim.core.problem import Candidates, Problem
from cssim.core.registry import register
from cssim.core.validation import Array, make_rng
from cssim.secants.frame import Frame
from cssim.secants.graph import secant_moment
from cssim.secants.points import Points
from cssim.secants.selection import PairKind, Sampling, Selection
from cssim.sensing.base import Designer, PreparedDesigner, Rows
from cssim.sensing.optim.patterns.goal import EstimateSignals, Goal

#: Up to this many pairs, which is 1,000 points, all are used; beyond, a sample of this size.
_PAIRS = 500_000


@register("designer", "pca")
class PCA(PreparedDesigner):
    """The M directions that hold most of the energy of the unit secants, or of the points.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N, or the number of training signals if that is less.
        Rows beyond the data's rank complete an orthonormal set.
    on : {"secants", "points"}
        Whether to take the eigenvectors of ``mean(v^H v)`` over unit secants v, or of the
        covariance of the points.
    rescale : bool
        Scale the rows so that the mean of ``||Phi v||^2`` over the secants is 1. Plain rows are
        orthonormal, and so only ever shrink a secant.
    pairs, n_pairs, sampling, n_neighbors
        The secants, as for `cssim.NuMax`. By default all, or 500,000 if there are more.
    random_state : int or None
        Seeds the sample of pairs.

    Attributes
    ----------
    components_ : ndarray of shape (M, N)

    References
    ----------
    Hegde, Sankaranarayanan and Baraniuk, "Near-isometric linear embeddings of manifolds", IEEE
    Statistical Signal Processing Workshop, 2012, which compares NuMax with PCA on secants.

    Examples
    --------
    >>> line = np.outer([0, 1, 2, 5], [3, 4]) + 7
    >>> PCA(n_components=1).fit(line).components_
    array([[0.6, 0.8]])
    """

    def __init__(
        self,
        n_components: Count | None = None,
        *,
        on: Literal["secants", "points"] = "secants",
        rescale: bool = False,
        pairs: PairKind | ArrayLike = "all",
        n_pairs: Count | None = None,
        sampling: Sampling = "auto",
        n_neighbors: Count = 5,
        random_state: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.on = on
        self.rescale = rescale
        self.pairs = pairs
        self.n_pairs = n_pairs
        self.sampling = sampling
        self.n_neighbors = n_neighbors
        self.random_state = random_state

    @classmethod
    def candidates(cls, problem: Problem) -> Candidates:
        """Be the learned baseline of every problem, in the form that does best at its task."""
        return [{"rescale": True} if problem.task == "distortion" else {"on": "points"}]

    def _selection(self) -> Selection:
        return Selection(self.pairs, self.n_pairs, self.sampling, self.n_neighbors)

    def check(self, N: int, labels: ArrayLike | None = None) -> None:
        """Refuse, without fitting, parameters that cannot work on signals of length N."""
        super().check(N)
        self._selection().require_labels(labels)

    def goal(self, X: Array, y: ArrayLike | None) -> Goal:
        """Return the aim for `Buildable`: to estimate the signals, or to match chosen secants."""
        selection = self._selection()
        is_plain = selection.kind == "all" and selection.sampling != "nearest"
        return EstimateSignals() if is_plain or self.on == "points" else Goal()

    def _prepare(self, X: Array, y: ArrayLike | None) -> Rows:
        # With fewer signals than samples, a frame of their span avoids any N x N matrix.
        wide = len(X) < X.shape[1]
        needs_secants = self.on == "secants" or self.rescale
        points = Frame(X, ordered=False) if wide and needs_secants else Points(X)
        points.require_secants()
        if needs_secants:
            selection = self._selection()
            labels = selection.labels(points, y)
            rng = make_rng(self.random_state)
            pairs = selection.choose(points, labels, rng, _PAIRS, fixed_rows=True)[0]
            moment = secant_moment(points, pairs)
        else:
            unused = ["pairs", "n_pairs", "sampling", "n_neighbors"]
            self._warn_unused(unused, 'with on="points", unless rescale is set')
        axes = _axes_of(moment) if self.on == "secants" else _point_axes(points)

        def rows(design: Designer) -> Array:
            M = design._n_rows_for(X)
            W = axes(M)
            columns = points.lift(W).T
            if isinstance(points, Frame):  # Its weakest axes are only roughly orthonormal.
                columns = np.linalg.qr(columns)[0]
            Phi = complete_rows(fix_phases(columns).T, M)
            if self.rescale:
                mean_energy = np.vdot(W, moment @ W).real
                if mean_energy > 0:
                    Phi = Phi / np.sqrt(mean_energy)
            return np.ascontiguousarray(Phi)

        return rows


def _axes_of(moment: Array) -> Callable[[int], Array]:
    """Return `leading_axes` without the constant features, which would only slow it down."""
    used = np.flatnonzero(moment.diagonal())
    leading = leading_axes(moment if len(used) == len(moment) else moment[np.ix_(used, used)])

    def axes(M: int) -> Array:
        W = np.zeros((len(moment), min(M, len(used))), moment.dtype)
        W[used] = leading(M)
        return W

    return axes


def _point_axes(points: Points) -> Callable[[int], Array]:
    """Return the points' leading axes, from the smaller of ``Z^H Z`` and ``Z Z^H``."""
    if len(points) > points.width:
        return _axes_of(points.scatter())
    columns = points.Z.T
    # An eigenvector of the points' Gram matrix says which combination of them gives an axis.
    combinations = leading_axes(inner(columns, columns))
    return lambda M: np.linalg.qr(product(columns, combinations(M)).conj())[0]
