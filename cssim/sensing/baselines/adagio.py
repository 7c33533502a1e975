"""Blasiok and Tsourakakis's mix of principal components and random signs."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.registry import register
from cssim.core.validation import Array, check_range, make_rng
from cssim.sensing.base import PreparedDesigner, Rows
from cssim.sensing.baselines.pca import PCA
from cssim.sensing.random.base import random_signs


@register("designer", "adagio")
class Adagio(PreparedDesigner):
    """Principal components of the points, then random signs on what those leave out.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N.
    pca_share : float in [0, 1)
        The share of the rows that are principal components, rounded down.
    random_state : int or None
        Seeds the signs.

    Notes
    -----
    With s principal rows U and a (k, N) matrix S of entries +-1 / sqrt(k), where k = M - s, the
    design stacks U on ``S (I - U^H U)``, so that ``E ||Phi v||^2 = 1``. Its paper measures
    distortion on unsquared lengths, where it is about half of what cssim reports.
    """

    is_random: ClassVar[bool] = True

    def __init__(
        self, n_components: int | None = None, pca_share: float = 0.5, random_state: int | None = 0
    ) -> None:
        self.n_components = n_components
        self.pca_share = pca_share
        self.random_state = random_state

    def check(self, N: int, labels: ArrayLike | None = None) -> None:
        """Refuse, without fitting, parameters that cannot work on signals of length N."""
        super().check(N)
        check_range(self.pca_share, "pca_share", 0, 1, closed=True)

    def _prepare(self, X: Array, y: ArrayLike | None) -> Rows:
        principal, N = PCA(on="points")._prepare(X, None), X.shape[1]

        def rows(design: Adagio) -> Array:
            M = design._n_rows(N)
            s = int(design.pca_share * M)
            U = principal(PCA(s)) if s else np.zeros((0, N), X.dtype)
            rng, k = make_rng(design.random_state), M - s
            S = random_signs(k * N, rng, k**-0.5).reshape(k, N)
            return np.vstack([U, S - (S @ U.conj().T) @ U])

        return rows
