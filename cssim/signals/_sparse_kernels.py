"""The random supports of sparse signals."""

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array


@kernel
def choose_supports(uniform: Array, n_atoms: int, supports: Array) -> None:
    """Turn each row of k uniform numbers into k distinct atoms, with every set equally likely.

    This is Floyd's method, whose time grows with k and not with the number of atoms.
    """
    n, sparsity = uniform.shape
    last_taken_by = np.full(n_atoms, -1)  # Naming the row saves clearing this for each one.
    for i in range(n):
        for j in range(sparsity):
            highest = n_atoms - sparsity + j
            atom = int(uniform[i, j] * (highest + 1))
            if last_taken_by[atom] == i:
                atom = highest
            last_taken_by[atom] = i
            supports[i, j] = atom
