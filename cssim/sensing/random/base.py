"""What the random designers share."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.memory import require_memory
from cssim.core.validation import Array, Seed, check_count, make_rng
from cssim.sensing.base import Designer
from cssim.signals.row_operator import RowOperator


def random_signs(size: int, rng: np.random.Generator, scale: float = 1.0) -> Array:
    """Return `size` values of +scale or -scale, from one random bit each."""
    words = rng.bit_generator.random_raw(-(-size // 32)).astype("<u4")
    signs = np.unpackbits(words.view(np.uint8), count=size).astype(float)
    signs *= 2 * scale
    signs -= scale
    return signs


def random_subset(n: int, size: int, rng: np.random.Generator) -> Array:
    """Return `size` distinct numbers below n, sorted."""
    return np.arange(n) if size == n else np.sort(rng.choice(n, size, False, shuffle=False))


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

    def __init__(self, n_components: int | None = None, random_state: int | None = 0) -> None:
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
        require_memory(M * int(N) * (16 if complex_data else 8), f"a matrix of {M:,} x {N:,}")
        return self._draw(M, int(N), complex_data, rng)

    def _start(self, N: int, random_state: Seed) -> tuple[int, np.random.Generator]:
        seed = self.random_state if random_state is None else random_state
        return self._n_rows(check_count(N, "N")), make_rng(seed)

    def _design(self, X: Array, y: ArrayLike | None) -> Array:
        return self.draw(X.shape[1], X.dtype.kind == "c")


class FastDesigner(RandomDesigner):
    """A random design that can also be applied in N log N steps, with no matrix."""

    @abstractmethod
    def _operator(
        self, M: int, N: int, complex_data: bool, rng: np.random.Generator
    ) -> RowOperator:
        """Return the operator of the matrix that `_draw` gives from the same generator."""

    def operator(
        self, N: int, complex_data: bool = False, random_state: Seed = None
    ) -> RowOperator:
        """Return the matrix that `draw` gives as a matrix-free SciPy ``LinearOperator``."""
        M, rng = self._start(N, random_state)
        require_memory(64 * int(N), f"an operator on signals of length {N:,}")
        return self._operator(M, int(N), complex_data, rng)
