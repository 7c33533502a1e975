"""What the random designers share."""

import math
from abc import abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from cssim.acquisition.row_operator import RowOperator
from cssim.core.bounds import Count, check
from cssim.core.memory import require_memory
from cssim.core.validation import Array, Seed, make_rng
from cssim.sensing.base import Designer


def random_signs(size: int, rng: np.random.Generator, scale: float = 1.0) -> Array:
    """Return `size` values of +scale or -scale, from one random bit each."""
    # Some generators give only 32 bits a draw. A fixed byte order gives the same signs everywhere.
    words = rng.bit_generator.random_raw(math.ceil(size / 32)).astype("<u4")
    signs = np.unpackbits(words.view(np.uint8), count=size).astype(float)
    signs *= 2 * scale
    signs -= scale
    return signs


def random_normal(M: int, N: int, complex_data: bool, rng: np.random.Generator) -> Array:
    """Return an (M, N) matrix of independent real or circular complex normals of variance 1."""
    if not complex_data:
        return rng.standard_normal((M, N))
    return rng.normal(scale=0.5**0.5, size=(M, 2 * N)).view(complex)


def random_subset(n: int, size: int, rng: np.random.Generator) -> Array:
    """Return `size` distinct numbers below n, sorted."""
    if size == n:
        return np.arange(n)
    return np.sort(rng.choice(n, size, replace=False, shuffle=False))


class RandomDesigner(Designer):
    """A random matrix, scaled so that ``E ||Phi v||^2 = 1`` for every unit vector v.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N.
    random_state : int or None
        The seed; None gives a new matrix at every fit.
    """

    is_random: ClassVar[bool] = True
    is_learned: ClassVar[bool] = False

    def __init__(self, n_components: Count | None = None, random_state: int | None = 0) -> None:
        self.n_components = n_components
        self.random_state = random_state

    @abstractmethod
    def _draw(self, M: int, N: int, complex_data: bool, rng: np.random.Generator) -> Array:
        """Return one (M, N) matrix."""

    def draw(self, N: int, complex_data: bool = False, random_state: Seed = None) -> Array:
        """Return the (M, N) matrix that `fit` gives for real or complex signals of length N.

        No data is needed and nothing is stored. `random_state` overrides the designer's own.
        """
        M, rng = self._start(N, random_state)
        itemsize = 16 if complex_data else 8
        require_memory(M * int(N) * itemsize, f"a matrix of {M:,} rows (n_components) of {N:,}")
        return self._draw(M, int(N), complex_data, rng)

    def _start(self, N: int, random_state: Seed) -> tuple[int, np.random.Generator]:
        """Check the parameters, and return the number of rows and the generator."""
        N = check(N, "N", Count)
        self.check(N)
        seed = self.random_state if random_state is None else random_state
        return self._n_rows(N), make_rng(seed)

    def _design(self, X: Array, y: ArrayLike | None) -> Array:
        return self.draw(X.shape[1], X.dtype.kind == "c")


class FastDesigner(RandomDesigner):
    """A random design that can also be applied in N log N steps, with no matrix."""

    @abstractmethod
    def _operator(
        self, M: int, N: int, complex_data: bool, rng: np.random.Generator
    ) -> RowOperator:
        """Return one operator of shape (M, N)."""

    def _draw(self, M: int, N: int, complex_data: bool, rng: np.random.Generator) -> Array:
        return self._operator(M, N, complex_data, rng).matrix()

    def operator(
        self, N: int, complex_data: bool = False, random_state: Seed = None
    ) -> RowOperator:
        """Return the matrix that `draw` gives as a matrix-free SciPy ``LinearOperator``."""
        M, rng = self._start(N, random_state)
        # The signs, the indices and the transform's work space come to about eight vectors.
        require_memory(8 * 8 * int(N), f"an operator on signals of length {N:,}")
        return self._operator(M, int(N), complex_data, rng)
