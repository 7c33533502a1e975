"""A mixture's posterior for one batch of signals, with the gradient of its errors in the matrix.

`cssim.priors.posterior` has the same posterior for one fixed matrix. Here the matrix changes at
every step, so nothing is prepared that one small batch would not repay.

With the matrix A, component k gives the readings the mean ``m_k = A mean_k`` and the covariance
``S_k = B_k' B_k + S_0``, where ``B_k = W_k A'`` and S_0 holds the floor and the noise. For a pair
of a signal and a component, ``e = y - m_k`` and ``s = S_k^-1 e``. A name that starts with ``d_``
is the loss's derivative in the rest of the name.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import get_lapack_funcs

from cssim.core.linalg import squared_norms
from cssim.core.validation import Array
from cssim.priors.frame import Frame
from cssim.priors.mixture import Mixture
from cssim.sensing.trained._kernels import (
    invert,
    mahalanobis,
    outer_products,
    rows_times,
    sum_rows,
    times_rows,
)

#: A component under this share of a signal's most probable one is left out.
_NEGLIGIBLE = 3e-3
#: The right class gets this much on top of its probability, so that a hopeless signal, or a wrong
#: label, cannot dominate a step.
_CREDIT_IF_WRONG = 0.05
#: The floor is at least this share of the components' spread, which suits single precision.
_LEAST_FLOOR = 1e-3
#: With more readings than this, LAPACK inverts the covariances faster than the kernel does.
_MOST_SIDE_BY_SIDE = 100


class Model:
    """A mixture that is cut to its leading coordinates, for speed. All is in the frame's units.

    What the signals have outside those coordinates is taken as white noise, and is not recovered.
    """

    def __init__(self, frame: Frame, mixture: Mixture, leading: int, dtype: type) -> None:
        self.frame = frame
        self.log_weights = np.log(mixture.weights)
        self.classes = mixture.classes
        self.axes: Array = frame.axes[:leading].astype(dtype)
        self.means: Array = np.ascontiguousarray(mixture.means[:, :leading], dtype)
        self.factors: Array = np.ascontiguousarray(mixture.factors[:, :, :leading], dtype)
        floor = np.maximum(mixture.floor, _LEAST_FLOOR * mixture.spread)
        cut = mixture.means[:, leading:] ** 2 + (mixture.factors[:, :, leading:] ** 2).sum(axis=1)
        cut_variance = (floor[leading:] + mixture.weights @ cut).sum()
        cut_variance /= max(frame.axes.shape[1] - leading, 1)
        self.white_variance = float(frame.outside + cut_variance)
        # The white noise lies along the leading coordinates too, where it is part of the floor.
        floor = np.maximum(floor[:leading] - cut_variance, 0)
        self.floor: Array = floor.astype(dtype)
        self.spread: Array = (floor + mixture.spread[:leading]).astype(dtype)


class Readings(NamedTuple):
    """A real (M, N) matrix, the (M,) variances of its readings' noise, and that of a signal's."""

    Phi: Array
    variances: Array
    signal_variance: float


class Batch:
    """The posterior of n signals, measured with noise. Call one of the losses, then `gradient`.

    Parameters
    ----------
    model : Model
    readings : Readings
        In the frame's units.
    X : ndarray of shape (n, N)
        Signals less the frame's mean, in its units.
    temperature : float
        Likelihoods are raised to the power ``1 / temperature``.
    rng : Generator
        For the noise.
    """

    def __init__(
        self,
        model: Model,
        readings: Readings,
        X: Array,
        temperature: float,
        rng: np.random.Generator,
    ) -> None:
        self._model = model
        self._X = X
        self._temperature = temperature
        self._measure(readings, rng)
        K, r, leading = model.factors.shape
        self._B = (model.factors.reshape(K * r, leading) @ self._on_axes.T).reshape(
            K, r, len(self._A)
        )
        self._precisions = self._B.mT.copy() @ self._B
        self._precisions += self._shared_covariance
        log_determinants = _invert(self._precisions)
        centres = model.means @ self._on_axes.T
        log_peaks = model.log_weights - log_determinants / (2 * temperature)
        self._k, self._i, self._p = self._probable_pairs(centres, log_peaks)
        self._starts = np.searchsorted(self._k, np.arange(K + 1))
        e = self._Y.take(self._i, axis=0) - centres.take(self._k, axis=0)
        self._s = rows_times(e, self._precisions, self._starts)

    def _measure(self, readings: Readings, rng: np.random.Generator) -> None:
        """Draw the readings, mixed so that a typical component's covariance is the identity.

        No loss depends on that mixing, which only keeps single precision accurate.
        """
        model = self._model
        dtype = self._X.dtype
        Phi = readings.Phi.astype(dtype)
        self._white_variance = model.white_variance + readings.signal_variance
        on_axes = Phi @ model.axes.T
        noise = self._white_variance * (Phi @ Phi.T) + np.diag(readings.variances)
        typical = (on_axes * model.spread) @ on_axes.astype(float).T + noise
        typical += 1e-6 * np.diag(typical.diagonal())
        mixing = np.linalg.inv(np.linalg.cholesky(typical))
        self._mixing = mixing.astype(dtype)
        self._A = self._mixing @ Phi
        self._on_axes = self._mixing @ on_axes
        self._shared_covariance = (self._on_axes * model.floor) @ self._on_axes.T
        self._shared_covariance += mixing @ noise @ mixing.T

        self._variances = readings.variances
        deviations = np.sqrt(readings.variances)
        self._noise = (deviations * rng.standard_normal((len(self._X), len(Phi)))).astype(dtype)
        self._seen = self._X
        if readings.signal_variance:
            draws = rng.standard_normal(self._X.shape, np.float32)
            self._seen = self._X + float(readings.signal_variance) ** 0.5 * draws
        self._Y = self._seen @ self._A.T + self._noise @ self._mixing.T

    def _probable_pairs(self, centres: Array, log_peaks: Array) -> tuple[Array, Array, Array]:
        """Return the component, the signal and the probability of each pair that matters."""
        scores = mahalanobis(self._Y.T.copy(), centres, self._precisions)
        scores /= -2 * self._temperature
        scores += log_peaks.astype(scores.dtype)[:, None]
        scores -= scores.max(axis=0)
        kept = np.flatnonzero(scores > math.log(_NEGLIGIBLE))
        components, signals = np.divmod(kept, len(self._Y))
        p = np.exp(scores.take(kept))
        p /= np.bincount(signals, p)[signals]
        return components, signals, p

    def _by_signal(self, values: Array) -> Array:
        """Return the sums over each signal's pairs."""
        return sum_rows(values.reshape(len(values), -1), self._i, len(self._X))

    def class_loss(self, classes: Array) -> float:
        """Return the mean of ``-log`` of the right class's probability, plus a little credit."""
        is_right = self._model.classes[self._k] == classes[self._i]
        right = self._by_signal(self._p * is_right)[:, 0]
        credited = (right + _CREDIT_IF_WRONG) / (1 + _CREDIT_IF_WRONG)
        slopes = (right[self._i] - is_right) / (right + _CREDIT_IF_WRONG)[self._i]
        self._d_scores = self._p * slopes / len(classes)
        self._errors: Array | None = None
        return float(-np.log(credited).mean())

    def squared_error(self, Z: Array) -> float:
        """Return the mean squared error of the posterior means, given X's leading coordinates."""
        model = self._model
        p = self._p[:, None]
        latent = times_rows(self._B, self._s, self._starts)
        on_pieces = rows_times(p * latent, model.factors, self._starts)
        probabilities = np.zeros((len(Z), len(model.means)), Z.dtype)
        probabilities[self._i, self._k] = self._p
        self._mean_s = self._by_signal(p * self._s)
        errors = self._by_signal(on_pieces) + probabilities @ model.means
        errors += self._mean_s @ (self._on_axes * (model.floor + model.white_variance))
        errors -= Z
        self._errors = errors
        outside = squared_norms(self._X) - squared_norms(Z)
        return float(squared_norms(errors).mean() + outside.mean(dtype=float))

    def gradient(self) -> tuple[Array, Array]:
        """Return the last loss's gradients in the (M, N) matrix and in the (M,) variances."""
        model = self._model
        k = self._k
        K, r, leading = model.factors.shape
        d_B: Array | float = 0.0
        d_on_axes = np.zeros_like(self._on_axes)
        d_e = np.zeros_like(self._s)
        if self._errors is not None:
            d_B, d_on_axes, d_e = self._through_estimates(self._errors)

        # A log likelihood is -(e's + log det S) / 2, and s = S^-1 e.
        d_likelihoods = self._d_scores / self._temperature
        through_likelihood = d_likelihoods[:, None] * self._s
        d_S = outer_products(through_likelihood / 2 - d_e, self._s, self._starts)
        twice_d_S = d_S + d_S.mT
        twice_d_S -= self._precisions * sum_rows(d_likelihoods[:, None], k, K)[:, :, None]
        d_e -= through_likelihood
        d_B += self._B @ twice_d_S
        twice_d_shared = twice_d_S.sum(axis=0)

        d_on_axes += twice_d_shared @ self._on_axes * model.floor
        d_on_axes += d_B.reshape(K * r, len(self._A)).T @ model.factors.reshape(-1, leading)
        d_on_axes -= sum_rows(d_e, k, K).T @ model.means
        d_Y = self._by_signal(d_e)
        d_A = d_on_axes @ model.axes + d_Y.T @ self._seen
        d_A += self._white_variance * twice_d_shared @ self._A
        through_draws = (d_Y @ self._mixing * self._noise).sum(axis=0) / self._variances
        d_variances = (twice_d_shared @ self._mixing * self._mixing).sum(axis=0) + through_draws
        return self._mixing.T @ d_A, d_variances / 2

    def _through_estimates(self, errors: Array) -> tuple[Array, Array, Array]:
        """Return the squared error's direct derivatives in B, in the rows on the axes, and in e."""
        model = self._model
        starts = self._starts
        p = self._p[:, None]
        d_estimates = errors * (2 / len(errors))
        d_through_floor = d_estimates * (model.floor + model.white_variance)
        d_latent = times_rows(model.factors, d_estimates.take(self._i, axis=0), starts)
        d_s = rows_times(d_latent, self._B, starts)
        d_s += (d_through_floor @ self._on_axes.T).take(self._i, axis=0)
        d_p = (d_estimates @ model.means.T)[self._i, self._k] + np.vecdot(d_s, self._s)
        self._d_scores = self._p * (d_p - self._by_signal(self._p * d_p)[self._i, 0])
        d_B = outer_products(d_latent, p * self._s, starts)
        return d_B, self._mean_s.T @ d_through_floor, rows_times(p * d_s, self._precisions, starts)


def _invert(matrices: Array) -> Array:
    """Replace K positive definite matrices by their inverses, and return their log determinants."""
    if matrices.shape[1] <= _MOST_SIDE_BY_SIDE:
        return invert(matrices)
    factorise, invert_triangle = get_lapack_funcs(("potrf", "trtri"), (matrices,))
    log_determinants = np.empty(len(matrices))
    for k, matrix in enumerate(matrices):
        root = factorise(matrix.T)[0]
        log_determinants[k] = 2 * np.log(np.abs(root.diagonal())).sum(dtype=float)
        inverse_root = invert_triangle(root)[0]
        matrix[:] = inverse_root @ inverse_root.T
    return log_determinants
