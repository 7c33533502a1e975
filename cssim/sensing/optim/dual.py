"""The dual of the convex programme: its lower bound, and the directions that a factor lacks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from cssim.core.validation import Array, make_rng

#: The number of vectors that track the leading eigenvectors outside the factor. It is also the most
#: columns that a factor can gain in a round.
BLOCK_SIZE = 12
#: The block is multiplied by C this many times a round. The next round goes on from there.
_KRYLOV_STEPS = 3
#: An estimate of the largest eigenvalue is too low, so it is raised by this share to be proven.
_PROOF_MARGIN = 5e-5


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
    max_eigenvalue : float
        The largest eigenvalue of C. It is an estimate from below until `prove` is called.
    proven : bool
        Whether `prove` has been called.
    """

    value: float
    times: Callable[[Array], Array]
    matrix: Callable[[], Array]
    max_eigenvalue: float = np.inf
    proven: bool = False

    @classmethod
    def trivial(cls) -> "Dual":
        """Return the dual with no multipliers, whose bound is 0."""
        return cls(0.0, np.zeros_like, lambda: np.zeros((1, 1)), max_eigenvalue=1.0, proven=True)

    @property
    def bound(self) -> float:
        """The lower bound on the trace."""
        return max(self.value, 0.0) / max(self.max_eigenvalue, 1e-12)

    def estimate(self, U: Array, block: Array) -> tuple[Array, Array]:
        """Estimate `max_eigenvalue` in the span of U and of a Krylov space grown from `block`.

        U holds the factor's columns at unit length. Returns the leading Ritz values and vectors of
        C outside U. Those with values above 1 would lower the trace if they joined the factor.
        """
        rng = make_rng(0, "probe")
        rank = U.shape[1]
        width = block.shape[1]
        basis = np.linalg.qr(np.hstack([U, block]))[0]
        image = self.times(basis)
        unexplored = len(basis) - basis.shape[1]
        for _ in range(min(_KRYLOV_STEPS, unexplored // width)):
            # A little noise keeps the block independent of the basis where C has low rank.
            block = image[:, -width:] + 1e-5 * rng.standard_normal(block.shape, np.float32)
            # In float32, one pass does not make the block orthogonal enough to the basis.
            for _ in range(2):
                block = np.linalg.qr(block - basis @ (basis.conj().T @ block))[0]
            basis = np.hstack([basis, block])
            image = np.hstack([image, self.times(block)])
        projected = basis.conj().T @ image
        self.max_eigenvalue = float(np.linalg.eigvalsh(projected)[-1])
        values, vectors = np.linalg.eigh(projected[rank:, rank:])
        return values[::-1][:width], basis[:, rank:] @ vectors[:, ::-1][:, :width]

    def prove(self) -> Array | None:
        """Replace `max_eigenvalue` by an upper bound, computed in float64.

        If the estimate was too low, return the leading eigenvectors, which it had missed.
        """
        if self.proven:
            return None
        self.proven = True
        self.max_eigenvalue += _PROOF_MARGIN * abs(self.max_eigenvalue)
        C = self.matrix()
        try:
            # This factor exists only if no eigenvalue is above the estimate.
            np.linalg.cholesky(self.max_eigenvalue * np.eye(len(C)) - C)
        except np.linalg.LinAlgError:
            leading = (max(len(C) - BLOCK_SIZE // 2, 0), len(C) - 1)
            values, vectors = scipy.linalg.eigh(C, subset_by_index=leading, check_finite=False)
            self.max_eigenvalue = float(values[-1])
            return vectors
        return None
