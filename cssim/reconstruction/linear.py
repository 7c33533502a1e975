"""Linear reconstruction: the baselines that know nothing of a manifold's shape."""

from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from cssim.acquisition.acquisition import Acquisition
from cssim.core.errors import InputError
from cssim.core.linalg import UNPACKED, as_real, pieces
from cssim.core.parallel import blocks, serial_blas, thread_map
from cssim.core.registry import register
from cssim.core.validation import Array, as_matrix, as_rows
from cssim.inference.whitener import Whitener
from cssim.reconstruction._linear_kernels import affine_terms
from cssim.reconstruction.base import Recover, Recovery, Solver
from cssim.signals.base import Samples, SignalModel


class PseudoInverse:
    """The shortest signal that best explains the measurements, ``pinv(Phi) y``.

    Parameters
    ----------
    Phi : array_like of shape (M, N), or a fitted design
    """

    def __init__(self, Phi: Any) -> None:
        matrix = as_matrix(Phi)
        self._inverse = np.linalg.pinv(matrix, max(matrix.shape) * np.finfo(float).eps).T

    def fit(self, X: ArrayLike | None = None, y: None = None) -> Self:
        """Do nothing: this estimate needs no training signals."""
        return self

    def predict(self, Y: ArrayLike) -> Array:
        """Return the (n, N) signals for (n, M) measurements."""
        return as_rows(Y, "Y", width=len(self._inverse)) @ self._inverse


class LMMSE:
    """The affine estimate of least mean-square error on the training signals.

    It is ``m + C Phi^T (Phi C Phi^T + R)^+ (y - Phi m)``, for the signals' mean m and covariance
    C and the noise's covariance R. C is never formed. Complex numbers count as pairs of real
    ones, so the signals need not be circular.

    Parameters
    ----------
    Phi : array_like of shape (M, N), or a fitted design
        The matrix that made the measurements, at the scale at which it made them.
    noise_variance, signal_noise_variance : float
        Of an entry of w and of e in ``y = Phi (x + e) + w``.
    """

    def __init__(
        self, Phi: Any, noise_variance: float = 0.0, signal_noise_variance: float = 0.0
    ) -> None:
        self.Phi = Phi
        self.noise_variance = noise_variance
        self.signal_noise_variance = signal_noise_variance

    @serial_blas()
    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn the estimate from (n, N) signals."""
        rows = as_rows(X, check=False)
        variances = self.noise_variance, self.signal_noise_variance
        self._whitener = Whitener(self.Phi, *variances, np.iscomplexobj(rows))
        n, measured = len(rows), self._whitener.signals(rows)
        self._offset = np.full(n, 1 / n) @ measured
        moment, sums, cross = _moments(measured, self._offset, as_real(rows))
        # Centring leaves rounding errors as large as the mean's, which are not to be inverted.
        ridge, floor = n * any(variances), 1e-13 * n**0.5 * abs(self._offset).sum()
        inverse = _inverse(moment, ridge, floor)
        if inverse is None:  # fit in orthogonal coordinates, which square no condition number
            _, sizes, axes = np.linalg.svd(centred := measured - self._offset, full_matrices=False)
            kept = sizes > 1e-13 * sizes.max() + floor
            inverse = axes[kept].T / np.hypot(sizes[kept], ridge**0.5)
            _, sums, cross = _moments(centred @ inverse, np.zeros(kept.sum()), as_real(rows))
        # From the sums of terms times signals, this gives the gain and then the mean.
        mix = np.zeros((len(moment) + 1, len(cross)))
        mix[:-1, :-1], mix[:-1, -1], mix[-1, -1] = inverse, inverse @ sums / -n, 1 / n
        self._gain = mix @ cross
        self.mean_ = self._gain[-1].view(rows.dtype)
        return self

    @serial_blas()
    def predict(self, Y: ArrayLike) -> Array:
        """Return the (n, N) signals for (n, M) measurements."""
        if not hasattr(self, "mean_"):
            raise InputError("this LMMSE has not been fitted: call fit first")
        measured, gain = self._whitener.measurements(Y), self._gain
        X = np.empty((len(measured), gain.shape[1]))

        def fill(part: slice) -> None:
            for rows in _in_cache(part, gain.size):
                np.matmul(_terms(measured[rows], self._offset), gain, out=X[rows])

        thread_map(fill, pieces(len(X), X.size * (len(gain) + 16)))
        return X.view(self.mean_.dtype)


def _in_cache(part: slice, work: int) -> list[slice]:
    """Cut rows of `work` multiply-adds each into blocks that BLAS need not pack, if not too low."""
    height = UNPACKED // work if work < 4000 else 1024
    return [slice(k, min(k + height, part.stop)) for k in range(part.start, part.stop, height)]


def _terms(measured: Array, offset: Array) -> Array:
    affine_terms(measured, offset, terms := np.empty((len(measured), len(offset) + 1)))
    return terms


def _moments(measured: Array, offset: Array, X: Array) -> tuple[Array, Array, Array]:
    """Return ``Z' Z``, the sum of Z's rows and ``(Z, 1)' X``, where ``Z = measured - offset``."""
    work = (len(offset) + 1) * X.shape[1]

    @np.errstate(over="ignore", invalid="ignore")  # `_inverse` refuses such a moment
    def add_up(part: slice) -> tuple[Array, Array]:
        moment: Any = 0
        cross: Any = 0
        for rows in _in_cache(part, work):
            terms = _terms(measured[rows], offset)
            moment += terms.T @ terms[:, :-1]
            cross += terms.T @ X[rows]
        return moment, cross

    # Each piece's sums are as large as M signals, so it gets several times as many.
    last = pieces(len(X), len(X) * work + 16 * X.size)[-1]
    shares = thread_map(add_up, blocks(len(X), max(last.stop - last.start, 4 * len(offset))))
    moment, cross = (reduce(iadd, each) for each in zip(*shares, strict=True))
    return moment[:-1], moment[-1], cross


def _inverse(moment: Array, ridge: float, floor: float) -> Array | None:
    """Return ``(moment + ridge I)^-1``; None if that loses digits, or an axis is under `floor`."""
    moment = moment + ridge * np.eye(len(moment))
    if not 1e-200 < (size := moment.trace()) < 1e200:
        return None
    *_, inverse, failed = lapack.dposv(moment, np.eye(len(moment)))
    return inverse if not failed and 1 / inverse.trace() > max(1e-6 * size, floor**2) else None


@register("solver", "pseudo_inverse")
@dataclass(frozen=True)
class PseudoInverseSolver(Solver):
    """The shortest signal that best explains the measurements."""

    def prepare(self, acquisition: Acquisition, model: SignalModel, train: Samples) -> Recover:
        """Invert the matrix."""
        estimate = PseudoInverse(acquisition.Phi)
        return lambda Y, truth: Recovery(estimate.predict(Y))


@register("solver", "lmmse")
@dataclass(frozen=True)
class LMMSESolver(Solver):
    """The linear minimum mean-square estimate, from the training signals' mean and covariance."""

    def prepare(self, acquisition: Acquisition, model: SignalModel, train: Samples) -> Recover:
        """Learn the estimate."""
        estimate = LMMSE(acquisition.Phi, *acquisition.variances).fit(train.X)
        return lambda Y, truth: Recovery(estimate.predict(Y))
