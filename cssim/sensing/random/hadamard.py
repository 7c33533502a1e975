"""Random rows of the Walsh-Hadamard matrix, after random signs."""

from functools import partial

import numpy as np

from cssim.core.parallel import blocks, thread_map
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.sensing.random._transform_kernels import hadamard_apply, hadamard_rows
from cssim.sensing.random.base import FastDesigner, random_signs, random_subset
from cssim.signals.row_operator import RowOperator

Side = tuple[Array, Array]  # places in the full matrix, and their weights


def _choose(M: int, N: int, rng: np.random.Generator) -> tuple[int, Side, Side]:
    size = 1 << (N - 1).bit_length()
    signs = random_signs(N, rng, M**-0.5)
    columns = random_subset(size, N, rng)
    return size, (random_subset(size, M, rng), np.ones(M)), (columns, signs)


def _apply(size: int, source: Side, target: Side, X: Array) -> Array:
    out = np.empty((len(X), len(target[0])))
    thread_map(
        lambda part: hadamard_apply(X[part], *source, *target, size, out[part]),
        blocks(len(X), 2**17 // size),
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
    """

    def _draw(self, M: int, N: int, complex_data: bool, rng: np.random.Generator) -> Array:
        _, rows, columns = _choose(M, N, rng)
        out = np.empty((M, N))
        hadamard_rows(rows[0], *columns, out)
        return out

    def _operator(
        self, M: int, N: int, complex_data: bool, rng: np.random.Generator
    ) -> RowOperator:
        size, rows, columns = _choose(M, N, rng)
        forward = partial(_apply, size, columns, rows)
        return RowOperator((M, N), float, forward, partial(_apply, size, rows, columns))
