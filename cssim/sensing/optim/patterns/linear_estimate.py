"""The error of the best linear estimate from some readings, which has a closed form."""

import numpy as np
import scipy.linalg

from cssim.core.forking import cached_property
from cssim.core.linalg import inner, product, trace_of
from cssim.core.validation import Array
from cssim.secants.points import Points
from cssim.sensing.optim.patterns.loss import Extras, Loss

#: Unless it is known, a reading's noise is taken to be this share of a sample's variance, or 30 dB.
#: That keeps patterns from relying on faint differences, which their mixing would have to amplify.
ASSUMED_NOISE = 1e-3
#: This share of a sample's variance is added in every direction, so that no factorisation fails.
_JITTER = 1e-9


class Covariance:
    """The covariance C of new signals, scaled so that a sample's mean variance is about 1.

    With no more signals than samples, C is never formed. New signals then leave the span of the
    training signals, so C has a `floor` in every direction: as much as each training signal has
    outside the span of the others.

    Parameters
    ----------
    X : ndarray of shape (n, N)
        Validated signals.
    centre : bool
        Whether to take out their mean.

    Attributes
    ----------
    factor : ndarray of shape (r, N)
        With the floor, ``C = factor^H factor + floor I``, so that readings ``x @ Phi.T`` have the
        covariance ``Phi C Phi^H``.
    floor : float
    variance : float
        A sample's mean variance in the signals' own units, by which C has been divided.
    """

    def __init__(self, X: Array, centre: bool = True) -> None:
        n, N = X.shape
        points = Points(X if centre else np.vstack([X, -X]))
        self.floor = 0.0
        self._matrix: Array | None = None
        if len(points) > N:
            scatter = points.scatter().conj()
            total = scatter.trace().real
            self._matrix = scatter * (N / (total or 1)) + _JITTER * np.eye(N)
            self.factor = scipy.linalg.cholesky(self._matrix, check_finite=False)
        else:
            total = trace_of(points.Z)
            self.factor = points.Z.conj() * np.sqrt(N / (total or 1))
            if centre and total:
                self.floor = _energy_outside_the_others(self.factor) / (N - n + 2)
        self.variance = float(total * points.unit**2 / (len(points) * N))

    def times(self, Phi: Array) -> Array:
        """Return ``Phi @ C``, in the precision of Phi."""
        is_single = Phi.real.dtype == np.float32
        if self._matrix is not None:
            return product(Phi, self._single if is_single else self._matrix)
        factor = self._single if is_single else self.factor
        return product(product(factor, Phi.conj().T).conj().T, factor) + self.floor * Phi

    @cached_property
    def _single(self) -> Array:
        return to_single(self.factor if self._matrix is None else self._matrix)

    @cached_property
    def with_signals(self) -> Array:
        """An (r, N) matrix A for which ``A^H A`` is the square of C without its floor."""
        if self._matrix is not None:
            return self._matrix
        columns = self.factor.conj().T
        gram = inner(columns, columns) + _JITTER * np.eye(len(self.factor))
        return product(scipy.linalg.cholesky(gram, check_finite=False), self.factor)


def to_single(A: Array) -> Array:
    """Return a real or complex array in single precision."""
    return A.astype(np.complex64 if A.dtype.kind == "c" else np.float32)


def _energy_outside_the_others(Z: Array) -> float:
    """Return the summed squared distances of centred points from the flat through the others."""
    gram = inner(Z.T, Z.T)
    size = gram.trace().real / len(gram)
    # Centring leaves the constant vector in the null space. Its term in the inverse is known.
    inverse = np.linalg.inv(gram + size / len(gram) + _JITTER * size * np.eye(len(gram)))
    return float((1 / (inverse.diagonal().real - 1 / (size * len(gram)))).sum())


class LinearEstimate(Loss):
    """The share of a target's variance that the best linear estimate from the readings misses.

    The target is the signal itself, or its measurements by some given rows. The loss then depends
    only on the row space of Phi, but for the noise, and only where the signals have energy.

    With A the covariance of the target with the signal and ``S = Phi C Phi^H + noise I``, the
    estimate explains ``trace(A Phi^H S^-1 Phi A^H)``.

    Parameters
    ----------
    covariance : Covariance
    rows : ndarray of shape (T, N), optional
        The rows whose measurements are the target.
    noise : float
        The variance of a reading's noise, as a share of a sample's mean variance.

    Attributes
    ----------
    cross : ndarray
        The matrix A.
    total : float
        The target's variance.
    """

    steps = 150
    rate = 1.0
    single = True

    def __init__(
        self, covariance: Covariance, rows: Array | None = None, noise: float = ASSUMED_NOISE
    ) -> None:
        self.covariance = covariance
        self.noise = noise
        if rows is None:
            self.cross = covariance.with_signals
            self.total = float(covariance.factor.shape[1])
        else:
            rows = rows / (np.abs(rows).max() or 1)
            self.cross = covariance.times(rows)
            self.total = float(np.vdot(rows, self.cross).real) or 1.0
        self._single_cross = to_single(self.cross)

    def gradient(
        self, Phi: Array, extras: Extras, rng: np.random.Generator | None = None
    ) -> tuple[float, Array, Extras]:
        """Return the share that is missed, and its gradient."""
        A = self._single_cross if Phi.real.dtype == np.float32 else self.cross
        PhiC = self.covariance.times(Phi)
        with_target = product(A, Phi.conj().T).conj().T
        weights = _solve_readings(Phi, PhiC, self.noise, with_target)
        explained = np.vdot(weights, with_target).real
        gradient = (weights @ weights.conj().T) @ PhiC - product(weights, A)
        return 1 - float(explained) / self.total, gradient * (2 / self.total), {}

    def spare_value(self, Phi: Array, extras: Extras) -> float:
        """Return the share that is missed. The covariance stands for new signals already."""
        return self.gradient(Phi, extras)[0]

    def mixing(self, Phi: Array, rows: Array) -> Array:
        """Return the (T, M) matrix that best estimates the measurements of `rows` from Phi's."""
        PhiC = self.covariance.times(Phi)
        return _solve_readings(Phi, PhiC, self.noise, PhiC @ rows.conj().T).conj().T


def _solve_readings(Phi: Array, PhiC: Array, noise: float, right: Array) -> Array:
    """Return ``(Phi C Phi^H + noise I)^-1 @ right``."""
    readings = PhiC @ Phi.conj().T + noise * np.eye(len(Phi))
    return np.linalg.inv(readings).astype(right.dtype) @ right
