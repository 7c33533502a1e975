"""A few ones in each column, as low-power telemetry uses."""

from functools import partial

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from cssim.acquisition.row_operator import RowOperator
from cssim.core.bounds import Count
from cssim.core.errors import InputError
from cssim.core.problem import Candidates, Problem
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.sensing.random.base import FastDesigner

#: The ones in a column by default. On ECG training windows and on spectra, 1 to 8 do about alike
#: under a learned decoder. Basis pursuit on wavelets needs 4 to come near Gaussian rows.
_ONES = 4


def _multiply(A: scipy.sparse.sparray, X: Array) -> Array:
    return np.ascontiguousarray((A @ X.T).T)


@register("designer", "sparse_binary")
class SparseBinary(FastDesigner):
    """Columns of unit length, with the same number of equal entries at random places.

    A sensor applies it with that many additions a sample, and no multiplication.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N.
    random_state : int or None
        The seed.
    ones : int, optional
        The nonzero entries in each column; by default 4, or half of M if that is less.

    References
    ----------
    Mamaghanian, Khaled, Atienza and Vandergheynst, "Compressed sensing for real-time
    energy-efficient ECG compression on wireless body sensor nodes", IEEE Transactions on
    Biomedical Engineering 58(9), 2011.

    Examples
    --------
    >>> np.count_nonzero(SparseBinary(n_components=5, ones=2).draw(8), axis=0)
    array([2, 2, 2, 2, 2, 2, 2, 2])
    """

    def __init__(
        self,
        n_components: Count | None = None,
        random_state: int | None = 0,
        ones: Count | None = None,
    ) -> None:
        super().__init__(n_components, random_state)
        self.ones = ones

    @classmethod
    def candidates(cls, problem: Problem) -> Candidates:
        """Be the random baseline of sparse hardware."""
        return [{}] if problem.hardware == "sparse" else []

    def check(self, N: int, labels: ArrayLike | None = None) -> None:
        """Refuse, without fitting, parameters that cannot work on signals of length N."""
        super().check(N)
        M = self._n_rows(N)
        if self.ones is not None and self.ones > M:
            raise InputError(f"ones is {self.ones}, but a column has only M = {M} entries")

    def _operator(
        self, M: int, N: int, complex_data: bool, rng: np.random.Generator
    ) -> RowOperator:
        ones = self.ones or max(1, min(_ONES, M // 2))
        # Floyd's method draws distinct rows, for all columns at once.
        rows = np.empty((N, ones), int)
        for k, last in enumerate(range(M - ones, M)):
            drawn = rng.integers(0, last + 1, N)
            is_taken = (rows[:, :k] == drawn[:, None]).any(axis=1)
            rows[:, k] = np.where(is_taken, last, drawn)
        values = np.full(rows.size, ones**-0.5)
        A = scipy.sparse.csc_array((values, rows.ravel(), ones * np.arange(N + 1)), (M, N))
        return RowOperator((M, N), float, partial(_multiply, A), partial(_multiply, A.T))
