"""Random rows of the Walsh-Hadamard matrix, after random signs."""

from functools import partial

import numpy as np

from cssim.core.parallel import blocks, thread_map
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.sensing.random._hadamard_kernels import hadamard_apply
from cssim.sensing.random.base import FastDesigner, random_signs, random_subset
from cssim.signals.row_operator import RowOperator

#: The indices of some rows or columns of the full Hadamard matrix, and a weight for each.
Side = tuple[Array, Array]
#: A thread transforms at least this many values at a time.
_VALUES_A_THREAD = 2**17


def _apply(size: int, source: Side, target: Side, X: Array) -> Array:
    """Multiply the rows of X by a part of the Hadamard matrix of order `size`."""
    out = np.empty((len(X), len(target[0])))
    thread_map(
        lambda part: hadamard_apply(X[part], *source, *target, size, out[part]),
        blocks(len(X), _VALUES_A_THREAD // size),
    )
    return out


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
        columns = (random_subset(size, N, rng).astype(np.uint64), signs)
        rows = (random_subset(size, M, rng).astype(np.uint64), np.ones(M))
        forward = partial(_apply, size, columns, rows)
        adjoint = partial(_apply, size, rows, columns)
        return RowOperator((M, N), float, forward, adjoint)
