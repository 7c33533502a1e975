"""Independent Gaussian entries."""

import numpy as np

from cssim.core.problem import Candidates, Problem
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.sensing.random.base import RandomDesigner, random_normal


@register("designer", "gaussian")
class Gaussian(RandomDesigner):
    """Independent Gaussian entries of variance 1 / M, circular complex for complex data.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N.
    random_state : int or None
        The seed.

    References
    ----------
    Baraniuk, Davenport, DeVore and Wakin, "A simple proof of the restricted isometry property for
    random matrices", Constructive Approximation 28(3), 2008.

    Examples
    --------
    >>> Gaussian(n_components=4).fit_transform(np.ones((3, 16))).shape
    (3, 4)
    """

    @classmethod
    def candidates(cls, problem: Problem) -> Candidates:
        """Be the random baseline, unless the hardware has a random design of its own."""
        if problem.hardware is None:
            return [{}]
        # Once they are moved onto a device, the patterns are no longer Gaussian.
        return [] if problem.hardware in ("signs", "binary", "sparse") else [{"label": "random"}]

    def _draw(self, M: int, N: int, complex_data: bool, rng: np.random.Generator) -> Array:
        Phi = random_normal(M, N, complex_data, rng)
        Phi *= M**-0.5
        return Phi
