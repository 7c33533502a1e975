"""Random atoms."""

import math

from cssim.core.bounds import Count, Whole, checked
from cssim.core.registry import register
from cssim.core.validation import make_rng
from cssim.signals.dictionaries.base import MatrixDictionary, Size, as_shape, require_atoms


@register("dictionary", "gaussian")
@checked
class GaussianAtoms(MatrixDictionary):
    """Atoms drawn uniformly from the unit sphere, as in Elad's experiment.

    Parameters
    ----------
    size : int or (int, int)
        The signal's length, or its height and width.
    n_atoms : int
        The number of atoms K.
    seed : int
        The seed of the atoms, which are the same throughout a study.
    complex_valued : bool
        Draw circular complex entries in place of real ones.
    """

    def __init__(
        self, size: Size, n_atoms: Count, seed: Whole = 0, complex_valued: bool = False
    ) -> None:
        shape = as_shape(size)
        require_atoms(n_atoms, math.prod(shape), complex if complex_valued else float)
        rng = make_rng(seed, "dictionary")
        atoms = rng.standard_normal((n_atoms, *shape))
        if complex_valued:
            atoms = atoms + 1j * rng.standard_normal(atoms.shape)
        super().__init__(atoms)
