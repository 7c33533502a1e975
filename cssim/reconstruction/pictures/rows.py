"""A sensor's rows and their noise, in the real form in which a picture is fitted to them.

Both kinds of rows answer one question. If blocks are wrong by white errors of some variance, and
leave a residual in the readings, what is the best linear estimate of those errors?
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from cssim.acquisition.operators import Operator
from cssim.core.linalg import as_real, product, real_form
from cssim.core.parallel import serial_blas
from cssim.core.validation import Array, make_rng
from cssim.priors.posterior import RowSpace

#: No reading is taken to be more precise than the noisiest by more than this factor in variance.
_LEAST_VARIANCE = 1e-14
#: An operator's system is solved from the last answer until its residual has shrunk by this factor,
#: in at most so many steps. The recovery's next step goes on from there.
_SHRINK = 0.1
_MOST_STEPS = 10


class Rows(ABC):
    """Real rows that turn (n, N) blocks into (n, m) readings with independent noise.

    A complex pixel or reading counts as two real ones, side by side.

    Attributes
    ----------
    variances : ndarray of shape (m,)
        The variance of each reading's noise. A row has length 1, at least on average.
    """

    variances: Array

    @abstractmethod
    def readings(self, Y: Array) -> Array:
        """Return the (n, m) readings that real or complex measurements amount to."""

    @abstractmethod
    def forward(self, blocks: Array) -> Array:
        """Return the (n, m) readings of (n, N) blocks."""

    @abstractmethod
    def errors(self, residual: Array, variance: float) -> Array:
        """Return the (n, N) estimate of white errors of this variance from their noisy readings."""


class MatrixRows(Rows):
    """A matrix, turned into orthonormal rows. Any rank or conditioning is then alike.

    Parameters
    ----------
    Phi : ndarray of shape (M, N)
    on_readings : ndarray
        The variance of the noise on each real number of a measurement.
    on_signal : float
        That of the noise on each real number of a pixel.
    is_complex : bool
        Whether the picture is complex.
    """

    @serial_blas()
    def __init__(self, Phi: Array, on_readings: Array, on_signal: float, is_complex: bool) -> None:
        is_noisy = bool(on_readings.any())
        deviations = np.ones(len(on_readings))
        if is_noisy:
            deviations = on_readings.clip(_LEAST_VARIANCE * on_readings.max()) ** 0.5
        space = RowSpace(real_form(Phi, is_complex) / deviations[:, None], is_noisy)
        self._reduction = space.reduction / deviations[:, None]
        self._rows = {"d": space.rows, "f": space.rows.astype(np.float32)}
        self.variances = space.noise(0.0) ** 2 + on_signal

    def readings(self, Y: Array) -> Array:
        """Return the readings of the orthonormal rows."""
        return product(as_real(Y), self._reduction)

    def forward(self, blocks: Array) -> Array:
        """Multiply, in the blocks' own precision."""
        return product(blocks, self._rows[blocks.dtype.char].T)

    def errors(self, residual: Array, variance: float) -> Array:
        """Apply each row's Wiener gain."""
        gains = (variance / (variance + self.variances)).astype(residual.dtype)
        return product(residual * gains, self._rows[residual.dtype.char])


class OperatorRows(Rows):
    """An operator. If its rows are not orthogonal, a linear system is solved by iteration.

    The parameters are those of `MatrixRows`. One object serves one recovery at a time.
    """

    def __init__(self, Phi: Operator, on_readings: Array, on_signal: float, is_complex: bool):
        self._Phi = Phi
        self._pixel_type = complex if is_complex else float
        self._reading_type = np.result_type(Phi.dtype, self._pixel_type)
        self._length = 1.0
        probe = make_rng(0, "probe").choice([-1.0, 1.0], (1, len(on_readings)))
        echo = self.forward(self._backward(probe))
        energy = float(np.mean(echo * probe))
        self._is_orthogonal = np.allclose(echo, energy * probe, rtol=1e-9, atol=0)
        self._length = energy**0.5 or 1.0
        self._on_readings = on_readings / self._length**2
        self._on_signal = on_signal
        self.variances = self._on_readings + on_signal
        self._solution: Any = None

    def readings(self, Y: Array) -> Array:
        """Return the readings of rows whose mean squared length is 1."""
        return as_real(Y) / self._length

    def forward(self, blocks: Array) -> Array:
        """Apply the operator."""
        pixels = np.ascontiguousarray(blocks, float).view(self._pixel_type)
        Y = np.ascontiguousarray(self._Phi.matmat(pixels.T).T, self._reading_type)
        return as_real(Y) / self._length

    def _backward(self, readings: Array) -> Array:
        Y = (readings / self._length).view(self._reading_type)
        pixels = self._Phi.rmatmat(Y.T).T
        pixels = pixels if self._pixel_type is complex else pixels.real
        return as_real(np.ascontiguousarray(pixels, self._pixel_type))

    def errors(self, residual: Array, variance: float) -> Array:
        """Return ``v Phi' ((v + s) Phi Phi' + R)^-1 residual``, for noise s and R."""
        total = variance + self._on_signal
        ridge = self._on_readings / total
        weights = residual / (1 + ridge) if self._is_orthogonal else self._solve(residual, ridge)
        return self._backward(weights * (variance / total))

    def _solve(self, target: Array, ridge: Array) -> Array:
        """Approach the w with ``(Phi Phi' + ridge) w = target``, by conjugate residuals.

        Unlike conjugate gradients, these never raise the residual, even if rows are dependent.
        """

        def apply(weights: Array) -> Array:
            return self.forward(self._backward(weights)) + ridge * weights

        def dot(a: Array, b: Array) -> Array:
            return np.einsum("nm,nm->n", a, b)[:, None] + np.finfo(float).tiny

        solution = np.zeros(target.shape)
        residual = target.astype(float)
        if self._solution is not None:
            rest = residual - apply(self._solution)
            is_nearer = dot(rest, rest) < dot(residual, residual)
            solution = np.where(is_nearer, self._solution, 0)
            residual = np.where(is_nearer, rest, residual)
        direction = np.zeros(target.shape)
        moved = np.zeros(target.shape)
        energy: Any = np.inf
        goal = _SHRINK**2 * dot(residual, residual).sum()
        for _ in range(_MOST_STEPS):
            image = apply(residual)
            previous = energy
            energy = dot(residual, image)
            direction = residual + energy / previous * direction
            moved = image + energy / previous * moved
            length = energy / dot(moved, moved)
            solution += length * direction
            residual -= length * moved
            if dot(residual, residual).sum() <= goal:
                break
        self._solution = solution
        return solution
