"""Random frequencies of the Fourier transform, after random signs."""

from functools import partial

import numpy as np

from cssim.acquisition.row_operator import RowOperator
from cssim.acquisition.transforms import FourierTransform
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.sensing.random.base import FastDesigner, random_signs, random_subset


def _forward(waves: RowOperator, signs: Array, X: Array) -> Array:
    return waves.forward(X * signs)


def _adjoint(waves: RowOperator, signs: Array, Y: Array) -> Array:
    X = waves.backward(Y)
    X *= signs
    return X


@register("designer", "fourier")
class Fourier(FastDesigner):
    """The subsampled randomised Fourier transform, with real rows for real data.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N.
    random_state : int or None
        The seed.

    Notes
    -----
    ``Phi = sqrt(N / M) R F D``: D holds random signs, R picks M distinct rows, and F is the
    unitary DFT, or for real data the orthonormal basis of its N cosines and sines. So M counts
    real numbers for real data, and the rows are orthogonal for any N.

    References
    ----------
    Do, Gan, Nguyen and Tran, "Fast and efficient compressive sensing using structurally random
    matrices", IEEE Transactions on Signal Processing 60(1), 2012.

    Examples
    --------
    >>> design = Fourier(n_components=4)
    >>> design.draw(10).dtype.name, design.draw(10, complex_data=True).dtype.name
    ('float64', 'complex128')
    """

    def _operator(
        self, M: int, N: int, complex_data: bool, rng: np.random.Generator
    ) -> RowOperator:
        signs = random_signs(N, rng, (N / M) ** 0.5)
        waves = FourierTransform((N,), complex_data).operator(random_subset(N, M, rng))
        forward = partial(_forward, waves, signs)
        adjoint = partial(_adjoint, waves, signs)
        return RowOperator((M, N), waves.dtype, forward, adjoint)
