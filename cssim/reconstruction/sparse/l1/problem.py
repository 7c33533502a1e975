"""Basis pursuit and the lasso as one problem, with its certificate."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cssim.core.validation import Array
from cssim.reconstruction.sparse.l1._gap_kernels import certify

#: A residual whose correlations are below this share of its norm is that of a least-squares fit.
_ORTHOGONAL = 1e-8


@dataclass(frozen=True)
class L1Problem:
    """Weighted l1 problems for unit columns and unit signals.

    The lasso minimises ``||A x - y||^2 / 2 + penalty * sum(weights |x|)``. Basis pursuit minimises
    ``sum(weights |x|)`` subject to ``||A x - y|| <= sigma``. Both have the same dual: maximise
    ``<y, u> - penalty ||u||^2 / 2 - sigma ||u||`` subject to ``|A^H u| <= weights``.

    Attributes
    ----------
    matrix : DenseMatrix or MatrixFree
    Y, correlations : ndarray of shape (n, M) and (n, K)
        The signals y, and ``A^H y``.
    weights : ndarray of shape (K,)
    penalties, sigmas : ndarray of shape (n,)
        The one that does not apply is zero.
    is_lasso : bool
    tol : float
        The relative duality gap to reach.
    """

    matrix: Any
    Y: Array
    correlations: Array
    weights: Array
    penalties: Array
    sigmas: Array
    is_lasso: bool
    tol: float

    def __getitem__(self, rows: Array | slice) -> "L1Problem":
        return replace(
            self,
            Y=self.Y[rows],
            correlations=self.correlations[rows],
            penalties=self.penalties[rows],
            sigmas=self.sigmas[rows],
        )

    def judge(self, X: Array, U: Array) -> tuple[Array, Array, Array]:
        """Return the residual norms of X, its relative duality gaps, and whether each converged.

        The dual points are U, or for the lasso the residuals.
        """
        R = self.matrix.residuals(self.Y, X)
        duals = R if self.is_lasso else U
        parameters = self.penalties if self.is_lasso else self.sigmas
        C = self.matrix.correlate(duals)
        return certify(X, R, duals, C, self.Y, self.weights, parameters, self.is_lasso, self.tol)

    def is_settled(self, x: Array, u: Array) -> bool:
        """Say whether the x of a single signal has converged, or shows that no x is feasible."""
        (residual,), _, (converged,) = self.judge(x[None], u[None])
        if converged or self.is_lasso or residual <= self.sigmas[0] + self.tol:
            return bool(converged)
        correlations = self.matrix.correlate(self.matrix.residuals(self.Y, x[None]))
        return bool(np.abs(correlations).max() <= _ORTHOGONAL * residual)
