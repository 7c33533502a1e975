"""The dual of the convex programme: its lower bound, and the directions that a factor lacks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from cssim.core.validation import Array, make_rng

#: Columns in the block that follows the leading eigenvectors outside the factor.
SPARE = 12


@dataclass
class Dual:
    """Multipliers l, as the matrix ``C = -sum(l v^H v)`` and the value ``-sum(l * limit)``.

    Any feasible P has ``trace(P) * max_eigenvalue(C) >= <C, P> >= value``, which bounds the trace.

    Attributes
    ----------
    value : float
    times : callable
        Gives ``C @ B``, in the solver's precision.
    matrix : callable
        Gives C in float64.
    top : float
        The largest eigenvalue of C as far as it is known: from below, until `prove` is called.
    """

    value: float
    times: Callable[[Array], Array]
    matrix: Callable[[], Array]
    top: float = np.inf
    proven: bool = False

    @property
    def bound(self) -> float:
        """The lower bound on the trace."""
        return max(self.value, 0.0) / max(self.top, 1e-12)

    def explore(self, U: Array, spare: Array) -> tuple[Array, Array]:
        """Estimate `top` from the factor's unit columns U and a block Krylov space on `spare`.

        Returns the leading Ritz values and vectors of C outside U: those above 1 are worth adding
        to the factor.
        """
        basis, rng = np.linalg.qr(np.hstack([U, spare]))[0], make_rng(0, "probe")
        image, k, m = self.times(basis), spare.shape[1], U.shape[1]
        for _ in range(min(3, (len(basis) - basis.shape[1]) // k)):
            # A little noise keeps the block independent of the basis where C has low rank.
            block = image[:, -k:] + 1e-5 * rng.standard_normal(spare.shape, np.float32)
            for _ in range(2):
                block = np.linalg.qr(block - basis @ (basis.conj().T @ block))[0]
            basis, image = np.hstack([basis, block]), np.hstack([image, self.times(block)])
        small = basis.conj().T @ image
        self.top = float(np.linalg.eigvalsh(small)[-1])
        values, vectors = np.linalg.eigh(small[m:, m:])
        return values[::-1][:k], basis[:, m:] @ vectors[:, ::-1][:, :k]

    def prove(self) -> Array | None:
        """Replace `top` by an upper bound in float64. If it was too low, return what it missed."""
        if self.proven:
            return None
        C, self.proven = self.matrix(), True
        self.top += 5e-5 * abs(self.top)
        try:  # a Cholesky factor proves that no eigenvalue is above the estimate
            np.linalg.cholesky(self.top * np.eye(len(C)) - C)
        except np.linalg.LinAlgError:
            leading = max(len(C) - SPARE // 2, 0), len(C) - 1
            values, vectors = scipy.linalg.eigh(C, subset_by_index=leading, check_finite=False)
            self.top = float(values[-1])
            return vectors
        return None
