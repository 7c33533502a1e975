"""Independent random signs."""

import numpy as np

from cssim.core.problem import Candidates, Problem
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.sensing.random.base import RandomDesigner, random_signs


@register("designer", "rademacher")
class Rademacher(RandomDesigner):
    """Independent entries of plus or minus 1 / sqrt(M), as a micromirror array makes them.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N.
    random_state : int or None
        The seed.

    References
    ----------
    Achlioptas, "Database-friendly random projections", Symposium on Principles of Database
    Systems, 2001.

    Examples
    --------
    >>> np.unique(Rademacher(n_components=4).draw(16))
    array([-0.5,  0.5])
    """

    @classmethod
    def candidates(cls, problem: Problem) -> Candidates:
        """Be the random baseline of mirrors."""
        return [{}] if problem.hardware in ("signs", "binary") else []

    def _draw(self, M: int, N: int, complex_data: bool, rng: np.random.Generator) -> Array:
        return random_signs(M * N, rng, M**-0.5).reshape(M, N)
