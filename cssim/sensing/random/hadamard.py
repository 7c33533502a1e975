"""Random rows of the Walsh-Hadamard matrix, after random signs."""

import numpy as np

from cssim.acquisition.row_operator import RowOperator
from cssim.acquisition.transforms import sylvester_operator
from cssim.core.registry import register
from cssim.sensing.random.base import FastDesigner, random_signs, random_subset


@register("designer", "hadamard")
class Hadamard(FastDesigner):
    """The subsampled randomised Hadamard transform, with entries of plus or minus 1 / sqrt(M).

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N.
    random_state : int or None
        The seed.

    Notes
    -----
    ``Phi = R H D / sqrt(M)``: D holds random signs, H is Sylvester's matrix and R picks M distinct
    rows, which are orthogonal if N is a power of two. For any other N, H is N random columns of
    the next larger matrix; its first N columns would make some rows nearly equal. The rows are
    then not orthogonal, and with M close to N a few can depend on the others.

    References
    ----------
    Tropp, "Improved analysis of the subsampled randomized Hadamard transform", Advances in
    Adaptive Data Analysis 3, 2011.

    Examples
    --------
    >>> design = Hadamard(n_components=4)
    >>> x = np.arange(16.0)
    >>> np.allclose(design.operator(16) @ x, design.draw(16) @ x)
    True
    """

    def _operator(
        self, M: int, N: int, complex_data: bool, rng: np.random.Generator
    ) -> RowOperator:
        size = 1 << (N - 1).bit_length()  # The least power of two that is at least N.
        signs = random_signs(N, rng, M**-0.5)
        columns = random_subset(size, N, rng)
        return sylvester_operator(size, random_subset(size, M, rng), columns, signs)
