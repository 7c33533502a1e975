"""Linear reconstruction: the baselines that know nothing of a manifold's shape."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from cssim.acquisition.acquisition import Acquisition
from cssim.core.errors import InputError
from cssim.core.linalg import as_real, product, scatter
from cssim.core.parallel import serial_blas
from cssim.core.problem import Candidates, Problem
from cssim.core.registry import register
from cssim.core.validation import Array, as_matrix, as_rows
from cssim.inference.whitener import Whitener
from cssim.reconstruction.base import Kept, LearningSolver, Prior, Recover, Recovery, Solver
from cssim.signals.base import Samples, SignalModel

#: Singular values below this share of the measurements' size are rounding error.
_ROUNDING = 1e-13
#: A study condenses a training set that has this many signals for each feature, up to this many
#: features. Beyond them, finding the covariance takes as long as fitting a dozen matrices.
_SIGNALS_PER_FEATURE = 8
_MOST_FEATURES = 2048
#: A covariance matrix gives its eigenvalues to about 1e-15 of the largest. Those below the first
#: of these shares count as zero, and those above the second have five good digits.
_ZERO_VARIANCE = 1e-14
_CLEAR_VARIANCE = 1e-10


class PseudoInverse:
    """The shortest signal that best explains the measurements, ``pinv(Phi) y``.

    Parameters
    ----------
    Phi : array_like of shape (M, N), or a fitted design

    References
    ----------
    R. Penrose, "A generalized inverse for matrices", Mathematical Proceedings of the Cambridge
    Philosophical Society 51, 1955.

    Examples
    --------
    >>> PseudoInverse([[1, 1]]).predict([[4]]).round(3)
    array([[2., 2.]])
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
    Phi : array_like of shape (M, N), a fitted design, or an operator
        The matrix that made the measurements, at the scale at which it made them.
    noise_variance, signal_noise_variance : float
        Of an entry of w and of e in ``y = Phi (x + e) + w``. The first may also have one entry a
        reading, or be a sensor's ``covariance``.

    Attributes
    ----------
    mean_ : ndarray of shape (N,)
        The mean training signal.

    References
    ----------
    S. M. Kay, Fundamentals of Statistical Signal Processing: Estimation Theory, 1993, chapter 12.

    Examples
    --------
    The second sample is twice the first, so measuring the first is enough.

    >>> LMMSE([[1, 0]]).fit([[0, 0], [1, 2], [2, 4]]).predict([[3]]).round(3)
    array([[3., 6.]])
    """

    _FITTED = ("mean_", "_mean_reading", "_to_scores", "_to_signals")

    def __init__(
        self, Phi: Any, noise_variance: Any = 0.0, signal_noise_variance: float = 0.0
    ) -> None:
        self.Phi = Phi
        self.noise_variance = noise_variance
        self.signal_noise_variance = signal_noise_variance

    @serial_blas()
    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn the estimate from (n, N) signals."""
        rows = as_rows(X, check=False)
        n = len(rows)
        self._whitener = self._whitener_for(rows)
        measured = self._whitener.signals(rows)
        self.mean_ = rows.mean(axis=0)
        self._mean_reading = measured.mean(axis=0)

        # The singular vectors of the centred measurements square no condition number.
        scores, sizes, axes = np.linalg.svd(measured - self._mean_reading, full_matrices=False)
        kept = sizes > _ROUNDING * (sizes.max() + np.sqrt(n) * abs(self._mean_reading).sum())
        scores = scores[:, kept]
        sizes = sizes[kept]
        # Whitened noise has unit variance, so n signals carry an energy of n in each direction.
        noise_size = np.sqrt(n) if self._whitener.is_noisy else 0.0
        total = np.hypot(sizes, noise_size)
        self._to_scores = axes[kept].T * (sizes / total / total)
        mean = as_real(self.mean_[None])
        self._to_signals = product(scores.T, as_real(rows)) - scores.sum(axis=0)[:, None] * mean
        return self

    def keep(self) -> Kept:
        """Return the fit as arrays."""
        return {name: getattr(self, name) for name in self._FITTED}

    def restore(self, kept: Kept) -> Self:
        """Take over the fit that `keep` returned, which was made for the same matrix and noise."""
        for name in self._FITTED:
            setattr(self, name, kept[name])
        self._whitener = self._whitener_for(self.mean_)
        return self

    def _whitener_for(self, signals: Array) -> Whitener:
        is_complex = np.iscomplexobj(signals)
        return Whitener(self.Phi, self.noise_variance, self.signal_noise_variance, is_complex)

    @serial_blas()
    def predict(self, Y: ArrayLike) -> Array:
        """Return the (n, N) signals for (n, M) measurements."""
        if not hasattr(self, "mean_"):
            raise InputError("this LMMSE has not been fitted: call fit first")
        scores = (self._whitener.measurements(Y) - self._mean_reading) @ self._to_scores
        X = product(scores, self._to_signals).view(self.mean_.dtype)
        X += self.mean_
        return X


