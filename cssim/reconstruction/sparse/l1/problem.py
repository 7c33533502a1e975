"""Basis pursuit and the lasso as one problem, with its certificate."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cssim.core.validation import Array
from cssim.reconstruction.sparse.l1._gap_kernels import certify


@dataclass(frozen=True)
class L1Problem:
    """Weighted l1 problems on unit columns and unit signals Y, (n, M), with ``C = A^H y``.

    With `penalised`, minimise ``||A x - y||^2 / 2 + level * sum(weights |x|)``; otherwise minimise
    ``sum(weights |x|)`` subject to ``||A x - y|| <= sigma``. `levels` and `sigmas` are (n,), and
    the one that does not apply is zero. Both have the dual: maximise
    ``<y, u> - level ||u||^2 / 2 - sigma ||u||`` subject to ``|A^H u| <= weights``.
    """

    system: Any
    Y: Array
    C: Array
    weights: Array
    levels: Array
    sigmas: Array
    penalised: bool
    tol: float

    def __getitem__(self, rows: Array | slice) -> "L1Problem":
        own = {name: getattr(self, name)[rows] for name in ("Y", "C", "levels", "sigmas")}
        return replace(self, **own)

    def judge(self, X: Array, U: Array) -> tuple[Array, Array, Array]:
        """Return the residual norms of X, its relative duality gaps, and whether each converged.

        The dual point is U, or for the lasso the residual, shrunk until it is feasible.
        """
        R = self.system.subtract(self.Y, X)
        U, bounds = (R, self.levels) if self.penalised else (U, self.sigmas)
        C = self.system.correlate(U)
        return certify(X, R, U, C, self.Y, self.weights, bounds, self.penalised, self.tol)

    def settled(self, x: Array, u: Array) -> bool:
        """Say whether one signal's x has converged, or shows that no x is feasible."""
        residual, _, converged = self.judge(x[None], u[None])
        if converged[0] or self.penalised or residual[0] <= self.sigmas[0] + self.tol:
            return bool(converged[0])
        pull = np.abs(self.system.correlate(self.system.subtract(self.Y, x[None]))).max()
        return bool(pull <= 1e-8 * residual[0])
