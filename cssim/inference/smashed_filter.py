"""The smashed filter: a matched filter applied to compressive measurements."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from cssim.core.bounds import Share, checked
from cssim.core.errors import InputError
from cssim.core.parallel import blocks
from cssim.core.validation import Array, Seed, as_labels, as_numbers, make_rng
from cssim.inference.matcher import Matcher

#: A simulated threshold rests on this many false alarms, so its rate is right to about 5%.
_ALARMS = 400
#: A lower rate would need over four million trials, so the union bound is used instead.
_LEAST_SIMULATED_RATE = 1e-4


class SmashedFilter(Matcher):
    """Tell known templates apart, or detect any of them, in Gaussian noise.

    With t a template's whitened measurements, the log-likelihood ratio of "t is present" to
    "noise alone" is ``<y, t> - ||t||^2 / 2``. It is largest for the nearest template.

    Parameters
    ----------
    Phi : array_like of shape (M, N), or a fitted design
        The matrix that made the measurements, at the scale at which it made them.
    noise_variance, signal_noise_variance : float
        The variances of an entry of w and of e in ``y = Phi (x + e) + w``. The first may also be
        one variance for each row. Thresholds and probabilities need some noise.

    References
    ----------
    M. A. Davenport, M. F. Duarte, M. B. Wakin, J. N. Laska, D. Takhar, K. F. Kelly and
    R. G. Baraniuk, "The smashed filter for compressive classification and target recognition",
    Proc. SPIE 6498, Computational Imaging V, 2007.

    M. A. Davenport, P. T. Boufounos, M. B. Wakin and R. G. Baraniuk, "Signal processing with
    compressive measurements", IEEE Journal of Selected Topics in Signal Processing 4(2), 2010.

    Examples
    --------
    >>> smashed = SmashedFilter(np.eye(2, 3), noise_variance=1).fit([3, 4, 0])
    >>> smashed.detect([[2.5, 4.5], [0.5, -1]], false_alarm=0.01).tolist()
    [True, False]
    >>> round(smashed.detection_probability(0.01), 3)
    0.996
    """

    def __init__(
        self, Phi: Any, noise_variance: Any = 0.0, signal_noise_variance: float = 0.0
    ) -> None:
        super().__init__(Phi, noise_variance, signal_noise_variance)

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Index (T, N) templates, or one (N,), with their labels (by default 0, 1, ...)."""
        templates = np.atleast_2d(as_numbers(X, "X"))
        count = len(templates)
        self.classes_, self._class_of = as_labels(np.arange(count) if y is None else y, count)
        self._fit(templates)
        return self

    def predict(self, Y: ArrayLike) -> Array:
        """Return the (n,) label of the most likely template for (n, M) measurements."""
        index = self.match(Y).index
        return self.classes_[self._class_of[index]]

    def statistic(self, Y: ArrayLike) -> Array:
        """Return the (n,) log-likelihood ratio of the best template against noise alone."""
        return self._statistic(self._whiten(Y))

    @checked
    def threshold(self, false_alarm: Share, random_state: Seed = 0) -> float:
        """Return the `statistic` that noise alone exceeds at the rate `false_alarm`.

        It is exact for one template. For several it is simulated, to about 5% in the rate. Below
        a rate of 1e-4 it comes from the union bound, which makes the true rate lower.
        """
        templates = self._templates()
        if len(templates) > 1 and false_alarm >= _LEAST_SIMULATED_RATE:
            rng = make_rng(random_state, "calibration")
            noise = (
                rng.standard_normal((part.stop - part.start, templates.shape[1]))
                for part in blocks(math.ceil(_ALARMS / false_alarm), 2**16)
            )
            values = np.concatenate([self._statistic(rows) for rows in noise])
            return float(np.quantile(values, 1 - false_alarm))
        # Under noise alone, a template's statistic has mean -||t||^2 / 2 and deviation ||t||.
        lengths = np.linalg.norm(templates, axis=1)
        return float((-ndtri(false_alarm / len(lengths)) * lengths - lengths**2 / 2).max())

    def detect(self, Y: ArrayLike, false_alarm: float = 0.01) -> Array:
        """Return whether a template is present in each of (n, M) measurements."""
        return self.statistic(Y) > self.threshold(false_alarm)

    def roc(self, absent: ArrayLike, present: ArrayLike) -> tuple[Array, Array]:
        """Return false-alarm and detection rates, from measurements without and with a signal."""
        return roc(self.statistic(absent), self.statistic(present))

    @checked
    def detection_probability(self, false_alarm: Share) -> float:
        """Return ``Q(Q^-1(false_alarm) - ||t||)``, the closed form for one template."""
        return float(ndtr(ndtri(false_alarm) + np.linalg.norm(self._templates(1))))

    def error_probability(self) -> float:
        """Return ``Q(||t_0 - t_1|| / 2)``, the closed form for two equally likely templates."""
        first, second = self._templates(2)
        return float(ndtr(-np.linalg.norm(first - second) / 2))

    def _statistic(self, whitened: Array) -> Array:
        index = self.indexes_[0]
        found, _ = index.query(whitened)
        best = index.samples[found[:, 0]]
        return np.einsum("ij,ij->i", whitened - best / 2, best)

    def _templates(self, count: int | None = None) -> Array:
        """Return the whitened templates, for a formula that needs noise and `count` of them."""
        self._check_fitted()
        templates = self.indexes_[0].samples
        if not self._whitener.is_noisy:
            raise InputError("thresholds and probabilities need noise: give noise_variance")
        if count not in (None, len(templates)):
            raise InputError(f"this closed form is for {count} template(s), not {len(templates)}")
        return templates


def roc(absent: Array, present: Array) -> tuple[Array, Array]:
    """Return the false-alarm and detection rates of a statistic, over all thresholds."""
    from sklearn.metrics import roc_curve  # Slow to import, and seldom needed.

    truth = np.repeat([0, 1], [len(absent), len(present)])
    false_alarms, detections, _ = roc_curve(truth, np.concatenate([absent, present]))
    return false_alarms, detections
