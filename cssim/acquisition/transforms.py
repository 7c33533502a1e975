"""The Hadamard, cosine and Fourier transforms, from which a sensor may take any rows.

Each is an orthonormal N x N matrix on flattened signals of one shape, with any number of axes.
Row k belongs to the frequency ``np.unravel_index(k, shape)``, so row 0 is the constant one.
"""

import math
from abc import ABC, abstractmethod
from functools import partial
from typing import Literal

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from cssim.acquisition._hadamard_kernels import hadamard_apply
from cssim.acquisition.row_operator import RowOperator
from cssim.core.errors import InputError
from cssim.core.parallel import blocks, thread_count, thread_map
from cssim.core.validation import Array

TransformName = Literal["hadamard", "dct", "fourier"]

#: A thread transforms at least this many values at a time.
_VALUES_A_THREAD = 2**17


class Transform(ABC):
    """An orthonormal transform with a fast algorithm.

    Parameters
    ----------
    shape : tuple of int
        The shape of one signal.
    complex_signals : bool
        Whether the signals are complex. Real signals always get real rows.
    """

    def __init__(self, shape: tuple[int, ...], complex_signals: bool = False) -> None:
        self.shape = tuple(int(side) for side in shape)
        self.size = math.prod(self.shape)
        self.complex_signals = complex_signals

    @abstractmethod
    def operator(self, chosen: Array) -> RowOperator:
        """Return some distinct rows, in the given order, as an operator that needs no matrix."""

    def rows(self, chosen: ArrayLike) -> Array:
        """Return the (M, N) matrix of some distinct rows. Each has length 1."""
        return self.operator(np.asarray(chosen)).matrix()

    def analyse(self, X: Array) -> Array:
        """Return the (n, N) readings of (n, N) signals under every row."""
        return self.operator(np.arange(self.size)).forward(X)

    def frequencies(self) -> Array:
        """Return for each axis and row the half-cycles across the signal, as (axes, N) integers."""
        return np.indices(self.shape).reshape(len(self.shape), -1)

    def radii(self) -> Array:
        """Return each row's distance from frequency zero, in half-cycles along the longest axis."""
        stretch = max(self.shape) / np.array(self.shape)
        return np.linalg.norm(self.frequencies() * stretch[:, None], axis=0)

    def lowest_first(self) -> Array:
        """Return all rows' indices, by rising `radii`."""
        return np.argsort(self.radii(), kind="stable")

    def _as_signals(self, X: Array) -> Array:
        return X.reshape(len(X), *self.shape)

    @property
    def _fft_options(self) -> dict:
        axes = tuple(range(1, len(self.shape) + 1))
        return {"s": self.shape, "axes": axes, "norm": "ortho", "workers": thread_count()}


class HadamardTransform(Transform):
    """The Walsh-Hadamard transform. A row's frequency on an axis is its number of sign changes.

    Examples
    --------
    >>> 2 * HadamardTransform((4,)).rows([0, 1, 2])
    array([[ 1.,  1.,  1.,  1.],
           [ 1.,  1., -1., -1.],
           [ 1., -1., -1.,  1.]])
    """

    def __init__(self, shape: tuple[int, ...], complex_signals: bool = False) -> None:
        super().__init__(shape, complex_signals)
        if self.size & (self.size - 1):
            raise InputError(
                "the Hadamard transform needs signals whose sides are powers of two, not "
                f"{' x '.join(map(str, self.shape))}: pad or resize them, or use the DCT"
            )

    def operator(self, chosen: Array) -> RowOperator:
        """Return some distinct rows, in the given order, as an operator that needs no matrix."""
        # A Kronecker product of Sylvester's matrices is again one, so all axes are done at once.
        changes = np.unravel_index(chosen, self.shape)
        places = tuple(map(_sylvester_rows, changes, self.shape))
        rows = np.ravel_multi_index(places, self.shape)
        weights = np.full(self.size, self.size**-0.5)
        return sylvester_operator(self.size, rows, np.arange(self.size), weights)


class CosineTransform(Transform):
    """The discrete cosine transform of type II, as in JPEG."""

    def operator(self, chosen: Array) -> RowOperator:
        """Return some distinct rows, in the given order, as an operator that needs no matrix."""
        maps = partial(self._forward, chosen), partial(self._adjoint, chosen)
        return RowOperator((len(chosen), self.size), float, *maps)

    def _forward(self, chosen: Array, X: Array) -> Array:
        spectrum = scipy.fft.dctn(self._as_signals(X), **self._fft_options)
        return spectrum.reshape(X.shape).take(chosen, axis=1)

    def _adjoint(self, chosen: Array, Y: Array) -> Array:
        spectrum = np.zeros((len(Y), self.size))
        spectrum[:, chosen] = Y
        X = scipy.fft.idctn(self._as_signals(spectrum), overwrite_x=True, **self._fft_options)
        return X.reshape(spectrum.shape)


