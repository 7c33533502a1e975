"""Sensor placement by the pivots of a QR factorisation."""

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike

from cssim.core.bounds import Count
from cssim.core.problem import Candidates, Problem
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.sensing.base import PreparedDesigner, Rows
from cssim.sensing.baselines.pca import PCA


@register("designer", "qr_pivots")
class QRPivots(PreparedDesigner):
    """M single samples, such as pixels or bands, from which M principal components are best found.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N, or the number of training signals if that is less.

    Attributes
    ----------
    components_ : ndarray of shape (M, N)
        Each row has a single 1, so ``components_.argmax(axis=1)`` lists the chosen samples.

    Notes
    -----
    QR with column pivoting, on the M leading principal components of the centred signals, picks
    greedily the M columns that span the largest volume. PySensors does the same when it is given
    centred signals and an SVD basis of M modes.

    References
    ----------
    Manohar, Brunton, Kutz and Brunton, "Data-driven sparse sensor placement for reconstruction",
    IEEE Control Systems Magazine 38(3), 2018.

    Examples
    --------
    >>> X = np.outer([1, 2, 4], [1, -3, 2])
    >>> QRPivots(n_components=1).fit(X).components_
    array([[0., 1., 0.]])
    """

    def __init__(self, n_components: Count | None = None) -> None:
        self.n_components = n_components

    @classmethod
    def candidates(cls, problem: Problem) -> Candidates:
        """Suit the placement of sensors."""
        return [{}] if problem.hardware == "pixels" else []

    def _prepare(self, X: Array, y: ArrayLike | None) -> Rows:
        principal_rows = PCA(on="points")._prepare(X, None)

        def rows(design: QRPivots) -> Array:
            M = design._n_rows_for(X)
            modes = principal_rows(PCA(M))
            pivots = scipy.linalg.qr(modes, mode="r", pivoting=True, check_finite=False)[1]
            Phi = np.zeros(modes.shape)
            Phi[np.arange(M), pivots[:M]] = 1
            return Phi

        return rows
