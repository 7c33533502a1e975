"""Random atoms."""

import math

from cssim.core.normal import normal
from cssim.core.registry import register
from cssim.core.validation import check_count, make_rng
from cssim.signals.dictionaries.base import MatrixDictionary, Size, as_shape, require_atoms


@register("dictionary", "gaussian")
class GaussianAtoms(MatrixDictionary):
    """Atoms drawn uniformly from the unit sphere, as in Elad's experiment.

    Parameters
    ----------
    size : int or (int, int)
        The signal's length, or its height and width.
    n_atoms : int
        The number of atoms K.
    seed : int
        Which dictionary; it is fixed for a whole study.
    complex_valued : bool
        Circular complex entries in place of real ones.
    """

    def __init__(
        self, size: Size, n_atoms: int, seed: int = 0, complex_valued: bool = False
    ) -> None:
        shape, K = as_shape(size), check_count(n_atoms, "n_atoms")
        require_atoms(K, math.prod(shape), complex if complex_valued else float)
        rng = make_rng(check_count(seed, "seed", 0), "dictionary")
        super().__init__(normal(rng, (K, *shape), circular=complex_valued))