class FourierTransform(Transform):
    """The discrete Fourier transform, with NumPy's order of frequencies.

    A real signal's coefficients at the frequencies k and -k are conjugate, so the two hold only
    two real numbers. Of their rows, the earlier then gives the real part (a cosine) and the later
    the imaginary part (a sine), each times sqrt(2).
    """

    def operator(self, chosen: Array) -> RowOperator:
        """Return some distinct rows, in the given order, as an operator that needs no matrix."""
        shape = (len(chosen), self.size)
        if self.complex_signals:
            maps = partial(self._forward, chosen), partial(self._adjoint, chosen)
            return RowOperator(shape, complex, *maps)

        # The real FFT holds only the frequencies that are not negative on the last axis. Any other
        # is read from its opposite, whose imaginary part has the other sign.
        opposite = self._opposite(chosen)
        is_sine = opposite < chosen
        width = self.shape[-1]
        is_held = chosen % width <= width // 2
        line, column = np.divmod(np.where(is_held, chosen, opposite), width)
        places = 2 * (line * (width // 2 + 1) + column) + is_sine
        weights = np.where(opposite == chosen, 1.0, math.sqrt(2))
        weights[is_sine & ~is_held] *= -1
        # The inverse counts twice each frequency whose opposite is not held.
        adjoint_weights = np.where(2 * column % width == 0, weights, weights / 2)
        forward = partial(self._real_forward, places, weights)
        adjoint = partial(self._real_adjoint, places, adjoint_weights)
        return RowOperator(shape, float, forward, adjoint)

    def frequencies(self) -> Array:
        """Return for each axis and row the half-cycles across the signal, as (axes, N) integers."""
        cycles = super().frequencies()
        return 2 * np.minimum(cycles, np.array(self.shape)[:, None] - cycles)

    def lowest_first(self) -> Array:
        """Return all rows' indices by rising `radii`, with each cosine just before its sine."""
        return np.lexsort((self.points(), self.radii()))

    def points(self) -> Array:
        """Return an (N,) label of each row's point of k-space; a cosine and its sine share one."""
        every = np.arange(self.size)
        return every if self.complex_signals else np.minimum(every, self._opposite(every))

    def lines(self) -> Array:
        """Return an (N,) label of each row's line of k-space, which runs along the last axis.

        For real signals a line and its opposite count as one, so most have twice as many rows.
        """
        every = np.arange(self.size)
        width = self.shape[-1]
        if self.complex_signals:
            return every // width
        return np.minimum(every // width, self._opposite(every) // width)

    def _opposite(self, rows: Array) -> Array:
        """Return the indices of the frequencies -k."""
        negated = tuple(-index for index in np.unravel_index(rows, self.shape))
        return np.ravel_multi_index(negated, self.shape, mode="wrap")

    def _forward(self, chosen: Array, X: Array) -> Array:
        spectrum = scipy.fft.fftn(self._as_signals(X), **self._fft_options)
        return spectrum.reshape(X.shape).take(chosen, axis=1)

    def _adjoint(self, chosen: Array, Y: Array) -> Array:
        spectrum = np.zeros((len(Y), self.size), complex)
        spectrum[:, chosen] = Y
        X = scipy.fft.ifftn(self._as_signals(spectrum), overwrite_x=True, **self._fft_options)
        return X.reshape(spectrum.shape)

    def _real_forward(self, places: Array, weights: Array, X: Array) -> Array:
        spectrum = scipy.fft.rfftn(self._as_signals(X), **self._fft_options)
        return spectrum.reshape(len(X), -1).view(float).take(places, axis=1) * weights

    def _real_adjoint(self, places: Array, weights: Array, Y: Array) -> Array:
        spectrum = np.zeros((len(Y), *self.shape[:-1], self.shape[-1] // 2 + 1), complex)
        spectrum.reshape(len(Y), -1).view(float)[:, places] = Y * weights
        X = scipy.fft.irfftn(spectrum, overwrite_x=True, **self._fft_options)
        return X.reshape(len(Y), self.size)


TRANSFORMS: dict[str, type[Transform]] = {
    "hadamard": HadamardTransform,
    "dct": CosineTransform,
    "fourier": FourierTransform,
}


def sylvester_operator(size: int, rows: Array, columns: Array, weights: Array) -> RowOperator:
    """Return some rows and weighted columns of Sylvester's Hadamard matrix of order `size`."""
    outputs = (rows.astype(np.uint64), np.ones(len(rows)))
    inputs = (columns.astype(np.uint64), weights)
    forward = partial(_apply_sylvester, size, inputs, outputs)
    adjoint = partial(_apply_sylvester, size, outputs, inputs)
    return RowOperator((len(rows), len(columns)), float, forward, adjoint)


def _apply_sylvester(
    size: int, inputs: tuple[Array, Array], outputs: tuple[Array, Array], X: Array
) -> Array:
    out = np.empty((len(X), len(outputs[0])))
    thread_map(
        lambda part: hadamard_apply(X[part], *inputs, *outputs, size, out[part]),
        blocks(len(X), _VALUES_A_THREAD // size),
    )
    return out


def _sylvester_rows(sign_changes: Array, size: int) -> Array:
    """Return the rows of Sylvester's matrix that have these numbers of sign changes.

    A row's index is the Gray code of that number, with its bits in reverse.
    """
    gray = sign_changes ^ (sign_changes >> 1)
    rows = np.zeros_like(gray)
    for bit in range(size.bit_length() - 1):
        rows = 2 * rows + (gray >> bit & 1)
    return rows