@register("solver", "pseudo_inverse")
@dataclass(frozen=True)
class PseudoInverseSolver(Solver):
    """The shortest signal that best explains the measurements."""

    def prepare(self, acquisition: Acquisition, model: SignalModel, train: Samples) -> Recover:
        """Invert the matrix."""
        return self.restore(acquisition, model, self.keep(acquisition, model, train, {}))

    def keep(
        self, acquisition: Acquisition, model: SignalModel, train: Samples, prior: Prior
    ) -> Kept:
        """Keep the signals' offset, from which shortness is measured."""
        return {"offset": model.offset_of(train.X)}

    def restore(self, acquisition: Acquisition, model: SignalModel, kept: Kept) -> Recover:
        """Invert the matrix."""
        estimate = PseudoInverse(acquisition.Phi)
        offset = kept["offset"]
        baseline = offset * acquisition.Phi.sum(axis=1)
        return lambda Y, truth: Recovery(offset + estimate.predict(Y - baseline))


@register("solver", "lmmse")
@dataclass(frozen=True)
class LMMSESolver(LearningSolver):
    """The linear minimum mean-square estimate, from the training signals' mean and covariance."""

    needs_matrix: ClassVar[bool] = False

    @classmethod
    def candidates(cls, problem: Problem) -> Candidates:
        """Suit any signals."""
        return [{}]

    def learn(self, model: SignalModel, train: Samples) -> Prior:
        """Condense many training signals into a few, which give every matrix the same estimate."""
        few = _with_same_moments(train.X)
        return {} if few is None else {"signals": few}

    def decoder(
        self, acquisition: Acquisition, model: SignalModel, train: Samples, prior: Prior
    ) -> Recover:
        """Learn the estimate."""
        return self.restore(acquisition, model, self.keep(acquisition, model, train, prior))

    def keep(
        self, acquisition: Acquisition, model: SignalModel, train: Samples, prior: Prior
    ) -> Kept:
        """Keep the affine map."""
        signals = prior.get("signals", train.X)
        return LMMSE(acquisition.Phi, acquisition.covariance).fit(signals).keep()

    def restore(self, acquisition: Acquisition, model: SignalModel, kept: Kept) -> Recover:
        """Apply it."""
        estimate = LMMSE(acquisition.Phi, acquisition.covariance).restore(kept)
        return lambda Y, truth: Recovery(estimate.predict(Y))


@serial_blas()
def _with_same_moments(X: Array) -> Array | None:
    """Return two signals for each direction in which X varies, with X's mean and covariance.

    The answer is None if they would save too little time, or if the covariance loses digits.
    """
    signals = as_rows(X)
    real = as_real(signals)
    n, N = real.shape
    if n < _SIGNALS_PER_FEATURE * N or N > _MOST_FEATURES:
        return None
    spans = np.ptp(real, axis=0)
    if not spans.any():
        return None
    mean = real.mean(axis=0)
    units = np.where(spans > 0, spans, np.inf)  # Features of any size keep their digits.
    variances, axes = np.linalg.eigh(scatter(lambda part: (real[part] - mean) / units, n, N) / n)
    kept = variances > _ZERO_VARIANCE * variances[-1]
    if variances[kept].min() < _CLEAR_VARIANCE * variances[-1]:
        return None
    steps = (axes[:, kept] * np.sqrt(kept.sum() * variances[kept])).T * spans
    return np.ascontiguousarray(mean + np.vstack([steps, -steps])).view(signals.dtype)
