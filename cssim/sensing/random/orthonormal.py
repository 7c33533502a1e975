"""Projection onto a uniformly random subspace."""

import numpy as np
import scipy.linalg

from cssim.core.normal import normal
from cssim.core.parallel import serial_blas
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.sensing.random.base import RandomDesigner


@register("designer", "orthonormal")
class Orthonormal(RandomDesigner):
    """Orthonormal rows, uniformly random (Haar), times sqrt(N / M); complex for complex data.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N.
    random_state : int or None
        The seed.
    """

    @serial_blas()
    def _draw(self, M: int, N: int, complex_data: bool, rng: np.random.Generator) -> Array:
        G = normal(rng, (M, N), circular=complex_data)
        if max(8, N // 4) > N - M:  # too ill-conditioned to go through the Gram matrix
            Q, R = scipy.linalg.qr(G.T, overwrite_a=True, mode="economic", check_finite=False)
            return np.ascontiguousarray((Q * (np.sign(R.diagonal()) * (N / M) ** 0.5)).T)
        # The same Gram-Schmidt rows, by matrix products alone.
        factor = np.linalg.cholesky(G @ G.conj().T)
        inverse, _ = scipy.linalg.get_lapack_funcs("trtri", [factor])(factor, lower=True)
        multiply = scipy.linalg.get_blas_funcs("trmm", [G])
        return multiply((N / M) ** 0.5, inverse, G.T, side=1, lower=1, trans_a=1, overwrite_b=1).T
