"""Blasiok and Tsourakakis's mix of principal components and random signs."""

from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.bounds import Bounds, Count
from cssim.core.registry import register
from cssim.core.validation import Array, make_rng
from cssim.sensing.base import PreparedDesigner, Rows
from cssim.sensing.baselines.pca import PCA
from cssim.sensing.random.base import random_signs


@register("designer", "adagio")
class Adagio(PreparedDesigner):
    """Principal components of the points, then random signs on what those leave out.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N, or the number of training signals if that is less.
    pca_share : float
        The share of the rows that are principal components, rounded down.
    random_state : int or None
        Seeds the signs.

    Notes
    -----
    With s principal rows U and a (k, N) matrix S of entries +-1 / sqrt(k), where k = M - s, the
    design stacks U on ``S (I - U^H U)``, so that ``E ||Phi v||^2 = 1``. Its paper measures
    distortion on unsquared lengths, where it is about half of what cssim reports.

    References
    ----------
    Blasiok and Tsourakakis, "ADAGIO: Fast data-aware near-isometric linear embeddings", IEEE
    International Conference on Data Mining, 2016.

    Examples
    --------
    >>> X = np.array([[-9, 0, 0], [9, 0, 0], [0, 1, 0], [0, -1, 0]])
    >>> np.abs(Adagio(n_components=2).fit(X).components_).round(6)
    array([[1., 0., 0.],
           [0., 1., 1.]])
    """

    is_random: ClassVar[bool] = True

    def __init__(
        self,
        n_components: Count | None = None,
        pca_share: Annotated[float, Bounds(ge=0, lt=1)] = 0.5,
        random_state: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.pca_share = pca_share
        self.random_state = random_state

    def _prepare(self, X: Array, y: ArrayLike | None) -> Rows:
        N = X.shape[1]
        principal_rows = PCA(on="points")._prepare(X, None)

        def rows(design: Adagio) -> Array:
            M = design._n_rows_for(X)
            s = int(design.pca_share * M)
            k = M - s
            U = principal_rows(PCA(s)) if s else np.zeros((0, N), X.dtype)
            S = random_signs(k * N, make_rng(design.random_state), k**-0.5).reshape(k, N)
            return np.vstack([U, S - (S @ U.conj().T) @ U])

        return rows
