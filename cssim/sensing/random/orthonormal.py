"""Projection onto a uniformly random subspace."""

import numpy as np
import scipy.linalg

from cssim.core.parallel import serial_blas
from cssim.core.problem import Candidates, Problem
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.sensing.random.base import RandomDesigner, random_normal


@register("designer", "orthonormal")
class Orthonormal(RandomDesigner):
    """Orthonormal rows, uniformly random (Haar), times sqrt(N / M); complex for complex data.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N.
    random_state : int or None
        The seed.

    References
    ----------
    Johnson and Lindenstrauss, "Extensions of Lipschitz mappings into a Hilbert space", Contemporary
    Mathematics 26, 1984.

    Examples
    --------
    >>> Phi = Orthonormal(n_components=4).draw(16)
    >>> np.allclose(Phi @ Phi.T, 16 / 4 * np.eye(4))
    True
    """

    @classmethod
    def candidates(cls, problem: Problem) -> Candidates:
        """Suit free rows where distances or noise count; else any basis of the rows is as good."""
        keeps_distances = problem.task in ("distortion", "retrieve")
        return [{}] if problem.hardware is None and (keeps_distances or problem.is_noisy) else []

    @serial_blas()
    def _draw(self, M: int, N: int, complex_data: bool, rng: np.random.Generator) -> Array:
        # Gram-Schmidt on Gaussian rows G gives inv(L) G, where L is the Cholesky factor of G G^H.
        # That is several times as fast as QR, but loses digits if G is nearly square.
        G = random_normal(M, N, complex_data, rng)
        scale = (N / M) ** 0.5
        nearly_square = max(8, N // 4) > N - M
        if nearly_square:
            Q, R = scipy.linalg.qr(G.T, overwrite_a=True, mode="economic", check_finite=False)
            return np.ascontiguousarray((Q * (scale * np.sign(R.diagonal()))).T)
        L = np.linalg.cholesky(G @ G.conj().T)
        return scale * np.linalg.inv(L) @ G
