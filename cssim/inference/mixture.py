"""Classification by a mixture of Gaussians, and what it shares with the mixture's decoder."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin

from cssim.acquisition.operators import as_operator, dense
from cssim.core.bounds import Count, check
from cssim.core.errors import InputError
from cssim.core.linalg import as_real
from cssim.core.parallel import serial_blas
from cssim.core.validation import Array, as_rows, make_rng
from cssim.inference.whitener import Whitener
from cssim.priors.blend import blend_weights
from cssim.priors.learning import MAX_COMPONENTS, MixturePrior, Split, learn_prior
from cssim.priors.posterior import Posterior, RowSpace
from cssim.signals.base import Samples

#: A mixture is too sure of a class, and more so with more measurements. The classifier therefore
#: chooses among these temperatures: likelihoods are raised to the power 1 / temperature.
_TEMPERATURES = np.array([1.0, 2.5, 6.0, 15.0])


class MixtureEstimator(BaseEstimator):
    """Learns mixtures of several sizes, and blends their posteriors for one matrix."""

    #: The mixtures that are needed even with no weight in the blend.
    _ALWAYS_USED: ClassVar[tuple[int, ...]] = ()
    #: The attributes that `_choose` sets from the spare signals, besides the weights.
    _CHOICES: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self,
        Phi: Any,
        noise_variance: Any = 0.0,
        signal_noise_variance: float = 0.0,
        max_components: Count = MAX_COMPONENTS,
    ) -> None:
        self.Phi = Phi
        self.noise_variance = noise_variance
        self.signal_noise_variance = signal_noise_variance
        self.max_components = max_components

    def _learn(self, X: ArrayLike | Samples, y: ArrayLike | None) -> MixturePrior:
        signals = as_rows(X.X if isinstance(X, Samples) else X)
        starts = X.starts if isinstance(X, Samples) else None
        # A wrong matrix or noise is refused before the long work.
        self._whitener_for(as_real(signals).shape[1], np.iscomplexobj(signals))
        max_components = check(self.max_components, "max_components", Count)
        return learn_prior(signals, y, starts, max_components)

    def _whitener_for(self, n_real_features: int, is_complex: bool) -> Whitener:
        Phi = dense(as_operator(self.Phi))
        N = n_real_features // 2 if is_complex else n_real_features
        if Phi.shape[1] != N:
            raise InputError(f"the signals have length {N}, but Phi has {Phi.shape[1]} columns")
        return Whitener(Phi, self.noise_variance, self.signal_noise_variance, is_complex)

    @serial_blas()
    def fit_prior(self, prior: MixturePrior | Mapping[str, Array]) -> Self:
        """Fit from the `prior_` of another estimator, or from its ``to_arrays()``.

        This skips the learning, which does not depend on the matrix and takes most of the time.
        """
        if not isinstance(prior, MixturePrior):
            prior = MixturePrior.from_arrays(prior)
        self._measure(prior)
        self._choose(prior)
        return self

    def keep(self) -> dict[str, Any]:
        """Return the fit as arrays, with no spare training signals and no unused mixtures."""
        family = self.prior_.family
        used = family._replace(mixtures=[family.mixtures[k] for k in self._used])
        return {
            "prior": replace(self.prior_, family=used, splits=[]).to_arrays(),
            "weights": self.weights_,
            "choices": {name: getattr(self, name) for name in self._CHOICES},
        }

    @serial_blas()
    def restore(self, kept: Mapping[str, Any]) -> Self:
        """Take over the fit that `keep` returned, which was made for the same matrix and noise."""
        prior = MixturePrior.from_arrays({k: np.asarray(v) for k, v in kept["prior"].items()})
        self._measure(prior)
        self._keep(prior, kept["weights"], [])
        for name in self._CHOICES:
            setattr(self, name, kept["choices"][name])
        return self

    def _measure(self, prior: MixturePrior) -> None:
        """Adopt a prior, and find the space of the whitened matrix's rows."""
        self._whitener = self._whitener_for(len(prior.family.frame.mean), prior.is_complex)
        # Each column of Phi is the measurement of one feature, and 1j times it that of the
        # feature's imaginary part.
        columns = dense(self._whitener.Phi).T
        if prior.is_complex:
            columns = np.stack([columns, 1j * columns], axis=1).reshape(2 * len(columns), -1)
        matrix = self._whitener(np.ascontiguousarray(columns)).T
        self._space = RowSpace(matrix, self._whitener.is_noisy)
        self.prior_ = prior

    def _choose(self, prior: MixturePrior) -> None:
        """Set the weights of the blend, and the posteriors that it needs."""
        raise NotImplementedError

    def _spare_measurements(self, prior: MixturePrior) -> list[tuple[Split, Array]]:
        rng = make_rng(0, "probe")
        return [(split, self._space.measure(split.X, rng)) for split in prior.splits]

    def _keep(self, prior: MixturePrior, weights: Array, last: list[Posterior]) -> None:
        """Keep the mixtures with positive weight. `last` are the posteriors of the last split."""
        self._used = np.union1d(np.flatnonzero(weights), self._ALWAYS_USED).astype(int)
        used = [prior.family.mixtures[k] for k in self._used]
        if prior.splits and prior.splits[-1].family is prior.family:
            self._posteriors = [last[k] for k in self._used]
        else:
            self._posteriors = prior.family.posteriors(self._space, self._used)
        self.weights_ = weights[self._used]
        self.n_components_ = np.array([len(mixture.weights) for mixture in used])
        self.ranks_ = np.array([mixture.rank for mixture in used])

    def _whitened(self, Y: ArrayLike) -> Array:
        if not hasattr(self, "prior_"):
            raise InputError(f"this {type(self).__name__} has not been fitted: call fit first")
        return self._whitener.measurements(Y)


