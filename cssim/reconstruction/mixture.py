"""Reconstruction by the posterior mean of a learned mixture of Gaussians."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from cssim.acquisition.acquisition import Acquisition
from cssim.core.bounds import Count, checked
from cssim.core.linalg import squared_norms
from cssim.core.parallel import blocks, serial_blas, thread_map
from cssim.core.problem import Candidates, Problem
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.inference.mixture import MixtureEstimator
from cssim.priors.blend import blend_weights
from cssim.priors.learning import MAX_COMPONENTS, TEMPERATURE, MixturePrior, learn_prior
from cssim.priors.posterior import BLOCK, Estimate, MeasuredFrame, Posterior
from cssim.reconstruction.base import Kept, LearningSolver, Prior, Recover, Recovery
from cssim.signals.base import Samples, SignalModel

#: Estimates are moved into the features' ranges if that lowers the spare error by this share.
_RANGE_GAIN = 0.01
#: That takes this many steps of dual ascent, which converges for any step size below 2. On MNIST,
#: later steps gain about 2% each.
_RANGE_STEPS = 6
_RANGE_STEP_SIZE = 1.8


class MixtureDecoder(MixtureEstimator):
    """Recover signals as their posterior mean under a mixture of Gaussians.

    A mixture is a manifold cut into flat pieces. Given ``y = Phi (x + e) + w``, the estimate is
    ``sum_k p(k | y) (m_k + C_k Phi' (Phi C_k Phi' + R)^-1 (y - Phi m_k))``, for the components'
    means m and covariances C and the noise's covariance R. One component gives `LMMSE`, and one on
    each training signal is close to `ManifoldSearch`. Several sizes are learned, and their
    estimates are averaged with the weights that give spare training signals the least error. Where
    it helps those signals, the result is then moved into each feature's range, such as the black
    and white of a picture. Complex numbers count as pairs of real ones.

    Parameters
    ----------
    Phi : array_like of shape (M, N), a fitted design, or an operator
        The matrix that made the measurements, at the scale at which it made them.
    noise_variance : float, array_like of shape (M,), or NoiseCovariance
        The variance of each entry of w; or a sensor's ``covariance``, which describes e too.
    signal_noise_variance : float
        The variance of an entry of e.
    max_components : int
        About the most components of a mixture. Fewer are quicker to learn and to apply.

    Attributes
    ----------
    n_components_, ranks_, weights_ : ndarray
        The size, the rank and the weight of each mixture in the blend. The first is always the
        single Gaussian, which also decodes measurements that are stranger than any spare signal's.
    bounded_ : bool
        Whether estimates are moved into the range of the training signals.
    prior_ : MixturePrior
        What was learned. It does not depend on the matrix; see `fit_prior`.

    References
    ----------
    M. Chen, J. Silva, J. Paisley, C. Wang, D. Dunson and L. Carin, "Compressive sensing on
    manifolds using a nonparametric mixture of factor analyzers: algorithm and performance bounds",
    IEEE Transactions on Signal Processing 58(12), 2010.

    Examples
    --------
    Two measurements recover the points of a curve in 32 dimensions.

    >>> t = np.random.default_rng(0).random((600, 1))
    >>> X = np.exp(-((np.linspace(0, 1, 32) - t) ** 2) / 0.02)
    >>> Phi = np.vander(np.linspace(-1, 1, 32), 2).T
    >>> estimates = MixtureDecoder(Phi).fit(X[:500]).predict(X[500:] @ Phi.T)
    >>> bool(np.mean((estimates - X[500:]) ** 2) < 0.01 * X.var())
    True
    """

    _ALWAYS_USED = (0,)  # The single Gaussian decodes outliers.
    _CHOICES = ("bounded_", "_usual", "_spare_error", "_error_scale")

    def fit(self, X: ArrayLike | Samples, y: None = None) -> Self:
        """Learn from (n, N) signals. Give overlapping windows in time order, or as `Samples`."""
        return self.fit_prior(self._learn(X, None))

    def _choose(self, prior: MixturePrior) -> None:
        self.bounded_ = False
        self._spare_error = 0.0
        self._usual = np.zeros(2)
        self._error_scale: float | None = None
        if not prior.splits:
            self._keep(prior, np.ones(1), [])
            return
        decoded = []
        errors = []
        for (family, X, _), Y in self._spare_measurements(prior):
            posteriors = family.posteriors(self._space)
            measured = posteriors[0].measured
            estimates = thread_map(partial(_estimate, Y=Y), posteriors)
            decoded.append((measured, estimates, X))
            errors.append(measured.errors(estimates, X).reshape(len(estimates), -1))
        weights = blend_weights(np.hstack(errors))
        self._keep(prior, weights, posteriors)

        scale = prior.family.frame.scale
        plain: list[float] = []
        bounded: list[float] = []
        for measured, estimates, X in decoded:
            used = [estimates[k] for k in self._used]
            self._usual = np.maximum(self._usual, self._strangeness(used).max(axis=0))
            blend = measured.signals(used, self.weights_)
            plain.extend(squared_norms((blend - X) / scale))
            bounded.extend(squared_norms((_into_range(blend, measured) - X) / scale))
        self.bounded_ = bool(np.mean(bounded) < (1 - _RANGE_GAIN) * np.mean(plain))
        self._spare_error = float(np.mean(bounded if self.bounded_ else plain))

    def _strangeness(self, estimates: list[Estimate]) -> Array:
        """Return two signs, as an (n, 2) array, that the blend does not know a signal.

        The first is the log ratio by which the single Gaussian explains the measurements better.
        The second is the squared distance between the two estimates.
        """
        single = estimates[0]
        pairs = list(zip(self.weights_, estimates, strict=True))
        evidence = sum(weight * each.evidence for weight, each in pairs)
        blend = sum(weight * each.along_axes for weight, each in pairs)
        distances = squared_norms(blend - single.along_axes)
        return np.column_stack([single.evidence - evidence, distances])

    def _weights_of_each(self, estimates: list[Estimate]) -> Array:
        """Return the (J, n) weights of the blend, which leave outliers to the single Gaussian.

        A narrow component extrapolates wildly from a signal unlike all that it has seen, such as
        a rare kind of heartbeat. An outlier is stranger, by both signs, than every spare signal.
        """
        is_outlier = (self._strangeness(estimates) > self._usual).all(axis=1)
        return np.where(is_outlier, np.eye(len(estimates), 1), self.weights_[:, None])

    @serial_blas()
    def predict(self, Y: ArrayLike) -> Array:
        """Return the (n, N) signals for (n, M) measurements."""
        whitened = self._whitened(Y)
        measured = self._posteriors[0].measured
        X = np.empty((len(whitened), len(measured.frame.mean)))

        def fill(part: slice) -> None:
            estimates = [_estimate(posterior, whitened[part]) for posterior in self._posteriors]
            blend = measured.signals(estimates, self._weights_of_each(estimates)[:, :, None])
            X[part] = _into_range(blend, measured) if self.bounded_ else blend

        thread_map(fill, blocks(len(X), BLOCK))
        return X.view(complex) if self.prior_.is_complex else X

    @serial_blas()
    def expected_error(self, Y: ArrayLike) -> Array:
        """Return the (n,) expected values of ``||x - predict(y)||^2`` for (n, M) measurements.

        They are the posterior's variances, times the one factor that makes their mean equal to
        the true mean error on the spare training signals.
        """
        whitened = self._whitened(Y)
        if self._error_scale is None:
            spare = [
                self._variances(split.family.posteriors(self._space, self._used), readings)
                for split, readings in self._spare_measurements(self.prior_)
            ]
            expected = np.concatenate(spare).mean() if spare else 0
            true = self._spare_error * self.prior_.family.frame.scale**2
            self._error_scale = true / expected if expected > 0 else 1.0
        return self._error_scale * self._variances(self._posteriors, whitened)

    def _variances(self, posteriors: list[Posterior], Y: Array) -> Array:
        def of_block(part: slice) -> Array:
            weights = self._weights_of_each([_estimate(p, Y[part]) for p in posteriors])
            each = np.stack([p.expected_errors(Y[part], TEMPERATURE) for p in posteriors])
            return (weights * each).sum(axis=0)

        return np.concatenate([of_block(part) for part in blocks(len(Y), 8 * BLOCK)])


def _estimate(posterior: Posterior, Y: Array) -> Estimate:
    return posterior.estimate(Y, TEMPERATURE)


def _into_range(X: Array, measured: MeasuredFrame) -> Array:
    """Move (n, N) estimates towards the nearest signals in range with the same measurements.

    Without noise the measurements are kept exactly, so a signal that is truly out of range is
    still recovered from enough of them. With noise the range is kept exactly.
    """
    frame = measured.frame
    space = measured.space
    rows = space.rows.astype(np.float32)
    least = ((frame.low - X) / frame.scale).astype(np.float32)
    most = ((frame.high - X) / frame.scale).astype(np.float32)
    multipliers = np.zeros((len(X), len(rows)), np.float32)
    change = np.minimum(np.maximum(least, 0), most)
    for _ in range(_RANGE_STEPS):
        multipliers -= _RANGE_STEP_SIZE * (change @ rows.T)
        np.matmul(multipliers, rows, out=change)
        np.maximum(change, least, out=change)
        np.minimum(change, most, out=change)
    step = frame.scale * change.astype(float)
    if not space.is_noisy:
        step -= step @ space.rows.T @ space.rows
    return X + step


@register("solver", "mixture")
@checked
@dataclass(frozen=True)
class MixtureSolver(LearningSolver):
    """The posterior mean under a mixture of Gaussians that is learned from the training signals.

    Parameters
    ----------
    max_components : int
        About the most components of a mixture. Fewer are quicker to learn and to apply.
    """

    max_components: Count = MAX_COMPONENTS

    @classmethod
    def candidates(cls, problem: Problem) -> Candidates:
        """Suit any signals."""
        return [{}]

    def learn(self, model: SignalModel, train: Samples) -> Prior:
        """Learn mixtures of several sizes."""
        return learn_prior(train.X, None, train.starts, self.max_components).to_arrays()

    def decoder(
        self, acquisition: Acquisition, model: SignalModel, train: Samples, prior: Prior
    ) -> Recover:
        """Choose their blend for this matrix and noise."""
        estimate = MixtureDecoder(acquisition.Phi, acquisition.covariance).fit_prior(prior)
        return lambda Y, truth: Recovery(estimate.predict(Y))

    def keep(
        self, acquisition: Acquisition, model: SignalModel, train: Samples, prior: Prior
    ) -> Kept:
        """Keep the mixtures of the blend."""
        return MixtureDecoder(acquisition.Phi, acquisition.covariance).fit_prior(prior).keep()

    def restore(self, acquisition: Acquisition, model: SignalModel, kept: Kept) -> Recover:
        """Take their posteriors."""
        estimate = MixtureDecoder(acquisition.Phi, acquisition.covariance).restore(kept)
        return lambda Y, truth: Recovery(estimate.predict(Y))
