"""The coordinates in which designs for a dictionary are computed."""

import numpy as np

from cssim.core.errors import InputError
from cssim.core.linalg import complete_rows, inner, principal_axes, product, unit_rows
from cssim.core.memory import require_memory
from cssim.core.rows import parallel_rows
from cssim.core.validation import Array
from cssim.sensing.random.base import random_normal

#: Singular values below this share of the largest count as zero. They come from the atoms' second
#: moment, which leaves them only half of double precision's digits.
_NEGLIGIBLE = 1e-6


def _unit_atoms(atoms: Array) -> Array:
    used = atoms.any(axis=1)
    if not used.any():
        raise InputError("every atom is zero")
    return unit_rows(np.ascontiguousarray(atoms[used]))


def distinct_atoms(atoms: Array) -> Array:
    """Return the unit atoms that are not a multiple of an earlier one.

    No design can tell an atom from its multiple, so such pairs are left out of every objective.
    """
    U = _unit_atoms(atoms)
    return U[parallel_rows(U) == np.arange(len(U))]


class AtomSpace:
    """The span of a dictionary, whitened: the projected atoms of a design are ``basis @ W``.

    Parameters
    ----------
    atoms : ndarray of shape (K, N)
        Atoms of any length. Zero ones, which no design can sense, are left out.

    Attributes
    ----------
    basis : ndarray of shape (K, r)
        The unit atoms' left singular vectors.
    singular_values : ndarray of shape (r,)
        Largest first.
    """

    def __init__(self, atoms: Array) -> None:
        K, N = atoms.shape
        require_memory(5 * atoms.nbytes, f"a design for {K:,} atoms of length {N:,}")
        unit = _unit_atoms(atoms)
        if len(unit) >= N:
            squares, axes = principal_axes(inner(unit, unit))
            values = np.sqrt(squares.clip(0))
        else:
            axes, values, _ = np.linalg.svd(unit.conj().T, full_matrices=False)
        rank = np.count_nonzero(values > _NEGLIGIBLE * values[0])
        self.singular_values = values[:rank]
        self._axes = axes[:, :rank]
        self.basis = product(unit, self._axes / self.singular_values)

    @property
    def rank(self) -> int:
        """The dimension r of the span."""
        return len(self.singular_values)

    def random(self, M: int, rng: np.random.Generator) -> Array:
        """Return a Gaussian (r, M) factor that does not depend on the atoms' order."""
        return self._axes.conj().T @ random_normal(M, len(self._axes), self.is_complex, rng).T

    @property
    def is_complex(self) -> bool:
        """Whether the atoms are complex."""
        return self.basis.dtype.kind == "c"

    def factor(self, Phi: Array) -> Array:
        """Return the (r, M) factor W of an (M, N) design."""
        return self.singular_values[:, None] * (self._axes.conj().T @ Phi.T)

    def design(self, W: Array, M: int) -> Array:
        """Return a factor's (M, N) design, whose projected atoms have a mean square length of 1.

        Rows beyond the factor's columns are orthogonal to those before.
        """
        scaled = W * (len(self.basis) ** 0.5 / np.linalg.norm(W))
        rows = (self._axes @ (scaled / self.singular_values[:, None])).T
        return np.ascontiguousarray(complete_rows(rows, M))
