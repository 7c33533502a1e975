"""Independent Gaussian entries."""

import numpy as np

from cssim.core.normal import normal
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.sensing.random.base import RandomDesigner


@register("designer", "gaussian")
class Gaussian(RandomDesigner):
    """Independent Gaussian entries of variance 1 / M, circular complex for complex data.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N.
    random_state : int or None
        The seed.
    """

    def _draw(self, M: int, N: int, complex_data: bool, rng: np.random.Generator) -> Array:
        return normal(rng, (M, N), M**-0.5, complex_data)
