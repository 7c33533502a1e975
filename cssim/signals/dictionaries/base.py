"""What every dictionary shares."""

import math
from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from cssim.acquisition.row_operator import RowMap, RowOperator, map_rows
from cssim.core.bounds import Count, check
from cssim.core.errors import InputError
from cssim.core.forking import cached_property
from cssim.core.linalg import unit_rows
from cssim.core.memory import require_memory
from cssim.core.parallel import blocks
from cssim.core.validation import Array, as_numbers, as_rows, read_only
from cssim.files.contents import shape_text

Size = int | tuple[int, int]


def as_shape(size: Size) -> tuple[int, ...]:
    """Return the shape of a signal whose `size` is a length, or a height and a width."""
    sides = tuple(size) if isinstance(size, tuple | list | np.ndarray) else (size,)
    if len(sides) not in (1, 2):
        raise InputError(f"size must be a length, or a height and a width, not {size!r}")
    shape = tuple(check(side, "size", Count) for side in sides)
    require_memory(8 * math.prod(shape), f"a signal of size {size}")
    return shape


def require_atoms(K: int, N: int, dtype: type = float) -> None:
    """Refuse a matrix of atoms that cannot fit in memory."""
    require_memory(K * N * np.dtype(dtype).itemsize, f"a matrix of {K:,} atoms of length {N:,}")


class Dictionary(ABC):
    """K unit atoms of length N, of which signals are combinations: ``X = coef @ atoms``.

    A subclass sets the attributes and implements `_synthesize` and its adjoint `_analyze`. Atoms
    with no fast transform go in a `MatrixDictionary` instead.

    Attributes
    ----------
    shape : tuple of int
        The shape of one signal before it is flattened to a row.
    n_atoms : int
        The number of atoms K.
    dtype : type
        float or complex.
    orthonormal : bool
        Whether the atoms are known to be an orthonormal basis.
    """

    shape: tuple[int, ...]
    n_atoms: int
    dtype: type = float
    orthonormal: bool = False
    #: Up to this many entries, a product with the atoms is faster than any transform.
    _dense_size = 2**14

    @abstractmethod
    def _synthesize(self, coef: Array) -> Array:
        """Return ``coef @ atoms`` as a new array, for C-ordered (n, K) rows of `dtype`."""

    @abstractmethod
    def _analyze(self, X: Array) -> Array:
        """Return ``X @ atoms.conj().T`` as a new array, for C-ordered (n, N) rows of `dtype`."""

    @property
    def n_features(self) -> int:
        """The signal length N."""
        return math.prod(self.shape)

    @cached_property
    def atoms(self) -> Array:
        """The atoms as read-only unit rows, (K, N)."""
        K, N = self.n_atoms, self.n_features
        require_atoms(K, N, self.dtype)
        atoms: Array = np.empty((K, N), self.dtype)
        # Analysing an impulse gives a column of the atoms, and there are fewer columns than atoms.
        for part in blocks(N, 2**18 // K):
            impulses: Array = np.eye(part.stop - part.start, N, part.start, self.dtype)
            atoms[:, part] = self._analyze(impulses).conj().T
        return read_only(atoms)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        """Stand for `atoms`, so that a designer can be fitted on the dictionary itself."""
        return np.array(self.atoms, dtype, copy=copy)

    def has_seen(self, X: Array) -> Array:
        """Say which of (n, N) signals the atoms were learned from."""
        return np.zeros(len(X), bool)

    def trained_on(self, X: Array) -> "Dictionary":
        """Return the dictionary with any learned atoms learned from these (n, N) signals."""
        return self

    def suits(self, shape: tuple[int, ...]) -> bool:
        """Say whether signals of this shape fit the atoms. If either is flat, only N must agree."""
        flat = 1 in (len(shape), len(self.shape))
        return self.n_features == math.prod(shape) if flat else self.shape == shape

    def _maps(self) -> tuple[RowMap, RowMap]:
        """Return synthesis and analysis of rows: by the transform, or if small by the atoms."""
        if self.n_features * self.n_atoms > self._dense_size:
            return self._synthesize, self._analyze
        atoms = self.atoms
        return lambda coef: coef @ atoms, lambda X: X @ atoms.conj().T

    def operator(self) -> RowOperator:
        """Return synthesis, ``atoms.T`` (N x K), as a SciPy ``LinearOperator``."""
        return RowOperator((self.n_features, self.n_atoms), self.dtype, *self._maps())

    def synthesize(self, coef: ArrayLike) -> Array:
        """Return the (n, N) signals that have (n, K) coefficients."""
        return map_rows(self._maps()[0], as_rows(coef, "coef", self.n_atoms), self.dtype)

    def analyze(self, X: ArrayLike) -> Array:
        """Return the (n, K) inner products of (n, N) signals with the atoms."""
        return map_rows(self._maps()[1], as_rows(X, "X", self.n_features), self.dtype)

    def measured_by(self, Phi: Array) -> Array:
        """Return ``Phi @ atoms.T``, (M, K): the matrix A of a sparse solver."""
        return self.analyze(Phi.conj()).conj()


class MatrixDictionary(Dictionary):
    """A dictionary given by its atoms.

    Parameters
    ----------
    atoms : array_like of shape (K, ...)
        The atoms, which are scaled to unit length; the other axes give `shape`.
    """

    def __init__(self, atoms: ArrayLike) -> None:
        array = np.atleast_2d(as_numbers(atoms, "atoms"))
        self.n_atoms = len(array)
        self.shape = array.shape[1:]
        self.dtype = complex if array.dtype.kind == "c" else float
        rows = as_rows(array.reshape(self.n_atoms, self.n_features), "atoms", check=False)
        self.atoms = read_only(unit_rows(rows))
        nonzero = self.atoms.any(axis=1)
        if not nonzero.all():
            raise InputError(f"atom {nonzero.argmin()} is zero, so it has no direction")

    def _synthesize(self, coef: Array) -> Array:
        return coef @ self.atoms

    def _analyze(self, X: Array) -> Array:
        return (X.conj() @ self.atoms.T).conj()


def as_dictionary(atoms: Dictionary | ArrayLike, shape: tuple[int, ...] = ()) -> Dictionary:
    """Return a dictionary, or an array of atoms as one. Refuse it if it does not suit `shape`."""
    found = atoms if isinstance(atoms, Dictionary) else MatrixDictionary(atoms)
    if shape and not found.suits(shape):
        size = list(shape) if len(shape) == 2 else math.prod(shape)
        raise InputError(
            f"the dictionary has size {shape_text(found.shape)}, but the signals are "
            f"{shape_text(shape)}: give it size {size}"
        )
    return found
