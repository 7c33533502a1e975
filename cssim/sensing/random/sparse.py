"""Random signs at random places, and zeros elsewhere."""

from typing import Annotated

import numpy as np

from cssim.core.bounds import Bounds, Count
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.sensing.random.base import RandomDesigner, random_signs


@register("designer", "sparse_random")
class SparseRandom(RandomDesigner):
    """Independent entries that are mostly zero, and else plus or minus 1 / sqrt(density M).

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N.
    random_state : int or None
        The seed.
    density : float
        The chance that an entry is not zero. The default is Achlioptas's: below it, the squared
        length of a sparse vector varies more than under a Gaussian matrix. It is raised, if need
        be, so that the matrix has one nonzero entry on average.

    References
    ----------
    Achlioptas, "Database-friendly random projections", Symposium on Principles of Database
    Systems, 2001.

    Examples
    --------
    >>> np.unique(np.abs(SparseRandom(n_components=4, density=0.25).draw(16)))
    array([0., 1.])
    """

    def __init__(
        self,
        n_components: Count | None = None,
        random_state: int | None = 0,
        density: Annotated[float, Bounds(gt=0, le=1)] = 1 / 3,
    ) -> None:
        super().__init__(n_components, random_state)
        self.density = density

    def _draw(self, M: int, N: int, complex_data: bool, rng: np.random.Generator) -> Array:
        density = max(self.density, 1 / (M * N))
        kept = np.zeros(M * N, bool)
        while not kept.any():  # A matrix of zeros measures nothing, so it is drawn again.
            kept = rng.random(M * N, np.float32) < density
        values = random_signs(M * N, rng, (density * M) ** -0.5)
        values *= kept
        return values.reshape(M, N)
