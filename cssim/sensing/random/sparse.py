"""Random signs at random places, and zeros elsewhere."""

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.registry import register
from cssim.core.validation import Array, check_range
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
        The chance that an entry is not zero, in (0, 1]. The default, Achlioptas's, is the least
        that keeps the variance of a squared length at a Gaussian matrix's for sparse vectors too.
        It is raised, if need be, to one entry a matrix.
    """

    def __init__(
        self, n_components: int | None = None, random_state: int | None = 0, density: float = 1 / 3
    ) -> None:
        super().__init__(n_components, random_state)
        self.density = density

    def check(self, N: int, labels: ArrayLike | None = None) -> None:
        """Refuse, without fitting, parameters that cannot work."""
        super().check(N)
        if self.density != 1:
            check_range(self.density, "density", high=1)

    def _draw(self, M: int, N: int, complex_data: bool, rng: np.random.Generator) -> Array:
        self.check(N)
        density, kept = max(self.density, 1 / (M * N)), np.zeros(1, bool)
        while not kept.any():  # a matrix of zeros measures nothing, and cannot be rescaled
            kept = rng.random(M * N, np.float32) < density
        values = random_signs(M * N, rng, (density * M) ** -0.5)
        values *= kept
        return values.reshape(M, N)