class MixtureClassifier(ClassifierMixin, MixtureEstimator):
    """Classify measurements by a mixture of Gaussians for each class.

    The measurements of a Gaussian are Gaussian, so the probability of each component given
    ``y = Phi (x + e) + w`` has a closed form, and a class has the sum over its components. Mixtures
    of several sizes are learned, from one component for each class up. Their probabilities are
    averaged with the weights that give spare training signals the least Brier score.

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
    classes_ : ndarray
        The sorted labels.
    n_components_, ranks_, weights_ : ndarray
        The size, the rank and the weight of each mixture in the blend.
    prior_ : MixturePrior
        What was learned. It does not depend on the matrix; see `fit_prior`.

    References
    ----------
    T. Hastie and R. Tibshirani, "Discriminant analysis by Gaussian mixtures", Journal of the Royal
    Statistical Society B 58(1), 1996.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = np.repeat(["faint", "strong"], 50)
    >>> X = rng.standard_normal((100, 8)) * np.where(y == "faint", 1, 30)[:, None]
    >>> Phi = rng.standard_normal((3, 8))
    >>> MixtureClassifier(Phi).fit(X, y).predict([[0, 1, 0], [90, 0, -70]]).tolist()
    ['faint', 'strong']
    """

    _CHOICES = ("classes_", "_weights_by_temperature")

    def fit(self, X: ArrayLike | Samples, y: ArrayLike | None = None) -> Self:
        """Learn from (n, N) signals, not measurements, and their (n,) labels."""
        if y is None and isinstance(X, Samples):
            y = X.labels
        if y is None:
            raise InputError("class labels are needed: pass y, one label a signal")
        return self.fit_prior(self._learn(X, y))

    def _choose(self, prior: MixturePrior) -> None:
        n_classes = len(prior.labels)
        if n_classes < 2:
            raise InputError(
                "MixtureClassifier needs two classes or more, but it was given signals of one "
                "class, or a prior learned without labels"
            )
        # The first mixture is the single Gaussian, which knows no classes.
        weights = np.zeros((len(prior.family.mixtures), len(_TEMPERATURES)))
        errors = []
        posteriors = []
        for (family, _, classes), Y in self._spare_measurements(prior):
            posteriors = family.posteriors(self._space)
            answers = [p.class_probabilities(Y, n_classes, _TEMPERATURES) for p in posteriors[1:]]
            truth = np.equal.outer(classes, np.arange(n_classes)).astype(float)
            errors.append(np.concatenate(answers) - truth)
        if errors:
            weights[1:] = blend_weights(np.concatenate(errors, axis=1)).reshape(weights[1:].shape)
        else:
            weights[1, 0] = 1
        self._keep(prior, weights.sum(axis=1), posteriors)
        self._weights_by_temperature = weights[self._used]
        self.classes_ = prior.labels

    @serial_blas()
    def predict_proba(self, Y: ArrayLike) -> Array:
        """Return the (n, C) probabilities of `classes_` for (n, M) measurements."""
        whitened = self._whitened(Y)
        total = np.zeros((len(whitened), len(self.classes_)))
        for posterior, weights in zip(self._posteriors, self._weights_by_temperature, strict=True):
            used = weights > 0
            each = posterior.class_probabilities(whitened, len(self.classes_), _TEMPERATURES[used])
            total += np.tensordot(weights[used], each, axes=1)
        return total / total.sum(axis=1, keepdims=True)

    def predict(self, Y: ArrayLike) -> Array:
        """Return the (n,) most probable labels for (n, M) measurements."""
        most_probable = self.predict_proba(Y).argmax(axis=1)
        return self.classes_[most_probable]
